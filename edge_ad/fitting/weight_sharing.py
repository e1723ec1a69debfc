"""How many cells share a basis and a mean, so that a model of a large frame stays small and needs few images."""

import math
from typing import NamedTuple

import numpy as np

from edge_ad_export.graphs.backbone import TAPS, Tap
from edge_ad_runtime.aliases import Array, Size

from .pca import group_cells
from .presets import Preset, tiles_in

TEXTURE_MEAN_SIDE = 4
RIM_CELLS = 2  # The network's padding makes these unlike the cells further in.


class Sharing(NamedTuple):
    groups: Array  # groups x members: the cells that share a basis
    pools: Array | None  # for each cell, a number that it has in common with those that share its mean
    rank: int


def plan_sharing(tile_wh: Size, preset: Preset, is_texture: bool, least_side: int = 1) -> list[Sharing]:
    """One for each tap. On a part each cell has its own basis: a shared one would forgive a missing pin."""
    tiles = tiles_in(tile_wh)
    group_side = max(1 + (is_texture and preset.adapts), least_side) if tiles <= 2 else math.ceil(math.sqrt(2 * tiles))
    mean_side = min(TEXTURE_MEAN_SIDE, group_side) if is_texture and tiles > 2 else 1

    def runs(length: int) -> Array:
        place = np.arange(length)
        starts = (place % group_side % mean_side == 0) | (place <= RIM_CELLS) | (place >= length - RIM_CELLS)
        return np.cumsum(starts)

    def share(tap: Tap) -> Sharing:
        rows, columns = tap.grid_hw(tile_wh)
        pools = (runs(rows)[:, None] * (columns + 1) + runs(columns)).ravel() if mean_side > 1 else None
        return Sharing(group_cells((rows, columns), group_side), pools, preset.rank(tap.channels, group_side))

    return [share(tap) for tap in TAPS]
