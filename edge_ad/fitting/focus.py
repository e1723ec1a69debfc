"""Learn how sharp good frames are. Blur hides defects, so a frame that is clearly softer is rejected."""

import cv2
import numpy as np

from edge_ad_export.preparation import Focus
from edge_ad_runtime.aliases import Array

from .calibration import centre_and_spread, t_reach
from .prepared_images import PreparedImages

TOLERATED_BLUR = 0.55  # tile pixels of deviation: what resampling or compression may do to a frame
SOFTEST_SHARE = 0.02  # of the training frames, which may themselves be out of focus
MARGIN = 0.95


def softened_strengths(images: PreparedImages, index: int) -> Array:
    """The edge strengths of an image after the tolerated blur."""
    preparation = images.preparation
    scaled_a_tile_pixel = preparation.canvas.columns.step * preparation.frames.scaled_wh[0] / preparation.plane_wh[0]
    blurred = cv2.GaussianBlur(images.scaled(index), (0, 0), TOLERATED_BLUR * scaled_a_tile_pixel)
    return images.viewer.view(blurred, images.matches[index]).edge_strengths


def learn_focus(strengths: Array, parts: int, chance: float) -> Focus:
    """From images x (as it is, softened) x strengths. A new good frame fails with about this chance."""
    bends, edges = np.split(np.maximum(strengths, 1e-3), 2, axis=2)
    sharpness, softened = (bends / edges).swapaxes(0, 1)
    centre, spread = centre_and_spread(np.log(sharpness))
    by_chance = np.exp(centre - t_reach(parts, chance / 2) * spread)
    least = np.minimum(by_chance, MARGIN * np.quantile(softened, SOFTEST_SHARE, axis=0))
    return Focus(tuple(least.tolist()), tuple(edges[:, 0].max(axis=0).tolist()))
