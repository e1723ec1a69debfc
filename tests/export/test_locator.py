import cv2
import numpy as np
import pytest

from edge_ad.fitting.alignment import learn_reference, locate_all, tolerances
from edge_ad_export.geometry import FULL_TURN, Canvas, Match, pose_matrix, wrap_angle
from edge_ad_export.graphs.locator import Locator, edge_map
from edge_ad_export.graphs.program import compiled
from edge_ad_runtime.pixels import remap, resize
from edge_ad_runtime.placement import Axis, Boxing, PlacedMap

GUIDE_WH = (80, 60)
EDGES_OF = compiled(edge_map, (*GUIDE_WH[::-1], 3))
SEEN = np.ones(GUIDE_WH[::-1], np.float32)


def draw(shape):
    picture = np.full((240, 320, 3), 40, np.uint8)
    if shape == "bar":  # the same at 180 degrees, but for one small hole
        cv2.rectangle(picture, (100, 95), (219, 144), (200, 190, 180), cv2.FILLED)
    elif shape == "gear":
        turns = np.radians(np.arange(0, 360, 2))
        outline = (66 + 7 * np.sign(np.sin(12 * turns + 0.1))) * np.array([np.cos(turns), np.sin(turns)])
        cv2.fillPoly(picture, [(outline.T + np.array([160, 120])).round().astype(np.int32)], (200, 190, 180))
    else:
        cv2.circle(picture, (160, 120), 70, (200, 190, 180), cv2.FILLED, cv2.LINE_AA)
    return picture if shape == "disc" else cv2.circle(picture, (200, 120), 7, (40, 40, 40), cv2.FILLED, cv2.LINE_AA)


def noisy_edges(picture, random):
    return EDGES_OF(resize(cv2.add(picture, random.integers(0, 12, picture.shape, np.uint8)), GUIDE_WH))


@pytest.mark.parametrize("shape", ["bar", "gear", "marked disc"])
def test_a_nearly_symmetric_part_is_found_at_its_true_angle(move, shape):
    random = np.random.default_rng(0)
    poses = random.uniform((-35, -35, -180), (35, 35, 180), (60, 3))
    edges = [noisy_edges(move(draw(shape), *pose), random) for pose in poses]
    reference = learn_reference(edges[:20], SEEN, "rotate")
    found = locate_all(Locator(reference.edges, reference.pivot_xy, True, SEEN), edges[20:], FULL_TURN)
    errors = np.array([match.angle for match in found]) - poses[20:, 2]
    assert np.abs(wrap_angle(errors - errors[0])).max() < 3
    # Undoing each found pose must bring the part's centre to one place.
    centres = [
        np.linalg.inv(pose_matrix(match, reference.pivot_xy)) @ (39.5 + x / 4, 29.5 + y / 4, 1)
        for match, (x, y, _) in zip(found, poses[20:], strict=True)
    ]
    assert np.ptp(centres, axis=0).max() < 0.3


def test_a_plain_disc_is_given_no_angle_and_stripes_no_pose(move):
    random = np.random.default_rng(0)
    poses = random.uniform(-20, 20, (12, 3))
    disc = learn_reference([noisy_edges(move(draw("disc"), *pose), random) for pose in poses], SEEN, "shift")
    assert (disc.shows_part, disc.turns, {match.angle for match in disc.matches}) == (True, False, {0})
    stripe = cv2.rectangle(np.zeros((240, 320, 3), np.uint8), (0, 90), (320, 150), (200, 200, 200), cv2.FILLED)
    assert not learn_reference([noisy_edges(move(stripe, y=y), random) for y in range(12)], SEEN, "shift").shows_part


@pytest.mark.parametrize(
    ("angles", "expected"),
    [([0] * 50, (-5, 5)), ([170, -170] * 25, (164.6, 195.4)), (range(-180, 180, 9), (-180, 180))],
)
def test_the_tolerated_angles_are_those_shown_and_a_bump_more(angles, expected):
    limits = tolerances([Match(0, 0, angle, 1) for angle in angles], np.array([4, 3]))
    assert limits["angle_range"] == pytest.approx(expected)
    assert (limits["x_range"], limits["y_range"]) == ((-4, 4), (-3, 3))


def test_a_mark_comes_back_where_it_was_through_any_pose_and_squeeze():
    random = np.random.default_rng(0)
    canvas = Canvas(Axis((0, 40, 216, 256), (-100, 160, 440, 700)), Axis((0, 384), (-6, 606)))
    for _ in range(20):
        to_source = pose_matrix(Match(*random.uniform((-30, -30, -180), (30, 30, 180))), (300, 300))
        x, y = random.integers(140, 430, 2)
        mark = np.zeros((600, 600), np.float32)
        mark[y : y + 40, x : x + 40] = 2
        tile = remap(mark, cv2.transform(np.dstack(np.meshgrid(*canvas.centres())), to_source[:2]).astype(np.float32))
        score_map = cv2.resize(tile, None, fx=0.25, fy=0.25, interpolation=cv2.INTER_AREA)
        placed = PlacedMap(
            score_map, canvas, (to_source[:2] + np.array((0, 0, 0.5))) / 600, (0, 0, 600, 600), (600, 600)
        )
        hot = placed.heatmap() > 1
        assert np.argwhere(hot).mean(axis=0) == pytest.approx((y + 19.5, x + 19.5), abs=6)
        ((box, peak),) = placed.boxes(score_map, 1, Boxing(reach=0.7, share=0.5, inset=0))
        assert (box, peak) == (pytest.approx((x, y, 40, 40), abs=26), 2)  # one squeezed pixel of the map


def test_a_box_joins_what_hangs_together_and_hugs_the_sharp_map():
    scores, sharp = np.zeros((2, 64, 64), np.float32)
    scores[10:30, 10:50], scores[18:22, 12:16], scores[18:22, 44:48] = 0.8, 3, 1.5  # one crack, faint in its middle
    scores[40:50, 10:20], scores[55, 55] = 0.9, 1.1
    sharp[16:24, 10:50], sharp[20, 30], sharp[55, 55] = 1, 2, 0.1
    placed = PlacedMap(
        scores, Canvas.plain((256, 256)), np.array([(1, 0, 0.5), (0, 1, 0.5)]) / 256, (0, 0, 256, 256), (256, 256)
    )
    boxes = placed.boxes(sharp, 1, Boxing(reach=0.7, share=0.5, inset=2))
    assert boxes == [((48, 72, 144, 16), 3), ((216, 216, 12, 12), pytest.approx(1.1))]
