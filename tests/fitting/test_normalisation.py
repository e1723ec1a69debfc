import numpy as np

from edge_ad.fitting.normalisation import LEAST_DAMPING, evenly_unusual, stage_dampings


def good_maps():
    return np.random.default_rng(0).uniform(0.9, 1.1, (30, 4, 32, 128)).astype(np.float32)


def test_only_a_restless_strip_is_damped_and_never_to_nothing():
    maps = good_maps()
    maps[..., 20:24] *= 10
    dampings = stage_dampings(maps)
    assert (dampings[..., 20:24] == np.float16(LEAST_DAMPING)).all()
    assert dampings[..., 40:].min() > 0.97
    assert dampings.max() == 1


def test_another_scene_is_told_from_a_defect_and_from_a_wrong_part():
    maps = good_maps()
    maps[0] = 1.8
    maps[1, :, 5, 5] = 1.8
    maps[2] = 4
    assert evenly_unusual(maps, maps.mean(axis=1).max(axis=(1, 2)))[:3].tolist() == [True, False, False]
