"""Bit depth, channels and size: what is done to a frame's pixels before anything looks at them."""

from collections.abc import Sequence
from typing import Any, cast

import cv2
import numpy as np

from .aliases import Array, Size

MAP_STRIDE = 4  # Tile pixels per map pixel. The maps are smoothed by as much, so finer ones would add nothing.
SENSOR_BITS = (8, 10, 12, 14, 16)
MOST_QUICK_RATIO = 2.5  # Beyond it a linear step would weaken some hairlines by over 6%.
CHANNEL_SUM = np.ones((1, 3), np.float32)  # for cv2.transform
ROUNDS_PLACES = cv2.getVersionMajor() < 5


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


def resize(frame: Array, size_wh: Size, quickly: bool = False) -> Array:
    """An area resize. OpenCV halves many times faster than it does other ratios, so halve while that adds no blur.

    `quickly` lets a frame of twice the size or more end on a halving too, after a linear step. A smaller frame has no
    detail to spare for that step.
    """
    if size_of(frame) == size_wh:
        return np.ascontiguousarray(frame)
    quickly = quickly and frame.shape[1] >= 2 * size_wh[0] and frame.shape[0] >= 2 * size_wh[1]
    while can_halve(size_of(frame), size_wh):
        frame = cv2.resize(frame, (frame.shape[1] // 2, frame.shape[0] // 2), interpolation=cv2.INTER_AREA)
    across, down = frame.shape[1] / size_wh[0], frame.shape[0] / size_wh[1]
    if quickly and max(across, down) <= MOST_QUICK_RATIO and not across == down == 2:
        frame = cv2.resize(frame, (2 * size_wh[0], 2 * size_wh[1]), interpolation=cv2.INTER_LINEAR)
    enlarging = across < 1 and down < 1  # where the area method makes blocks
    return cv2.resize(frame, size_wh, interpolation=cv2.INTER_CUBIC if enlarging else cv2.INTER_AREA)


def can_halve(from_wh: Size, to_wh: Size) -> bool:
    return from_wh[0] % 2 == from_wh[1] % 2 == 0 and from_wh[0] >= 3 * to_wh[0] and from_wh[1] >= 3 * to_wh[1]


def resize_matrix(from_wh: Size, to_wh: Size) -> Array:
    """The 3 x 3 map between the pixel centres of one picture at two sizes."""
    x, y = to_wh[0] / from_wh[0], to_wh[1] / from_wh[1]
    return np.array([[x, 0, (x - 1) / 2], [0, y, (y - 1) / 2], [0, 0, 1]])


def pull(image: Array, matrix: Array, size_wh: Size, border: int = cv2.BORDER_CONSTANT) -> Array:
    """The image whose pixel p is `image` at `matrix` p."""
    return cv2.warpAffine(image, matrix[:2], size_wh, flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP, borderMode=border)


def sample(image: Array, places_xy: Array, fixed_point: bool = False, border: int = cv2.BORDER_REPLICATE) -> Array:
    """The image at each of these places; outside it, by default, at the nearest pixel.

    OpenCV 4 rounds the places to 1/32 of a pixel. With `fixed_point` OpenCV 5 does too, and the two agree.
    """
    none = cast(Any, None)
    first, second = cv2.convertMaps(places_xy, none, cv2.CV_16SC2) if fixed_point else (places_xy, none)
    return np.asarray(cv2.remap(image, first, second, cv2.INTER_LINEAR, borderMode=border))


def sample_exactly(images: Sequence[Array], places_xy: Array, border: int) -> list[Array]:
    """Small float images, with no rounding in either version. Rounding would leave a pose a dead zone."""
    if not ROUNDS_PLACES:
        return [sample(image, places_xy, border=border) for image in images]
    whole = np.floor(places_xy)
    across, down = cv2.split(places_xy - whole)
    corners = [cv2.add(whole.astype(np.int16), cast(Any, (x, y, 0, 0))) for y in (0, 1) for x in (0, 1)]
    sampled = []
    for image in images:
        a, b, c, d = (cv2.remap(image, at, cast(Any, None), cv2.INTER_NEAREST, borderMode=border) for at in corners)
        top, bottom = a + (b - a) * across, c + (d - c) * across
        sampled.append(np.asarray(top + (bottom - top) * down))
    return sampled


def within(places_xy: Array, size_wh: Size) -> Array:
    """255 for each place that lies on a picture of this size, else 0."""
    return cv2.inRange(places_xy, cast(Any, (-0.5, -0.5)), cast(Any, (size_wh[0] - 0.5, size_wh[1] - 0.5)))


def mesh(x: Array, y: Array) -> Array:
    return np.stack(np.meshgrid(x.astype(np.float32), y.astype(np.float32)), axis=-1)
