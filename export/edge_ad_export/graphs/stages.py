"""The cascade's stages: the heads' maps, their fusion, and the exits."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from edge_ad_runtime.aliases import Array

from ..geometry import MAP_STRIDE
from .backbone import TAPS, Backbone
from .heads import Head, cell_scores, embed, frame_distance
from .program import ProgramBuilder
from .tensor import Tensor, constant, log, maximum, where

SMOOTHING_SIGMA = 4.0  # tile pixels
TINY = 1e-6


class FrameScale(NamedTuple):
    """Turns one stage's distance of the whole frame into the peak that is as unusual."""

    unit: float  # the usual distance
    level: float = 0.0  # the peak that stands for it ...
    slope: float = 0.0  # ... and its rise with the log of the distance


@dataclass(frozen=True, eq=False)
class Fusion:
    """How the stages' own maps and distances become those that are judged."""

    units: Sequence[float] = (1.0,) * len(TAPS)  # Each stage's map is divided by its unit.
    averages: bool = False  # judge each stage on the mean of the maps so far, not on its own
    dampings: Array | None = None  # a factor for each map pixel of each stage
    frame_scales: Sequence[FrameScale] = (FrameScale(1),) * len(TAPS)

    def running_map(self, stage: int, own: Tensor, earlier: Tensor | None) -> Tensor:
        if self.dampings is not None:
            own = own * constant(self.dampings[stage], np.float16).cast()
        if earlier is None or not self.averages:
            return own / self.units[stage]
        return own / (self.units[stage] * (stage + 1)) + earlier * (stage / (stage + 1))

    def running_distance(self, stage: int, own: Tensor, earlier: Tensor | None) -> Tensor:
        """Later stages know more of what a frame holds, so each counts as much as all before it."""
        relative = log(maximum(own / self.frame_scales[stage].unit, TINY))
        return relative if earlier is None else (relative + earlier) / 2

    def frame_peak(self, stage: int, running_distance: Tensor) -> Tensor:
        _, level, slope = self.frame_scales[stage]
        return level + slope * running_distance


def own_map(stage: int, cells: Tensor, head: Head, mask: Tensor) -> Tensor:
    (height, width), tap = (MAP_STRIDE * side for side in mask.shape), TAPS[stage]
    scores = cell_scores(cells, head).reshape(*tap.grid_hw((width, height)))
    return constant(_smoothing_matrix(height, tap.stride)) @ scores @ _smoothing_matrix(width, tap.stride).T * mask


def add_stages(program: ProgramBuilder, backbone: Backbone, heads: Sequence[Head], fusion: Fusion) -> None:
    """One graph a stage, from `tile` and `mask`."""
    for stage, head in enumerate(heads):
        tap, carried = backbone.stage(stage, program[f"carried{stage}"] if stage else backbone.stem(program["tile"]))
        cells, means = embed(tap, head.projection)
        own = own_map(stage, cells, head, program["mask"])
        running = fusion.running_map(stage, own, program[f"map{stage}"] if stage else None)
        whole = None
        if head.frame_model:
            earlier = program[f"distance{stage}"] if stage else None
            distance = fusion.running_distance(stage, frame_distance(means, head.frame_model), earlier)
            whole = distance, fusion.frame_peak(stage, distance)
        add_stage(program, stage + 1, running, carried, whole)


def add_stage(
    program: ProgramBuilder,
    number: int,
    running: Tensor,
    carried: Tensor | None,
    whole: tuple[Tensor, Tensor] | None = None,
) -> None:
    """Gives `scores` and `done`, and what the next stage takes. `whole` is the frame's distance and its peak."""
    exits, threshold = program.exits(number), program.given("threshold", 2).along(0, 0, 1)
    outputs, peak, unit = {f"map{number}": running}, running.max(), exits.along(0, 0, 1)
    scores = running / unit
    if whole:
        outputs[f"distance{number}"], local, peak = whole[0], peak, maximum(peak, whole[1])
        # The map's peak stays the score. If no one place would reject the frame, all of it is marked.
        is_everywhere = (local / unit <= threshold) & (peak / unit > threshold)
        shape = where(is_everywhere, (program["mask"] > 0).cast(), running / maximum(local, TINY))
        scores = shape * (peak / unit) + 0 * running  # The driver must still see a NaN.
    outputs |= {"scores": scores, "done": judged(peak, exits, threshold)[1]}
    checked = tuple(name for name in outputs if name != "scores")
    outputs |= {} if carried is None else {f"carried{number}": carried}
    program.graph(f"stage{number}", outputs, f"stage {number}", "stage", checked=checked)


def judged(peak: Tensor, exits: Tensor, threshold: Tensor | float) -> tuple[Tensor, Tensor]:
    """The score of a stage's peak, and 1 if it is sure. A NaN ends the cascade."""
    unit, accept_below, reject_above = exits.split()
    relative = (score := peak / unit) / threshold
    return score, (~((relative >= accept_below) & (relative <= reject_above))).cast()


def _smoothing_matrix(length: int, stride: int) -> Array:
    """Linear upsampling, the Gaussian and sampling at the map's pixels along one axis, as map pixels x cells."""
    pixels = np.arange(length)
    # Padded convolutions of stride 2 centre cell i on pixel i * stride, not in the middle of its square.
    centres = pixels[::stride]
    upsample = np.stack([np.interp(pixels, centres, one_cell) for one_cell in np.eye(len(centres))], axis=1)
    offsets = (pixels[::MAP_STRIDE] + (MAP_STRIDE - 1) / 2)[:, None] - pixels
    # Cutting the tails keeps denormal numbers, which are slow, out of the matrix.
    blur = np.exp(-0.5 * (offsets / SMOOTHING_SIGMA) ** 2) * (np.abs(offsets) < 4 * SMOOTHING_SIGMA)
    return np.asarray(blur / blur.sum(axis=1, keepdims=True) @ upsample)
