"""The coarse look of a good tile. It shows what the network is nearly blind to: no part, or one of the wrong colour."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, cast

import cv2
import numpy as np

from .aliases import Array
from .pixels import CHANNEL_SUM, resize, size_of

BLOCK_SIDE = 16  # tile pixels
DARK_OFFSET = 16  # grey levels, added before a ratio, so that noise in the shadows is no change of colour
SATURATED = 245
BACKGROUND_GAINS = (0.6, 1.4)


class Look(NamedTuple):
    gain: float  # the frame's exposure over the usual one
    presence: float  # the correlation of its blocks with the usual ones
    tints: Array  # rows x columns x 3: the log of each block's colour over the usual one, exposure aside


@dataclass(frozen=True, eq=False)
class Appearance:
    backdrop: Array  # the mean good tile, at the map's size
    gain_range: tuple[float, float]  # exposure beyond this counts as a change of colour
    least_presence: float  # -1 where good frames share no layout, as on a texture
    tint_limits: Array  # rows x columns x 3

    def compare(self, tile: Array, cover: Array | None) -> Look:
        """`cover` is 255 for each map pixel that wholly shows the frame, and None if all do."""
        usual = self._blocks
        found: Array = resize(tile, size_of(usual)).astype(np.float32)
        whole = np.ones(usual.shape[:2], bool) if cover is None else resize(cover, size_of(usual)) == 255
        if np.count_nonzero(whole) < 2:
            return Look(1.0, 0.0, np.zeros_like(usual))
        gains = (cv2.transform(found, CHANNEL_SUM) / self._levels)[whole & self._shows_gain]
        gains.sort()  # np.median alone would take as long as all the rest.
        gain = float(gains[(len(gains) - 1) // 2] + gains[len(gains) // 2]) / 2 if len(gains) else 1.0
        gain = min(max(gain, self.gain_range[0]), self.gain_range[1])
        tints = np.log((found + DARK_OFFSET) / (np.minimum(gain * usual, 255) + DARK_OFFSET))
        # What is saturated in both may be far brighter than white, and stay white in a dimmer light.
        tints *= whole[..., None] & (np.minimum(found, usual) < SATURATED)
        mask = whole.view(np.uint8)
        found, usual = (cv2.subtract(each, cast(Any, cv2.mean(each, mask)), mask=mask) for each in (found, usual))
        spread = math.sqrt(float(np.vdot(found, found)) * float(np.vdot(usual, usual)))
        return Look(gain, float(np.vdot(found, usual)) / max(spread, 1e-6), cv2.blur(tints, (3, 3)))

    def tint_scores(self, look: Look) -> Array:
        """A score for each block and channel; above 1 it is discoloured."""
        return np.asarray(np.abs(look.tints) / self.tint_limits)

    def fill(self, tile: Array, inside: Array, gain: float) -> Array:
        """Put the usual picture where the frame does not reach, so that the cells beside it see nothing odd."""
        return cv2.copyTo(tile, inside, cv2.convertScaleAbs(self._full_backdrop, alpha=gain))

    def is_bare_background(self, level: float) -> bool:
        """Whether a blank frame of this mean level is an empty belt, and not a dead lamp or a blinded camera."""
        rim = np.concatenate([self._blocks[0], self._blocks[-1], self._blocks[:, 0], self._blocks[:, -1]])
        gain = level / max(float(np.median(rim.mean(axis=1))), 1)
        return self.least_presence > 0 and level > DARK_OFFSET and BACKGROUND_GAINS[0] <= gain <= BACKGROUND_GAINS[1]

    @cached_property
    def _blocks(self) -> Array:
        return resize(self.backdrop, size_of(self.tint_limits)).astype(np.float32)

    @cached_property
    def _levels(self) -> Array:
        return np.asarray(np.maximum(self._blocks.sum(axis=2), 1))

    @cached_property
    def _shows_gain(self) -> Array:
        return np.asarray((self._blocks.mean(axis=2) > DARK_OFFSET) & (self._blocks.max(axis=2) < SATURATED))

    @cached_property
    def _full_backdrop(self) -> Array:
        return cv2.resize(self.backdrop, tuple(BLOCK_SIDE * side for side in size_of(self.tint_limits)))
