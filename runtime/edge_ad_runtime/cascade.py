"""A cascade, ready to judge frames: it runs the program, and turns its verdict into a Result."""

import threading

import numpy as np

from .aliases import Array
from .backends.choice import open_backend
from .driver import Driver, StepClock
from .errors import BackendError
from .pixels import size_of
from .placement import PlacedMap
from .program import Cascade, Exits, stage_limits
from .result import Finding, Pose, Region


class CascadeRunner:
    def __init__(
        self, cascade: Cascade, exits: tuple[Exits, ...], backend: str, threads: int, threshold: float
    ) -> None:
        self._cascade, self._threshold = cascade, threshold
        self._lock = threading.Lock()
        opened = open_backend(backend, cascade, threads)
        self.backend, self.precision = opened.name, opened.precision
        self._driver: Driver | None = Driver(cascade.program, opened, cascade.frames.roi)
        self._driver.load_limits(cascade.limits | stage_limits(exits, threshold))

    def judge(self, frame: Array, all_stages: bool, clock: StepClock) -> Finding:
        scaled = self._cascade.frames.scale(frame)
        clock.lap("prepare")
        stages, verdict, scores = self._run(scaled, all_stages, clock)
        score, reason, label, has_part, has_pose, x, y, angle = verdict[:8].tolist()
        _, _, width, height = crop = self._cascade.frames.crop_box(size_of(frame))
        names = {0: None, **dict(enumerate(self._cascade.reasons, 1))}
        if reason not in names or label not in names:
            raise BackendError(f"the verdict has a reason that the model does not name, on the {self.backend} backend")
        finding = Finding(score, stages, Pose(x * width, y * height, angle) if has_pose else None)
        if has_part:
            finding.map = PlacedMap(scores, self._cascade.canvas, verdict[8:].reshape(2, 3), crop, size_of(frame))
            if name := names[label]:
                finding.regions = [Region(box, peak, name) for box, peak in finding.map.boxes(self._threshold)]
        if (name := names[reason]) and (reason != label or not finding.regions):
            finding.fault = Region(crop, score, name)
        clock.lap("regions")
        return finding

    def _run(self, scaled: Array, all_stages: bool, clock: StepClock) -> tuple[int, Array, Array]:
        with self._lock:
            if self._driver is None:
                raise BackendError("this Inspector is closed")
            self._driver.load("scaled", scaled)
            stages = self._driver.run(all_stages, clock)
            verdict, scores = (self._driver.backend.read(name).copy() for name in ("verdict", "map"))
        # The map is checked too, since an engine's maximum may step over a NaN.
        if not (np.isfinite(verdict).all() and np.isfinite(scores).all()):
            raise BackendError(f"stage {stages} gave a score that is not finite on the {self.backend} backend")
        return stages, verdict, scores

    def close(self) -> None:
        with self._lock:
            if self._driver is not None:
                self._driver.backend.close()
            self._driver = None
