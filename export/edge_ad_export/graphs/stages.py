"""The cascade's stages: the null-space heads, the fusion of their maps, and the exits."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from edge_ad_runtime.aliases import Array

from ..geometry import MAP_STRIDE
from .backbone import TAPS, Backbone
from .program import ProgramBuilder
from .tensor import Tensor, constant, elementwise, sqrt

SMOOTHING_SIGMA = 4.0  # tile pixels
MOST_SINGLE_ROWS = 4


@dataclass(frozen=True)
class Subspace:
    """What good parts look like at one tap. Cells are numbered row by row."""

    groups: Array  # groups x members: the cells that share each basis; a group at an odd edge repeats its cells
    means: Array  # means x channels
    mean_of: Array  # groups x members: each cell's row of `means`, which neighbours may share
    bases: Array  # int8, groups x channels x rank: the directions of W_high's columns, or zeros

    @property
    def scales(self) -> Array:
        """What brings each column to a length of exactly 1. The head would magnify any other length's error."""
        lengths = np.sqrt(np.einsum("gcr,gcr->gr", self.bases, self.bases, dtype=np.float32))
        return np.asarray(1 / np.maximum(lengths, 1))[:, None]


def round_directions(columns: Array) -> Array:
    """Each column's direction in 8 bits."""
    return np.asarray(np.rint(127 * columns / np.maximum(np.abs(columns).max(axis=-2, keepdims=True), 1e-9)), np.int8)


@dataclass(frozen=True, eq=False)
class Fusion:
    """How the stages' own maps become the maps that are judged."""

    units: Sequence[float] = (1.0,) * len(TAPS)  # Each stage's map is divided by its unit.
    averages: bool = False  # judge each stage on the mean of the maps so far, not on its own
    dampings: Array | None = None  # a factor for each map pixel of each stage

    def running_map(self, stage: int, own: Tensor, earlier: Tensor | None) -> Tensor:
        if self.dampings is not None:
            own = own * constant(self.dampings[stage], np.float16).cast()
        if earlier is None or not self.averages:
            return own / self.units[stage]
        return own / (self.units[stage] * (stage + 1)) + earlier * (stage / (stage + 1))


def tap_features(backbone: Backbone, tile: Tensor) -> list[Tensor]:
    """Each tap's, as cells x channels."""
    taps: list[Tensor] = []
    carried: Tensor | None = backbone.stem(tile)
    while carried is not None:
        features, carried = backbone.stage(len(taps), carried)
        taps.append(_cells(features))
    return taps


def _cells(features: Tensor) -> Tensor:
    return features.transpose(0, 2, 3, 1).reshape(-1, features.shape[1])


def add_stages(program: ProgramBuilder, backbone: Backbone, subspaces: Sequence[Subspace], fusion: Fusion) -> None:
    """One graph a stage, from `tile` and `mask`."""
    height, width = (MAP_STRIDE * side for side in program["mask"].shape)
    for stage, (tap, subspace) in enumerate(zip(TAPS, subspaces, strict=True)):
        features, carried = backbone.stage(
            stage, program[f"carried{stage}"] if stage else backbone.stem(program["tile"])
        )
        distances = null_space_distances(_cells(features), subspace).reshape(*tap.grid_hw((width, height)))
        own = _smoothing_matrix(height, tap.stride) @ distances @ _smoothing_matrix(width, tap.stride).T
        earlier = program[f"map{stage}"] if stage else None
        add_stage(program, stage + 1, fusion.running_map(stage, own * program["mask"], earlier), carried)


def add_stage(program: ProgramBuilder, number: int, running: Tensor, carried: Tensor | None) -> None:
    """Gives `scores` and `done`, and what the next stage takes."""
    exits, threshold = program.given(f"exits{number}", 3), program.given("threshold", 2).along(0, 0, 1)
    scores, done = running / exits.along(0, 0, 1), judged(running.max(), exits, threshold)[1]
    outputs = {f"map{number}": running, "scores": scores, "done": done}
    outputs |= {} if carried is None else {f"carried{number}": carried}
    program.graph(f"stage{number}", outputs, f"stage {number}", "stage", checked=(f"map{number}", "done"))


def judged(peak: Tensor, exits: Tensor, threshold: Tensor | float) -> tuple[Tensor, Tensor]:
    """The score of a stage's peak, and 1 if it is sure. A NaN ends the cascade."""
    unit, accept_below, reject_above = exits.split()
    relative = (score := peak / unit) / threshold
    return score, (~((relative >= accept_below) & (relative <= reject_above))).cast()


def null_space_distances(cells: Tensor, subspace: Subspace) -> Tensor:
    """|W_low' r| for each cell, as sqrt(|r|^2 - |W_high' r|^2): the same number from the smaller factor."""
    # ONNX Runtime streams a basis past one row, but copies it first for several. The copy pays only in a large group.
    members = subspace.groups.shape[1]
    shape = len(subspace.groups), *((members, 1) if members <= MOST_SINGLE_ROWS else (1, members))
    # Narrow constants keep the file small. Engines widen and gather them once, so the arithmetic is FP32.
    means = constant(subspace.means, np.float16).cast().take(subspace.mean_of.reshape(shape))
    bases = constant(subspace.bases[:, None], np.int8).cast() * subspace.scales[:, None]
    residual = cells.take(subspace.groups.reshape(shape)) - means
    explained = residual @ bases
    # ONNX Runtime squares and then sums in under half the time of its ReduceSumSquare.
    distances = sqrt(elementwise("Relu", (residual * residual).sum(-1) - (explained * explained).sum(-1)))
    return distances.reshape(-1).take(np.unique(subspace.groups, return_index=True)[1])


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
