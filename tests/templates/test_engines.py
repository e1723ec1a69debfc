"""Both engines against NCC written out in float64."""

from contextlib import closing

import numpy as np
import pytest
from edge_ad_runtime.templates.engine import STEPS_XY, local_maxima
from edge_ad_runtime.templates.planes import CHANNELS
from numpy.lib.stride_tricks import sliding_window_view

from edge_ad_runtime.templates import cuda
from edge_ad_runtime.templates.detector import open_engine
from edge_ad_runtime.templates.family import DARK_LEVEL, Bank

TOLERANCE = 1e-4


def windows(plane, height, width, margin=0):
    down, across = height // 2 + margin, width // 2 + margin
    return sliding_window_view(np.pad(plane, ((down, down), (across, across)), "edge"), (height, width))


def reference_plane(frame, bank):
    blue, green, red = np.broadcast_to(np.atleast_3d(frame), (*frame.shape[:2], 3)).astype(int).transpose(2, 0, 1)
    plane = {
        "grey": (3735 * blue + 19235 * green + 9798 * red + 16384) // 32768,
        "saturation": np.ptp([blue, green, red], axis=0),
        "red-green": (red - green + 255) // 2,
        "blue-yellow": (2 * blue - red - green + 510) // 4,
    }[bank.channel]
    for step in [1] + [2] * bank.level:
        plane = ((windows(plane, 5, 5) * np.outer(*[[1, 4, 6, 4, 1]] * 2)).sum(axis=(2, 3)) + 128)[
            ::step, ::step
        ] // 256
    return plane


def reference_ncc(plane, bank):
    """Patterns x height x width, with one more pixel all round."""
    maps = []
    for pixels, mask in zip(bank.pixels, bank.masks.astype(bool), strict=True):
        seen, pattern = windows(plane, *mask.shape, 1)[..., mask].astype(float), pixels[mask].astype(float)
        mean = seen.mean(axis=-1)
        covariance = ((seen - mean[..., None]) * (pattern - pattern.mean())).mean(axis=-1)
        deviation = np.maximum(seen.std(axis=-1), bank.floor * (mean + DARK_LEVEL)) * pattern.std()
        maps.append(np.divide(covariance, deviation, out=np.zeros_like(mean), where=deviation > 0))
    return np.array(maps)


def random_bank(random, height, width, channel="grey", level=0, floor=0.0, levels=(0, 256)):
    masks = (random.random((3, height, width)) < np.reshape([1, 0.7, 0.4], (3, 1, 1))).astype(np.uint8)
    masks[:, 0, 0] = masks[:, -1, -1] = 1
    pixels = random.integers(*levels, masks.shape, np.uint8)
    pixels[:, 0, 0], pixels[:, -1, -1] = levels[0], levels[1] - 1
    return Bank(channel, level, pixels * masks, masks, floor)


def blocks(random, height, width, levels=(0, 256), channels=()):
    """Coarse enough to survive denoising."""
    coarse = random.integers(*levels, (height // 4 + 1, width // 4 + 1, *channels), np.uint8)
    return np.ascontiguousarray(coarse.repeat(4, axis=0).repeat(4, axis=1)[:height, :width])


def check(backend, frame, bank, random):
    plane = reference_plane(frame, bank)
    expected, last = reference_ncc(plane, bank), np.subtract(plane.shape[::-1], 1)
    places = np.vstack([(0, 0), last, (0, last[1]), (last[0], 0), random.integers(0, last + 1, (6, 2))])
    with closing(open_engine(backend, [bank])) as engine:
        assert engine.name == backend
        engine.load(frame)
        dense = engine.dense(bank)
        ((scores, steps),) = engine.compare([(bank, places)])
        (counts,) = engine.histograms([(bank, np.column_stack([places, np.arange(len(places)) % 3]))])
    np.testing.assert_allclose(dense, expected.max(axis=0)[1:-1, 1:-1], rtol=0, atol=TOLERANCE)
    for number, (x, y) in enumerate(places):
        around = expected[:, y + 1 + STEPS_XY[:, 1], x + 1 + STEPS_XY[:, 0]]
        np.testing.assert_allclose(scores[number], around.max(axis=1), rtol=0, atol=TOLERANCE)
        np.testing.assert_allclose(scores[number], around[range(3), steps[number]], rtol=0, atol=TOLERANCE)
        under = windows(plane, *bank.masks.shape[1:])[y, x][bank.masks[number % 3] > 0]
        assert counts[number].tolist() == np.bincount(under, minlength=256).tolist()
    return dense, scores


@pytest.mark.parametrize("seed", range(24))
def test_odd_sizes_in_every_channel_and_level(backend, seed):
    random = np.random.default_rng(seed)
    frame = blocks(random, *random.integers(1, 90, 2), channels=[3] if seed % 5 else [])
    sides = 2 * random.integers(1, 11, 2) + 1
    check(backend, frame, random_bank(random, *sides, CHANNELS[seed % 4], seed % 3, 0.2 * (seed // 12)), random)


@pytest.mark.parametrize("sides", [(45, 59), (47, 61), (51, 65)])
def test_a_template_about_as_large_as_the_image(backend, random, sides):
    check(backend, blocks(random, 47, 61), random_bank(random, *sides), random)


@pytest.mark.parametrize("side", [5, 31])
def test_bright_images_of_low_contrast(backend, random, side):
    bright = 253, 256
    dense, _ = check(backend, blocks(random, 53, 70, bright), random_bank(random, side, side, levels=bright), random)
    assert np.ptp(dense) > 0.05


def test_the_largest_bright_pattern_does_not_overflow(backend, random):
    check(backend, blocks(random, 9, 10, (252, 256)), random_bank(random, 255, 257, levels=(250, 256)), random)


@pytest.mark.parametrize("level", [0, 131, 255])
@pytest.mark.parametrize("side", [7, 25])
def test_flat_windows_score_zero(backend, random, level, side):
    frame, bank = np.full((40, 90), level, np.uint8), random_bank(random, side, side)
    dense, scores = check(backend, frame, bank, random)
    assert not dense.any() and not scores.any()
    frame[:, 60:] = blocks(random, 40, 30)
    assert not check(backend, frame, bank, random)[0][:, :40].any()


def test_peaks_are_the_local_maxima_of_each_bank_as_frames_change_size(backend, random, monkeypatch):
    monkeypatch.setattr(cuda, "FIRST_CAPACITY", 8)
    banks = [random_bank(random, 7, 9, *where, floor=0.05) for where in (("grey", 1), ("saturation", 0), ("grey", 0))]
    with closing(open_engine(backend, banks)) as engine:
        for size in [(31, 45), (120, 97), (20, 20)]:
            frame = blocks(random, *size, channels=[3])
            engine.load(frame)
            for bank, (indices, scores) in zip(banks, engine.peaks(banks), strict=True):
                expected = reference_ncc(reference_plane(frame, bank), bank).max(axis=0)[1:-1, 1:-1]
                maxima = local_maxima(expected)[0]
                assert len(np.setxor1d(indices, maxima)) <= len(maxima) // 50  # near ties may fall either way
                assert len(indices) and (np.diff(indices) > 0).all()
                np.testing.assert_allclose(scores, expected.ravel()[indices], rtol=0, atol=TOLERANCE)
