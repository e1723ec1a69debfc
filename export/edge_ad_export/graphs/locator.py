"""Find a part's shift and turn: a coarse search by correlation, then Gauss-Newton steps on finer edge maps.

A pose is x, y, angle and likeness, as in `Match`.
"""

import math
from collections.abc import Sequence
from itertools import accumulate

import cv2
import numpy as np

from edge_ad_runtime.aliases import Array

from ..geometry import ANGLE_STEP, LEAST_SIDE, slopes, wrap_angle
from .filters import centred, circular_correlation, convolve, cross_correlation, grid_sample, pyr_down
from .tensor import Tensor, concat, constant, floor, maximum, modulo, sin, sqrt, where

SEARCH_PIXELS = 2000  # Edge maps are halved until they are this small.
SWEEP_ANGLES = 180
RIVAL_SHARE = 0.9  # of the best correlation; a second angle this good is refined too
LONGEST_STEP = 1.5  # pixels
DAMPING = 0.003  # of the stiffest direction; it holds still what the part's shape leaves open
WHOLLY = 0.99  # the share of a sample that must come from pixels that count


def edge_map(picture: Tensor) -> Tensor:
    """Edge strength, which depends less on a part's colour and on uneven light than brightness does."""
    planes = picture.transpose(2, 0, 1)
    across, down = convolve(planes, (1, 2, 1), (-1, 0, 1), "edge"), convolve(planes, (-1, 0, 1), (1, 2, 1), "edge")
    energy = (across * across + down * down).sum(0).reshape(*picture.shape[:2])
    # The fourth root keeps one glint or one defect from outweighing the outline.
    return convolve(sqrt(sqrt(energy)), (0.25, 0.5, 0.25), (0.25, 0.5, 0.25))


def to_picture(poses: Tensor, pivot_xy: Sequence[float], size_wh: Sequence[int], stride: int = 1) -> Tensor:
    """Poses x 3 x 2: from (x, y, 1), measured from the reference's pivot, to -1 .. 1 between the picture's edges.

    The picture's pixels, in which the pivot and the points are, are `stride` of a pose's.
    """
    poses = poses.reshape(-1, 4)
    # cos, -sin, sin and cos are one sine at four phases. Few nodes matter more here than few operations.
    rotation = sin(poses @ np.outer((0, 0, math.pi / 180, 0), np.ones(4)) + np.radians((90, 180, 0, 90)))
    from_middle = poses @ (np.eye(4, 2) / stride) + (np.asarray(pivot_xy) + 0.5 - np.divide(size_wh, 2))
    return (concat([rotation, from_middle]) * np.tile(np.divide(2, size_wh), 3)).reshape(-1, 3, 2)


def wrapped(values: Tensor, is_angle: Sequence[int] = (1,)) -> Tensor:
    """With the angles among them from -180 to 180 degrees."""
    return values - floor(values / 360 + 0.5) * np.multiply(is_angle, 360)


class Locator:
    """`reference` is the edge map of a part in its usual pose. Without `turns`, the angle stays 0."""

    def __init__(self, reference: Array, pivot_xy: Sequence[float], turns: bool, seen: Array) -> None:
        self.levels = [Level(reference, pivot_xy, turns, seen, 1)]
        while reference.size > SEARCH_PIXELS and min(reference.shape) >= 2 * LEAST_SIDE:
            reference, seen = cv2.pyrDown(reference), (cv2.pyrDown(seen) > 0.9).astype(np.float32)
            self.levels.append(Level(reference, pivot_xy, turns, seen, 2 ** len(self.levels)))

    def pyramid(self, edges: Tensor) -> list[Tensor]:
        return list(accumulate(self.levels[1:], lambda finer, _: pyr_down(finer), initial=edges))

    def sweep(self, edges: Tensor, pose: Tensor) -> Tensor:
        """The further turn about the pivot at which rings through the frame best fit those through the reference.

        A nearly round or symmetric part shows its angle only in details that the coarse search cannot see.
        """
        level = self.levels[0]
        headings, radii = np.arange(SWEEP_ANGLES) * 2 * np.pi / SWEEP_ANGLES, np.linspace(0.1, 1.5, 24)[:, None]
        circle = np.stack([np.cos(headings), -np.sin(headings), 0 * headings], axis=1)
        points = (constant(level.radius * radii[..., None]) * circle + (0, 0, 1)).reshape(-1, 3)
        found, usual = (
            grid_sample(image, points @ level.to_picture(at), "border").reshape(-1, SWEEP_ANGLES)
            for image, at in ((edges, pose), (level.reference, constant(np.zeros(4))))
        )
        return wrapped(circular_correlation(found, usual * radii).argmax() * (360 / SWEEP_ANGLES))


class Level:
    """One size of the reference, with what the inverse compositional method can work out in advance."""

    def __init__(self, reference: Array, pivot_xy: Sequence[float], turns: bool, seen: Array, stride: int) -> None:
        pivot_xy = pivot_xy[0] / stride, pivot_xy[1] / stride
        self.reference, self._pivot_xy, self._seen, self._stride = constant(reference), pivot_xy, seen, stride
        y, x = (np.arange(side) - pivot for side, pivot in zip(reference.shape, pivot_xy[::-1], strict=True))
        rows, columns = np.outer(y, (0, 1, 0))[:, None], np.outer(x, (1, 0, 0)) + np.array((0, 0, 1))
        self._points = (constant(rows) + columns).reshape(-1, 3)
        changes, self.radius = slopes(reference, pivot_xy)
        changes *= seen.ravel()
        changes[2] *= turns
        stiffness = changes @ changes.T
        damping = DAMPING * np.linalg.eigvalsh(stiffness)[-1] + 1e-6
        self._solver = constant(np.linalg.solve(stiffness + damping * np.eye(3), changes))

    def to_picture(self, poses: Tensor) -> Tensor:
        return to_picture(poses, self._pivot_xy, self.reference.shape[::-1], self._stride)

    def search(self, edges: Tensor, angles: Sequence[int]) -> dict[str, Tensor]:
        """`start`, the best whole shift at the best angle. With angles far from it, also `rival` and `has_rival`."""
        rows, columns = (cv2.getOptimalDFTSize(2 * side) for side in edges.shape)
        turned, counts = self._sample(self.reference, self.to_picture(constant([(0, 0, -each, 0) for each in angles])))
        turned = centred(turned, counts)
        patterns = (turned / maximum(sqrt((turned * turned).sum(-1)), 1e-6)).reshape(-1, *edges.shape)
        image = centred(edges.reshape(1, -1), constant(self._seen.reshape(1, -1))).reshape(*edges.shape)
        fits = cross_correlation(image, patterns, (rows, columns)).reshape(len(angles), -1)
        peaks = fits.max(1).reshape(-1)

        def pose_at(chosen: Tensor) -> Tensor:
            place = fits.take(chosen).reshape(-1).argmax()
            shift = concat([modulo(place, columns), floor(place / columns)])
            shift = shift - (2 * shift > (columns, rows)).cast() * (columns, rows)
            return concat([shift * self._stride, constant([(angle, 0) for angle in angles]).take(chosen).reshape(2)])

        best = peaks.argmax()
        is_far = np.array([[abs(wrap_angle(one - other)) > 2 * ANGLE_STEP for one in angles] for other in angles])
        if not is_far.any():
            return {"start": pose_at(best)}
        others = peaks * constant(is_far).take(best).reshape(-1)
        has_rival = others.max() > RIVAL_SHARE * peaks.max()
        rival = pose_at(where(has_rival, others.argmax(), best))
        return {"start": pose_at(best), "rival": rival, "has_rival": has_rival.cast()}

    def step(self, edges: Tensor, pose: Tensor) -> tuple[Tensor, Tensor]:
        """The pose after one Gauss-Newton step, with its likeness before it, and the longest move."""
        matrix = self.to_picture(pose)
        found, counts = self._sample(edges, matrix)
        if not self._seen.all():
            counts = counts * self._seen.ravel()
        found, expected = centred(found, counts), centred(self.reference.reshape(-1), counts)
        shared, energy, own = ((a * b).sum(-1) for a, b in ((found, expected), (expected, expected), (found, found)))
        error = expected - found * (energy / maximum(shared, 1e-6))  # The frame is brought to the reference's contrast.
        move = (self._solver @ error.reshape(-1, 1)).reshape(1, 1, 3).clip(-LONGEST_STEP, LONGEST_STEP)
        # Its shift is along the reference's axes, which the matrix turns into the frame's.
        to_pixels = np.outer((1, 1, 0), self.reference.shape[::-1]) * self._stride / 2
        shift, turn = move @ (matrix * to_pixels), move @ np.c_[[0, 0, math.degrees(1 / self.radius)]]
        change = concat([shift, turn, shared / sqrt(energy * own + 1e-12)]).reshape(4)
        return pose * (1, 1, 1, 0) + change, abs(move).max()

    def _sample(self, image: Tensor, matrices: Tensor) -> tuple[Tensor, Tensor]:
        """Poses x 1 x pixels: the image where each pose puts the reference's pixels, and 1 where that counts."""
        places, shape = self._points @ matrices, (matrices.shape[0], 1, -1)
        if self._seen.all():  # Sampling is most of the locator's time, and here a test of the places does as well.
            bounds = 1 - (2 * WHOLLY - 1) / np.array(image.shape[::-1])
            inside = abs((matrices / bounds).transpose(0, 2, 1) @ self._points.transpose(1, 0)).max(1) < 1
        else:
            inside = grid_sample(constant(self._seen), places, "zeros") > WHOLLY
        return grid_sample(image, places, "border").reshape(*shape), inside.cast().reshape(*shape)
