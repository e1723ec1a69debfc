"""What alignment and the checks of presence and colour tolerate, and what they must not hide."""

import cv2
import numpy as np
import pytest

from edge_ad import Inspector
from edge_ad.fitting.model_selection import Candidate, best_of
from edge_ad_runtime.backends.sessions import SessionBackend


def noisy(picture, random):
    return np.clip(picture + random.normal(0, 2.5, picture.shape), 0, 255).astype(np.uint8)


def draw_bottle(random, level=120, label="MILK", colour=(60, 140, 200), present=True):
    """Perfectly still, on a plain wall."""
    picture = np.full((400, 320, 3), 170, np.uint8)
    if present:
        cv2.rectangle(picture, (110, level), (210, 340), colour, cv2.FILLED)
        cv2.rectangle(picture, (110, 70), (210, 340), (50, 50, 50), 3)
        cv2.rectangle(picture, (140, 45), (180, 70), (150, 40, 40), cv2.FILLED)
        cv2.rectangle(picture, (118, 210), (202, 260), (240, 240, 240), cv2.FILLED)
        cv2.putText(picture, label, (126, 244), cv2.FONT_HERSHEY_SIMPLEX, 0.8, (20, 20, 20), 2, cv2.LINE_AA)
    return noisy(picture, random)


def draw_key(random, move, chip=False):
    """At any angle, on a speckled belt."""
    layers = np.zeros((320, 320, 2), np.uint8)
    cv2.rectangle(layers, (130, 146), (260, 174), (190, 255), cv2.FILLED)
    cv2.circle(layers, (105, 160), 42, (190, 255), cv2.FILLED, cv2.LINE_AA)
    cv2.circle(layers, (95, 160), 12, (0, 0), cv2.FILLED, cv2.LINE_AA)
    if chip:
        cv2.circle(layers, (220, 160), 6, (60, 255), cv2.FILLED)
    pose = random.uniform((-12, -12, -180), (12, 12, 180))
    metal, cover = cv2.split(move(layers, *pose))
    belt = 70 + cv2.GaussianBlur(random.normal(0, 30, (320, 320)), (0, 0), 1.5)
    return noisy(metal + (1 - cover / 255) * belt, random), pose


@pytest.fixture
def random():
    return np.random.default_rng(7)


@pytest.fixture(scope="module")
def bottles(fit_once):
    random = np.random.default_rng(0)
    model = fit_once([draw_bottle(random, level) for level in random.integers(118, 123, 24).tolist()])
    assert model.summary["align"] == "shift"
    return Inspector(model)


@pytest.mark.parametrize("pose", [(0, 0, 0), (14, 0, 0), (-10, 18, 0), (0, 0, 4.5), (9, -12, -4)])
def test_a_part_that_was_still_survives_a_bumped_camera(bottles, random, move, pose):
    result = bottles.inspect(move(draw_bottle(random), *pose))
    assert not result.defective
    assert (result.pose.x, result.pose.y, result.pose.angle) == pytest.approx(pose, abs=1)


@pytest.mark.parametrize("pose", [(22, 0, 0), (0, -28, 0), (70, 0, 0), (0, 0, 8), (0, 0, -50), (0, 0, 170)])
def test_a_part_outside_the_tolerated_pose_is_rejected_for_that(bottles, random, move, pose):
    result = bottles.inspect(move(draw_bottle(random), *pose))
    assert (result.reason, result.regions[0].label) == ("pose", "pose")
    assert result.score > 1
    assert result.pose.angle == pytest.approx(pose[2], abs=2)


@pytest.mark.parametrize(("change", "place"), [({"level": 150}, (160, 135)), ({"label": "MALT"}, (160, 235))])
def test_a_wrong_level_or_label_is_boxed_in_the_moved_frame(bottles, random, move, change, place):
    result = bottles.inspect(move(draw_bottle(random, **change), -12, 15))
    x, y, width, height = result.regions[0].box
    assert result.reason == "anomaly"
    assert x < place[0] - 12 < x + width and y < place[1] + 15 < y + height
    assert result.heatmap()[:50].max() < 1 < result.heatmap()[y : y + height, x : x + width].max()


@pytest.mark.parametrize("place", [(14, 14), (305, 200), (160, 388), (50, 300)])
def test_debris_on_the_squeezed_background_is_still_seen(bottles, random, place):
    result = bottles.inspect(cv2.circle(draw_bottle(random), place, 9, (60, 60, 60), cv2.FILLED))
    x, y, width, height = result.regions[0].box
    assert x <= place[0] <= x + width and y <= place[1] <= y + height


def test_an_empty_wall_is_a_missing_part_and_a_dead_lamp_is_not(bottles, random):
    empty = draw_bottle(random, present=False)
    result = bottles.inspect(empty)
    assert (result.reason, result.pose, result.score > 1) == ("missing", None, True)
    assert bottles.inspect(empty // 20).reason == "blank"


@pytest.mark.parametrize("gain", [0.8, 1.0, 1.1])
def test_exposure_is_tolerated_and_discolouring_is_not(bottles, random, gain):
    def is_rejected(**change):
        return bottles.inspect(cv2.convertScaleAbs(draw_bottle(random, **change), alpha=gain)).defective

    assert not is_rejected()
    assert all(is_rejected(colour=colour) for colour in [(60, 170, 200), (90, 140, 200), (45, 105, 150)])


def test_a_tint_that_the_cascade_passes_is_rejected_for_its_colour(bottles, random, monkeypatch):
    run = SessionBackend.run
    monkeypatch.setattr(
        SessionBackend, "run", lambda self, name: self.load("scores", 0) if "stage" in name else run(self, name)
    )
    result = bottles.inspect(draw_bottle(random, colour=(60, 190, 200)))
    assert (result.reason, result.regions[0].label, result.regions[0].score) == ("colour", "colour", result.score)
    assert result.heatmap()[300, 160] > 1 > result.heatmap()[30, 30]


def test_a_part_at_any_angle_is_turned_and_its_absence_is_seen(quick_fit, random, move):
    belts = [noisy(70 + cv2.GaussianBlur(random.normal(0, 30, (320, 320)), (0, 0), 1.5), random) for _ in range(4)]
    model = quick_fit([*(draw_key(random, move)[0] for _ in range(40)), belts[0]])
    assert model.summary["align"] == "rotate"
    assert "image 40" in model.outliers
    inspector = Inspector(model)
    assert sum(inspector.inspect(draw_key(random, move)[0]).defective for _ in range(20)) <= 1
    assert [inspector.inspect(belt).reason for belt in belts] == ["missing"] * 4
    for _ in range(5):
        frame, (x, y, angle) = draw_key(random, move, chip=True)
        chip = 160 + x + 60 * np.cos(np.radians(angle)), 160 + y - 60 * np.sin(np.radians(angle))
        result = inspector.inspect(frame)
        assert result.defective
        assert cv2.minMaxLoc(result.heatmap())[3] == pytest.approx(chip, abs=12)


def test_a_known_defect_that_fails_by_pose_leaves_the_threshold_alone(quick_fit, random, move):
    good = [draw_bottle(random) for _ in range(8)]
    plain, told = (quick_fit(good, align="shift", defects=bad) for bad in (None, [move(draw_bottle(random), 25)]))
    assert (told.summary["known_caught"], told.exits) == (1, plain.exits)


DRIFTS = {
    "noise": lambda frame: frame + np.random.default_rng(0).normal(0, 5, frame.shape),
    "gamma": lambda frame: 255 * (frame / 255) ** 1.2,
    "white balance": lambda frame: frame * (1.05, 1, 0.95),
    "jpeg": lambda frame: cv2.imdecode(cv2.imencode(".jpg", frame, [cv2.IMWRITE_JPEG_QUALITY, 60])[1], 1),
    "scale": lambda frame: cv2.resize(frame[6:-6, 6:-6], frame.shape[1::-1]),
}


@pytest.mark.parametrize("drift", DRIFTS)
def test_ordinary_drift_passes(inspector, new_frames, drift):
    frames = (np.clip(DRIFTS[drift](frame), 0, 255).astype(np.uint8) for frame in new_frames)
    assert sum(inspector.inspect(frame).defective for frame in frames) <= 2


@pytest.mark.parametrize("sigmas", [(2.5, 2.5), (3, 0.01), (0.01, 3)])
def test_a_frame_out_of_focus_or_smeared_is_rejected_for_that(inspector, new_frames, sigmas):
    for frame in new_frames[:5]:
        blurred = cv2.GaussianBlur(frame, (0, 0), sigmaX=sigmas[0], sigmaY=sigmas[1])
        result = inspector.inspect(noisy(blurred, np.random.default_rng(0)))
        assert (result.reason, result.regions[0].box, result.score >= 2) == ("blurred", (0, 0, 384, 384), True)


def test_the_score_rises_steadily_with_a_tint(bottles, monkeypatch):
    run = SessionBackend.run
    monkeypatch.setattr(
        SessionBackend, "run", lambda self, name: self.load("scores", 0.5) if "stage" in name else run(self, name)
    )
    frames = (draw_bottle(np.random.default_rng(0), colour=(60, green, 200)) for green in range(140, 200, 2))
    scores = [bottles.inspect(frame).score for frame in frames]
    assert scores[0] < 1 < scores[-1] and np.abs(np.diff(scores)).max() < 0.2


def test_an_object_in_the_strip_that_a_bump_brings_into_view_is_rejected(bottles, random, move):
    frame = move(draw_bottle(random), 13)
    assert not bottles.inspect(frame).defective
    frame[150:230, :9] = 0
    assert bottles.inspect(frame).reason == "anomaly"


def test_a_bump_may_not_carry_the_part_out_of_view(quick_fit, random, move):
    def close_up(**shift):
        return move(draw_bottle(random), **shift)[36:348, 40:280]

    inspector = Inspector(quick_fit([close_up() for _ in range(12)], align="shift"))
    assert [inspector.inspect(close_up(**shift)).reason for shift in ({"x": 10}, {"y": 14})] == [None, "pose"]


def test_a_plain_plate_that_fills_the_frame_is_not_squeezed(quick_fit, random, move):
    plate = np.full((400, 400, 3), 170, np.uint8)
    cv2.putText(plate, "ACME", (140, 210), cv2.FONT_HERSHEY_SIMPLEX, 1.4, (30, 30, 30), 3, cv2.LINE_AA)
    model = quick_fit([noisy(move(plate, *random.uniform(-4, 4, 2)), random) for _ in range(12)], align="shift")
    assert [len(axis.tile) for axis in model.cascade.canvas] == [2, 2]
    assert Inspector(model).inspect(cv2.circle(noisy(plate, random), (50, 340), 4, (90, 90, 90), cv2.FILLED)).defective


@pytest.mark.parametrize(
    ("shift", "bumps", "expected"),
    [(0.98, 0.97, "off"), (0.8, 0.78, "shift"), (0.8, 0.7, "off with bumps"), (0.93, 0.92, "off with bumps")],
)
def test_bumps_must_do_much_better_than_an_alignment_that_clearly_helps(shift, bumps, expected):
    scores = {Candidate("off"): 1, Candidate("shift"): shift, Candidate("off", bumps=True): bumps}
    assert best_of(scores).name == expected
