"""Learn the coarse appearance of good tiles: the usual picture, and how far presence and colour may stray from it."""

from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np
import scipy.special

from edge_ad_export.geometry import MAP_STRIDE
from edge_ad_export.preparation import BLOCK_SIDE, Appearance
from edge_ad_runtime.aliases import Array
from edge_ad_runtime.pixels import resize

from .views import View

LEAST_LAYOUT = 0.5  # If one good frame in ten has less presence than this, they share no layout.
LEAST_LAYOUT_CONTRAST = 10.0  # grey levels; a fainter layout is only the shading of the lamp
LEAST_TINT_LIMIT = 0.1  # about 10% in one channel
TINT_LENIENCE = (1.5, 1, 1)  # Shadows and sheen give brightness a longer tail than the two hues.
TINT_MARGIN = 1.2  # beyond the most that a view showed ...
IMAGE_MARGIN = 2.0  # ... and an image as it is: where something odd came once, something odder will
FREE_TINTS = 20  # roughly how many of a frame's tints vary independently
NO_LIMIT = 100.0


def thumbnail(view: View) -> Array:
    """At the map's size: the colour and a count of 1, or zeros where the frame does not wholly reach."""
    inside = view.cover > 1 - 0.5 / MAP_STRIDE**2
    return np.asarray(np.dstack([resize(view.tile, inside.shape[::-1]), inside]) * inside[..., None], np.float32)


def usual_picture(thumbnails: Sequence[Array]) -> Appearance:
    """An appearance with no limits yet. It can fill a tile and measure it."""
    sums = np.sum(thumbnails, axis=0)
    height, width = (MAP_STRIDE * side for side in sums.shape[:2])
    # Where no frame reaches, the colour nearby stands in.
    sums += 1e-2 * cv2.GaussianBlur(sums, (0, 0), 3) + 1e-5 * (sums.mean(axis=(0, 1)) + 1e-6)
    limits = np.full((height // BLOCK_SIDE, width // BLOCK_SIDE, 3), NO_LIMIT, np.float32)
    return Appearance(
        np.rint(sums[..., :3] / sums[..., 3:]).astype(np.uint8), (1 / NO_LIMIT, NO_LIMIT), -1.0, limits, True
    )


def with_presence(
    appearance: Appearance, gains: Sequence[float], presences: Sequence[float], gain: tuple[float, float]
) -> Appearance:
    """Set the tolerated exposure, and the presence below which the part is missing."""
    dim, bright = np.quantile(gains, [0.02, 0.98]).tolist()
    low = float(np.quantile(presences, 0.1, method="higher"))
    has_layout = low >= LEAST_LAYOUT and appearance.backdrop.std(axis=(0, 1)).max() >= LEAST_LAYOUT_CONTRAST
    least_presence = low / 2 if has_layout else -1.0
    return replace(appearance, gain_range=(dim * gain[0], bright * gain[1]), least_presence=least_presence)


def with_tint_limits(appearance: Appearance, tints: Array, images: int, parts: int, chance: float) -> Appearance:
    """Set each block's limit so that a new good part passes one with this chance. The first views are the images."""
    reach = -scipy.special.stdtrit(parts - 1, chance / FREE_TINTS)
    seen = np.maximum(TINT_MARGIN * np.abs(tints).max(axis=0), IMAGE_MARGIN * np.abs(tints[:images]).max(axis=0))
    limits = np.maximum(reach * np.sqrt(np.mean(tints**2, axis=0)), seen)
    limits = cv2.dilate((limits * TINT_LENIENCE).astype(np.float32), np.ones((3, 3), np.uint8))
    return replace(appearance, tint_limits=limits.clip(LEAST_TINT_LIMIT, NO_LIMIT))
