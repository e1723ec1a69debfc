"""What a model knows of its part's pose: the reference, the tolerated poses, and the canvas that follows the part."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from .aliases import Array, Size
from .canvas import Canvas
from .locator import ANGLE_STEP, FULL_TURN, Locator, Match, pose_matrix, wrap_angle
from .pixels import resize_matrix, size_of

CLEARLY_BETTER = 0.1  # in likeness


@dataclass(frozen=True, eq=False)
class Alignment:
    """Lengths are in the reference's pixels, and angles in degrees."""

    mode: str  # "shift", which also follows a slight turn, or "rotate"
    reference: Array  # the mean edge map of good parts in the usual pose
    pivot_xy: tuple[float, float]
    turns: bool  # false for a round part that does not rotate: its angle would be noise
    canvas_angle: float  # the canvas is the reference's plane, turned by this about the pivot
    canvas: Canvas
    known: Array  # 255 for each tile pixel that training frames showed; a bump may bring others into view
    x_range: tuple[float, float]
    y_range: tuple[float, float]
    angle_range: tuple[float, float]
    usual_likeness: float  # below this, the part may lie at an angle that is not searched
    least_likeness: float  # below this, there is no part
    fixed_point: bool = True  # A model without it keeps the sampling that it was calibrated with.

    @property
    def size_wh(self) -> Size:
        return size_of(self.reference)

    def find(self, locator: Locator, edges: Array) -> Match:
        match = locator.locate(edges, self._angles)
        if self.turns and len(self._angles) < len(FULL_TURN) and match.likeness < self.usual_likeness:
            # Only an odd frame pays for the full search, which tells a turned part from a missing or damaged one.
            turned = locator.locate(edges, FULL_TURN)
            if turned.likeness > match.likeness + CLEARLY_BETTER and turned.likeness >= self.usual_likeness:
                return turned
        return match

    def tolerates(self, match: Match) -> bool:
        in_place = self.x_range[0] <= match.x <= self.x_range[1] and self.y_range[0] <= match.y <= self.y_range[1]
        return in_place and self._has_angle(match.angle, 0)

    def canvas_matrix(self, match: Match, picture_wh: Size) -> Array:
        """The 3 x 3 map from canvas coordinates to the pixels of the frame, at any size."""
        on_frame = pose_matrix(match._replace(angle=match.angle + self.canvas_angle), self.pivot_xy)
        return np.asarray(resize_matrix(self.size_wh, picture_wh) @ on_frame)

    @cached_property
    def _angles(self) -> list[int]:
        return [angle for angle in FULL_TURN if self._has_angle(angle, ANGLE_STEP / 2 - 1)] if self.turns else [0]

    def _has_angle(self, angle: float, slack: float) -> bool:
        least, most = self.angle_range
        return abs(wrap_angle(angle - (least + most) / 2)) <= (most - least) / 2 + slack
