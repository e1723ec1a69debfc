"""The way back from a map of the tile to the frame's pixels: boxes and the heatmap."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from .aliases import Array, Size
from .limits import MOST_REGIONS
from .pixels import warp_affine

Box = tuple[int, int, int, int]  # x, y, width, height
ROUNDING = 0.01  # source pixels; the graph's float32 must not widen a box by a whole one
SQUARE = np.array([(0, 0), (1, 0), (0, 1), (1, 1)])


@dataclass(frozen=True)
class Boxing:
    """How a map becomes boxes."""

    reach: float  # An area is what hangs together above this share of the threshold.
    share: float  # Its box holds what reaches this share of its peak on the sharp map, or the threshold, ...
    inset: float  # ... less this many map pixels on each side.


@dataclass(frozen=True)
class Axis:
    """A piecewise linear map from distances along the tile to the canvas, a plane that follows the part.

    It has one piece, or three: the part in the middle, and the background squeezed in on either side.
    """

    tile: tuple[float, ...]
    canvas: tuple[float, ...]

    @property
    def step(self) -> float:
        """Canvas units per tile pixel, on the part."""
        middle = len(self.tile) // 2
        return (self.canvas[middle] - self.canvas[middle - 1]) / (self.tile[middle] - self.tile[middle - 1])

    def to_canvas(self, along_tile: Array) -> Array:
        return np.asarray(np.interp(along_tile, self.tile, self.canvas))


@dataclass(frozen=True, eq=False)
class PlacedMap:
    """One frame's scores, and where they lie in that frame."""

    scores: Array
    canvas: tuple[Axis, Axis]  # across and down
    to_crop: Array  # 2 x 3, from the canvas to shares of the crop
    crop: Box
    source_wh: Size

    def boxes(self, sharp: Array, threshold: float, boxing: Boxing) -> list[tuple[Box, float]]:
        """A box and the peak of each area that passes the threshold, strongest first."""
        scores = self.scores.astype(np.float64)
        count, areas = cv2.connectedComponents((above := scores > boxing.reach * threshold).view(np.uint8))
        peaks = np.zeros(count)
        np.maximum.at(peaks, areas[above].astype(int), scores[above])
        strongest = np.argsort(-peaks, kind="stable")[: min(np.sum(peaks > threshold), MOST_REGIONS)]
        return [
            (self._hug(np.where(areas == area, sharp, -1), threshold, boxing), float(peaks[area])) for area in strongest
        ]

    def heatmap(self) -> Array:
        """What the tile did not cover is 0."""
        even_to_canvas, places = np.eye(3), []
        for index, axis in enumerate(self.canvas):
            # Undo the squeeze first, so that one affine warp does the rest. A pixel of rim keeps the edge whole.
            step = self._stride * axis.step
            even = axis.canvas[0] + step * (np.arange(math.ceil((axis.canvas[-1] - axis.canvas[0]) / step) + 2) - 0.5)
            even_to_canvas[index, index], even_to_canvas[index, 2] = step, even[0]
            places.append((np.interp(even, axis.canvas, axis.tile) / self._stride - 0.5).astype(np.float32))
        x, y = np.meshgrid(*places)
        even_map = cv2.remap(self.scores, x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
        to_centres = self._to_source @ even_to_canvas - (0, 0, 0.5)
        return warp_affine(even_map, cv2.invertAffineTransform(to_centres), self.source_wh)

    @property
    def _to_source(self) -> Array:
        """To distances from the frame's corner."""
        x, y, width, height = self.crop
        return np.asarray(np.array([(width, 0, x), (0, height, y)]) @ np.vstack([self.to_crop, (0, 0, 1)]))

    @property
    def _stride(self) -> float:
        return float(self.canvas[0].tile[-1] / self.scores.shape[1])

    def _hug(self, sharp: Array, threshold: float, boxing: Boxing) -> Box:
        """Around what stands out in an area, less the map's blur; but at least around its peak's neighbours."""
        _, peak, _, place = cv2.minMaxLoc(sharp)
        core = (sharp.astype(np.float64) >= min(boxing.share * peak, threshold, peak)).view(np.uint8)
        outline = np.vstack(cv2.findContours(core, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)[0])
        wide, least = self._corners(outline + SQUARE), self._corners(3 * SQUARE - 1 + place)
        inset = (
            boxing.inset * self._stride * np.hypot(*(self._to_source[:, :2] * [axis.step for axis in self.canvas]).T)
        )
        start = np.floor(np.minimum(wide.min(axis=1) + inset, least.min(axis=1)) + ROUNDING)
        end = np.ceil(np.maximum(wide.max(axis=1) - inset, least.max(axis=1)) - ROUNDING)
        start = np.clip(start, 0, np.subtract(self.source_wh, 1))
        end = np.clip(end, start + 1, self.source_wh)
        return int(start[0]), int(start[1]), int(end[0] - start[0]), int(end[1] - start[1])

    def _corners(self, on_map: Array) -> Array:
        """2 x points, in the frame."""
        x, y = (
            axis.to_canvas(along)
            for axis, along in zip(self.canvas, on_map.reshape(-1, 2).T * self._stride, strict=True)
        )
        return np.asarray(self._to_source @ np.stack([x, y, np.ones_like(x)]))
