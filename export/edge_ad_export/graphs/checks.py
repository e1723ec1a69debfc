"""Measure what the network is nearly blind to: a blank frame, no part, or one of the wrong colour."""

import math

import numpy as np

from edge_ad_runtime.aliases import Array
from edge_ad_runtime.pixels import resize

from ..geometry import MAP_STRIDE
from ..preparation import BLOCK_SIDE, Appearance
from .filters import block_means, convolve
from .tensor import Tensor, concat, constant, floor, log, maximum, minimum, sqrt, where

SAMPLE_CELL = 5  # Contrast is measured on one pixel of each such square, against the mean of 3 x 3 of them.
DARK_OFFSET = 16  # grey levels, added before a ratio, so that noise in the shadows is no change of colour
SATURATED = 245
MOST_GAIN_BLOCKS = 4096
BLOCK_CELLS = BLOCK_SIDE // MAP_STRIDE


def contrast_and_level(picture: Tensor, roi: Array | None) -> tuple[Tensor, Tensor]:
    """The root mean square of the detail, and the mean, in grey levels. Uneven light is not detail."""
    height, width, _ = picture.shape
    cells = np.mgrid[:height:SAMPLE_CELL, :width:SAMPLE_CELL]
    # An even grid would be blind to a weave of its own period. This generator's numbers never change.
    y, x = cells + np.random.RandomState(0).randint(SAMPLE_CELL, size=cells.shape)
    pixels = np.minimum(y, height - 1) * width + np.minimum(x, width - 1)
    counts = np.ones(pixels.shape) if roi is None else resize(roi, (width, height)).ravel()[pixels] == 255
    weights, total = constant(counts[None, None], np.int8).cast(), 3 * max(int(counts.sum()), 1)
    samples = picture.reshape(-1, 3).take(pixels[None]).transpose(0, 3, 1, 2) * weights

    def around(values: Tensor) -> Tensor:
        return Tensor("AveragePool", [values], values.shape, kernel_shape=[3, 3], pads=[1] * 4, count_include_pad=1)

    detail = (samples - around(samples) / maximum(around(weights), 1e-3)) * weights
    return sqrt((detail * detail).sum() * (9 / 8 / total)), samples.sum() / total  # Each sample is a ninth of its mean.


def usual_blocks(appearance: Appearance) -> Array:
    rows, columns, _ = appearance.tint_limits.shape
    return np.asarray(appearance.backdrop.reshape(rows, BLOCK_CELLS, columns, BLOCK_CELLS, 3).mean(axis=(1, 3)))


def compare_appearance(
    tile: Tensor, cover: Tensor, appearance: Appearance, gain_range: Tensor
) -> tuple[Tensor, Tensor, Tensor]:
    """Of the blocks that wholly show the frame: the exposure over the usual one, the correlation with the usual
    blocks, and as 3 x rows x columns the log of each one's colour over the usual one, exposure aside.
    """
    usual = usual_blocks(appearance).transpose(2, 0, 1)
    found = block_means(tile, BLOCK_SIDE, BLOCK_SIDE, 3).reshape(*usual.shape[1:], 3).transpose(2, 0, 1)
    whole = (block_means(cover, BLOCK_CELLS, BLOCK_CELLS) > 1 - 0.5 / BLOCK_SIDE**2).cast()

    least, most = gain_range.split()
    gain = minimum(maximum(_gain(found, usual, whole), least), most)
    tints = log((found + DARK_OFFSET) / (minimum(gain * usual, 255) + DARK_OFFSET))
    # What is saturated in both may be far brighter than white, and stay white in a dimmer light.
    tints = tints * whole * (minimum(found, usual) < SATURATED).cast()

    counts = whole.reshape(1, -1)
    planes = found.reshape(3, -1), constant(usual.reshape(3, -1))
    ours, theirs = ((each - (each * counts).sum(1) / maximum(counts.sum(1), 1)) * counts for each in planes)
    presence = (ours * theirs).sum() / maximum(sqrt((ours * ours).sum() * (theirs * theirs).sum()), 1e-3)
    return gain, presence, convolve(tints, [1 / 3] * 3, [1 / 3] * 3)


def _gain(found: Tensor, usual: Array, whole: Tensor) -> Tensor:
    """The median over the blocks that are neither dark nor saturated, or 1 if there is none."""
    telling = np.flatnonzero((usual.mean(axis=0) > DARK_OFFSET) & (usual.max(axis=0) < SATURATED))
    if not len(telling):
        return constant([1])
    telling = telling[:: math.ceil(len(telling) / MOST_GAIN_BLOCKS)]
    gains = found.sum(0).reshape(-1).take(telling) / usual.sum(axis=0).ravel()[telling]
    counts = whole.reshape(-1).take(telling)
    upper_half, count = where(counts > 0, gains, -1).largest(len(telling) // 2 + 1), counts.sum()
    middle = floor(concat([maximum(count - 1, 0), count]) / 2)
    return where(count > 0, upper_half.take(middle).sum() / 2, 1)
