"""A whole program as one graph, for hosts that run one network on each frame. It does what a driver does."""

from functools import reduce

import numpy as np

from edge_ad_runtime.aliases import Size
from edge_ad_runtime.frames import WHOLE_FRAME, FrameFormat
from edge_ad_runtime.pixels import resize as resize_array
from edge_ad_runtime.placement import Axis
from edge_ad_runtime.program import Cascade, Program, Step, stage_limits

from ..geometry import MAP_STRIDE
from .filters import grid_sample, resize, rounded
from .serialization import inline, serialize
from .tensor import Tensor, concat, constant, graph_input, where

FIXED_POINT_STEPS = 32  # in a pixel, in OpenCV's remap


def input_wh(frames: FrameFormat) -> Size:
    """The graph crops to the region of interest itself. Only at the fitted size do its edges lie on whole pixels."""
    return frames.scaled_wh if frames.crop == WHOLE_FRAME else frames.frame_wh


def whole_graph(cascade: Cascade) -> bytes:
    """`frame` in, as the float planes that DeepStream feeds. `score`, `map`, `reason` and `pose` out."""
    frames, frame_wh = cascade.frames, input_wh(cascade.frames)
    left, top, width, height = frames.crop_box(frame_wh)
    planes = graph_input("frame", (1, 3, *frame_wh[::-1])).reshape(3, *frame_wh[::-1])
    planes = planes.along(1, top, top + height).along(2, left, left + width)
    tensors = {name: constant(values) for name, values in (cascade.limits | stage_limits(cascade.exits, 1)).items()}
    tensors["scaled"] = resize(planes, frames.scaled_wh, frames.linear_up_to).transpose(1, 2, 0)
    if frames.roi is not None:
        inside = constant(frames.roi[..., None] > 0, np.int8).cast()
        tensors |= {"scaled": tensors["scaled"] * inside, "roi": concat(3 * [inside * 255])}
    for step in cascade.program.steps:
        for name, output in _outputs(cascade.program, step, tensors).items():
            tensors[name] = (
                where(tensors[step.when] > 0, output, tensors[name]) if step.when and name in tensors else output
            )

    score, reason, _, has_part, has_pose, pose, to_crop = tensors["verdict"].split(1, 1, 1, 1, 1, 3, 6)
    scores = where(has_part > 0, _in_frame(tensors["map"], to_crop, cascade), score)
    if frames.has_roi:
        scores = scores * (resize_array(frames.source_roi(frame_wh) * np.uint8(255), _map_wh(frames)) > 127)
    outputs = {
        "score": score.reshape(1, 1),
        "map": scores.reshape(1, 1, *scores.shape),
        "reason": reason.reshape(1, 1),
        "pose": (pose * has_pose * (width, height, 1)).reshape(1, 3),
    }
    return serialize("whole", outputs)


def _outputs(program: Program, step: Step, tensors: dict[str, Tensor]) -> dict[str, Tensor]:
    if step.rounds > 1:
        state, is_settled = tensors[step.inputs[0]], constant([0]) > 0
        for _ in range(step.rounds):
            outputs = inline(program.graphs[step.name], tensors | {step.inputs[0]: state})
            following, flag = (outputs[name] for name in step.outputs[:2])
            state, is_settled = where(is_settled, state, following), is_settled | (flag > 0)
        return {step.inputs[0]: state, step.outputs[0]: state}
    if step.name in program.graphs:
        return inline(program.graphs[step.name], tensors)
    planes, (height, width, _) = tensors[step.inputs[0]].transpose(2, 0, 1), program.tensors[step.outputs[0]]
    if step.kind == "resize":
        return {step.outputs[0]: resize(planes, (width, height)).transpose(1, 2, 0)}
    places = rounded(tensors[step.inputs[1]] * FIXED_POINT_STEPS).reshape(height, width, 2) / FIXED_POINT_STEPS
    sampled = grid_sample(planes, (2 * places + 1) / planes.shape[:0:-1] - 1, "border")
    return {step.outputs[0]: rounded(sampled).transpose(1, 2, 0)}


def _map_wh(frames: FrameFormat) -> Size:
    width, height = input_wh(frames)
    return max(width // MAP_STRIDE, 1), max(height // MAP_STRIDE, 1)


def _in_frame(scores: Tensor, to_crop: Tensor, cascade: Cascade) -> Tensor:
    """The tile's map at the frame's own places, and 0 where the tile does not reach."""
    frame_wh = input_wh(cascade.frames)
    left, top, width, height = cascade.frames.crop_box(frame_wh)
    a, b, first_x, c, d, first_y = to_crop.split()
    x, y = (
        (np.arange(count) + 0.5) * side / count for count, side in zip(_map_wh(cascade.frames), frame_wh, strict=True)
    )
    across, down, determinant = (x - left) / width - first_x, (y[:, None] - top) / height - first_y, a * d - b * c
    on_canvas = (d * across - b * down) / determinant, (a * down - c * across) / determinant
    places, reached = [], []
    for axis, at in zip(cascade.canvas, on_canvas, strict=True):
        places.append(_to_tile(axis, at).reshape(*at.shape, 1))
        reached.append((at >= axis.canvas[0]) & (at <= axis.canvas[-1]))
    return grid_sample(scores, concat(places), "border").reshape(len(y), len(x)) * (reached[0] & reached[1]).cast()


def _to_tile(axis: Axis, on_canvas: Tensor) -> Tensor:
    """From -1 to 1."""
    pieces = zip(axis.canvas, np.diff(axis.canvas), np.diff(axis.tile), strict=False)
    covered = (((on_canvas - start) / max(span, 1e-6)).clip(0, 1) * length for start, span, length in pieces)
    along_tile: Tensor = reduce(Tensor.__add__, covered)
    return along_tile * (2 / axis.tile[-1]) - 1
