"""What a cascade's fields must have in common. The schema checks each one alone."""

import math
from collections import Counter

import numpy as np

from .backends.self_check import ANSWER_SIZE
from .limits import MAX_FRAME_PIXELS, MAX_TENSOR_VALUES
from .placement import Axis
from .program import RESULTS, Cascade, Program, stage_limits

VERDICT_SIZE = 14
MOST_CANVAS_PER_TILE = 16  # in length


def check_cascade(cascade: Cascade) -> None:
    frames, program = cascade.frames, cascade.program
    (left, top, right, bottom), scaled_hw = frames.crop, frames.scaled_wh[::-1]
    _expect(left < right and top < bottom and math.prod(frames.frame_wh) <= MAX_FRAME_PIXELS, "the frame or its crop")
    _expect(program.tensors["scaled"] == (*scaled_hw, 3), "the scaled frame's size")
    _expect(frames.roi is None or program.tensors["roi"] == (*frames.roi.shape, 3) == (*scaled_hw, 3), "the ROI's size")
    _expect(program.tensors["verdict"] == (VERDICT_SIZE,) and len(program.tensors["map"]) == 2, "the verdict's shape")
    _expect(program.tensors["sharp_map"] == program.tensors["map"], "the sharp map's shape")
    across, down = (
        axis.tile[-1] / side for axis, side in zip(cascade.canvas, program.tensors["map"][::-1], strict=True)
    )
    _expect(across == down >= 1 and all(map(_spans_tile, cascade.canvas)), "the canvas")
    stages = Counter(step.when for step in program.steps if step.kind == "stage")  # for each look
    _expect({len(cascade.exits)} == {len(cascade.shared_exits)} == {*stages.values()}, "the number of stages")
    limits = cascade.limits | stage_limits(cascade.exits, 1)
    shapes = {name: program.tensors[name] for name in limits}
    for given in (limits, *(probe.limits for probe in cascade.probe_frames)):
        _expect({name: (len(values),) for name, values in given.items()} == shapes, "a limit's size")
    answers = sum(len(step.checked) for step in program.steps), ANSWER_SIZE
    for probe in cascade.probe_frames:
        is_whole = probe.picture.shape[2] == 3 and probe.expected.shape == probe.scales.shape == answers
        _expect(is_whole and probe.scales.min() > 0, "a probe frame")
    _check_steps(program, {"scaled", *limits, *(() if frames.roi is None else ("roi",))})


def _check_steps(program: Program, written: set[str]) -> None:
    """A tensor that nothing wrote for this frame would hold the last frame's values."""
    _expect(sum(map(math.prod, program.tensors.values())) <= MAX_TENSOR_VALUES, "the tensors' size")
    _expect(all(program.tensors[name][2:] == (3,) for name in program.pictures), "a picture's shape")
    by_flag: dict[str | None, set[str]] = {None: written}  # What a flag's steps write is only for those steps ...
    flags = {step.when for step in program.steps}
    for step in program.steps:
        is_graph = step.kind in ("graph", "stage")
        pictures = [name in program.pictures for name in step.inputs + step.outputs]
        moves_pixels = pictures == ([True, False, True] if step.kind == "warp" else [True, True])
        _expect(step.name.isidentifier() and is_graph == (step.name in program.graphs), f"the step {step.name!r}")
        _expect(is_graph or (moves_pixels and len(step.outputs) == 1), f"the step {step.name}")
        own = by_flag.setdefault(step.when, set())
        _expect(step.when in (None, *written) and written | own >= {*step.inputs}, "the steps' order")
        _expect({*step.checked} <= {*step.outputs} and ("done" in step.outputs) == (step.kind == "stage"), "an output")
        if step.rounds > 1:
            _expect(step.outputs[1] and program.tensors[step.inputs[0]] == program.tensors[step.outputs[0]], "a loop")
        own |= set(step.outputs)
        for flag in flags.intersection(step.outputs):  # ... and for those of a flag that they set.
            by_flag[flag] = by_flag.get(flag, set()) | own
    _expect({*RESULTS} <= written and set().union(*by_flag.values()) <= set(program.tensors), "a tensor")


def _spans_tile(axis: Axis) -> bool:
    middle = len(axis.tile) // 2
    if len(axis.tile) != len(axis.canvas) or axis.tile[middle] <= axis.tile[middle - 1]:
        return False
    is_ordered = np.diff([axis.tile, axis.canvas]).min() >= 0
    return is_ordered and 0 < axis.canvas[-1] - axis.canvas[0] <= MOST_CANVAS_PER_TILE * axis.tile[-1] * axis.step


def _expect(holds: object, what: str) -> None:
    if not holds:
        raise ValueError(f"{what} is not valid")
