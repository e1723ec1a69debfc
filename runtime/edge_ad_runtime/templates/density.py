"""The kernel-density score: how long a window's dark or bright tail is, beside the example's."""

import math
from collections.abc import Sequence

import cv2
import numpy as np

from ..aliases import Array
from .family import DARK_LEVEL, Tail

BANDWIDTH = 1.0  # of the Gaussian kernel, in grey levels
MARGIN = 5  # levels of the grid past black and white
START_SHARE = 0.01  # A Gaussian's curve has no start, so a tail starts at this share of where it ends.
STEEPNESS = 0.5  # s at the example's own tail; the paper's C is this times that tail's length
LEVELS = np.arange(256)


def tail_lengths(histograms: Array, bright: Array, shares: Array) -> Array:
    """ΔI over the mean plus DARK_LEVEL, for each row of 256 pixel counts."""
    densities = histograms / histograms.sum(axis=1, keepdims=True)
    means = (densities * LEVELS).sum(axis=1)
    densities[bright] = densities[bright, ::-1]
    grid = cv2.copyMakeBorder(densities, 0, 0, MARGIN, MARGIN, cv2.BORDER_CONSTANT)
    curves = cv2.GaussianBlur(grid, (2 * MARGIN - 1, 1), BANDWIDTH, borderType=cv2.BORDER_CONSTANT).cumsum(axis=1)
    ends, rows = np.array([START_SHARE * shares, shares]), np.arange(len(curves))
    after = (curves < ends[..., None]).sum(axis=2)
    high, low = curves[rows, after], curves[rows, after - 1]
    start, end = after - (high - ends) / (high - low)
    return np.asarray((end - start) / (means + DARK_LEVEL))


def density_scores(histograms: Sequence[Array], tails: Sequence[Tail]) -> list[Array]:
    """S_stat = 1 / (1 + e^s) for each group of windows, over the example's own and at most 1."""
    counts = [len(group) for group in histograms]
    if not any(counts):
        return [np.empty(0) for _ in counts]
    bright, shares, lengths = np.repeat([(tail.bright, tail.share, tail.length) for tail in tails], counts, axis=0).T
    slopes = STEEPNESS * lengths / tail_lengths(np.concatenate(histograms), bright > 0, shares)
    scores = np.minimum((1 + math.exp(STEEPNESS)) / (1 + np.exp(np.minimum(slopes, 50))), 1)
    return np.split(scores, np.cumsum(counts[:-1]))
