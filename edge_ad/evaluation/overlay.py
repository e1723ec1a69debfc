"""Draw a result over its frame."""

import math

import cv2
import numpy as np

from edge_ad_runtime.aliases import Array
from edge_ad_runtime.images import check_frame
from edge_ad_runtime.pixels import to_8_bits, to_bgr
from edge_ad_runtime.result import Region, Result

# The scale is fixed, in units of the threshold, so that a good part stays clear and pictures can be compared.
SCALE_SCORES = (0.9, 1.0, 1.5, 2.0)
SCALE_BGR = ((0, 230, 255), (0, 200, 255), (0, 70, 255), (60, 0, 220))
SCALE_OPACITY = (0.0, 0.3, 0.45, 0.5)
GOOD_BGR = (60, 140, 30)
DEFECTIVE_BGR = (40, 30, 220)


def draw_overlay(frame: Array, result: Result) -> Array:
    """A new 8-bit BGR picture of the frame's size, with the heatmap, the boxes and the verdict."""
    picture = to_bgr(to_8_bits(check_frame(frame), result.bits))
    level_scores = np.linspace(0, SCALE_SCORES[-1], 256)
    colours = np.stack([np.interp(level_scores, SCALE_SCORES, channel) for channel in np.transpose(SCALE_BGR)], axis=1)
    levels: Array = cv2.convertScaleAbs(result.heatmap(), alpha=255 / SCALE_SCORES[-1] / result.threshold)
    opacity = np.interp(level_scores, SCALE_SCORES, SCALE_OPACITY).astype(np.float32)[levels]
    picture = cv2.blendLinear(colours.astype(np.uint8)[levels], picture, opacity, 1 - opacity)

    size = max(0.35, min(*result.source_wh) / 800)
    thickness = max(1, round(2 * size))
    caption = (
        f"{result.verdict if result.reason in (None, 'anomaly', 'template') else result.reason} {result.score:.2f}"
    )
    (width, height), _ = cv2.getTextSize(caption, cv2.FONT_HERSHEY_SIMPLEX, size, thickness)
    gap = height // 2
    colour = DEFECTIVE_BGR if result.defective else GOOD_BGR
    cv2.rectangle(picture, (0, 0, width + 2 * gap, height + 2 * gap), colour, cv2.FILLED)
    cv2.putText(
        picture, caption, (gap, gap + height), cv2.FONT_HERSHEY_SIMPLEX, size, (255,) * 3, thickness, cv2.LINE_AA
    )
    for region in result.regions:
        cv2.rectangle(picture, region.box, DEFECTIVE_BGR, thickness + 1)
        if region.scale is not None:
            _write_name(picture, region, size, thickness)
    return picture


def _write_name(picture: Array, region: Region, size: float, thickness: int) -> None:
    """Under the box, or over it at the frame's foot, and never off the frame."""
    (width, height), descent = cv2.getTextSize(region.label, cv2.FONT_HERSHEY_SIMPLEX, size, thickness)
    x, y, _, box_height = region.box
    tag_height = height + descent + 2
    left = max(min(x, picture.shape[1] - width - 4), 0)
    top = y + box_height if y + box_height + tag_height <= picture.shape[0] else max(y - tag_height, 0)
    cv2.rectangle(picture, (left, top, width + 4, tag_height), DEFECTIVE_BGR, cv2.FILLED)
    corner = left + 2, top + height + 1
    cv2.putText(picture, region.label, corner, cv2.FONT_HERSHEY_SIMPLEX, size, (255,) * 3, thickness, cv2.LINE_AA)


def ring_peak(picture: Array, result: Result) -> Array:
    """Mark the highest score, which the fixed scale does not show on a part that passed."""
    radius = max(round(math.sqrt(math.prod(result.source_wh)) / 20), 4)
    return cv2.circle(picture, cv2.minMaxLoc(result.heatmap())[3], radius, SCALE_BGR[1], 1 + radius // 16, cv2.LINE_AA)
