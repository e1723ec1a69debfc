"""Measure what a bump did to the view: how much of the part left it, and whether an object came into it."""

import numpy as np

from edge_ad_runtime.aliases import Array

from ..preparation import Alignment, FieldOfView
from .filters import rounded
from .tensor import Tensor, concat, constant, maximum, minimum, where

RIM_SHARE = 0.12  # of the frame: no tolerated bump brings more into view
COLOUR_SHARE, COLOUR_LEVELS = 0.2, 20  # how far beyond the usual colours an object's must be


def lost_share(cover: Tensor, field: FieldOfView) -> Tensor:
    return ((1 - cover) * field.part).sum()


def foreign_pixels(guide: Tensor, to_frame: Tensor, gain: Tensor, alignment: Alignment, field: FieldOfView) -> Tensor:
    """How many of the guide's pixels lie where the stages do not look, and have a colour that is unusual there."""
    height, width, _ = guide.shape
    places = (np.stack(np.meshgrid(np.arange(width), np.arange(height)), axis=-1) + 0.5) / (width, height) * 2 - 1
    rim = np.flatnonzero(np.abs(places).max(axis=2) > 1 - 2 * RIM_SHARE)
    colours = guide.reshape(-1, 3).transpose(1, 0).take(rim, 1)
    darkest, brightest = (
        constant(each.reshape(-1, 3)[rim].T, np.float16).cast() for each in (field.darkest, field.brightest)
    )
    too_dark = darkest * (gain * (1 - COLOUR_SHARE)) - colours
    too_bright = colours - brightest * (gain * (1 + COLOUR_SHARE))
    is_foreign = (maximum(too_dark, too_bright).max(0) > COLOUR_LEVELS).cast()
    return (is_foreign * _is_unknown(places.reshape(-1, 2)[rim].T, to_frame, alignment)).sum()


def _is_unknown(places: Array, to_frame: Tensor, alignment: Alignment) -> Tensor:
    """For 2 x places from -1 to 1 in the frame: 1 where the tile does not show them."""
    linear, origin = to_frame.split(2, 1, axis=0)
    a, b, c, d = linear.reshape(4).split()
    on_canvas = (concat([d, -c, -b, a]) / (a * d - b * c)).reshape(2, 2) @ (places - origin.reshape(2, 1))
    # The canvas in even steps, with a rim that stands for all that lies beyond it.
    across, down = (
        np.interp(np.arange(axis.canvas[0], axis.canvas[-1] + 0.5), axis.canvas, axis.tile).clip(0, axis.tile[-1] - 1)
        for axis in alignment.canvas
    )
    unknown = np.pad(alignment.known[np.ix_(down.astype(int), across.astype(int))] == 0, 1, constant_values=True)
    corner, last = np.array([[axis.canvas[0] - 1] for axis in alignment.canvas]), np.c_[list(unknown.shape[::-1])] - 1
    # A pose that is not finite must not read outside the table.
    index = np.array([[1, unknown.shape[1]]]) @ minimum(maximum(rounded(on_canvas - corner), 0), last)
    return constant(unknown.ravel(), np.int8).cast().take(where(index >= 0, index, 0))
