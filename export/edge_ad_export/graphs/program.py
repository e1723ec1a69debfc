"""Collect a program's steps, and run parts of graphs on arrays."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any, Literal

import numpy as np

from edge_ad_runtime.aliases import Array, Size
from edge_ad_runtime.program import Limits, Program, Step

from .serialization import input_names, serialize
from .tensor import Shape, Tensor, graph_input


class ProgramBuilder:
    """Index it by a tensor's name to compute with that tensor in the next graph."""

    def __init__(self) -> None:
        self.limits: Limits = {}
        self._steps: list[Step] = []
        self._shapes: dict[str, Shape] = {}
        self._pictures: list[str] = []
        self._graphs: dict[str, bytes] = {}

    def __contains__(self, name: str) -> bool:
        return name in self._shapes

    def __getitem__(self, name: str) -> Tensor:
        if name in self._pictures:
            return graph_input(name, self._shapes[name], np.uint8).cast()
        return graph_input(name, self._shapes[name])

    def given(self, name: str, *shape: int) -> Tensor:
        """A tensor that the driver loads."""
        self._shapes[name] = shape
        return self[name]

    def limit(self, name: str, *values: float) -> Tensor:
        """Numbers that the manifest holds, so that moving them changes no graph."""
        self.limits[name] = tuple(map(float, values))
        return self.given(name, len(values))

    def picture(self, name: str, size_wh: Size) -> None:
        self._shapes[name] = (size_wh[1], size_wh[0], 3)
        self._pictures.append(name)

    def resize(self, source: str, target: str, size_wh: Size, phase: str) -> None:
        self.picture(target, size_wh)
        self._steps.append(Step("resize", target, (source,), (target,), phase))

    def warp(self, source: str, grid: str, target: str) -> None:
        height, values = self._shapes[grid]
        self.picture(target, (values // 2, height))
        self._steps.append(Step("warp", target, (source, grid), (target,), "prepare"))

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
        self._steps.append(Step(kind, name, input_names(outputs.values()), tuple(outputs), phase, when, 1, checked))
        self._shapes |= {output: tensor.shape for output, tensor in outputs.items()}
        self._graphs[name] = self._graphs.get(name) or serialize(name, outputs)

    def loop(
        self, name: str, state: str, outputs: Mapping[str, Tensor], rounds: int, phase: str, when: str | None
    ) -> None:
        """Replace `state` by the first output until the second is set."""
        self.graph(name, outputs, phase, when=when)
        step = self._steps.pop()
        self._steps.append(replace(step, inputs=tuple(dict.fromkeys((state, *step.inputs))), rounds=rounds))

    def build(self) -> Program:
        return Program(tuple(self._steps), dict(self._shapes), tuple(self._pictures), dict(self._graphs))


def compiled_many(function: Callable[..., Sequence[Tensor]], *shapes: Sequence[int]) -> Callable[..., list[Array]]:
    """A function of tensors as one of arrays, so that fitting repeats none of the graphs' arithmetic."""
    from edge_ad_runtime.backends.sessions import open_session  # A Jetson exports without ONNX Runtime.

    outputs = function(*(graph_input(str(place), shape) for place, shape in enumerate(shapes)))
    session = open_session(serialize("part", {f"output{place}": each for place, each in enumerate(outputs)}), threads=1)

    def run(*arrays: Any) -> list[Array]:
        given = enumerate(zip(arrays, shapes, strict=True))
        return list(
            session.run(None, {str(at): np.asarray(each, np.float32).reshape(shape) for at, (each, shape) in given})
        )

    return run


def compiled(function: Callable[..., Tensor], *shapes: Sequence[int]) -> Callable[..., Array]:
    run = compiled_many(lambda *tensors: [function(*tensors)], *shapes)
    return lambda *arrays: run(*arrays)[0]
