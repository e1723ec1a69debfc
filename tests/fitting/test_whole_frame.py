"""What no single place shows, and a calm area beside a restless one."""

import cv2
import numpy as np
import pytest

import edge_ad
from edge_ad.fitting.whole_frame import fit_frame_model
from edge_ad_export.graphs.heads import frame_distance
from edge_ad_export.graphs.program import compiled


def draw_kit(random, nuts=7, plugs=4):
    """Loose nuts above, and plugs in a row below."""
    picture = np.full((320, 400, 3), 50, np.uint8)
    cv2.rectangle(picture, (30, 25), (370, 295), (180, 180, 170), cv2.FILLED)
    for cell in random.permutation(18)[:nuts]:
        place = random.integers(-8, 9, 2) + 52 * np.array([cell % 6, cell // 6]) + (70, 62)
        cv2.circle(picture, place.tolist(), 12, (60, 70, 80), 8, cv2.LINE_AA)
    for plug in range(plugs):
        cv2.rectangle(picture, (65 + 78 * plug, 240), (100 + 78 * plug, 272), (40, 130, 40), cv2.FILLED)
    picture = np.roll(picture, random.integers(-4, 5, 2), axis=(0, 1))
    return np.clip(picture + random.normal(0, 2, picture.shape), 0, 255).astype(np.uint8)


@pytest.fixture(scope="module")
def kit_model():
    """The first two kits are not complete."""
    random = np.random.default_rng(0)
    return edge_ad.fit([draw_kit(random, nuts) for nuts in (1, 2, *[7] * 62)], progress=None)


@pytest.fixture(scope="module")
def kits(kit_model):
    return edge_ad.Inspector(kit_model)


@pytest.mark.parametrize(
    ("change", "least", "most"), [({}, 0, 1), ({"nuts": 0}, 10, 10), ({"nuts": 3}, 9, 10), ({"plugs": 3}, 10, 10)]
)
def test_missing_items_are_rejected_with_early_exit(kits, change, least, most):
    random = np.random.default_rng(1)
    assert least <= sum(kits.inspect(draw_kit(random, **change)).defective for _ in range(10)) <= most


def test_what_no_one_place_shows_marks_the_whole_frame(kits):
    result = kits.inspect(draw_kit(np.random.default_rng(1), nuts=0))
    (region,) = result.regions
    assert (result.reason, region.score) == ("anomaly", result.score)
    assert region.box[2] > 340 and region.box[3] > 270


def test_the_distance_is_mahalanobis_in_the_strong_directions():
    random = np.random.default_rng(0)
    mixing = random.normal(size=(5, 96))
    means = (random.normal(size=(400, 5)) @ mixing + random.normal(0, 0.1, (400, 96))).astype(np.float32)
    model = fit_frame_model(means)
    distance = compiled(lambda given: frame_distance(given, model), (1, 96))
    usual, odd = mixing[0], random.normal(size=96)
    assert distance(model.mean + odd) > 8 * distance(model.mean + usual)
    assert distance(model.mean + 6 * usual) == pytest.approx(6 * distance(model.mean + usual), rel=0.02)


def test_kits_with_too_few_items_among_the_good_are_left_out(kit_model):
    assert {"image 0", "image 1"} <= set(kit_model.outliers)
