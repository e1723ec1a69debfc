"""Learn the reference that a part is aligned to, and the poses in which good parts lie."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np

from edge_ad_export.geometry import FULL_TURN, Match, pose_matrix, slopes, wrap_angle
from edge_ad_export.graphs.locating import add_pose_search
from edge_ad_export.graphs.locator import Locator
from edge_ad_export.graphs.program import ProgramBuilder
from edge_ad_runtime.aliases import Array
from edge_ad_runtime.pixels import size_of, warp_affine

from .augmentation import BUMP_DEGREES
from .views import open_driver

ROUNDS = 3
MOST_AVERAGED = 48
ROUND_BELOW = 0.03  # how much the edges change with a turn, over how much they do with a shift
LEAST_LIKENESS = 0.6  # Frames of a texture are less like their mean than this.
LEAST_CROSS_STIFFNESS = 0.04  # Stripes or a straight rim fix the shift along one direction only.
SOUND_SHARE = 0.7  # of the median likeness; the pose of a frame below it is not trusted
FEW_ANGLES, LOOSE_DEGREES = 20, 60  # No guide allows so wide a turn, and so few parts cannot show where it ends.
ANY_ANGLE = (-180.0, 180.0)


@dataclass(frozen=True, eq=False)
class Reference:
    mode: str
    edges: Array
    pivot_xy: tuple[float, float]
    turns: bool
    matches: list[Match]  # one for each frame given

    def likeness(self, quantile: float) -> float:
        return float(np.quantile([match.likeness for match in self.matches], quantile))

    @property
    def shows_part(self) -> bool:
        """Whether the frames share a shape that fixes where they lie."""
        weaker, stronger = np.linalg.eigvalsh(_stiffness(self.edges, self.pivot_xy)[0][:2, :2])
        return bool(self.likeness(0.5) >= LEAST_LIKENESS and weaker > LEAST_CROSS_STIFFNESS * stronger)


def learn_reference(edge_maps: Sequence[Array], seen: Array, mode: str) -> Reference:
    """Start from one typical frame, since the plain mean of moving parts is a blur. Then align and average in turn."""
    averaged = edge_maps[:MOST_AVERAGED]
    alike = np.nan_to_num(np.corrcoef([edges[seen > 0] + np.linspace(0, 1e-3, int(seen.sum())) for edges in averaged]))
    reference = _mean([averaged[int(np.median(alike, axis=1).argmax())]], [np.eye(3)], seen)
    rotates = mode == "rotate"
    angles, turns = FULL_TURN if rotates else (0,), rotates

    for _ in range(ROUNDS):
        pivot_xy, _ = _pivot(reference)
        matches = locate_all(Locator(reference, pivot_xy, turns, seen), averaged, angles)
        back = np.linalg.inv(pose_matrix(_usual_pose(matches), pivot_xy))
        reference = _mean(averaged, [pose_matrix(match, pivot_xy) @ back for match in matches], seen)
        turns = rotates or _pivot(reference)[1] > ROUND_BELOW
    pivot_xy, _ = _pivot(reference)
    return Reference(
        mode, reference, pivot_xy, turns, locate_all(Locator(reference, pivot_xy, turns, seen), edge_maps, angles)
    )


def locate_all(locator: Locator, edge_maps: Sequence[Array], angles: Sequence[int]) -> list[Match]:
    program, matches = ProgramBuilder(), []
    add_pose_search(program, locator, program.given("edges", *edge_maps[0].shape), angles)
    driver = open_driver(program)
    for edges in edge_maps:
        driver.load("edges", edges)
        driver.run()
        matches.append(Match(*driver.backend.read("pose").tolist()))
    return matches


def sound(matches: Sequence[Match]) -> list[Match]:
    least = SOUND_SHARE * np.median([match.likeness for match in matches])
    return [match for match in matches if match.likeness >= least]


def tolerances(matches: Sequence[Match], bump_xy: Array) -> dict[str, Any]:
    """An Alignment's limits: the poses that training showed, and a bump of the camera beyond them."""
    x, y, angles, _ = np.transpose(sound(matches))

    def widened(least: float, most: float, bump: float) -> tuple[float, float]:
        # A sample's range falls short of the whole by about this share on each side.
        margin = bump + (most - least) / len(x)
        return float(least - margin), float(most + margin)

    first, last = _arc(angles)
    angle_range = widened(first, last, BUMP_DEGREES)
    likeness = float(np.quantile([match.likeness for match in matches], 0.1))
    return {
        "x_range": widened(x.min(), x.max(), bump_xy[0]),
        "y_range": widened(y.min(), y.max(), bump_xy[1]),
        "angle_range": angle_range if angle_range[1] - angle_range[0] < 360 else ANY_ANGLE,
        "usual_likeness": 0.9 * likeness,
        "least_likeness": 0.4 * likeness,
    }


def _arc(angles: Array) -> tuple[float, float]:
    """The shortest arc that holds the angles, or the whole turn if chance explains the gap that they leave."""
    ordered = np.sort(angles)
    gaps = np.diff(ordered, append=ordered[0] + 360)
    is_loose = len(angles) < FEW_ANGLES and 360 - gaps.max() > LOOSE_DEGREES
    if is_loose or gaps.max() < min(360 * math.log(100 * len(angles)) / len(angles), 170):
        return ANY_ANGLE
    first = float(ordered[(gaps.argmax() + 1) % len(ordered)])
    return first, first + 360 - float(gaps.max())


def _usual_pose(matches: Sequence[Match]) -> Match:
    x, y, angles, _ = np.transpose(sound(matches))
    first, last = _arc(angles)
    angle = 0 if (first, last) == ANY_ANGLE else wrap_angle(first + float(np.median((angles - first + 1e-6) % 360)))
    return Match(float(np.median(x)), float(np.median(y)), angle)


def _mean(edge_maps: Sequence[Array], matrices: Sequence[Array], seen: Array) -> Array:
    size_wh = size_of(seen)
    total = sum(warp_affine(edges * seen, matrix, size_wh) for edges, matrix in zip(edge_maps, matrices, strict=True))
    count = sum(warp_affine(seen, matrix, size_wh) for matrix in matrices)
    # Where no frame reaches, the level nearby stands in, so that the reference gains no edge of its own.
    nearby = cv2.GaussianBlur(np.stack([total, count], axis=-1), (0, 0), 2) + np.float32(1e-6)
    return np.asarray((total + 1e-3 * nearby[..., 0] / nearby[..., 1]) / (count + 1e-3), np.float32)


def _stiffness(reference: Array, pivot_xy: tuple[float, float]) -> tuple[Array, float]:
    changes, radius = slopes(reference, pivot_xy)
    return changes @ changes.T + 1e-6 * np.eye(3), radius


def _pivot(reference: Array) -> tuple[tuple[float, float], float]:
    """The point about which a turn changes the edges least, such as a disc's centre, and how much it then does."""
    down, across = np.gradient(reference)
    y, x = (float(np.average(place, weights=across**2 + down**2 + 1e-12)) for place in np.indices(reference.shape))
    stiffness, radius = _stiffness(reference, (x, y))
    shifts = stiffness[:2, :2] + 0.002 * np.trace(stiffness[:2, :2]) * np.eye(2)
    shift = -np.linalg.solve(shifts, stiffness[:2, 2])
    left = (stiffness[2, 2] + stiffness[2, :2] @ shift) / np.trace(shifts)
    return (float(x + radius * shift[1]), float(y - radius * shift[0])), float(left)
