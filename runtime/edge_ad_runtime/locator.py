"""Find a part's shift and turn: a coarse search by correlation, then Gauss-Newton steps on finer edge maps."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from .aliases import Array, Size
from .pixels import CHANNEL_SUM, mesh, resize, sample_exactly

SEARCH_PIXELS = 2000  # Edge maps are halved until they are this small ...
LEAST_SIDE = 8  # ... or this narrow.
ANGLE_STEP = 10  # degrees between the angles that the coarse search tries
FULL_TURN = tuple(range(-180, 180, ANGLE_STEP))
SWEEP_ANGLES = 180
RIVAL_SHARE = 0.9  # of the best correlation; a second angle this good is refined too
MOST_STEPS = 6
LONGEST_STEP = 1.5  # pixels
SETTLED_STEP = 0.03
DAMPING = 0.003  # of the stiffest direction; it holds still what the part's shape leaves open


class Match(NamedTuple):
    """The reference, turned about its pivot and then moved, lies on the frame. Lengths are edge-map pixels."""

    x: float
    y: float
    angle: float  # degrees, counter-clockwise
    likeness: float = 0.0  # the correlation of the edges in that pose, at most 1


def edge_map(scaled: Array, size_wh: Size) -> Array:
    """Edge strength, which depends less on a part's colour and on uneven light than brightness does."""
    small = resize(scaled, size_wh)
    across = cv2.Sobel(small, cv2.CV_32F, 1, 0, borderType=cv2.BORDER_REPLICATE)
    down = cv2.Sobel(small, cv2.CV_32F, 0, 1, borderType=cv2.BORDER_REPLICATE)
    energy = cv2.transform(across * across + down * down, CHANNEL_SUM)
    # The fourth root keeps one glint or one defect from outweighing the outline.
    return cv2.GaussianBlur(np.sqrt(np.sqrt(energy)), (3, 3), 0)


def seen_in_edge_map(roi: Array | None, size_wh: Size) -> Array:
    """1 where an edge map owes nothing to the rim of the region of interest, else 0."""
    if roi is None:
        return np.ones(size_wh[::-1], np.float32)
    return cv2.erode((resize(roi, size_wh) == 255).astype(np.float32), np.ones((5, 5), np.uint8))


def pose_matrix(match: Match, pivot_xy: Sequence[float]) -> Array:
    """The 3 x 3 map from the reference's pixels to the frame's."""
    x, y = map(float, map(np.float32, pivot_xy))  # Saved models were calibrated with a pivot of this precision.
    cos, sin = math.cos(math.radians(match.angle)), math.sin(math.radians(match.angle))
    shift_x, shift_y = (1 - cos) * x - sin * y + match.x, sin * x + (1 - cos) * y + match.y
    return np.array(((cos, sin, shift_x), (-sin, cos, shift_y), (0.0, 0.0, 1.0)))


def wrap_angle(degrees: float) -> float:
    return (degrees + 180) % 360 - 180


class Locator:
    """`reference` is the edge map of a part in its usual pose. Without `turns`, the angle stays 0."""

    def __init__(self, reference: Array, pivot_xy: Sequence[float], turns: bool, seen: Array) -> None:
        self._levels = [_Level(reference, pivot_xy, turns, seen)]
        while reference.size > SEARCH_PIXELS and min(reference.shape) >= 2 * LEAST_SIDE:
            reference, seen = cv2.pyrDown(reference), (cv2.pyrDown(seen) > 0.9).astype(np.float32)
            pivot_xy = pivot_xy[0] / 2, pivot_xy[1] / 2
            self._levels.append(_Level(reference, pivot_xy, turns, seen))
        self._padded_hw = [cv2.getOptimalDFTSize(2 * side) for side in reference.shape]
        self._spectra: dict[int, Array] = {}

    def locate(self, edges: Array, angles: Sequence[int]) -> Match:
        """The best pose near any of these angles, anywhere in the frame."""
        pyramid = [edges]
        for _ in self._levels[1:]:
            pyramid.append(cv2.pyrDown(pyramid[-1]))
        best = max((self._refine(pyramid, match) for match in self._search(pyramid[-1], angles)), key=_likeness)
        if len(angles) == len(FULL_TURN):
            # A nearly round or symmetric part shows its angle only in details that the search cannot see.
            turn = self._levels[0].sweep(edges, best)
            if abs(turn) > ANGLE_STEP / 2:
                best = max(best, self._levels[0].refine(edges, best._replace(angle=best.angle + turn)), key=_likeness)
        return best._replace(angle=wrap_angle(best.angle))

    def _refine(self, pyramid: list[Array], match: Match) -> Match:
        for depth in range(len(pyramid) - 1, 0, -1):
            match = self._levels[depth].refine(pyramid[depth], match)
            match = match._replace(x=2 * match.x, y=2 * match.y)
        return self._levels[0].refine(pyramid[0], match)

    def _search(self, edges: Array, angles: Sequence[int]) -> list[Match]:
        level = self._levels[-1]
        spectrum = self._spectrum(edges, level.seen)
        height, width = self._padded_hw
        found = []
        for angle in angles:
            if angle not in self._spectra:
                back = np.linalg.inv(pose_matrix(Match(0, 0, angle), level.pivot_xy))
                turned, inside = level.pull(back, level.reference, level.seen)
                self._spectra[angle] = self._spectrum(turned, (inside > 0.99).astype(np.float32))
            product = cv2.mulSpectrums(spectrum, self._spectra[angle], 0, conjB=True)
            _, peak, _, (x, y) = cv2.minMaxLoc(cv2.idft(product, flags=cv2.DFT_REAL_OUTPUT))
            found.append(Match(x - width * (2 * x > width), y - height * (2 * y > height), angle, peak))
        best, *others = sorted(found, key=_likeness, reverse=True)
        rivals = [match for match in others if abs(wrap_angle(match.angle - best.angle)) > 2 * ANGLE_STEP]
        return [best, *(match for match in rivals[:1] if match.likeness > RIVAL_SHARE * best.likeness)]

    def _spectrum(self, edges: Array, seen: Array) -> Array:
        centred = (edges - float(np.vdot(edges, seen)) / max(float(seen.sum()), 1)) * seen
        padded = np.zeros(self._padded_hw, np.float32)
        padded[: len(edges), : edges.shape[1]] = centred / max(cv2.norm(centred), 1e-6)
        return cv2.dft(padded)


def _likeness(match: Match) -> float:
    return match.likeness


def slopes(reference: Array, pivot_xy: Sequence[float]) -> tuple[Array, float]:
    """How each pixel changes with x, y and a turn, and the radius at which a unit of that turn is one pixel."""
    rows, columns = np.indices(reference.shape)
    x, y = columns - pivot_xy[0], rows - pivot_xy[1]
    down, across = np.gradient(reference)
    radius = max(math.sqrt(np.average(x**2 + y**2, weights=across**2 + down**2 + 1e-12)), 1)
    return np.stack([across, down, (across * y - down * x) / radius]).reshape(3, -1), radius


class _Level:
    """One size of the reference, with what the inverse compositional method can work out in advance."""

    def __init__(self, reference: Array, pivot_xy: Sequence[float], turns: bool, seen: Array) -> None:
        self.reference, self.pivot_xy, self.seen = reference, pivot_xy, seen
        self._grid = mesh(*map(np.arange, reference.shape[::-1]))
        changes, self._radius = slopes(reference, pivot_xy)
        changes *= seen.ravel()
        changes[2] *= turns
        stiffness = changes @ changes.T
        damping = DAMPING * np.linalg.eigvalsh(stiffness)[-1] + 1e-6
        self._solver = np.linalg.solve(stiffness + damping * np.eye(3), changes).astype(np.float32)
        headings, radii = np.radians(np.arange(SWEEP_ANGLES) * 360 / SWEEP_ANGLES), np.linspace(0.1, 1.5, 24)
        circle = np.stack([np.cos(headings), -np.sin(headings)], axis=1)
        self._rings_xy = (pivot_xy + self._radius * radii[:, None, None] * circle).astype(np.float32)
        self._ring_spectra = self._rings(reference, np.eye(3)) * radii[:, None].astype(np.float32)

    def pull(self, matrix: Array, *images: Array) -> list[Array]:
        """The images whose pixel p is theirs at `matrix` p, or 0."""
        return sample_exactly(images, cv2.transform(self._grid, matrix[:2]), cv2.BORDER_CONSTANT)

    def refine(self, edges: Array, match: Match) -> Match:
        for _ in range(MOST_STEPS):
            matrix = pose_matrix(match, self.pivot_xy)
            found, seen = self.pull(matrix, edges, self.seen)
            inside = (seen * self.seen > 0.99).view(np.uint8)
            counts = inside.astype(np.float32)
            found, expected = ((image - cv2.mean(image, inside)[0]) * counts for image in (found, self.reference))
            shared, energy = float(np.vdot(found, expected)), float(np.vdot(expected, expected))
            if shared <= 1e-6:
                return match._replace(likeness=0.0)
            step = self._solver @ (expected - found * (energy / shared)).ravel()
            x, y, turn = (min(max(part, -LONGEST_STEP), LONGEST_STEP) for part in step.tolist())
            shift_x, shift_y = (across * x + down * y for across, down, _ in matrix[:2].tolist())
            likeness = shared / math.sqrt(energy * float(np.vdot(found, found)))
            angle = match.angle + math.degrees(turn / self._radius)
            match = Match(match.x + shift_x, match.y + shift_y, angle, likeness)
            if max(abs(x), abs(y), abs(turn)) < SETTLED_STEP:
                break
        return match

    def sweep(self, edges: Array, match: Match) -> float:
        """The further turn about the pivot at which rings through the frame best fit those through the reference."""
        rings = self._rings(edges, pose_matrix(match, self.pivot_xy))
        product = cv2.mulSpectrums(rings, self._ring_spectra, cv2.DFT_ROWS, conjB=True).sum(axis=0, keepdims=True)
        return wrap_angle(int(cv2.idft(product, flags=cv2.DFT_REAL_OUTPUT).argmax()) * 360 / SWEEP_ANGLES)

    def _rings(self, edges: Array, matrix: Array) -> Array:
        (rings,) = sample_exactly([edges], cv2.transform(self._rings_xy, matrix[:2]), cv2.BORDER_REPLICATE)
        return cv2.dft(rings, flags=cv2.DFT_ROWS)
