import numpy as np
import pytest

from edge_ad.fitting.normalisation import LEAST_DAMPING, stage_dampings
from edge_ad.fitting.outliers import evenly_unusual


def good_maps():
    return np.random.default_rng(0).uniform(0.9, 1.1, (30, 4, 32, 128)).astype(np.float32)


def test_only_a_restless_strip_is_damped_and_never_to_nothing():
    maps = good_maps()
    maps[..., 20:24] *= 10
    dampings = stage_dampings(maps)
    assert (dampings[..., 20:24] == np.float16(LEAST_DAMPING)).all()
    assert dampings[..., 40:].min() > 0.97
    assert dampings.max() == 1


def test_a_part_is_damped_to_the_level_of_its_outlines_and_not_to_that_of_the_belt():
    maps, part = good_maps(), np.zeros((32, 128, 3), np.uint8)
    part[8:24, 10:40:4] = 200
    maps[..., 4:44] *= 2
    maps[..., 70:120] *= 4  # loose items, which leave no outline in the mean picture
    dampings = stage_dampings(maps, part)
    assert dampings[..., :60].min() == 1
    assert dampings[..., 80:110] == pytest.approx(0.6, abs=0.03)


def test_another_scene_is_told_from_a_defect_and_from_a_wrong_part():
    maps = good_maps()
    maps[0] = 1.8
    maps[1, :, 5, 5] = 1.8
    maps[2] = 4
    assert evenly_unusual(maps, maps.mean(axis=1).max(axis=(1, 2)))[:3].tolist() == [True, False, False]
