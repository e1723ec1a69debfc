"""The last graph: from the stages' scores and the measures of the frame to a score, a reason and a map."""

import numpy as np

from ..preparation import Appearance, Preparation
from .checks import BLOCK_CELLS, DARK_OFFSET, usual_blocks
from .locator import wrapped
from .program import ProgramBuilder
from .tensor import Tensor, concat, constant, maximum, where

REASONS = ("anomaly", "colour", "pose", "missing", "blank")
GOOD, ANOMALY, COLOUR, POSE, MISSING, BLANK = range(len(REASONS) + 1)
FAULT_SCORE = 2.0  # times the threshold: the least that a blank frame, or a missing or misplaced part, scores
BACKGROUND_GAINS = (0.6, 1.4)
POSE_ROUNDING = 1e-4  # so that a reach of 180 degrees takes every angle


def add_verdict(program: ProgramBuilder, preparation: Preparation) -> None:
    """Gives `map` and `verdict`. docs/model-file.md lists the verdict's values."""
    threshold, threshold_above = program.given("threshold", 2).split()
    scores, label = program["scores"], constant([ANOMALY])
    if preparation.appearance:
        tints = _tint_scores(program, preparation.appearance)
        is_discoloured = (scores.max() <= threshold) & (tints.max() > threshold)
        rows, columns = tints.shape[1:]
        counts = (program["mask"] > 0).cast().reshape(rows, BLOCK_CELLS, columns, BLOCK_CELLS)
        tints = (tints * is_discoloured.cast()).reshape(rows, 1, columns, 1) * counts
        # Not a maximum, which may step over a NaN that the driver must see.
        scores = scores + (tints.reshape(*scores.shape) - scores).clip(0, np.finfo(np.float32).max.item())
        label = where(is_discoloured, COLOUR, label)
    peak, fault = scores.max(), _fault(program, preparation)
    has_part = (fault < MISSING).cast()
    label = label * (peak > threshold).cast() * has_part
    score = where(fault > GOOD, maximum(peak, FAULT_SCORE * threshold_above), peak)
    verdict = [score, where(fault > GOOD, fault, label), label, has_part, *_placement(program, preparation, has_part)]
    program.graph("verdict", {"verdict": concat(verdict), "map": scores}, "regions", checked=("verdict", "map"))


def _tint_scores(program: ProgramBuilder, appearance: Appearance) -> Tensor:
    """1 x rows x columns."""
    limits = program.limit("colour_tolerance", 1) * appearance.tint_limits.transpose(2, 0, 1)
    return (abs(program["tints"]) / limits).max(0)


def _fault(program: ProgramBuilder, preparation: Preparation) -> Tensor:
    """What is wrong with the frame as a whole, whatever the stages make of it. A NaN passes no check."""
    contrast, level, _, presence = program["measures"].split()
    fault, if_blank = constant([GOOD]), constant([BLANK])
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


def _placement(program: ProgramBuilder, preparation: Preparation, has_part: Tensor) -> list[Tensor]:
    """Whether there is a pose, the pose, and the 2 x 3 map from the canvas. Lengths are shares of the crop."""
    if alignment := preparation.alignment:
        pose = program["pose"].along(0, 0, 3) / (*alignment.size_wh, 1)
        to_crop = program["to_frame"].transpose(1, 0) / 2 + (0, 0, 0.5)
        return [has_part, pose, to_crop.reshape(6)]
    to_pixels = np.hstack([np.eye(2), 0.5 - preparation.offset_xy[:, None]])
    return [constant(np.zeros(4)), constant((to_pixels / np.reshape(preparation.frames.scaled_wh, (2, 1))).ravel())]
