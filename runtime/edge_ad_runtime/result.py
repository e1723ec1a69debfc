"""What inspecting one frame returns."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timezone

import cv2
import numpy as np

from .aliases import Array, Size
from .canvas import Placement
from .preparation import Preparation

MOST_REGIONS = 100  # A ruined large frame has thousands, and boxing them would hold up the line.
FRAME_FAULTS = ("pose", "missing", "blank")  # Their region is the whole frame, and stays the first.
REASONS = ("anomaly", "colour", "template", *FRAME_FAULTS)


def utc_now() -> str:
    return datetime.now(timezone.utc).isoformat(timespec="milliseconds")


@dataclass(frozen=True)
class Region:
    box: tuple[int, int, int, int]  # x, y, width, height in source pixels
    score: float
    label: str
    angle: float | None = None  # of a template's match: degrees counter-clockwise from the example
    scale: float | None = None  # ... and its size over the example's


@dataclass(frozen=True)
class Pose:
    """How far the part lies from its usual pose."""

    x: float  # source pixels to the right
    y: float  # source pixels down
    angle: float  # degrees, counter-clockwise


@dataclass(frozen=True, eq=False)
class Result:
    defective: bool
    reason: str | None  # one of REASONS; None for a good part
    score: float  # in units of the calibrated threshold
    threshold: float  # the score above which this frame counted as defective
    stages: int  # 0 without a cascade
    regions: list[Region]  # strongest first
    pose: Pose | None  # None if the model does not align, or there is no part
    backend: str  # the cascade's, or without one the templates'
    ms: float
    model: str  # its id
    step_ms: dict[str, float] = field(repr=False)
    source_wh: Size = field(repr=False)
    bits: int = field(repr=False)  # how many of a uint16 frame's were taken to be in use
    timestamp: str = field(default_factory=utc_now)  # of the verdict, in ISO 8601
    template_backend: str | None = None
    template_maps: dict[str, Array] | None = field(default=None, repr=False)  # from an exhaustive search
    _preparation: Preparation | None = field(default=None, repr=False)
    _placed_map: tuple[Callable[[], Placement], Array] | None = field(default=None, repr=False)
    _everywhere: float = field(default=0.0, repr=False)  # without that map, a score that belongs to the whole frame
    _candidates: Sequence[Region] = field(default=(), repr=False)

    @property
    def verdict(self) -> str:
        return "defective" if self.defective else "good"

    def heatmap(self) -> Array:
        """A float32 score for each source pixel. It is computed on request, so the verdict does not wait for it."""
        if self._placed_map is None:
            heatmap = np.full(self.source_wh[::-1], self._everywhere, np.float32)
        else:
            heatmap = self._placed_map[0]().heatmap(self._placed_map[1])
        for candidate in self._candidates:
            x, y, width, height = candidate.box
            dome = np.outer(np.hanning(height + 2)[1:-1], np.hanning(width + 2)[1:-1]) ** 0.25
            under = heatmap[y : y + height, x : x + width]
            np.maximum(under, dome * (candidate.score / dome.max()), out=under)
        inspected = self._preparation.source_roi(self.source_wh) if self._preparation else None
        return heatmap if inspected is None else heatmap * inspected


def find_regions(score_map: Array, threshold: float, placement: Placement, label: str) -> list[Region]:
    """Box each connected area of the map that lies above the threshold, strongest first."""
    above = score_map.astype(np.float64) > threshold
    count, areas = cv2.connectedComponents(above.view(np.uint8))
    peaks = np.zeros(count)
    np.maximum.at(peaks, areas[above].astype(int), score_map[above])
    strongest = np.argsort(-peaks, kind="stable")[: min(count - 1, MOST_REGIONS)]
    return [Region(placement.box((areas == area).view(np.uint8)), float(peaks[area]), label) for area in strongest]
