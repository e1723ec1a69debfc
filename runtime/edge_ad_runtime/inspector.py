"""One verdict for a frame, from the cascade and the templates."""

import math

from .aliases import Array, PathLike
from .backends.threads import choose_threads
from .cascade import CascadeRunner
from .driver import StepClock
from .errors import InputError, ModelError
from .model_file import ModelContents, read_model
from .pixels import size_of
from .result import Finding, Result
from .templates.detector import Detector, Findings, name_regions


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
        if not (contents.cascade or contents.templates):
            raise ModelError("the model is empty: fit it, or add a template")
        self._threshold = float(threshold)
        self.model_id = contents.id
        self._framing = contents.framing
        self.threads = choose_threads(threads)
        self._cascade: CascadeRunner | None = None
        self._detector: Detector | None = None
        if contents.cascade:
            self._cascade = CascadeRunner(contents.cascade, contents.exits, backend, self.threads, self._threshold)
        if contents.templates:
            try:
                self._detector = Detector(contents.templates, self._framing, backend, self._threshold, self.threads)
            except BaseException:
                if self._cascade:  # The error's traceback would keep its GPU memory.
                    self._cascade.close()
                raise
        self._parts = [part for part in (self._cascade, self._detector) if part]
        self.backend = self._parts[0].backend
        self.precision = self._cascade.precision if self._cascade else None
        self.template_backend = self._detector.backend if self._detector else None

    @property
    def threshold(self) -> float:
        return self._threshold

    def __setattr__(self, name: str, value: object) -> None:
        # The assignment would succeed in silence, and change no verdict.
        if name == "threshold" or (name in ("backend", "threads") and hasattr(self, name)):
            raise AttributeError(f"an Inspector's {name} is fixed: open another, as Inspector(model, {name}={value!r})")
        super().__setattr__(name, value)

    def inspect(self, frame: Array, all_stages: bool = False, exhaustive: bool = False) -> Result:
        """Judge a mono, BGR or BGRA array of 8 or 16 bits. A frame that cannot be judged raises an EdgeAdError.

        `all_stages` turns the cascade's early exit off, and `exhaustive` tries every template variant at every pixel.
        """
        clock = StepClock()
        finding = self._cascade.judge(frame, all_stages, clock) if self._cascade else Finding()
        search = Findings([], None, self._framing.bits, None)
        regions = finding.regions
        if self._detector:
            search = self._detector.find(frame, exhaustive)
            if search.fault:
                finding = Finding(search.fault.score, fault=search.fault)
            regions = name_regions(regions, [each for each in search.candidates if each.score > self._threshold])
            clock.lap("templates")
        regions = [finding.fault, *regions] if finding.fault else regions
        return Result(
            defective=bool(regions),
            reason=None if not regions else regions[0].label if regions[0].scale is None else "template",
            score=max([finding.score, *(candidate.score for candidate in search.candidates)]),
            threshold=self._threshold,
            stages=finding.stages,
            regions=regions,
            pose=finding.pose,
            backend=self.backend,
            ms=sum(clock.step_ms.values()),
            model=self.model_id,
            step_ms=clock.step_ms,
            source_wh=size_of(frame),
            bits=search.bits,
            template_backend=self.template_backend,
            template_maps=search.maps,
            _frames=self._framing.frames,
            _finding=finding,
            _candidates=search.candidates,
        )

    def close(self) -> None:
        for part in self._parts:
            part.close()

    def __enter__(self) -> "Inspector":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()
