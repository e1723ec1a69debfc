"""The last graph: from the stages' scores and the measures of the frame to a score, a reason and a map."""

import numpy as np

from edge_ad_runtime.aliases import Array

from ..geometry import MAP_STRIDE, Canvas
from ..preparation import Appearance, Preparation
from .checks import BLOCK_CELLS, DARK_OFFSET, usual_blocks
from .locator import wrapped
from .program import ProgramBuilder
from .tensor import Tensor, concat, constant, log, maximum, minimum, sqrt, where

REASONS = ("anomaly", "colour", "pose", "missing", "blank", "blurred")
GOOD, ANOMALY, COLOUR, POSE, MISSING, BLANK, BLURRED = range(len(REASONS) + 1)
FAULT_SCORE = 2.0  # times the threshold: the least that a fault of the whole frame scores
MOST_FOREIGN_PIXELS = 3  # of the guide, each about 4 x 4 of the tile's
BACKGROUND_GAINS = (0.6, 1.4)
POSE_ROUNDING = 1e-4  # so that a reach of 180 degrees takes every angle


def add_verdict(program: ProgramBuilder, preparation: Preparation, shared_hw: tuple[int, int] | None = None) -> None:
    """Gives `verdict`, `map` and `sharp_map`. docs/model-file.md lists the verdict's values.

    Several looks give their maps in one shape, `shared_hw`, on a plain canvas.
    """
    threshold, threshold_above = program.given("threshold", 2).split()
    scores, label = program["scores"], constant([ANOMALY])
    if preparation.appearance:
        tints = _tint_scores(program, preparation.appearance)
        is_discoloured = (scores.max() <= threshold) & (tints.max() > threshold)
        rows, columns = tints.shape[1:]
        counts = (program["mask"] > 0).cast().reshape(rows, BLOCK_CELLS, columns, BLOCK_CELLS)
        tints = tints if preparation.appearance.is_graded else tints * is_discoloured.cast()
        tints = tints.reshape(rows, 1, columns, 1) * counts
        # Not a maximum, which may step over a NaN that the driver must see.
        scores = scores + (tints.reshape(*scores.shape) - scores).clip(0, np.finfo(np.float32).max.item())
        label = where(is_discoloured, COLOUR, label)
    peak, fault = scores.max(), _fault(program, preparation)
    has_part = ((fault < MISSING) | (fault > BLANK)).cast()
    label = label * (peak > threshold).cast() * has_part
    score = where(fault > GOOD, maximum(peak, FAULT_SCORE * threshold_above), peak)
    pose, to_crop = _placement(program, preparation, has_part)
    sharp = sqrt(scores * program["map1"])  # The first stage sees the finest detail, and the later ones the most.
    if shared_hw:
        (scores, to_canvas), (sharp, _) = (_evened(each, preparation.canvas, shared_hw) for each in (scores, sharp))
        to_crop = to_crop @ to_canvas
    verdict = [score, where(fault > GOOD, fault, label), label, has_part, pose, to_crop.reshape(6)]
    outputs = {"verdict": concat(verdict), "map": scores, "sharp_map": sharp}
    program.graph("verdict", outputs, "regions", checked=("verdict", "map"))


def _tint_scores(program: ProgramBuilder, appearance: Appearance) -> Tensor:
    """1 x rows x columns."""
    limits = program.limit("colour_tolerance", 1) * appearance.tint_limits.transpose(2, 0, 1)
    ratios = (abs(program["tints"]) / limits).max(0)
    # The log keeps a good part's colour well below its other scores. The first term lets a NaN through.
    return 0 * ratios + 1 + log(maximum(ratios, 1e-3)) if appearance.is_graded else ratios


def _fault(program: ProgramBuilder, preparation: Preparation) -> Tensor:
    """What is wrong with the frame as a whole, whatever the stages make of it. A NaN passes no check."""
    contrast, level, _, presence = program["measures"].split()
    fault, if_blank = constant([GOOD]), constant([BLANK])
    if field := preparation.field_of_view:
        lost, foreign = program["bump"].split()
        fault = where(foreign <= program.limit("most_foreign", MOST_FOREIGN_PIXELS), fault, ANOMALY)
        fault = where(lost <= program.limit("most_lost", field.most_lost), fault, POSE)
    if focus := preparation.focus:
        bends, edges = program["edge_strengths"].split(2, 2)
        least = program.limit("least_sharpness", *focus.least_sharpness) * minimum(edges, focus.most_edges)
        fault = where((least - bends).max() <= 0, fault, BLURRED)
    if alignment := preparation.alignment:
        place, likeness = program["pose"].split(3, 1)
        ranges = np.array([alignment.x_range, alignment.y_range, alignment.angle_range])
        middle, reach = (
            program.limit("pose_middle", *ranges.mean(1)),
            program.limit("pose_reach", *np.ptp(ranges, 1) / 2),
        )
        fault = where((abs(wrapped(place - middle, (0, 0, 1))) - reach).max() <= POSE_ROUNDING, fault, POSE)
        fault = where(likeness >= program.limit("least_likeness", alignment.least_likeness), fault, MISSING)
    if appearance := preparation.appearance:
        least_presence = program.limit("least_presence", appearance.least_presence)
        fault = where(presence >= least_presence, fault, MISSING)
        if_blank = where((least_presence > 0) & _is_background(level, appearance), MISSING, BLANK)
    # The stages cannot be trusted with this. Where parts vary a lot, a plain frame looks normal in every cell.
    return where(contrast > program.limit("blank_contrast", preparation.blank_contrast), fault, if_blank)


def _is_background(level: Tensor, appearance: Appearance) -> Tensor:
    """Whether a blank frame of this mean level is an empty belt, and not a dead lamp or a blinded camera."""
    blocks = usual_blocks(appearance).mean(axis=2)
    usual = max(float(np.median([*blocks[0], *blocks[-1], *blocks[:, 0], *blocks[:, -1]])), 1)
    return (level > max(DARK_OFFSET, BACKGROUND_GAINS[0] * usual)) & (level <= BACKGROUND_GAINS[1] * usual)


def _placement(program: ProgramBuilder, preparation: Preparation, has_part: Tensor) -> tuple[Tensor, Tensor]:
    """Whether there is a pose and the pose; the 2 x 3 map from the canvas. Lengths are shares of the crop."""
    if alignment := preparation.alignment:
        pose = program["pose"].along(0, 0, 3) / (*alignment.size_wh, 1)
        to_crop = program["to_frame"].transpose(1, 0) / 2 + (0, 0, 0.5)
        return concat([has_part, pose]), to_crop
    to_pixels = np.hstack([np.eye(2), 0.5 - preparation.offset_xy[:, None]])
    return constant(np.zeros(4)), constant(to_pixels / np.reshape(preparation.plane_wh, (2, 1)))


def even_hw(canvas: Canvas) -> Array:
    """The shape of a map with no squeeze that loses no pixel of this canvas's."""
    return np.ceil([(axis.canvas[-1] - axis.canvas[0]) / axis.step / MAP_STRIDE - 1e-6 for axis in canvas[::-1]])


def _evened(scores: Tensor, canvas: Canvas, shape: tuple[int, int]) -> tuple[Tensor, Array]:
    """The map in even steps, and the 3 x 3 matrix from its plain canvas to this one. Every peak is kept."""
    to_canvas = np.eye(3)
    for index, (axis, count) in enumerate(zip(canvas, shape[::-1], strict=True)):
        step = (axis.canvas[-1] - axis.canvas[0]) / count
        centres = np.interp(axis.canvas[0] + step * (np.arange(count) + 0.5), axis.canvas, axis.tile)
        scores = scores.take(centres // MAP_STRIDE, 1 - index)
        to_canvas[index, index], to_canvas[index, 2] = step / MAP_STRIDE, axis.canvas[0] + step / MAP_STRIDE / 2
    return scores, to_canvas
