"""OpenCV's image operations as graphs. An image's last two axes are its rows and columns."""

from collections.abc import Sequence
from functools import reduce

import cv2
import numpy as np

from edge_ad_runtime.aliases import Size
from edge_ad_runtime.pixels import resize_plan

from . import tensor
from .tensor import Operand, Tensor, as_tensor, concat, constant, floor, integers, maximum, modulo

MOST_MATRIX_SIDE = 128
BORDERS = {"reflect": cv2.BORDER_REFLECT_101, "edge": cv2.BORDER_REPLICATE}


def convolve(
    image: Tensor, down: Sequence[float], across: Sequence[float], border: str = "reflect", stride: int = 1
) -> Tensor:
    """A separable filter. Only the backbone may use Conv, which FP16 is applied to."""
    return _filter_axis(_filter_axis(image, -2, down, border, stride), -1, across, border, stride)


def _filter_axis(image: Tensor, axis: int, weights: Sequence[float], border: str, stride: int) -> Tensor:
    side, reach = image.shape[axis], np.zeros(len(image.shape), int)
    if side <= MOST_MATRIX_SIDE:  # One product is then quicker than many small sums.
        matrix = cv2.filter2D(np.eye(side), -1, np.c_[list(weights)], borderType=BORDERS[border])[::stride]
        return image @ matrix.T if axis == -1 else as_tensor(matrix) @ image
    reach[axis] = len(weights) // 2
    padded = Tensor("Pad", (image, integers([*reach, *reach])), [*(image.shape + 2 * reach)], mode=border)
    shifted = [padded.along(axis, at, at + side, stride) * weight for at, weight in enumerate(weights) if weight]
    return reduce(Tensor.__add__, shifted)


def pyr_down(image: Tensor) -> Tensor:
    binomial = [weight / 16 for weight in (1, 4, 6, 4, 1)]
    return convolve(image, binomial, binomial, stride=2)


def block_means(rows: Tensor, height: int, width: int, channels: int = 1) -> Tensor:
    """Of rows whose channels are interleaved. The result has one row for each row of blocks, interleaved alike."""
    sums = rows.reshape(-1, height, rows.shape[-1]).sum(1)
    means = sums.reshape(-1, width * channels) @ (np.tile(np.eye(channels), (width, 1)) / (height * width))
    return means.reshape(sums.shape[0], -1)


def grid_sample(planes: Tensor, places_xy: Tensor, border: str) -> Tensor:
    """Planes x places, by linear interpolation. The places run from -1 to 1 between the image's outer edges."""
    planes, grid = planes.reshape(1, -1, *planes.shape[-2:]), places_xy.reshape(1, -1, places_xy.shape[-2], 2)
    sampled = Tensor("GridSample", (planes, grid), planes.shape[:2] + grid.shape[1:3], padding_mode=border)
    return sampled.reshape(planes.shape[1], *places_xy.shape[:-1])


def enlarge(planes: Tensor, size_wh: Size) -> Tensor:
    """By linear interpolation."""
    planes = planes.reshape(1, *planes.shape)
    shape = (*planes.shape[:2], *size_wh[::-1])
    scales = constant(np.divide(shape, planes.shape))
    return Tensor("Resize", (planes, constant([]), scales), shape, mode="linear").reshape(*shape[1:])


def resize(planes: Tensor, size_wh: Size, linear_up_to: float = 0) -> Tensor:
    """What a driver's resize gives. Each of its steps is linear, so OpenCV itself gives the matrices."""
    for (width, height), method in resize_plan(planes.shape[:-3:-1], size_wh, linear_up_to):  # type: ignore[arg-type]
        if (2 * height, 2 * width) == planes.shape[-2:]:
            planes = block_means(planes.reshape(-1, 2 * width), 2, 2).reshape(-1, height, width)
        else:
            down, across = (
                cv2.resize(np.eye(old, dtype=np.float32), (old, new), interpolation=method)
                for old, new in zip(planes.shape[-2:], (height, width), strict=True)
            )
            planes = (down @ planes @ across.T).clip(0, 255)
        planes = rounded(planes)
    return planes


def centred(values: Tensor, counts: Tensor) -> Tensor:
    """Less their mean along the last axis, where `counts` is 1; elsewhere 0."""
    return (values - (values * counts).sum(-1) / maximum(counts.sum(-1), 1)) * counts


def rounded(values: Tensor) -> Tensor:
    return floor(values + 0.5)


def waves(places: int, frequencies: int, period: int) -> tuple[Tensor, Tensor]:
    """The cosines and sines of a DFT, as places x frequencies. Engines work them out once, so files stay small."""
    turns = constant(np.arange(places)[:, None]) * np.arange(frequencies)
    radians = modulo(turns, period) * (2 * np.pi / period)
    return tensor.cos(radians), tensor.sin(radians)


def inverse_real_dft(period: int) -> Tensor:
    """Places x (frequencies, real or imaginary), for half a spectrum. It is not scaled."""
    frequencies = np.arange(period // 2 + 1)
    twins = np.where((frequencies == 0) | (2 * frequencies == period), 1, 2)
    cos, sin = ((wave * twins).reshape(period, -1, 1) for wave in waves(period, len(frequencies), period))
    return concat([cos, -sin]).reshape(period, -1)


def circular_correlation(rings: Tensor, patterns: Tensor) -> Tensor:
    """For each turn, the product of the patterns with the rings turned back by it, summed over all."""
    period = rings.shape[1]
    cos, sin = waves(period, period // 2 + 1, period)
    (a, b), (c, d) = ((each @ cos, each @ -sin) for each in (rings, patterns))
    product = concat([part.sum(0).reshape(-1, 1) for part in (a * c + b * d, b * c - a * d)])
    return (inverse_real_dft(period) @ product.reshape(-1, 1)).reshape(period)


def cross_correlation(image: Tensor, patterns: Operand, padded_hw: Sequence[int]) -> Tensor:
    """Patterns x rows x columns: each pattern's product with the image at every shift, which wraps at `padded_hw`."""
    patterns = as_tensor(patterns)
    (height, width), (rows, columns) = image.shape, padded_hw
    if width > height:  # The complex transform costs the most, so it goes along the shorter side.
        turned = cross_correlation(image.transpose(1, 0), patterns.transpose(0, 2, 1), (columns, rows))
        return turned.transpose(0, 2, 1)
    cos_down, sin_down = (wave.transpose(1, 0) for wave in waves(height, rows // 2 + 1, rows))
    cos, sin = waves(width, columns, columns)

    def spectrum(pictures: Tensor) -> tuple[Tensor, Tensor]:
        real, imaginary = cos_down @ pictures, -sin_down @ pictures
        return real @ cos + imaginary @ sin, imaginary @ cos - real @ sin

    (a, b), (c, d) = spectrum(image), spectrum(patterns)
    product = concat([a, b]) * concat([c, c]) + concat([b, -a]) * concat([d, d])  # (a + ib)(c - id), side by side
    cos, sin = waves(columns, columns, columns)
    across = product.reshape(-1, 2 * columns) @ concat([concat([cos, sin]), concat([-sin, cos])], axis=0)
    return inverse_real_dft(rows) @ across.reshape(patterns.shape[0], -1, columns)
