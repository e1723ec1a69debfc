"""A stage's head: from its tap to a score for each cell, and a distance for the whole frame."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from edge_ad_runtime.aliases import Array

from .backbone import Convolution, sixth_of_relu6
from .tensor import Tensor, constant, elementwise, relu, sqrt

MOST_SINGLE_ROWS = 4
CLASSIFIER_GAIN = 0.75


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


class Classifier(NamedTuple):
    """A small network that tells a cell with a planted defect from a good one, wherever it lies."""

    hidden: Array  # channels x units
    hidden_bias: Array
    output: Array  # units x 1
    output_bias: Array


class FrameModel(NamedTuple):
    """Good frames' mean activations, as a normal distribution with a few strong directions."""

    mean: Array
    scale: Array  # what standardises each channel
    directions: Array  # channels x rank, each as long as the root of the share of it that is forgiven


class Head(NamedTuple):
    subspace: Subspace
    classifier: Classifier | None = None
    frame_model: FrameModel | None = None
    projection: Convolution | None = None  # from the tap to the channels that the subspace and the classifier take


def round_directions(columns: Array) -> Array:
    """Each column's direction in 8 bits."""
    return np.asarray(np.rint(127 * columns / np.maximum(np.abs(columns).max(axis=-2, keepdims=True), 1e-9)), np.int8)


def embed(tap: Tensor, projection: Convolution | None) -> tuple[Tensor, Tensor]:
    """What a head takes: cells x channels, and 1 x channels of mean activations."""
    means = Tensor("GlobalAveragePool", [sixth_of_relu6(tap)], (*tap.shape[:2], 1, 1)).reshape(1, -1)
    if projection is not None:
        tap = Tensor("Conv", (tap, *projection), (1, len(projection.bias), *tap.shape[2:]), kernel_shape=[1, 1])
    return tap.transpose(0, 2, 3, 1).reshape(-1, tap.shape[1]), means


def cell_scores(cells: Tensor, head: Head) -> Tensor:
    """The classifier can only raise a distance, and not by much, so a defect unlike any planted one still shows."""
    distances = null_space_distances(cells, head.subspace)
    if head.classifier is None:
        return distances
    hidden, hidden_bias, output, output_bias = head.classifier
    logits = relu(cells @ hidden + hidden_bias) @ output + output_bias
    return distances * (1 + CLASSIFIER_GAIN * elementwise("Sigmoid", logits.reshape(-1)))


def frame_distance(means: Tensor, model: FrameModel) -> Tensor:
    standardised = (means - model.mean) * model.scale
    return _length_less(standardised, standardised @ constant(model.directions, np.float16).cast()).reshape(1)


def null_space_distances(cells: Tensor, subspace: Subspace) -> Tensor:
    """|W_low' r| for each cell, as sqrt(|r|^2 - |W_high' r|^2): the same number from the smaller factor."""
    # ONNX Runtime streams a basis past one row, but copies it first for several. The copy pays only in a large group.
    members = subspace.groups.shape[1]
    shape = len(subspace.groups), *((members, 1) if members <= MOST_SINGLE_ROWS else (1, members))
    # Narrow constants keep the file small. Engines widen and gather them once, so the arithmetic is FP32.
    means = constant(subspace.means, np.float16).cast().take(subspace.mean_of.reshape(shape))
    bases = constant(subspace.bases[:, None], np.int8).cast() * subspace.scales[:, None]
    residual = (cells.reshape(*means.shape) if members == 1 else cells.take(subspace.groups.reshape(shape))) - means
    distances = _length_less(residual, residual @ bases).reshape(-1)
    return distances if members == 1 else distances.take(np.unique(subspace.groups, return_index=True)[1])


def _length_less(residual: Tensor, explained: Tensor) -> Tensor:
    # ONNX Runtime squares and then sums in under half the time of its ReduceSumSquare.
    return sqrt(relu((residual * residual).sum(-1) - (explained * explained).sum(-1)))
