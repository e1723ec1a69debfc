import cv2
import numpy as np
import pytest
import scipy.optimize
import scipy.stats

import edge_ad
from edge_ad_runtime.templates.family import DARK_LEVEL
from edge_ad_runtime.templates.native import core
from planted import cells, example, plant, shape, surface


@pytest.fixture(scope="module")
def finder(hook_model):
    return edge_ad.Inspector(hook_model, "cpu")


def centre(region):
    return np.add(region.box[:2], np.divide(region.box[2:], 2))


def test_the_example_is_found_in_its_own_box(finder, hook):
    result = finder.inspect(hook[0])
    assert (result.reason, result.stages, result.backend, result.template_backend) == ("template", 0, "cpu", "cpu")
    assert result.regions == [edge_ad.Region(pytest.approx(hook[1], abs=9), result.score, "hook", 0, 1)]
    assert result.heatmap().max() == pytest.approx(result.score) and result.heatmap()[0, 0] == 0


@pytest.mark.parametrize("seed", range(12))
def test_a_planted_defect_is_boxed_once_with_its_angle_and_scale(finder, seed):
    random = np.random.default_rng(seed)
    place, angle, scale = random.uniform(70, 130, 2), random.uniform(-180, 180), np.exp(random.uniform(-0.5, 0.65))
    (region,) = finder.inspect(plant(surface(random, (211, 197)), shape("hook", 48), place, angle, scale)).regions
    assert np.abs(centre(region) - place).max() < 8 * scale
    assert abs((region.angle - angle + 180) % 360 - 180) <= 15 and 0.75 < region.scale / scale < 1.33


def test_every_defect_of_a_crowded_frame_is_found_up_to_its_edges(finder, random):
    frame = surface(random, (400, 400))
    places = np.mgrid[:6, :6].reshape(2, -1).T * 72 + 20
    for place in places:
        frame = plant(frame, shape("hook", 48), place, random.uniform(0, 360), 0.85)
    regions = finder.inspect(frame).regions
    assert len(regions) == len(places)
    assert all(min(np.abs(centre(region) - place).max() for region in regions) < 12 for place in places)
    assert all(min(x, y) >= 0 and max(x + w, y + h) <= 400 for x, y, w, h in (region.box for region in regions))


def test_coarse_to_fine_finds_what_the_exhaustive_search_finds(add, random):
    inspector = edge_ad.Inspector(add(*example(random, "hook", 32)), "cpu")
    frame = surface(random, (300, 300))
    for place in np.mgrid[:5, :5].reshape(2, -1).T * 58 + 34:
        frame = plant(frame, shape("hook", 32), place, random.uniform(0, 360), random.uniform(0.7, 1.1))
    quick, every = inspector.inspect(frame), inspector.inspect(frame, exhaustive=True)
    assert len(every.regions) >= 20 and len(quick.regions) == len(every.regions)
    assert quick.score == pytest.approx(every.score, abs=1e-4) and quick.template_maps is None
    ncc = every.template_maps["defect"]
    assert ncc.shape == frame.shape and 0.9 < ncc.max() <= 1


@pytest.mark.parametrize("side", [12, 24, 64])
def test_without_good_images_noise_does_not_match(random, side):
    inspector = edge_ad.Inspector(
        edge_ad.Model().add_template(*example(random, "pit", side), "pit", any_size=True, progress=None), "cpu"
    )
    noises = [random.normal(128, deviation, (400, 500)).clip(0, 255) for deviation in (3, 20, 60)]
    for noise in [*noises, random.integers(0, 256, (400, 500)), 255 * random.integers(0, 2, (400, 500))]:
        result = inspector.inspect(noise.astype(np.uint8))
        assert result.reason in (None, "blank") and len(result.regions) == result.defective


def test_the_form_of_a_frame_does_not_matter(finder, hook):
    grey = hook[0]
    forms = [grey[..., None], cv2.cvtColor(grey, cv2.COLOR_GRAY2BGRA), np.asfortranarray(grey)]
    forms += [grey.astype(np.uint16) * 257, grey.astype(np.uint16) << 4, (grey.astype(np.uint16) << 2).astype(">u2")]
    assert {finder.inspect(form).score for form in forms} == {finder.inspect(grey).score}


def test_a_hot_pixel_does_not_darken_a_12_bit_frame(finder, hook):
    frame = hook[0].astype(np.uint16) << 4
    frame[0, 0] = 65535
    assert finder.inspect(frame).score == finder.inspect(hook[0]).score


@pytest.mark.parametrize("is_masked", [False, True])
def test_a_box_or_mask_that_hugs_the_defect_gets_surroundings(add, random, is_masked):
    frame, box = example(random, "pit", 40)
    inside = np.zeros(frame.shape, np.uint8)
    inside[box[1] : box[1] + 40, box[0] : box[0] + 40] = shape("pit", 40) > 0.5
    model = add(frame, box, mask=inside) if is_masked else add(frame, cv2.boundingRect(inside))
    assert not is_masked or "surroundings were added" in model.notes[0]
    assert (
        edge_ad.Inspector(model).inspect(plant(surface(random, (150, 150)), shape("pit", 40), (70, 80), 70)).defective
    )


def test_a_scratch_boxed_end_to_end_is_one_region(random):
    frame = random.normal(128, 2, (100, 200)).astype(np.uint8)
    frame[42, 40:160] = 30
    model = edge_ad.Model().add_template(frame, (40, 38, 120, 9), "scratch", angles=(0, 0), progress=None)
    assert [region.scale for region in edge_ad.Inspector(model).inspect(frame).regions] == [1]


def test_exposure_hardly_matters_but_a_faint_speck_is_no_hole(finder, random):
    frame = plant(surface(random, (200, 200)), shape("hook", 48), (90, 110))
    assert finder.inspect(frame // 3).defective
    plain = np.tile(np.linspace(135, 165, 200).astype(np.uint8), (200, 1))
    assert not finder.inspect(plant(plain, shape("hook", 48), (90, 110), darkening=0.08)).defective


def test_a_bright_defect_uses_the_bright_tail_and_does_not_match_a_dark_one(add, hook, random):
    model = add(255 - hook[0], hook[1])
    assert all(tier.tail.bright for tier in model.templates[0].tiers)
    dark = plant(surface(random, (200, 200)), shape("hook", 48), (90, 110), 50)
    assert [edge_ad.Inspector(model).inspect(frame).defective for frame in (255 - dark, dark)] == [True, False]


def test_colour_finds_a_defect_that_grey_hides(add, random):
    def painted(place):
        cover = 1 - plant(np.full((160, 160), 250, np.uint8), shape("pit", 32), place, darkening=1)[..., None] / 250
        colours = (1 - cover) * (60, 140, 60) + cover * (60, 76, 185)  # of one grey level
        return (colours + random.normal(0, 2, colours.shape)).astype(np.uint8)

    model = add(painted((47.5, 47.5)), (32, 32, 32, 32))
    assert model.templates[0].channels == ["red-green"]
    inspector = edge_ad.Inspector(model)
    assert np.abs(centre(*inspector.inspect(painted((110, 70))).regions) - (110, 70)).max() < 3
    assert not inspector.inspect(painted((-99, -99))).defective
    with pytest.raises(edge_ad.FrameError, match="shows only in colour"):
        inspector.inspect(np.zeros((50, 50), np.uint8))
    with pytest.raises(edge_ad.FrameError, match="shows only in colour"):
        inspector.inspect(np.dstack([surface(random, (50, 50))] * 3))


def test_a_mask_leaves_out_what_lies_beside_the_defect(add, random):
    frame, box = example(random, "pit", 32)
    frame[:, box[0] + 36 :] = 250
    box, mask = (*box[:2], 56, 32), np.zeros((32, 56), bool)
    mask[:, :32] = True
    elsewhere = plant(surface(random, (200, 200)), shape("pit", 32), (90, 110))
    whole, masked = (edge_ad.Inspector(add(frame, box, mask=each)).inspect(elsewhere) for each in (mask | True, mask))
    assert masked.score > 1.5 * whole.score and np.abs(centre(*masked.regions) - (90, 110)).max() < 2


def test_a_narrow_range_finds_only_those_poses_and_perspective_adds_tilted_ones(add, hook, random):
    def score(model, **pose):
        frame = plant(np.full((150, 150), 140, np.uint8), shape("hook", 48), (70, 80), **pose)
        return edge_ad.Inspector(model).inspect(frame).score

    upright, tilted = (add(*hook, scales=(1, 1), angles=(-10, 10), tilt=tilt) for tilt in (0, 50))
    assert score(upright, angle=8) > 1 > score(upright, angle=120)
    assert score(tilted, tilt_xy=(50, 0)) > 1.3 * score(upright, tilt_xy=(50, 0))


def test_each_place_takes_the_name_of_the_most_similar_template(add, random):
    model = add(*example(random, "pit", 40), "pit")
    add(*example(random, "hook", 40), "hook", model)
    frame = plant(plant(surface(random, (300, 200)), shape("pit", 40), (70, 90)), shape("hook", 40), (220, 100), 90)
    regions = edge_ad.Inspector(model, threshold=0.75).inspect(frame).regions
    assert [region.label for region in sorted(regions, key=lambda region: region.box)] == ["pit", "hook"]


def test_calibration_tells_a_break_from_the_walls_that_it_resembles(add, random):
    image, box = cells(random, "break", (96, 96)), (102, 134, 36, 20)
    settings = {"scales": (1, 1), "angle_step": 90}
    good = [cells(random) for _ in range(30)]
    plain, calibrated = add(image, box, **settings), add(image, box, good=good, **settings)
    assert "elsewhere in its own image" in plain.notes[0]
    inspector = edge_ad.Inspector(calibrated)
    assert sum(inspector.inspect(cells(random)).defective for _ in range(20)) <= 1
    assert sum(inspector.inspect(cells(random, "break")).defective for _ in range(20)) >= 18


def test_tails_are_those_of_a_gaussian_kernel_density(random):
    values = np.concatenate([random.normal(150, 5, 900), random.uniform(40, 140, 100)]).astype(int)

    def quantile(share):
        return scipy.optimize.brentq(lambda level: scipy.stats.norm.cdf(level - values).mean() - share, 0, 255)

    counts = np.bincount(values, minlength=256).tolist()
    dark, bright = (core.tail_length(counts, side, 0.1) * (values.mean() + DARK_LEVEL) for side in (False, True))
    assert (dark, bright) == pytest.approx((quantile(0.1) - quantile(0.001), quantile(0.999) - quantile(0.9)), abs=0.3)
