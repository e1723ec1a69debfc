"""A cascade, ready to judge frames: it runs the program, and turns its verdict into a Result."""

import math
import threading

import cv2

from .aliases import Array
from .backends.choice import open_backend
from .driver import Driver, StepClock
from .errors import BackendError
from .pixels import size_of
from .placement import PlacedMap
from .program import Cascade, Exits, stage_limits
from .result import Finding, Pose, Region

LABEL = 2  # its place in the verdict


class CascadeRunner:
    def __init__(
        self, cascade: Cascade, exits: tuple[Exits, ...], backend: str, threads: int, threshold: float
    ) -> None:
        self._cascade, self._threshold = cascade, threshold
        self._names: dict[float, str] = dict(enumerate(("", *cascade.reasons)))
        self._lock = threading.Lock()
        opened = open_backend(backend, cascade, threads)
        self.backend, self.precision = opened.name, opened.precision
        self._driver: Driver | None = Driver(cascade.program, opened, cascade.frames.roi)
        self._driver.load_limits(cascade.limits | stage_limits(exits, threshold))

    def judge(self, frame: Array, all_stages: bool, clock: StepClock) -> Finding:
        scaled = self._cascade.frames.scale(frame)
        clock.lap("prepare")
        stages, verdict, scores, sharp = self._run(scaled, all_stages, clock)
        score, reason, label, has_part, has_pose, x, y, angle = verdict[:8].tolist()
        _, _, width, height = crop = self._cascade.frames.crop_box(size_of(frame))
        if not {reason, label} <= self._names.keys() or (score > self._threshold and not reason):
            raise BackendError(f"the verdict has no reason that the model names, on the {self.backend} backend")
        finding = Finding(score, stages, Pose(x * width, y * height, angle) if has_pose else None)
        if has_part:
            finding.map = PlacedMap(scores, self._cascade.canvas, verdict[8:].reshape(2, 3), crop, size_of(frame))
            if label:
                boxes = finding.map.boxes(sharp, self._threshold, self._cascade.boxing)
                finding.regions = [Region(box, peak, self._names[label]) for box, peak in boxes]
        if reason and (reason != label or not finding.regions):
            finding.fault = Region(crop, score, self._names[reason])
        clock.lap("regions")
        return finding

    def _run(self, scaled: Array, all_stages: bool, clock: StepClock) -> tuple[int, Array, Array, Array]:
        with self._lock:
            if self._driver is None:
                raise BackendError("this Inspector is closed")
            self._driver.load("scaled", scaled)
            stages = self._driver.run(all_stages, clock)
            read = self._driver.backend.read
            verdict, scores = read("verdict").copy(), read("map").copy()
            sharp = read("sharp_map").copy() if verdict[LABEL] else scores  # Only boxes need it.
        # The map is checked too, since an engine's maximum may step over a NaN.
        if not math.isfinite(cv2.norm(verdict) + cv2.norm(scores) + cv2.norm(sharp)):
            raise BackendError(f"stage {stages} gave a score that is not finite on the {self.backend} backend")
        return stages, verdict, scores, sharp

    def close(self) -> None:
        with self._lock:
            if self._driver is not None:
                self._driver.backend.close()
            self._driver = None
