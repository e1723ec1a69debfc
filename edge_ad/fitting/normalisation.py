"""Read the usual levels from what the stages make of good images that they did not see."""

from dataclasses import replace

import cv2
import numpy as np

from edge_ad_export.graphs.stages import FrameScale, Fusion
from edge_ad_runtime.aliases import Array

from .calibration import DEFAULT_RATE, LEAST_SPREAD, centre_and_spread, log_normal, room_for_drift
from .cross_validation import Evidence
from .preprocessing import TrainingSet

RESTLESS_SIDE = 7  # map pixels; a restless place makes its neighbours suspect too
# The calm level is the least of these multiples of quantiles. A part's busier places are also where its defects lie,
# so a mild excess is left alone. The lower quantile serves where a restless area lies along many outlines.
TEXTURE_CALM = [1.0], [0.8]
PART_CALM = [1.2, 1.5], [0.65, 0.35]
LEAST_DAMPING = 0.4  # A plain defect must still show.
# The whole frame's distance is as unusual as a peak when each is this many of its spreads out. The distance also
# rises with a new batch or a new light, so it must go further.
PEAK_SPREADS, FRAME_SPREADS = 2.7, 4.5
DRIFT_QUANTILE, DRIFT_MARGIN = 0.9, 1.05  # It must also go further than nearly all drift takes it, ...
SEEN_MARGIN = 1.25  # ... and than any good image did, ...
MOST_FOR_SEEN = 1.5  # ... but one odd image must not blind it.
SILENT_SHARE = 0.5  # For this share of that way it stays below a usual peak, and so leaves the score alone.


def learn_fusion(good: Evidence, data: TrainingSet) -> Fusion:
    """Of the maps. The whole frame does not count yet."""
    dampings = learn_dampings(good.maps, data)
    return Fusion(stage_units(good.maps * dampings), True, dampings)


def with_whole_frame(
    fusion: Fusion, good: Evidence, drifted: Array, growth: Array | float = 1, are_screened: bool = True
) -> Fusion:
    """`drifted` has the whole frame's distances for augmented views. `growth` is what drift does to the maps' peaks."""
    units = [FrameScale(max(float(unit), 1e-6)) for unit in np.median(good.distances, axis=0)]
    peaks, distances, _ = good.fused(replace(fusion, frame_scales=units))
    (centre, spread), (usual, frame_spread) = log_normal(peaks), centre_and_spread(distances)
    _, drifted, _ = Evidence(np.zeros((*drifted.shape, 1, 1)), drifted).fused(Fusion(frame_scales=units))
    drift = DRIFT_MARGIN * (np.quantile(drifted, DRIFT_QUANTILE, axis=0) - usual)
    seen = are_screened * SEEN_MARGIN * (distances.max(axis=0) - usual)
    reach = np.maximum(FRAME_SPREADS * frame_spread.clip(LEAST_SPREAD), drift)
    reach = np.clip(seen, reach, MOST_FOR_SEEN * reach)
    unusual = np.maximum(np.exp(centre + PEAK_SPREADS * spread), room_for_drift(peaks, growth, DEFAULT_RATE))
    slopes = (unusual - np.exp(centre)) / ((1 - SILENT_SHARE) * reach)
    levels = np.exp(centre) - slopes * (usual + SILENT_SHARE * reach)
    scales = zip(units, levels.tolist(), slopes.tolist(), strict=True)
    return replace(fusion, frame_scales=[FrameScale(each.unit, level, slope) for each, level, slope in scales])


def stage_units(good_maps: Array) -> list[float]:
    """Each stage's median peak."""
    return [max(float(peak), 1e-6) for peak in np.median(good_maps.max(axis=(2, 3)), axis=0)]


def learn_dampings(good_maps: Array, data: TrainingSet) -> Array:
    appearance = data.images.preparation.appearance
    return stage_dampings(good_maps, None if data.is_texture or not appearance else appearance.backdrop)


def stage_dampings(good_maps: Array, part: Array | None = None) -> Array:
    """Factors that bring restless areas down to the level of the calm ones, lest loose items or a selvedge set the
    threshold for all. Given the mean picture of a part, its fixed outlines set that level, and not the empty belt.
    """
    weights, (allowances, shares) = np.ones(good_maps.shape[2:]), TEXTURE_CALM
    if part is not None:
        outlines = cv2.morphologyEx(part, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8)).max(axis=2)
        weights, (allowances, shares) = np.maximum(outlines, 1.0) ** 2, PART_CALM
    dampings = []
    for stage in range(good_maps.shape[1]):
        high = np.quantile(good_maps[:, stage], 0.9, axis=0).astype(np.float32)
        spread = cv2.dilate(high, np.ones((RESTLESS_SIDE, RESTLESS_SIDE), np.uint8))
        level = np.maximum(cv2.GaussianBlur(spread, (0, 0), RESTLESS_SIDE / 3), 1e-6)
        order = np.argsort(level, axis=None)
        below = np.cumsum((weights * (high > 0)).ravel()[order])
        calm = level.ravel()[order[np.searchsorted(below / below[-1], shares)]]
        dampings.append((np.min(allowances * calm) / level).clip(LEAST_DAMPING, 1))
    return np.array(dampings, np.float16)
