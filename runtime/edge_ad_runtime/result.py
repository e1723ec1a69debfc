"""What inspecting one frame returns."""

from dataclasses import dataclass, field

import cv2
import numpy as np

from .aliases import Array
from .preparation import Preparation


@dataclass(frozen=True)
class Region:
    box: tuple[int, int, int, int]  # x, y, width, height in source pixels
    score: float
    label: str


@dataclass(frozen=True, eq=False)
class Result:
    defective: bool
    reason: str | None  # "anomaly" or "blank"; None for a good part
    score: float  # in units of the calibrated threshold
    threshold: float  # the score above which this frame counted as defective
    stages: int
    regions: list[Region]  # strongest first
    backend: str
    ms: float
    step_ms: dict[str, float] = field(repr=False)
    source_wh: tuple[int, int] = field(repr=False)
    preparation: Preparation = field(repr=False)
    _score_map: Array = field(repr=False)

    @property
    def verdict(self) -> str:
        return "defective" if self.defective else "good"

    def heatmap(self) -> Array:
        """A float32 score for each source pixel. It is computed on request, so the verdict does not wait for it."""
        return self.preparation.map_to_source(self._score_map, self.source_wh)


def find_regions(
    score_map: Array, threshold: float, preparation: Preparation, source_wh: tuple[int, int]
) -> list[Region]:
    """Box each connected area of the map that lies above the threshold."""
    count, labels, stats, _ = cv2.connectedComponentsWithStats((score_map > threshold).astype(np.uint8))
    pixel_wh, origin_xy = preparation.map_pixel_in_source(source_wh)
    last_xy = np.subtract(source_wh, 1)
    regions = []
    for label in range(1, count):
        corner, size = stats[label, :2], stats[label, 2:4]
        # One map pixel of margin holds all that the interpolated heatmap shows above the threshold.
        start = np.clip(np.floor(origin_xy + (corner - 1) * pixel_wh), 0, last_xy)
        end = np.clip(np.ceil(origin_xy + (corner + size + 1) * pixel_wh), start + 1, source_wh)
        box = int(start[0]), int(start[1]), int(end[0] - start[0]), int(end[1] - start[1])
        regions.append(Region(box, float(score_map[labels == label].max()), "anomaly"))
    return sorted(regions, key=lambda region: -region.score)
