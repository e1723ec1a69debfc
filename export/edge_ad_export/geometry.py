"""A part's pose, and the canvas that follows it."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from edge_ad_runtime.aliases import Array, Size
from edge_ad_runtime.pixels import resize
from edge_ad_runtime.placement import Axis

MAP_STRIDE = 4  # Tile pixels per map pixel. The maps are smoothed by as much, so finer ones would add nothing.
ANGLE_STEP = 10  # degrees between the angles that the coarse search tries
FULL_TURN = tuple(range(-180, 180, ANGLE_STEP))
LEAST_SIDE = 8  # of an edge map


class Match(NamedTuple):
    """The reference, turned about its pivot and then moved, lies on the frame. Lengths are edge-map pixels."""

    x: float
    y: float
    angle: float  # degrees, counter-clockwise
    likeness: float = 0.0  # the correlation of the edges in that pose, at most 1


class Canvas(NamedTuple):
    columns: Axis
    rows: Axis

    @classmethod
    def plain(cls, tile_wh: Size) -> "Canvas":
        """The canvas whose coordinates are the tile's own pixel centres."""
        return cls(*(Axis((0.0, float(side)), (-0.5, side - 0.5)) for side in tile_wh))

    @property
    def tile_wh(self) -> Size:
        return round(self.columns.tile[-1]), round(self.rows.tile[-1])

    def centres(self) -> list[Array]:
        """The canvas coordinates of the tile's columns, and of its rows."""
        return [axis.to_canvas(np.arange(side) + 0.5) for axis, side in zip(self, self.tile_wh, strict=True)]


def pose_matrix(match: Match, pivot_xy: Sequence[float]) -> Array:
    """The 3 x 3 map from the reference's pixels to the frame's."""
    x, y = pivot_xy
    cos, sin = math.cos(math.radians(match.angle)), math.sin(math.radians(match.angle))
    shift_x, shift_y = (1 - cos) * x - sin * y + match.x, sin * x + (1 - cos) * y + match.y
    return np.array(((cos, sin, shift_x), (-sin, cos, shift_y), (0.0, 0.0, 1.0)))


def wrap_angle(degrees: float) -> float:
    return (degrees + 180) % 360 - 180


def slopes(reference: Array, pivot_xy: Sequence[float]) -> tuple[Array, float]:
    """How each pixel changes with x, y and a turn, and the radius at which a unit of that turn is one pixel."""
    rows, columns = np.indices(reference.shape)
    x, y = columns - pivot_xy[0], rows - pivot_xy[1]
    down, across = np.gradient(reference)
    radius = max(math.sqrt(np.average(x**2 + y**2, weights=across**2 + down**2 + 1e-12)), 1)
    return np.stack([across, down, (across * y - down * x) / radius]).reshape(3, -1), radius


def seen_in_edge_map(roi: Array | None, size_wh: Size) -> Array:
    """1 where an edge map owes nothing to the rim of the region of interest, else 0."""
    if roi is None:
        return np.ones(size_wh[::-1], np.float32)
    return cv2.erode((resize(roi, size_wh) == 255).astype(np.float32), np.ones((5, 5), np.uint8))
