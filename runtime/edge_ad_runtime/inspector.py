"""Drive the cascade: run stages until one is sure."""

import math
import threading
from time import perf_counter

import numpy as np

from .aliases import Array, PathLike
from .backends import Backend, open_backend
from .errors import BackendError, InputError
from .model_file import ModelContents, read_model
from .result import Region, Result, find_regions

BLANK_SCORE = 2.0  # times the threshold: the least that a blank frame scores, whatever the cascade makes of it


class Inspector:
    """Judges frames against one model. Give each thread its own: calls on a shared one take turns.

    `threshold` is the score above which a part is defective, and moves the early exits with it.
    """

    def __init__(
        self, model: PathLike | ModelContents, backend: str = "auto", threads: int | None = None, threshold: float = 1.0
    ) -> None:
        if not 0 < threshold < math.inf:
            raise InputError(f"expected a threshold above 0, got {threshold}")
        contents = model if isinstance(model, ModelContents) else read_model(model)
        self._preparation = contents.preparation
        self._exits = contents.exits
        self._threshold = float(threshold)
        self._lock = threading.Lock()
        opened = open_backend(backend, contents.graphs, contents.preparation, threads)
        self.backend = opened.name
        self.threads = opened.threads
        self._backend: Backend | None = opened

    def inspect(self, frame: Array, all_stages: bool = False) -> Result:
        """Judge a mono, BGR or BGRA array of 8 or 16 bits. A frame that cannot be judged raises an EdgeAdError."""
        clock = _StepClock()
        scaled = self._preparation.scale(frame)
        blank = self._preparation.is_blank(scaled)
        tile = self._preparation.tile(scaled)
        clock.lap("prepare")
        stages, score_map = self._run_stages(tile, all_stages, clock)
        source_wh = frame.shape[1], frame.shape[0]
        score = float(score_map.max())
        reason, regions = None, []
        if blank:
            score = max(score, BLANK_SCORE * self._threshold)
            score_map[:] = score
            reason, regions = "blank", [Region((0, 0, *source_wh), score, "blank")]
        elif score > self._threshold:
            reason = "anomaly"
            regions = find_regions(score_map.astype(np.float64), self._threshold, self._preparation, source_wh)
        clock.lap("regions")
        return Result(
            defective=reason is not None,
            reason=reason,
            score=score,
            threshold=self._threshold,
            stages=stages,
            regions=regions,
            backend=self.backend,
            ms=sum(clock.step_ms.values()),
            step_ms=clock.step_ms,
            source_wh=source_wh,
            _score_map=score_map,
            preparation=self._preparation,
        )

    def _run_stages(self, tile: Array, all_stages: bool, clock: "_StepClock") -> tuple[int, Array]:
        """Return how many stages ran, and the last one's map in units of its threshold."""
        with self._lock:
            if self._backend is None:
                raise BackendError("this Inspector is closed")
            self._backend.load(tile)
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

    def __enter__(self) -> "Inspector":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


class _StepClock:
    def __init__(self) -> None:
        self.step_ms: dict[str, float] = {}
        self._last = perf_counter()

    def lap(self, step: str) -> None:
        now = perf_counter()
        self.step_ms[step] = (now - self._last) * 1000
        self._last = now
