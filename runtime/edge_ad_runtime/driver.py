"""Run a program's steps: move pixels with OpenCV, and leave every decision to the graphs."""

from time import perf_counter

import numpy as np

from .aliases import Array
from .backends import Backend
from .pixels import remap, resize, to_bgr
from .program import Limits, Program, Step


class StepClock:
    def __init__(self) -> None:
        self.step_ms: dict[str, float] = {}
        self._last = perf_counter()

    def lap(self, phase: str) -> None:
        now = perf_counter()
        self.step_ms[phase] = self.step_ms.get(phase, 0) + (now - self._last) * 1000
        self._last = now


class Driver:
    """Holds one frame's tensors, so each thread needs its own."""

    def __init__(self, program: Program, backend: Backend, roi: Array | None = None) -> None:
        self.program, self.backend = program, backend
        self.pictures: dict[str, Array] = {}
        self._graph_inputs = {name for step in program.graph_steps for name in step.inputs}
        if roi is not None:
            self.load("roi", to_bgr(roi))

    def load(self, name: str, values: Array) -> None:
        if name in self.program.pictures:
            self.pictures[name] = values
        if name in self._graph_inputs:
            self.backend.load(name, values)

    def load_limits(self, limits: Limits) -> None:
        for name, values in limits.items():
            self.load(name, np.array(values, np.float32))

    def run(self, all_stages: bool = True, clock: StepClock | None = None) -> int:
        """Return how many stages ran."""
        stages, is_done = 0, False
        flag, is_set = None, True  # The steps under one flag read it once, since each read waits for a GPU.
        for step in self.program.steps:
            if step.when != flag:
                flag, is_set = step.when, not step.when or self._is_set(step.when)
            if (step.kind == "stage" and is_done) or not is_set:
                continue
            self.run_step(step)
            if step.kind == "stage":
                stages, is_done = stages + 1, not all_stages and self._is_set("done")
            if clock:
                clock.lap(step.phase)
        return stages

    def run_step(self, step: Step) -> None:
        if step.name in self.program.graphs:
            return self._run_graph(step)
        source, (height, width, _) = self.pictures[step.inputs[0]], self.program.tensors[step.outputs[0]]
        if step.kind == "resize":
            return self.load(step.outputs[0], resize(source, (width, height)))
        self.load(step.outputs[0], remap(source, self.backend.read(step.inputs[1]).reshape(height, width, 2)))

    def _run_graph(self, step: Step) -> None:
        for _ in range(step.rounds):
            self.backend.run(step.name)
            if step.rounds > 1:
                self.backend.load(step.inputs[0], self.backend.read(step.outputs[0]))
                if self._is_set(step.outputs[1]):
                    break

    def _is_set(self, flag: str) -> bool:
        return bool(self.backend.read(flag).item(0) > 0)
