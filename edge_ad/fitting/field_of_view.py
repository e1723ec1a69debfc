"""Learn where the part lies in the view, and what the frame's rim shows, for the check of a bumped camera."""

import cv2
import numpy as np

from edge_ad_export.geometry import MAP_STRIDE
from edge_ad_export.preparation import FieldOfView, Preparation
from edge_ad_runtime.aliases import Array

from .augmentation import BUMP_SHARE

MOST_LOST = 0.01  # of the part
LOST_MARGIN = 1.5  # over what a training frame lost of what all the others showed
OUTLINE_SHARE = 0.15  # of the strongest detail in the mean picture. What does not move with the part is blurred there.
RIM_QUANTILES = 0.02, 0.98


def learn_field_of_view(preparation: Preparation, covers: Array, guides: Array) -> FieldOfView:
    """From each training frame's cover, and the frame at the reference's size."""
    assert preparation.appearance
    is_missed = covers < 0.5
    misses, areas = is_missed.sum(axis=0), _areas(preparation)
    part = silhouette(preparation.appearance.backdrop, misses <= 1) * areas
    part *= preparation.appearance.least_presence > 0  # A texture has no part to lose.
    shown = part * (covers.min(axis=0) > 0.99)
    total = max(shown.sum(), 1e-6)
    lost_alone = (is_missed * part * (misses == 1)).sum(axis=(1, 2)).max() / total

    reach = np.ones([2 * round(1.5 * BUMP_SHARE * side) + 1 for side in guides.shape[1:3]], np.uint8)
    darkest, brightest = np.quantile(guides, RIM_QUANTILES, axis=0).round().astype(np.uint8)
    most_lost = max(MOST_LOST, LOST_MARGIN * float(lost_alone))
    return FieldOfView(shown / total, most_lost, cv2.erode(darkest, reach), cv2.dilate(brightest, reach))


def silhouette(mean_picture: Array, counts: Array) -> Array:
    """1 within the sharp outlines that lie where `counts` is set."""
    picture = mean_picture.astype(np.float32)
    detail = np.abs(picture - cv2.GaussianBlur(picture, (0, 0), 1)).max(axis=2) * counts
    outlines = cv2.morphologyEx(
        (detail > OUTLINE_SHARE * detail.max()).astype(np.uint8), cv2.MORPH_CLOSE, np.ones((3, 3), np.uint8)
    )
    filled = np.zeros_like(outlines)
    for contour in cv2.findContours(outlines, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]:
        cv2.fillConvexPoly(filled, cv2.convexHull(contour), (1,))
    # Detail spreads a pixel beyond its edge, onto the background.
    return cv2.erode(filled, np.ones((3, 3), np.uint8))


def _areas(preparation: Preparation) -> Array:
    """Of each map pixel, on the canvas."""
    across, down = (np.diff(axis.to_canvas(np.arange(0, axis.tile[-1] + 1, MAP_STRIDE))) for axis in preparation.canvas)
    return np.outer(down, across)
