"""Every engine against the search written out in float64."""

from contextlib import closing

import numpy as np
import pytest
import scipy.ndimage
from numpy.lib.stride_tricks import sliding_window_view

from edge_ad_runtime.templates.detector import open_searcher
from edge_ad_runtime.templates.family import CHANNELS, DARK_LEVEL, Bank, Tail, Template, Tier
from edge_ad_runtime.templates.native import core

TOLERANCE = 1e-4
ALPHA = 0.7
TAIL = Tail(False, 0.1, 0.3)
STEPS_XY = np.array([(x, y) for y in (-1, 0, 1) for x in (-1, 0, 1)])


@pytest.fixture(params=[*core.instruction_sets(), pytest.param("cuda", marks=pytest.mark.gpu)])
def backend(request, monkeypatch):
    if request.param == "cuda":
        request.getfixturevalue("gpu")
        return "cuda"
    monkeypatch.setenv("EDGE_AD_INSTRUCTIONS", request.param)
    return "cpu"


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


def reference_density(values):
    counts = np.pad(np.bincount(values, minlength=256), 5).astype(float)
    curve = scipy.ndimage.gaussian_filter1d(counts, 1, mode="constant").cumsum() / len(values)
    afters = [(np.searchsorted(curve, share), share) for share in (TAIL.share / 100, TAIL.share)]
    start, end = (at - (curve[at] - share) / (curve[at] - curve[at - 1]) for at, share in afters)
    slope = 0.5 * TAIL.length * (values.mean() + DARK_LEVEL) / (end - start)
    return min((1 + np.exp(0.5)) / (1 + np.exp(min(slope, 50))), 1)


def template_of(*routes):
    """Each route is a tier's probes and then its banks."""
    tiers = tuple(Tier(1, (0,) * 3, probes, tuple(banks), TAIL, (0,) * 3, 0) for probes, *banks in routes)
    return Template("random", (9, 9), (9, 9), "", 8, ALPHA, False, tiers)


def check(backend, frame, bank):
    """The dense map, and the fused scores at its best peaks."""
    plane = reference_plane(frame, bank)
    expected = reference_ncc(plane, bank)
    grey = Bank(
        "grey", 4, *[np.eye(3, dtype=np.uint8)[None].repeat(3, 0) * each for each in (np.uint8([1, 2, 3]), 1)], 9
    )
    with closing(open_searcher(backend, [template_of((grey, grey), (bank, bank))], threads=2)) as searcher:
        dense = searcher.find(frame, frame.shape[1::-1], False, exhaustive=True)[2][1]  # Grey lets mono frames in.
        places, similarities = searcher.candidates(frame, exhaustive=True)[1]
    np.testing.assert_allclose(dense, expected.max(axis=0)[1:-1, 1:-1], rtol=0, atol=TOLERANCE)
    assert len(places) or dense.max() < 0.02
    peaks = dense == scipy.ndimage.maximum_filter(dense, 3, mode="nearest")
    for (x, y), found in zip(places, similarities, strict=True):
        # It stepped here from a peak, or stayed, and its density is that under its best pattern.
        starts = [
            (x + a, y + d) for a, d in STEPS_XY if 0 <= y + d < len(peaks) and peaks[y + d, x + a : x + a + 1].any()
        ]
        under = windows(plane, *bank.masks.shape[1:])[y, x][bank.masks[found.argmax()] > 0]
        arounds = [expected[:, down : down + 3, across : across + 3].max(axis=(1, 2)) for across, down in starts]
        fused = ALPHA * np.array(arounds) + (1 - ALPHA) * reference_density(under)
        assert np.abs(fused - found).max(axis=1).min() <= TOLERANCE
    return dense, similarities


@pytest.mark.parametrize("seed", range(24))
def test_odd_sizes_in_every_channel_and_level(backend, seed):
    random = np.random.default_rng(seed)
    frame = blocks(random, *random.integers(1, 90, 2), channels=[3] if seed % 5 else [])
    sides = 2 * random.integers(1, 11, 2) + 1
    check(backend, frame, random_bank(random, *sides, CHANNELS[seed % 4], seed % 3, 0.2 * (seed // 12)))


@pytest.mark.parametrize("sides", [(45, 59), (47, 61), (51, 65)])
def test_a_template_about_as_large_as_the_image(backend, random, sides):
    check(backend, blocks(random, 47, 61), random_bank(random, *sides))


@pytest.mark.parametrize("side", [5, 31])
def test_bright_images_of_low_contrast(backend, random, side):
    bright = 253, 256
    dense, _ = check(backend, blocks(random, 53, 70, bright), random_bank(random, side, side, levels=bright))
    assert np.ptp(dense) > 0.05


def test_the_largest_bright_pattern_does_not_overflow(backend, random):
    check(backend, blocks(random, 9, 10, (252, 256)), random_bank(random, 255, 257, levels=(250, 256)))


@pytest.mark.parametrize("level", [0, 131, 255])
@pytest.mark.parametrize("side", [7, 25])
def test_flat_windows_score_zero(backend, random, level, side):
    frame, bank = np.full((40, 90), level, np.uint8), random_bank(random, side, side)
    dense, scores = check(backend, frame, bank)
    assert not dense.any() and not len(scores)
    frame[:, 60:] = blocks(random, 40, 30)
    assert not check(backend, frame, bank)[0][:, :40].any()


def test_the_descent_is_the_plain_loops_as_frames_change_size(backend, random):
    """With more candidates and peaks than a GPU first makes room for, and a region of interest."""
    routes = [("grey", 2, 1, 0), ("saturation", 0, 0), ("grey", 1, 1, 1)]
    template = template_of(*([random_bank(random, 5, 7, name, at, 0.05) for at in levels] for name, *levels in routes))
    ramp = np.dstack([np.tile(np.arange(0, 240, 8, dtype=np.uint8) // each, (14, 1)) for each in (1, 2, 4)])
    area = (5, 3, 80, 90), (random.random((6, 5)) < 0.6).view(np.uint8)
    plain, most = core.Searcher([template], 0.45, instructions="plain"), 0
    with closing(open_searcher(backend, [template], 0.45, threads=3)) as searcher:
        for frame in [blocks(random, 31, 45, channels=[3]), blocks(random, 130, 97, channels=[3]), ramp, ~ramp]:
            for where in ((None, None), area):
                found, expected = (each.candidates(frame, *where) for each in (searcher, plain))
                np.testing.assert_equal(found, expected)
                most = max(most, sum(len(places) for places, _ in found))
    assert most > 256


def test_only_places_in_the_area_count(backend, random):
    bank, mask = random_bank(random, 5, 5), np.uint8([[1, 0], [0, 0]])
    with closing(open_searcher(backend, [template_of((bank, bank))], 0.45)) as searcher:
        ((places, _),) = searcher.candidates(blocks(random, 70, 80), (10, 20, 60, 40), mask)
    assert len(places) > 5 and (places >= (9, 19)).all() and (places <= (40, 40)).all()
