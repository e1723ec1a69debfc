"""How many cells share a basis and a mean, so that a model of a large frame stays small and needs few images."""

import math
from typing import NamedTuple

import numpy as np

from edge_ad_export.geometry import MAP_STRIDE
from edge_ad_export.graphs.backbone import TAPS
from edge_ad_runtime.aliases import Array, Size

from .pca import group_cells
from .presets import Preset, tiles_in

MOST_HEAD_BYTES = 56_000_000  # The backbone and the model's pictures bring this to under 64 MB.
TEXTURE_MEAN_SIDE = 4
RIM_CELLS = 2  # The network's padding makes these unlike the cells further in.


class Sharing(NamedTuple):
    groups: Array  # groups x members: the cells that share a basis
    pools: Array | None  # for each cell, a number that it has in common with those that share its mean


def plan_sharing(tile_wh: Size, preset: Preset, is_texture: bool) -> list[Sharing]:
    """One for each tap."""
    tiles = tiles_in(tile_wh)
    group_side = preset.group_side if tiles <= 2 else math.ceil(math.sqrt(2 * tiles))
    mean_side = min(TEXTURE_MEAN_SIDE, group_side) if is_texture and tiles > 2 else 1
    while True:
        plan = [_share(tap.grid_hw(tile_wh), group_side, mean_side) for tap in TAPS]
        if tiles <= 2 or _head_bytes(plan, tile_wh, preset) <= MOST_HEAD_BYTES:
            return plan
        group_side, mean_side = group_side + 1, mean_side + 1


def _share(grid_hw: tuple[int, int], group_side: int, mean_side: int) -> Sharing:
    def runs(length: int) -> Array:
        place = np.arange(length)
        starts = (place % group_side % mean_side == 0) | (place <= RIM_CELLS) | (place >= length - RIM_CELLS)
        return np.cumsum(starts)

    pools = (runs(grid_hw[0])[:, None] * (grid_hw[1] + 1) + runs(grid_hw[1])).ravel()
    return Sharing(group_cells(grid_hw, group_side), pools if mean_side > 1 else None)


def _head_bytes(plan: list[Sharing], tile_wh: Size, preset: Preset) -> int:
    total = 0
    for tap, (groups, pools) in zip(TAPS, plan, strict=True):
        means = len(np.unique(groups if pools is None else pools))
        smoothing = sum(side**2 for side in tile_wh) // (MAP_STRIDE * tap.stride)
        halves = tap.channels * means + math.prod(tile_wh) // MAP_STRIDE**2
        columns = len(groups) * preset.rank(tap.channels)
        total += tap.channels * columns + 2 * halves + 4 * (columns + smoothing + 3 * groups.size)
    return total
