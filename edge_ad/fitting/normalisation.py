"""Read the levels of good images from their held-out maps: images x stages x rows x columns."""

import cv2
import numpy as np

from edge_ad_runtime.aliases import Array

RESTLESS_SIDE = 7  # map pixels; a restless place makes its neighbours suspect too
CALM_SHARE = 0.8
MOST_EVEN_RISE = 2.0
LEAST_DAMPING = 0.4  # A plain defect must still show.


def stage_units(good_maps: Array) -> list[float]:
    """Each stage's median peak."""
    return [max(float(peak), 1e-6) for peak in np.median(good_maps.max(axis=(2, 3)), axis=0)]


def stage_dampings(good_maps: Array) -> Array:
    """Factors that bring the most restless fifth of a texture down to the level of the rest.

    Without them a selvedge, or a corner of the frame, would set the threshold for all the cloth.
    """
    dampings = []
    for stage in range(good_maps.shape[1]):
        high = np.quantile(good_maps[:, stage], 0.9, axis=0).astype(np.float32)
        spread = cv2.dilate(high, np.ones((RESTLESS_SIDE, RESTLESS_SIDE), np.uint8))
        level = np.maximum(cv2.GaussianBlur(spread, (0, 0), RESTLESS_SIDE / 3), 1e-6)
        calm = np.quantile(level[high > 0], CALM_SHARE) if high.any() else 1.0
        dampings.append((calm / level).clip(LEAST_DAMPING, 1))
    return np.array(dampings, np.float16)


def evenly_unusual(good_maps: Array, peaks: Array) -> Array:
    """Mark the images that are mildly odd all over. They show another light or background; a defect stands out."""
    bodies = np.maximum([np.median(maps.sum(axis=0)) for maps in good_maps], 1e-6)
    raised = peaks / np.median(peaks)
    return np.asarray((raised <= bodies / np.median(bodies)) & (raised < MOST_EVEN_RISE))
