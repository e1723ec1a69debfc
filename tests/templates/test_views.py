"""Templates alone pass no frame that could not show the defect."""

import cv2
import numpy as np
import pytest

import edge_ad
from edge_ad import FrameError
from planted import plant, shape, surface, to_pixels

BOX = 140, 100, 40, 40
QUICK = {"scales": (0.7, 1), "progress": None}


def part(random, pit_xy=None):
    """A plate on a darker belt."""
    frame, (x, y) = surface(random, (320, 240), deviation=3).astype(float), random.integers(-6, 7, 2)
    frame *= cv2.rectangle(np.full(frame.shape, 0.45), (50 + int(x), 40 + int(y)), (270 + int(x), 200 + int(y)), 1, -1)
    return plant(frame, shape("pit", 40), pit_xy) if pit_xy else to_pixels(frame)


def resized(frame, factor):
    return cv2.resize(
        frame, None, fx=factor, fy=factor, interpolation=cv2.INTER_AREA if factor < 1 else cv2.INTER_CUBIC
    )


def blanks(random, size=(240, 320)):
    flat = [np.full(size, level, np.uint8) for level in (0, 128, 255)]
    return (
        flat
        + [to_pixels(random.normal(level, 1.5, size)) for level in (2, 256)]
        + [to_pixels(random.normal(128, 8, size))]
    )


@pytest.fixture(scope="module")
def example():
    return part(np.random.default_rng(1), (159.5, 119.5))


@pytest.fixture(scope="module")
def good():
    random = np.random.default_rng(2)
    return [part(random) for _ in range(12)]


@pytest.fixture(scope="module", params=["calibrated", "not calibrated"])
def inspector(request, example, good):
    given = good if request.param == "calibrated" else None
    return edge_ad.Inspector(edge_ad.Model().add_template(example, BOX, "pit", good=given, **QUICK), "cpu")


@pytest.mark.parametrize("factor", [0.5, 0.8, 1, 3])
def test_the_view_at_another_resolution_is_scaled(inspector, random, factor):
    (region,) = inspector.inspect(resized(part(random, (110, 150)), factor)).regions
    centre = np.add(region.box[:2], np.divide(region.box[2:], 2))
    assert (region.label, region.scale) == ("pit", 1) and np.abs(centre / factor - (110, 150)).max() < 3
    assert not inspector.inspect(resized(part(random), factor)).defective


def test_other_shapes_and_tiny_frames_are_errors(inspector, example):
    with pytest.raises(FrameError, match=r"shape unlike the templates' view of 320 x 240.*--any-size"):
        inspector.inspect(example[:, :240])
    for factor in (0.025, 0.2):
        with pytest.raises(FrameError, match="too small to show a defect"):
            inspector.inspect(resized(example, factor))


def test_blank_and_covered_frames_are_rejected(inspector, random):
    covered, noisy = part(random), part(random)
    covered[150:], noisy[50:] = 128, to_pixels(random.normal(128, 1, (190, 320)))
    for frame in (*blanks(random), covered, noisy):
        result = inspector.inspect(frame)
        assert (result.reason, result.score, result.regions[0].box) == ("blank", 2, (0, 0, 320, 240))


def test_no_blur_lets_a_defect_pass(inspector, random):
    for sigma in (1, 2, 3, 5, 8, 15, 40):
        for across, down in ((sigma, sigma), (sigma, 0.1), (0.1, sigma)):
            blurred = cv2.GaussianBlur(part(random, (110, 150)), (0, 0), across, sigmaY=down)
            assert inspector.inspect(to_pixels(random.normal(blurred, 3))).defective, (across, down)
    assert inspector.inspect(cv2.GaussianBlur(part(random), (0, 0), 6)).reason == "blurred"


def test_ordinary_changes_of_light_focus_and_noise_pass(inspector, random):
    for _ in range(10):
        frame = cv2.GaussianBlur(part(random), (0, 0), random.uniform(0.1, 0.8)) * random.uniform(0.6, 1.4)
        assert not inspector.inspect(to_pixels(random.normal(frame, random.uniform(0, 3)))).defective


@pytest.mark.parametrize("way", ["asked", "varying"])
def test_any_size_is_searched_in_its_own_pixels_but_never_blank_or_tiny(example, good, random, way):
    options = {"any_size": True} if way == "asked" else {"good": [each[n:] for n, each in enumerate(good)]}
    inspector = edge_ad.Inspector(edge_ad.Model().add_template(example, BOX, "pit", **options, **QUICK), "cpu")
    assert inspector.inspect(np.tile(part(random, (110, 150)), (1, 3))).regions[0].scale == 1
    assert not inspector.inspect(part(random)[:, :100]).defective
    assert {inspector.inspect(frame).reason for frame in blanks(random, (99, 77))} == {"blank"}
    for size in ((1, 1), (8, 8), (3, 500), (500, 39)):
        with pytest.raises(FrameError, match="needs at least 40 x 40"):
            inspector.inspect(surface(random, (500, 500))[: size[0], : size[1]])


def test_an_earlier_template_searches_any_size_but_never_blank_or_tiny(released, random):
    inspector = edge_ad.Inspector(released / "3a8dc76-templates.ead", "cpu")
    tinted = np.uint8([0, 1, 2])
    assert not inspector.inspect(surface(random, (333, 71))[..., None] + tinted).defective
    assert inspector.inspect(np.full((99, 77, 3), 250, np.uint8) + tinted).reason == "blank"
    with pytest.raises(FrameError, match="too small"):
        inspector.inspect(surface(random, (8, 8))[..., None] + tinted)


def test_one_stray_good_image_does_not_open_the_model_to_any_size(example, good):
    model = edge_ad.Model().add_template(example, BOX, "pit", good=[*good, good[0][:100]], **QUICK)
    assert model.templates[0].view.size_wh == (320, 240) and "a shape unlike" in model.notes[0]


@pytest.mark.parametrize("is_cut_out", [False, True])
def test_an_example_of_another_size_joins_the_good_images_view(example, good, random, is_cut_out):
    image, box = (
        (example[80:160, 120:200], (20, 20, 40, 40)) if is_cut_out else (resized(example, 4), np.multiply(BOX, 4))
    )
    model = edge_ad.Model().add_template(image, box, "pit", good=good, **QUICK)
    assert ("cut from that view" if is_cut_out else "and scaled") in model.notes[0]
    assert edge_ad.Inspector(model).inspect(part(random, (110, 150))).regions[0].scale == 1


def test_a_model_has_a_view_while_any_of_its_templates_has(example, random):
    model, narrow = edge_ad.Model().add_template(example, BOX, "free", any_size=True, **QUICK), part(random)[:, :100]
    assert "now takes only" in model.add_template(example, BOX, "bound", **QUICK).notes[-1]
    with pytest.raises(FrameError, match="shape"):
        edge_ad.Inspector(model).inspect(narrow)
    model.add_template(example, BOX, "bound", any_size=True, **QUICK)
    assert len(model.templates) == 2 and not edge_ad.Inspector(model).inspect(narrow).defective


def test_a_blurred_or_covered_good_image_is_skipped_and_loosens_no_limit(example, good):
    covered = np.vstack([good[0][:60], np.full((180, 320), 128, np.uint8)])
    for odd in (covered, cv2.GaussianBlur(good[0], (0, 0), 10)):
        model = edge_ad.Model().add_template(example, BOX, "pit", good=[*good, odd], **QUICK)
        assert "blurred or covered" in model.notes[0] and edge_ad.Inspector(model).inspect(odd).defective


def test_a_cut_out_of_the_frames_shape_does_not_shrink_the_frames(example, good):
    cut_out = example[90:150, 120:200], (20, 10, 40, 40), "pit"
    assert edge_ad.Inspector(edge_ad.Model().add_template(*cut_out, good=good, **QUICK)).inspect(example).defective
    with pytest.raises(FrameError, match="may be a cut-out"):
        edge_ad.Inspector(edge_ad.Model().add_template(*cut_out, **QUICK)).inspect(example)


def test_a_template_of_any_size_is_drawn_for_the_view_that_the_model_has(example, good):
    model = edge_ad.Model().add_template(example, BOX, "silent", tau=0.99, **QUICK)
    model.add_template(resized(example, 3), np.multiply(BOX, 3), "pit", any_size=True, **QUICK)
    (region,) = edge_ad.Inspector(model).inspect(plant(good[0], shape("pit", 40), (110, 150), 30)).regions
    assert (region.label, region.scale) == ("pit", 1)
