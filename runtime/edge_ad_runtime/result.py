"""What inspecting one frame returns."""

from dataclasses import dataclass, field

import cv2
import numpy as np

from .aliases import Array, Size
from .canvas import Placement
from .preparation import Preparation

MOST_REGIONS = 100  # A ruined large frame has thousands, and boxing them would hold up the line.


@dataclass(frozen=True)
class Region:
    box: tuple[int, int, int, int]  # x, y, width, height in source pixels
    score: float
    label: str


@dataclass(frozen=True)
class Pose:
    """How far the part lies from its usual pose."""

    x: float  # source pixels to the right
    y: float  # source pixels down
    angle: float  # degrees, counter-clockwise


@dataclass(frozen=True, eq=False)
class Result:
    defective: bool
    reason: str | None  # "anomaly", "colour", "pose", "missing" or "blank"; None for a good part
    score: float  # in units of the calibrated threshold
    threshold: float  # the score above which this frame counted as defective
    stages: int
    regions: list[Region]  # strongest first
    pose: Pose | None  # None if the model does not align, or there is no part
    backend: str
    ms: float
    step_ms: dict[str, float] = field(repr=False)
    source_wh: Size = field(repr=False)
    preparation: Preparation = field(repr=False)
    _score_map: Array = field(repr=False)
    _placement: Placement | None = field(repr=False)  # None where the score belongs to the whole frame

    @property
    def verdict(self) -> str:
        return "defective" if self.defective else "good"

    def heatmap(self) -> Array:
        """A float32 score for each source pixel. It is computed on request, so the verdict does not wait for it."""
        if self._placement is None:
            heatmap = np.full(self.source_wh[::-1], self.score, np.float32)
        else:
            heatmap = self._placement.heatmap(self._score_map)
        inspected = self.preparation.source_roi(self.source_wh)
        return heatmap if inspected is None else heatmap * inspected


def find_regions(score_map: Array, threshold: float, placement: Placement, label: str) -> list[Region]:
    """Box each connected area of the map that lies above the threshold, strongest first."""
    above = score_map.astype(np.float64) > threshold
    count, areas = cv2.connectedComponents(above.view(np.uint8))
    peaks = np.zeros(count)
    np.maximum.at(peaks, areas[above].astype(int), score_map[above])
    strongest = np.argsort(-peaks, kind="stable")[: min(count - 1, MOST_REGIONS)]
    return [Region(placement.box((areas == area).view(np.uint8)), float(peaks[area]), label) for area in strongest]
