"""Bit depth, channels, size and sampling: what a driver does to pixels."""

from typing import Any, cast

import cv2
import numpy as np

from .aliases import Array, Size

SENSOR_BITS = (8, 10, 12, 14, 16)


def bits_in_use(frame: Array) -> int:
    """The least usual depth that holds the frame's colours."""
    white = int((frame[..., :3] if frame.ndim == 3 else frame).max())
    return next(bits for bits in SENSOR_BITS if white < 2**bits)


def to_8_bits(frame: Array, bits: int) -> Array:
    """Keep the top 8 of a uint16 frame's `bits`, saturating above them."""
    if frame.dtype == np.uint8:
        return frame
    step = 2.0 ** (8 - bits)
    return cv2.convertScaleAbs(frame, alpha=step, beta=(step - 1) / 2)  # The offset turns rounding into a floor.


def to_bgr(frame: Array) -> Array:
    channels = 1 if frame.ndim == 2 else frame.shape[2]
    return frame if channels == 3 else cv2.cvtColor(frame, cv2.COLOR_GRAY2BGR if channels == 1 else cv2.COLOR_BGRA2BGR)


def size_of(image: Array) -> Size:
    return image.shape[1], image.shape[0]


def resize_plan(from_wh: Size, to_wh: Size, linear_up_to: float = 0) -> list[tuple[Size, int]]:
    """The sizes and methods of an area resize. OpenCV halves many times faster than it does other ratios.

    So halve while that adds no blur. A ratio of 2 or more, if at most `linear_up_to` is left of it, ends on a halving
    too, after a linear step.
    """
    (width, height), twice, plan = from_wh, (2 * to_wh[0], 2 * to_wh[1]), []
    has_spare_detail = width >= twice[0] and height >= twice[1]
    while width % 2 == height % 2 == 0 and width >= 3 * to_wh[0] and height >= 3 * to_wh[1]:
        width, height = width // 2, height // 2
        plan.append(((width, height), cv2.INTER_AREA))
    ratio = max(width / to_wh[0], height / to_wh[1])
    if has_spare_detail and ratio <= linear_up_to and (width, height) != twice:
        plan.append((twice, cv2.INTER_LINEAR))
    last = to_wh, cv2.INTER_CUBIC if ratio < 1 else cv2.INTER_AREA  # The area method enlarges in blocks.
    return [] if from_wh == to_wh else [*plan, last]


def resize(image: Array, size_wh: Size, linear_up_to: float = 0) -> Array:
    for next_wh, method in resize_plan(size_of(image), size_wh, linear_up_to):
        image = cv2.resize(image, next_wh, interpolation=method)
    return np.ascontiguousarray(image)


def resize_matrix(from_wh: Size, to_wh: Size) -> Array:
    """The 3 x 3 map between the pixel centres of one picture at two sizes."""
    x, y = to_wh[0] / from_wh[0], to_wh[1] / from_wh[1]
    return np.array([[x, 0, (x - 1) / 2], [0, y, (y - 1) / 2], [0, 0, 1]])


def warp_affine(image: Array, matrix: Array, size_wh: Size, border: int = cv2.BORDER_CONSTANT) -> Array:
    """The image whose pixel p is `image` at `matrix` p."""
    return cv2.warpAffine(image, matrix[:2], size_wh, flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP, borderMode=border)


def remap(image: Array, places_xy: Array) -> Array:
    """The image at each place, or at the nearest one on it. In fixed point, OpenCV 4 and 5 give the same."""
    whole, fraction = cv2.convertMaps(places_xy, cast(Any, None), cv2.CV_16SC2)
    return np.asarray(cv2.remap(image, whole, fraction, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE))
