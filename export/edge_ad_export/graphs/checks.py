"""Measure what the network is nearly blind to: a blank or blurred frame, no part, or one of the wrong colour."""

import math

import numpy as np

from edge_ad_runtime.aliases import Array
from edge_ad_runtime.pixels import resize

from ..geometry import MAP_STRIDE
from ..preparation import BLOCK_SIDE, Appearance
from .filters import block_means, centred, convolve
from .tensor import Tensor, concat, constant, floor, log, maximum, minimum, sqrt, where

ARM = 6  # pixels
PIXELS_A_CROSS = 64
CROSSES = (1500, 20_000)  # the least and the most
DARK_OFFSET = 16  # grey levels, added before a ratio, so that noise in the shadows is no change of colour
SATURATED = 245
MOST_GAIN_BLOCKS = 4096
BLOCK_CELLS = BLOCK_SIDE // MAP_STRIDE
BRIGHTNESS_AND_HUE = np.array([(1 / 3, 1 / 3, 1 / 3), (1, -1, 0), (0, -1, 1)])  # from blue, green and red
LINE_STEP = 8  # Sharpness is measured along every eighth row and column.
EDGE_WIDTH = 4  # tile pixels


def contrast_and_level(picture: Tensor, roi: Array | None) -> tuple[Tensor, Tensor]:
    """The root mean square of the detail, and the mean, in grey levels.

    Detail is a pixel less the mean of a cross around it. An even slope cancels, so uneven light is not detail.
    """
    height, width, _ = picture.shape
    crosses = _crosses(np.ones((height, width), bool) if roi is None else resize(roi, (width, height)) == 255)
    samples = picture.reshape(-1, 3).take(crosses).reshape(len(crosses), -1)
    detail, centres = (np.array([(4, -1, -1, -1, -1), (4, 0, 0, 0, 0)]) / 4 @ samples).split(axis=0)
    return sqrt((detail * detail).sum() / samples.shape[1]), centres.sum() / samples.shape[1]


def _crosses(inside: Array) -> Array:
    """5 x samples: the pixels of each cross, its centre first. An arm that would leave what is inspected is shorter."""
    random = np.random.RandomState(0)  # This generator's numbers never change.
    pixels = np.flatnonzero(inside) if inside.any() else np.zeros(1, int)
    count = int(np.clip(len(pixels) // PIXELS_A_CROSS, *CROSSES))
    # An even grid, or arms of one direction, would be blind to a weave of its own period.
    centres = pixels[((np.arange(count) + random.rand(count)) * len(pixels)).astype(int) // count]
    heading, (y, x) = random.uniform(0, np.pi / 2, count), np.unravel_index(centres, inside.shape)
    padded, crosses = np.pad(inside, ARM), [centres]
    for angle in (heading, heading + np.pi / 2):
        arm = np.zeros(count, int)
        for length in range(1, ARM + 1):
            down, across = np.rint(length * np.array([np.sin(angle), np.cos(angle)])).astype(int)
            fits = padded[y + ARM + down, x + ARM + across] & padded[y + ARM - down, x + ARM - across]
            arm = np.where(fits, down * inside.shape[1] + across, arm)
        crosses += [centres + arm, centres - arm]
    return np.array(crosses)


def edge_strengths(tile: Tensor) -> Tensor:
    """The bends between neighbouring pixels across and down, then the steps over an edge's width, in grey levels.

    Fourth powers let the edges speak, and not the noise, which stays sharp in a blurred frame.
    """
    height, _ = tile.shape
    rows = tile.along(0, LINE_STEP // 2, height, LINE_STEP)
    columns = tile.reshape(height, -1, 3 * LINE_STEP).along(2, 0, 3).reshape(height, -1)

    def differences(lines: Tensor, axis: int, pixels: int) -> Tensor:
        shift, length = pixels * (3 if axis else 1), lines.shape[axis]
        return lines.along(axis, shift, length) - lines.along(axis, 0, length - shift)

    directions = (rows, 1), (columns, 0)
    bends = [differences(differences(lines, axis, 1), axis, 1) for lines, axis in directions]
    squares = [each * each for each in (*bends, *(differences(*each, EDGE_WIDTH) for each in directions))]
    return sqrt(sqrt(concat([(each * each).sum() / math.prod(each.shape) for each in squares])))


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
    # A change of gamma or shade moves all channels alike, and must not blunt the hue's limits.
    if appearance.is_graded:
        tints = (BRIGHTNESS_AND_HUE @ tints.reshape(3, -1)).reshape(*tints.shape)

    counts = whole.reshape(1, -1)
    ours, theirs = (centred(each, counts) for each in (found.reshape(3, -1), constant(usual.reshape(3, -1))))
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
