"""The ONNX graphs: one for each stage of the cascade, and the bare backbone for fitting."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from onnx import TensorProto

from edge_ad_runtime.aliases import Array
from edge_ad_runtime.pixels import MAP_STRIDE

from ..graph_builder import GraphBuilder
from .backbone import BLOCKS, TAPS, Backbone, Tap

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


def feature_graph(backbone: Backbone, tile_wh: tuple[int, int], stages: int = len(TAPS)) -> bytes:
    """A tile in; the features of the first `stages` taps out, as cells x channels."""
    graph = GraphBuilder("features")
    tensor: str | None = _stem(graph, backbone, tile_wh)
    for stage, tap in enumerate(TAPS[:stages]):
        assert tensor is not None
        features, tensor = backbone.add_stage(graph, stage, tensor)
        rows, columns = tap.grid_hw(tile_wh)
        graph.output(f"features{stage + 1}", _cells(graph, features, tap), [rows * columns, tap.channels])
    return graph.serialize()


def stage_graphs(
    backbone: Backbone,
    tile_wh: tuple[int, int],
    subspaces: Sequence[Subspace],
    units: Sequence[float],
    fuse: bool,
    dampings: Array | None = None,
) -> tuple[bytes, ...]:
    """One graph a stage. Each divides its map by its unit; with `fuse` it returns the mean of the maps so far.

    `dampings` holds a factor for each map pixel of each stage.
    """
    map_shape = [1, 1, tile_wh[1] // MAP_STRIDE, tile_wh[0] // MAP_STRIDE]

    def carried_shape(stage: int) -> list[int]:
        return [1, BLOCKS[TAPS[stage].block].channels_out, *TAPS[stage].grid_hw(tile_wh)]

    graphs = []
    for stage, (tap, subspace, unit) in enumerate(zip(TAPS, subspaces, units, strict=True)):
        number = stage + 1
        graph = GraphBuilder(f"stage{number}")
        source = graph.input(f"carried{stage}", carried_shape(stage - 1)) if stage else _stem(graph, backbone, tile_wh)
        features, carried = backbone.add_stage(graph, stage, source)
        distances = _null_space_distances(graph, _cells(graph, features, tap), subspace, tap.grid_hw(tile_wh))
        share = 1 / number if fuse else 1.0
        own = graph.reshape(_smooth(graph, distances, tap, tile_wh, gain=share / unit), *map_shape)
        if dampings is not None:
            own = graph.add("Mul", own, graph.to_float(dampings[stage].reshape(map_shape).astype(np.float16)))
        running = graph.add("Mul", own, graph.input("mask", map_shape))
        if share < 1:
            earlier = graph.add("Mul", graph.input(f"map{stage}", map_shape), np.array(1 - share, np.float32))
            running = graph.add("Add", running, earlier)
        if carried is not None:
            graph.output(f"carried{number}", carried, carried_shape(stage))
        graph.output(f"map{number}", running, map_shape)
        graph.output(f"peak{number}", graph.add("ReduceMax", running, axes=[1, 2, 3], keepdims=0), [1])
        graphs.append(graph.serialize())
    return tuple(graphs)


def _stem(graph: GraphBuilder, backbone: Backbone, tile_wh: tuple[int, int]) -> str:
    return backbone.add_stem(graph, graph.input("tile", [1, tile_wh[1], tile_wh[0], 3], TensorProto.UINT8), tile_wh)


def _cells(graph: GraphBuilder, features: str, tap: Tap) -> str:
    return graph.reshape(graph.add("Transpose", features, perm=[0, 2, 3, 1]), -1, tap.channels)


def _null_space_distances(graph: GraphBuilder, cells: str, subspace: Subspace, grid_hw: tuple[int, int]) -> str:
    """|W_low' r| for each cell, as sqrt(|r|^2 - |W_high' r|^2): the same number from the smaller factor."""
    # ONNX Runtime streams a basis past one row, but copies it first for several. The copy pays only in a large group.
    members = subspace.groups.shape[1]
    shape = len(subspace.groups), *((members, 1) if members <= MOST_SINGLE_ROWS else (1, members))
    grouped = graph.add("Gather", cells, subspace.groups.reshape(shape).astype(np.int32), axis=0)
    # Narrow constants keep the file small. Engines widen and gather them once, so the arithmetic is FP32.
    means = graph.to_float(subspace.means.astype(np.float16, copy=False))
    means = graph.add("Gather", means, subspace.mean_of.reshape(shape).astype(np.int32), axis=0)
    bases = graph.add("Mul", graph.to_float(subspace.bases[:, None]), subspace.scales[:, None])
    residual = graph.add("Sub", grouped, means)
    explained = graph.add("MatMul", residual, bases)
    # ONNX Runtime squares and then sums in under half the time of its ReduceSumSquare.
    squares = (graph.add("Mul", part, part) for part in (residual, explained))
    energies = (graph.add("ReduceSum", square, np.array([3], np.int64), keepdims=0) for square in squares)
    distances = graph.add("Sqrt", graph.add("Relu", graph.add("Sub", *energies)))
    _, place_of_cell = np.unique(subspace.groups, return_index=True)
    return graph.add("Gather", graph.reshape(distances, -1), place_of_cell.reshape(grid_hw).astype(np.int32), axis=0)


def _smooth(graph: GraphBuilder, distances: str, tap: Tap, tile_wh: tuple[int, int], gain: float) -> str:
    down, across = (_smoothing_matrix(length, tap.stride) for length in tile_wh[::-1])
    rows = graph.add("MatMul", (gain * down).astype(np.float32), distances)
    return graph.add("MatMul", rows, across.T.astype(np.float32))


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
