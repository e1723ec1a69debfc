"""Drive the cascade: run stages until one is sure."""

import math
import threading
from functools import partial
from time import perf_counter

import cv2
import numpy as np

from .aliases import Array, Size
from .backends import Backend
from .backends.choice import open_backend
from .errors import BackendError
from .locator import Match
from .model_file import Cascade, Exits
from .pixels import size_of
from .preparation import View
from .result import Pose, Region, Result, find_regions

FAULT_SCORE = 2.0  # times the threshold: the least that a blank frame, or a missing or misplaced part, scores


class CascadeRunner:
    def __init__(
        self, cascade: Cascade, exits: tuple[Exits, ...], backend: str, threads: int, threshold: float, model: str
    ) -> None:
        self._preparation = cascade.preparation
        self._exits = exits
        self._threshold = threshold
        self._model = model
        self._lock = threading.Lock()
        opened = open_backend(backend, cascade, threads)
        self.backend, self.precision = opened.name, opened.precision
        self._backend: Backend | None = opened

    def judge(self, frame: Array, all_stages: bool, clock: "StepClock") -> Result:
        preparation = self._preparation
        scaled = preparation.scale(frame)
        overview = preparation.overview(scaled)
        clock.lap("prepare")
        match = preparation.locate(overview)
        if match:
            clock.lap("locate")
        view = preparation.view(scaled, match)
        fault = self._frame_fault(scaled, overview, match, view)
        clock.lap("prepare")
        stages, score_map = self._run_stages(view, all_stages, clock)
        source_wh = size_of(frame)
        place = partial(preparation.placement, match, source_wh)  # A good frame needs it only for a heatmap.
        reason = "anomaly"
        score = float(score_map.max())
        if score <= self._threshold and (tints := self._tint_map(view)) is not None:
            reason, score_map = "colour", np.maximum(score_map, tints)
            score = float(score_map.max())
        has_part = fault in (None, "pose")
        regions = []
        if has_part and score > self._threshold:
            regions = find_regions(score_map, self._threshold, place(), reason)
        if fault:
            reason, score = fault, max(score, FAULT_SCORE * self._threshold)
            regions.insert(0, Region(preparation.crop_box(source_wh), score, fault))
        clock.lap("regions")
        return Result(
            defective=bool(regions),
            reason=reason if regions else None,
            score=score,
            threshold=self._threshold,
            stages=stages,
            regions=regions,
            pose=self._pose(match, source_wh) if has_part else None,
            backend=self.backend,
            ms=sum(clock.step_ms.values()),
            model=self._model,
            step_ms=clock.step_ms,
            source_wh=source_wh,
            bits=preparation.bits,
            _preparation=preparation,
            _placed_map=(place, score_map) if has_part else None,
            _everywhere=score,
        )

    def _frame_fault(self, scaled: Array, overview: Array, match: Match | None, view: View) -> str | None:
        """What is wrong with the frame as a whole, whatever the cascade makes of it."""
        preparation = self._preparation
        if not preparation.is_blank(overview):
            return preparation.fault(match, view.look)
        level = sum(cv2.mean(scaled, preparation.roi)) / 3
        return "missing" if preparation.appearance and preparation.appearance.is_bare_background(level) else "blank"

    def _tint_map(self, view: View) -> Array | None:
        """Colour scores at the map's size, if the part is discoloured."""
        if not (self._preparation.appearance and view.look):
            return None
        scores = self._preparation.appearance.tint_scores(view.look)
        if scores.max() <= self._threshold:
            return None
        scores = cv2.resize(scores.max(axis=2), size_of(view.mask), interpolation=cv2.INTER_NEAREST)
        return np.asarray(scores * (view.mask > 0))

    def _pose(self, match: Match | None, source_wh: Size) -> Pose | None:
        if not (self._preparation.alignment and match):
            return None
        width, height = self._preparation.alignment.size_wh
        _, _, source_width, source_height = self._preparation.crop_box(source_wh)
        return Pose(match.x * source_width / width, match.y * source_height / height, match.angle)

    def _run_stages(self, view: View, all_stages: bool, clock: "StepClock") -> tuple[int, Array]:
        """Return how many stages ran, and the last one's map in units of its threshold."""
        with self._lock:
            if self._backend is None:
                raise BackendError("this Inspector is closed")
            self._backend.load(view.tile, view.mask)
            for stage, exits in enumerate(self._exits):
                score = self._backend.run_stage(stage) / exits.threshold
                clock.lap(f"stage {stage + 1}")
                if not all_stages and not exits.accept_below <= score / self._threshold <= exits.reject_above:
                    break
            score_map = self._backend.read_map() / np.float32(exits.threshold)
        # The map is checked too, since an engine's maximum may step over a NaN.
        if not (math.isfinite(score) and np.isfinite(score_map).all()):
            raise BackendError(f"stage {stage + 1} gave a score that is not finite on the {self.backend} backend")
        return stage + 1, score_map

    def close(self) -> None:
        with self._lock:
            if self._backend is not None:
                self._backend.close()
            self._backend = None


class StepClock:
    def __init__(self) -> None:
        self.step_ms: dict[str, float] = {}
        self._last = perf_counter()

    def lap(self, step: str) -> None:
        now = perf_counter()
        self.step_ms[step] = self.step_ms.get(step, 0) + (now - self._last) * 1000
        self._last = now
