import shutil
from dataclasses import replace

import cv2
import numpy as np
import pytest

import edge_ad
from edge_ad_export.model_writer import model_entries
from edge_ad_runtime.program import Exits
from edge_ad_runtime.result import Region
from edge_ad_runtime.templates.detector import name_regions
from planted import plant, shape


def marked(frame, place):
    return np.dstack([plant(frame[..., channel], shape("hook", 32), place, darkening=0.8) for channel in range(3)])


@pytest.fixture(scope="module")
def spot(good_frames):
    """The middle of the part's widest plain area."""
    grey = cv2.blur(cv2.cvtColor(good_frames[0], cv2.COLOR_BGR2GRAY), (5, 5))
    part = cv2.threshold(grey, 0, 1, cv2.THRESH_OTSU)[1]
    return cv2.minMaxLoc(cv2.distanceTransform(part, cv2.DIST_L2, 5))[3]


@pytest.fixture(scope="module")
def both_path(model_path, good_frames, spot, tmp_path_factory):
    path = tmp_path_factory.mktemp("both") / "part.ead"
    box = spot[0] - 16, spot[1] - 16, 32, 32
    both = edge_ad.load(model_path)
    both.add_template(marked(good_frames[0], spot), box, "hook", good=good_frames[1:], scales=(1, 1), progress=None)
    both.save(path)
    return path


def test_an_anomaly_takes_the_templates_name_and_others_keep_theirs(both_path, new_frames, bad_frames, spot):
    inspector = edge_ad.Inspector(both_path)
    result = inspector.inspect(marked(new_frames[0], spot), all_stages=True)
    assert [region.label for region in result.regions] == ["hook"]
    assert (result.reason, result.stages, result.score) == ("template", 4, result.regions[0].score)
    assert result.pose and "templates" in result.step_ms
    assert all(inspector.inspect(frame).defective for frame in bad_frames.values())
    assert inspector.inspect(bad_frames["chip"]).reason == "anomaly"
    assert inspector.inspect(np.zeros_like(new_frames[0])).reason in ("blank", "missing")
    assert sum(inspector.inspect(frame).defective for frame in new_frames) <= 1


def test_early_exit_never_skips_the_templates(both_path, new_frames, spot):
    model = edge_ad.load(both_path)
    model.cascade = replace(model.cascade, shared_exits=(Exits(1e6, 1, 1),) * 4)  # every frame leaves at once, as good
    result = edge_ad.Inspector(model).inspect(marked(new_frames[0], spot))
    assert (result.stages, result.reason) == (1, "template")


def test_the_cascade_makes_room_in_the_false_reject_rate(both_path, model):
    both = edge_ad.load(both_path)
    assert 1 < both.exits[-1].threshold / model.exits[-1].threshold < 1.05
    assert model_entries(both.remove_template("hook")) == model_entries(model)


def test_the_same_view_at_another_size_matches_in_its_own_pixels(both_path, new_frames, spot):
    frame = cv2.resize(marked(new_frames[0], spot), None, fx=3, fy=3, interpolation=cv2.INTER_CUBIC)
    region = edge_ad.Inspector(both_path).inspect(frame).regions[0]
    assert (region.label, region.scale) == ("hook", 1)
    own = edge_ad.Inspector(both_path).inspect(marked(new_frames[0], spot)).regions[0].box
    assert np.abs(np.subtract(region.box, np.multiply(own, 3))).max() <= 3


@pytest.mark.parametrize("has_hole", [False, True])
def test_a_match_outside_the_region_of_interest_does_not_count(both_path, new_frames, spot, has_hole):
    model = edge_ad.load(both_path)
    frames, frame = model.cascade.frames, marked(new_frames[0], spot)
    if has_hole:
        roi = cv2.circle(np.full(frame.shape[:2], 255, np.uint8), spot, 25, 0, -1)
        frames = replace(frames, roi=cv2.resize(roi, frames.scaled_wh, interpolation=cv2.INTER_NEAREST))
    else:
        frames = replace(frames, crop=((spot[0] + 20) / frame.shape[1], 0, 1, 1))
    model.cascade = replace(model.cascade, frames=frames)
    inspector = edge_ad.Inspector(model)
    assert "hook" not in [region.label for region in inspector.inspect(frame).regions]
    inside = marked(np.full_like(frame, 150), (spot[0] + 45, spot[1]))
    assert "hook" in [region.label for region in inspector.inspect(inside).regions]


def test_saving_a_fresh_fit_over_a_model_keeps_its_templates(both_path, model, new_frames, spot, tmp_path, caplog):
    path = shutil.copy(both_path, tmp_path / "part.ead")
    model.save(path)
    assert "Kept the templates" in caplog.text and not model.templates
    assert path.read_bytes() == both_path.read_bytes()
    edge_ad.load(path).remove_template("hook").save(path)
    assert not edge_ad.load(path).templates


def test_a_fit_joins_templates_that_stood_alone(add, model, good_frames, new_frames, spot, tmp_path):
    cut = marked(good_frames[0], spot)[spot[1] - 30 : spot[1] + 30, spot[0] - 30 : spot[0] + 30]
    add(cut, (14, 14, 32, 32), "hook").save(tmp_path / "part.ead")
    model.save(tmp_path / "part.ead")
    result = edge_ad.Inspector(tmp_path / "part.ead").inspect(marked(new_frames[0], spot))
    assert result.stages and (result.regions[0].label, result.regions[0].scale) == ("hook", 1)


def test_a_named_region_keeps_its_box_only_if_it_is_much_larger_than_the_match():
    near, far = Region((10, 10, 20, 20), 2, "pit", 0, 1), Region((500, 10, 20, 20), 1.5, "pit", 0, 1)
    halo, large = Region((0, 0, 50, 50), 3, "anomaly"), Region((0, 0, 300, 90), 1.2, "anomaly")
    assert name_regions([halo], [near, far]) == [replace(near, score=3), far]
    assert name_regions([large], [near]) == [replace(near, box=large.box)]
    assert name_regions([halo], [far]) == [halo, far]
