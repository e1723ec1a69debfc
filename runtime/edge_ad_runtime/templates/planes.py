"""The single-channel pictures that are searched. Their arithmetic is in integers, and kernels.cu repeats it exactly."""

from collections.abc import Sequence

import cv2
import numpy as np

from ..aliases import Array

CHANNELS = ("grey", "saturation", "red-green", "blue-yellow")
DENOISING_SIGMA = 1.0  # of the 5-tap binomial kernel


def to_channel(frame: Array, channel: str) -> Array:
    """One channel of an 8-bit mono or BGR frame."""
    if frame.ndim == 2:
        return frame if channel == "grey" else np.full_like(frame, 0 if channel == "saturation" else 127)
    if channel == "grey":
        return cv2.cvtColor(frame, cv2.COLOR_BGR2GRAY)
    colours: Sequence[Array] = cv2.split(frame)
    blue, green, red = colours
    if channel == "saturation":
        return cv2.subtract(cv2.max(cv2.max(blue, green), red), cv2.min(cv2.min(blue, green), red))
    if channel == "red-green":
        return np.asarray((red.astype(np.uint16) + ~green) >> 1, np.uint8)
    return np.asarray((2 * blue.astype(np.uint16) + ~green + ~red) >> 2, np.uint8)


def denoise(plane: Array) -> Array:
    return cv2.GaussianBlur(plane, (5, 5), 0, borderType=cv2.BORDER_REPLICATE)


def halve(plane: Array) -> Array:
    """The next level: its pixel p lies at 2p of this one."""
    return cv2.pyrDown(plane, borderType=cv2.BORDER_REPLICATE)


def level_side(side: int, level: int) -> int:
    return -(-side >> level)
