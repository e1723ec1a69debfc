"""Collect a program's steps, and run parts of graphs on arrays."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any, Literal

import numpy as np

from edge_ad_runtime.aliases import Array, Size
from edge_ad_runtime.program import RESULTS, Limits, Program, Step

from .serialization import input_names, serialize
from .tensor import Shape, Tensor, graph_input

SHARED = ("scaled", "roi", "threshold", "done", *RESULTS)  # what the driver knows by name
LOOK_MARK = "_look"


class ProgramBuilder:
    """Index it by a tensor's name to compute with that tensor in the next graph.

    With `look`, the steps and their tensors are that look's own, and carry its number in their names. Look 0 chooses
    among the others, whose steps run only if it sets their flag.
    """

    def __init__(self, look: int | None = None, exit_factors: Array | None = None) -> None:
        self.limits: Limits = {}
        self.suffix = "" if look is None else f"{LOOK_MARK}{look}"
        self.flag = f"chosen{self.suffix}" if look else None
        self._exit_factors = exit_factors
        self._steps: list[Step] = []
        self._shapes: dict[str, Shape] = {}
        self._pictures: list[str] = []
        self._graphs: dict[str, bytes] = {}

    def __contains__(self, name: str) -> bool:
        return self._own(name) in self._shapes

    def __getitem__(self, name: str) -> Tensor:
        name = self._own(name)
        if name in self._pictures:
            return graph_input(name, self._shapes[name], np.uint8).cast()
        return graph_input(name, self._shapes[name])

    @property
    def flags(self) -> list[str]:
        return list(dict.fromkeys(step.when for step in self._steps if step.when))

    def given(self, name: str, *shape: int) -> Tensor:
        """A tensor that the driver loads."""
        self._shapes[self._own(name)] = shape
        return self[name]

    def limit(self, name: str, *values: float) -> Tensor:
        """Numbers that the manifest holds, so that moving them changes no graph."""
        self.limits[self._own(name)] = tuple(map(float, values))
        return self.given(name, len(values))

    def exits(self, number: int) -> Tensor:
        """A stage's threshold and its two exits. The manifest holds the first look's."""
        self._shapes[f"exits{number}"] = (3,)
        given = graph_input(f"exits{number}", (3,))
        return given if self._exit_factors is None else given * self._exit_factors[number - 1]

    def picture(self, name: str, size_wh: Size) -> None:
        self._shapes[self._own(name)] = (size_wh[1], size_wh[0], 3)
        self._pictures.append(self._own(name))

    def resize(self, source: str, target: str, size_wh: Size, phase: str) -> None:
        self.picture(target, size_wh)
        self._move_pixels("resize", (source,), target, phase)

    def warp(self, source: str, grid: str, target: str) -> None:
        height, values = self[grid].shape
        self.picture(target, (values // 2, height))
        self._move_pixels("warp", (source, grid), target, "prepare")

    def graph(
        self,
        name: str,
        outputs: Mapping[str, Tensor],
        phase: str,
        kind: Literal["graph", "stage"] = "graph",
        when: str | None = None,
        checked: tuple[str, ...] = (),
    ) -> None:
        """A name that comes again runs the same graph again."""
        name, outputs = name + self.suffix, {self._own(output): tensor for output, tensor in outputs.items()}
        flag, inputs = self._own(when) if when else self.flag, input_names(outputs.values())
        self._steps.append(Step(kind, name, inputs, tuple(outputs), phase, flag, 1, tuple(map(self._own, checked))))
        self._shapes |= {output: tensor.shape for output, tensor in outputs.items()}
        self._graphs[name] = self._graphs.get(name) or serialize(name, outputs)

    def loop(
        self, name: str, state: str, outputs: Mapping[str, Tensor], rounds: int, phase: str, when: str | None
    ) -> None:
        """Replace `state` by the first output until the second is set."""
        self.graph(name, outputs, phase, when=when)
        step = self._steps.pop()
        self._steps.append(replace(step, inputs=tuple(dict.fromkeys((self._own(state), *step.inputs))), rounds=rounds))

    def extend(self, other: "ProgramBuilder") -> None:
        self.limits |= other.limits
        self._steps += other._steps
        self._shapes |= other._shapes
        self._pictures += [name for name in other._pictures if name not in self._pictures]
        self._graphs |= other._graphs

    def build(self) -> Program:
        return Program(tuple(self._steps), dict(self._shapes), tuple(self._pictures), dict(self._graphs))

    def _own(self, name: str) -> str:
        return name if name in SHARED or LOOK_MARK in name else name + self.suffix

    def _move_pixels(self, kind: Literal["resize", "warp"], inputs: tuple[str, ...], target: str, phase: str) -> None:
        target = self._own(target)
        self._steps.append(Step(kind, target, tuple(map(self._own, inputs)), (target,), phase, self.flag))


def compiled_many(function: Callable[..., Sequence[Tensor]], *shapes: Sequence[int]) -> Callable[..., list[Array]]:
    """A function of tensors as one of arrays, so that fitting repeats none of the graphs' arithmetic."""
    from edge_ad_runtime.backends.sessions import open_session  # A Jetson exports without ONNX Runtime.

    outputs = function(*(graph_input(str(place), shape) for place, shape in enumerate(shapes)))
    session = open_session(serialize("part", {f"output{place}": each for place, each in enumerate(outputs)}), threads=1)
    used = list(map(int, input_names(outputs)))

    def run(*arrays: Any) -> list[Array]:
        return list(session.run(None, {str(at): np.asarray(arrays[at], np.float32).reshape(shapes[at]) for at in used}))

    return run


def compiled(function: Callable[..., Tensor], *shapes: Sequence[int]) -> Callable[..., Array]:
    run = compiled_many(lambda *tensors: [function(*tensors)], *shapes)
    return lambda *arrays: run(*arrays)[0]
