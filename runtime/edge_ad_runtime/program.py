"""A cascade as its file holds it: steps that pass tensors on by name. docs/model-file.md explains each field."""

from collections.abc import Sequence
from dataclasses import astuple, dataclass
from typing import Literal

import numpy as np

from .aliases import Array
from .frames import FrameFormat
from .placement import Axis, Boxing

Limits = dict[str, tuple[float, ...]]
RESULTS = ("verdict", "map", "sharp_map")  # the tensors that a driver reads
LARGEST_THRESHOLD = 1e30  # leaves float32 room for the scores of faults


@dataclass(frozen=True)
class Step:
    kind: Literal["resize", "warp", "graph", "stage"]
    name: str
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]
    phase: str  # what its time is counted as
    when: str | None = None  # a flag: the step runs only if this is set
    rounds: int = 1  # With more, its first output becomes its first input, and it runs again until its second is set.
    checked: tuple[str, ...] = ()  # the outputs that the self-check compares


@dataclass(frozen=True, repr=False)
class Program:
    steps: tuple[Step, ...]
    tensors: dict[str, tuple[int, ...]]  # their shapes
    pictures: tuple[str, ...]  # the tensors of uint8; all others are float32
    graphs: dict[str, bytes]  # by the step's name

    @property
    def graph_steps(self) -> list[Step]:
        """One for each graph, though several may run it."""
        return list({step.name: step for step in self.steps if step.name in self.graphs}.values())

    def dtype(self, tensor: str) -> type[np.generic]:
        return np.uint8 if tensor in self.pictures else np.float32


@dataclass(frozen=True)
class Exits:
    """When a stage decides. Its score is its peak over `threshold`; the two exits are scores, either side of 1."""

    threshold: float
    accept_below: float
    reject_above: float


@dataclass(frozen=True, eq=False)
class ProbeFrame:
    """A made-up frame with known answers, on which a backend proves itself."""

    picture: Array  # uint8 BGR, enlarged in blocks to the scaled frame
    limits: Limits  # all of them, so that the answers hold whatever the model's become
    expected: Array  # a row for each checked output
    scales: Array  # what each difference is divided by


@dataclass(frozen=True, repr=False, eq=False)
class Cascade:
    frames: FrameFormat
    canvas: tuple[Axis, Axis]
    boxing: Boxing
    program: Program
    reasons: tuple[str, ...]  # a verdict's reason counts them from 1
    limits: Limits  # of the checks on the frame
    exits: tuple[Exits, ...]
    shared_exits: tuple[Exits, ...]  # in place of `exits` beside templates, which take part of the false-reject rate
    probe_frames: tuple[ProbeFrame, ...]


def stage_limits(exits: Sequence[Exits], threshold: float) -> Limits:
    """The threshold comes as the float32 on either side, so that the graphs decide as float64 would."""
    nearest = np.float32(threshold := min(threshold, LARGEST_THRESHOLD))
    other = np.nextafter(nearest, np.float32(np.inf if threshold > float(nearest) else 0))
    around = sorted([float(nearest), threshold if threshold == float(nearest) else float(other)])
    return {"threshold": tuple(around), **{f"exits{number}": astuple(each) for number, each in enumerate(exits, 1)}}
