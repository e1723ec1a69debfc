"""Learn the coarse look of good tiles: the usual picture, and how far presence and colour may stray from it."""

from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np
import scipy.special

from edge_ad_runtime.aliases import Array
from edge_ad_runtime.appearance import BLOCK_SIDE, Appearance, Look
from edge_ad_runtime.pixels import MAP_STRIDE, resize
from edge_ad_runtime.preparation import View

LEAST_LAYOUT = 0.5  # If one good frame in ten has less presence than this, they share no layout.
LEAST_LAYOUT_CONTRAST = 10.0  # grey levels; a fainter layout is only the shading of the lamp
LEAST_TINT_LIMIT = 0.1  # about 10% in one channel
TINT_MARGIN = 1.2  # beyond the most that training showed
FREE_TINTS = 20  # roughly how many of a frame's tints vary independently
NO_LIMIT = 100.0


def usual_picture(views: Sequence[View]) -> Appearance:
    """An appearance with no limits yet. It can fill a tile and measure its look."""
    height, width = views[0].tile.shape[:2]
    size_wh = width // MAP_STRIDE, height // MAP_STRIDE
    sums = np.zeros((size_wh[1], size_wh[0], 4), np.float32)  # colour and count
    for view in views:
        inside = np.ones(size_wh[::-1]) if view.inside is None else resize(view.inside, size_wh) == 255
        sums += np.dstack([resize(view.tile, size_wh), inside]) * inside[..., None]
    # Where no frame reaches, the colour nearby stands in.
    sums += 1e-2 * cv2.GaussianBlur(sums, (0, 0), 3) + 1e-5 * (sums.mean(axis=(0, 1)) + 1e-6)
    limits = np.full((height // BLOCK_SIDE, width // BLOCK_SIDE, 3), NO_LIMIT, np.float32)
    return Appearance(np.rint(sums[..., :3] / sums[..., 3:]).astype(np.uint8), (1 / NO_LIMIT, NO_LIMIT), -1.0, limits)


def with_presence(appearance: Appearance, looks: Sequence[Look], gain: tuple[float, float]) -> Appearance:
    """Set the tolerated exposure, and the presence below which the part is missing."""
    dim, bright = np.quantile([look.gain for look in looks], [0.02, 0.98]).tolist()
    low = float(np.quantile([look.presence for look in looks], 0.1, method="higher"))
    has_layout = low >= LEAST_LAYOUT and appearance.backdrop.std(axis=(0, 1)).max() >= LEAST_LAYOUT_CONTRAST
    least_presence = low / 2 if has_layout else -1.0
    return replace(appearance, gain_range=(dim * gain[0], bright * gain[1]), least_presence=least_presence)


def with_tint_limits(appearance: Appearance, tints: Array, images: int, chance: float) -> Appearance:
    """Set each block's limit from views of `images` good images, so that a new one passes one with this chance."""
    reach = -scipy.special.stdtrit(images - 1, chance / FREE_TINTS)
    limits = np.maximum(reach * np.sqrt(np.mean(tints**2, axis=0)), TINT_MARGIN * np.abs(tints).max(axis=0))
    limits = cv2.dilate(limits.astype(np.float32), np.ones((3, 3), np.uint8))
    return replace(appearance, tint_limits=limits.clip(LEAST_TINT_LIMIT, NO_LIMIT))
