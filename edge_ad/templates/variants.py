"""Draw an example at any scale, turn and tilt, as a level of a frame's pyramid would show it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from edge_ad_runtime.aliases import Array

DENOISING_SIGMA = 1.0  # of the 5-tap binomial kernel that the search applies to a frame
MOST_SIDE, MOST_LENGTH = 72, 192
GROUND, LINE_GROUND = 2, 4  # pixels of a variant beside its outline, at any scale and level
LINE_LENGTH, LINE_SHAPE = 7, 2  # A line is so many times as long as it is thick, and as its box is wide.
VIEW_DISTANCE = 3.0  # in the box's longer sides: how near the eye is that sees a tilted variant


@dataclass(frozen=True)
class Turn:
    angle: float = 0.0  # degrees, counter-clockwise
    tilt_xy: tuple[float, float] = (0.0, 0.0)  # degrees by which the example's x and y axes lean away


@dataclass(frozen=True, eq=False)
class Example:
    """One channel of the boxed defect, with some of its surroundings for the blur."""

    channel: str
    plane: Array  # float32
    mask: Array  # float32 of the same size, 0 or 1
    pivot_xy: tuple[int, int]  # the pixel that it turns about
    distances: Array | None = None  # from the defect, if it was cut out and lies on plain ground

    @cached_property
    def side(self) -> float:
        """Of a square of the mask's area."""
        return math.sqrt(self.mask.sum())

    @cached_property
    def _length(self) -> int:
        return max(cv2.boundingRect(self.mask.astype(np.uint8))[2:])

    @cached_property
    def is_line(self) -> bool:
        if self.distances is None:
            return False
        outline = (self.distances == 0).view(np.uint8)
        thickness = 2 * cv2.distanceTransform(outline, cv2.DIST_L2, 5).max()
        width, length = sorted(cv2.minAreaRect(cv2.findNonZero(outline))[1])
        return bool(length >= max(LINE_LENGTH * thickness, LINE_SHAPE * width))

    def finest_level(self, scale: float) -> int:
        """A large variant is not matched in every pixel, which would add time and little else."""
        return max(math.ceil(math.log2(scale * max(self.side / MOST_SIDE, self._length / MOST_LENGTH))), 0)

    def _matrix(self, turn: Turn, zoom: float) -> Array:
        """From the plane's pixels to a variant's, whose pivot is at the origin."""
        distance = VIEW_DISTANCE * self._length
        tilt_x, tilt_y = np.radians(turn.tilt_xy)
        leaning = np.diag([math.cos(tilt_x), math.cos(tilt_y), 1.0])
        leaning[2, :2] = math.sin(tilt_x) / distance, math.sin(tilt_y) / distance
        turning = np.vstack([cv2.getRotationMatrix2D((0, 0), turn.angle, zoom), [0, 0, 1]])
        return np.asarray(turning @ leaning @ _shift(-self.pivot_xy[0], -self.pivot_xy[1]))

    def draw(self, turns: Sequence[Turn], scale: float, level: int, offset: float = 0.0) -> tuple[Array, Array]:
        """Pixels and masks on one canvas. `offset` moves the pixels alone, down and to the right."""
        zoom = scale / 2**level
        sigma = DENOISING_SIGMA * math.sqrt(1 + (4**level - 1) / 3) / scale  # of denoising and all the halvings
        # A large example is thinned out first, so that the blur stays short.
        blurred, thinning = self.plane, 1
        while sigma >= 4 * thinning:
            blurred, thinning = cv2.pyrDown(blurred, borderType=cv2.BORDER_REPLICATE), 2 * thinning
        rest = math.sqrt(sigma**2 - (thinning**2 - 1) / 3) / thinning
        blurred = cv2.GaussianBlur(blurred, (0, 0), rest, borderType=cv2.BORDER_REPLICATE)
        mask = self.mask
        if self.distances is not None:
            mask = np.maximum(mask, self.distances <= (LINE_GROUND if self.is_line else GROUND) / zoom)
        soft_mask = cv2.blur(mask, (int(1 / zoom) | 1,) * 2, borderType=cv2.BORDER_CONSTANT)
        matrices = [self._matrix(turn, zoom) for turn in turns]
        outline = cv2.convexHull(cv2.findNonZero(mask)).astype(np.float64).reshape(-1, 1, 2)
        reaches = np.max([np.abs(cv2.perspectiveTransform(outline, matrix)).max(axis=(0, 1)) for matrix in matrices], 0)
        half_x, half_y = np.floor(reaches + zoom / 2 + 1e-6).astype(int).tolist()
        size_wh = 2 * half_x + 1, 2 * half_y + 1
        pixels, masks = [], []
        for matrix in matrices:
            masks.append(cv2.warpPerspective(soft_mask, _shift(half_x, half_y) @ matrix, size_wh) > 0.5)
            moved = _shift(half_x + offset, half_y + offset) @ matrix @ np.diag([thinning, thinning, 1])
            pixels.append(
                cv2.warpPerspective(blurred, moved, size_wh, flags=cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE)
            )
        return np.rint(pixels).clip(0, 255).astype(np.uint8), np.array(masks, np.uint8)


def denoise(plane: Array) -> Array:
    return cv2.GaussianBlur(plane, (5, 5), 0, borderType=cv2.BORDER_REPLICATE)


def likeness(pixels: Array, masks: Array, pictures: Array) -> Array:
    """The NCC of each masked pattern with each picture on the same canvas, patterns x pictures."""
    inside = masks.reshape(len(masks), -1).astype(np.float64)
    values, seen = pixels.reshape(inside.shape) * inside, pictures.reshape(len(pictures), -1).T.astype(np.float64)
    counts = np.maximum(inside.sum(axis=1, keepdims=True), 1)
    centred = (values - values.sum(axis=1, keepdims=True) / counts) * inside
    energies = np.square(centred).sum(axis=1, keepdims=True) * (inside @ seen**2 - (inside @ seen) ** 2 / counts)
    return np.asarray(centred @ seen / np.sqrt(np.maximum(energies, 1e-6)))


def deviations(pixels: Array, masks: Array) -> Array:
    return np.array([cv2.meanStdDev(pattern, mask=mask)[1].item() for pattern, mask in zip(pixels, masks, strict=True)])


def cover(alike: Array, least: float, chosen: Sequence[int] = ()) -> list[int]:
    """Add patterns to `chosen`, the most useful first, until every pattern has one that is at least so like it."""
    covers = (alike >= least) | np.eye(len(alike), dtype=bool)
    chosen = list(chosen)
    while (left := ~covers[chosen].any(axis=0)).any():
        chosen.append(int(covers[:, left].sum(axis=1).argmax()))
    return chosen


def _shift(x: float, y: float) -> Array:
    return np.array([[1, 0, x], [0, 1, y], [0, 0, 1.0]])
