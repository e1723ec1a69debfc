"""What inspecting one frame returns."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime, timezone

import numpy as np

from .aliases import Array, Size
from .frames import FrameFormat
from .placement import Box, PlacedMap


def utc_now() -> str:
    return datetime.now(timezone.utc).isoformat(timespec="milliseconds")


@dataclass(frozen=True)
class Region:
    box: Box  # in source pixels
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


@dataclass(eq=False)
class Finding:
    """What the cascade makes of a frame, before the templates are heard."""

    score: float = 0.0
    stages: int = 0
    pose: Pose | None = None
    map: PlacedMap | None = None  # Without one, the score belongs to the whole frame.
    fault: Region | None = None  # what is wrong with the frame as a whole
    regions: list[Region] = field(default_factory=list)


@dataclass(frozen=True, eq=False)
class Result:
    defective: bool
    reason: str | None  # None for a good part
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
    _frames: FrameFormat | None = field(default=None, repr=False)
    _finding: Finding = field(default_factory=Finding, repr=False)
    _candidates: Sequence[Region] = field(default=(), repr=False)

    @property
    def verdict(self) -> str:
        return "defective" if self.defective else "good"

    def heatmap(self) -> Array:
        """A float32 score for each source pixel. It is computed on request, so the verdict does not wait for it."""
        placed = self._finding.map
        heatmap = placed.heatmap() if placed else np.full(self.source_wh[::-1], self._finding.score, np.float32)
        for candidate in self._candidates:
            x, y, width, height = candidate.box
            dome = np.outer(np.hanning(height + 2)[1:-1], np.hanning(width + 2)[1:-1]) ** 0.25
            under = heatmap[y : y + height, x : x + width]
            np.maximum(under, dome * (candidate.score / dome.max()), out=under)
        return heatmap * self._frames.source_roi(self.source_wh) if self._frames and self._frames.has_roi else heatmap
