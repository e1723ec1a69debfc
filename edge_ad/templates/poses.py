"""Which scales, turns and tilts of an example make up its family."""

import math
from dataclasses import dataclass

import numpy as np

from edge_ad_runtime.aliases import Array
from edge_ad_runtime.errors import InputError
from edge_ad_runtime.limits import MAX_TIER_VARIANTS

from .variants import Example, Turn, cover, likeness

DEFAULT_SCALES = (2**-1.5, 2.0)
LEAST_DEFAULT_SIDE = 9  # Smaller variants match every speck.
LEAST_SIDE = 4
SCALE_LIMITS = (0.05, 20)
MOST_SCALES = 24
ANGLE_STEPS = (45, 30, 22.5, 15, 10, 7.5)
LINE_ANGLE_STEPS = (*ANGLE_STEPS, 5, 3.75)
ANGLE_LIKENESS = 0.92  # A defect halfway between two variants should be this like them ...
SCALE_LIKENESS = 0.8  # ... and between two scales, which cost more.
TILT_LIKENESS = 0.93  # A tilted variant joins the family if no other is this like it.
SAME, SAME_AREA = 0.97, 0.9  # Two turns are copies if their patterns, and their masks, agree so well.
MOST_TILTED = 24
MOST_TILT = 60
JUDGED_SIDE = 32  # Tilts are compared at no more than twice this.


@dataclass(frozen=True)
class Poses:
    """A step of None is chosen for the example. Angles are degrees counter-clockwise."""

    scales: tuple[float, float] | None = None
    scale_step: float | None = None
    angles: tuple[float, float] = (-180, 180)
    angle_step: float | None = None
    tilt: float = 35

    def __post_init__(self) -> None:
        scales, (smallest, largest) = self.scales or DEFAULT_SCALES, SCALE_LIMITS
        if not (len(scales) == 2 and smallest <= scales[0] <= scales[1] <= largest):
            raise InputError(f"expected a least and a greatest scale from {smallest} to {largest}, got {scales}")
        if not (len(self.angles) == 2 and -360 <= self.angles[0] <= self.angles[1] <= 360):
            raise InputError(f"expected a least and a greatest angle from -360 to 360, got {self.angles}")
        if self.scale_step is not None and not 1.01 <= self.scale_step <= largest:
            raise InputError(f"expected a scale step from 1.01 to {largest}, got {self.scale_step}")
        if self.angle_step is not None and not 0.1 <= self.angle_step <= 360:
            raise InputError(f"expected an angle step from 0.1 to 360, got {self.angle_step}")
        if not 0 <= self.tilt <= MOST_TILT:
            raise InputError(f"expected a tilt from 0 to {MOST_TILT} degrees, got {self.tilt}")

    def scales_of(self, example: Example) -> list[float]:
        step = self.scale_step or (2**0.5 if _likeness_when_scaled(example, 2**0.25) >= SCALE_LIKENESS else 2**0.25)
        least, most = (math.log(scale) for scale in self.scales or DEFAULT_SCALES)
        scales = [round(math.exp(power), 3) for power in _grid(least, most, math.log(step))]
        if self.scales is None:
            return [scale for scale in scales if scale >= 1 or scale * example.side >= LEAST_DEFAULT_SIDE]
        if scales[0] * example.side < LEAST_SIDE:
            raise InputError(
                f"at a scale of {scales[0]:g} the template is under {LEAST_SIDE} pixels across; "
                f"start at {math.ceil(100 * LEAST_SIDE / example.side) / 100} or more"
            )
        if len(scales) > MOST_SCALES:
            raise InputError(f"that makes {len(scales)} scales, and the limit is {MOST_SCALES}; take a larger step")
        return scales

    def turns_of(self, example: Example, scale: float, level: int) -> list[Turn]:
        """Every angle, the nearest to 0 first; that one tilted four ways; and the other tilts that add something."""
        least, most = self.angles
        step = self.angle_step or _angle_step(example, scale, level)
        angles = _grid(0, 360 - step, step) if most - least >= 360 else _grid(least, most, step)
        angles = sorted(
            {round(180 - (180 - angle) % 360, 3) for angle in angles}, key=lambda angle: (abs(angle), angle)
        )
        if len(angles) > MAX_TIER_VARIANTS - MOST_TILTED:
            most_angles = MAX_TIER_VARIANTS - MOST_TILTED
            raise InputError(f"that makes {len(angles)} angles, and the limit is {most_angles}; take a larger step")
        leanings = [(self.tilt, 0.0), (-self.tilt, 0.0), (0.0, self.tilt), (0.0, -self.tilt)] if self.tilt else []
        if example.is_line:  # At a slant it is only shorter, which the scales cover.
            leanings = []
        turns = [Turn(angle) for angle in angles] + [Turn(angle, leaning) for angle in angles for leaning in leanings]
        pixels, masks = example.draw(turns, scale, max(level, int(math.log2(scale * example.side / JUDGED_SIDE))))
        alike = likeness(pixels, masks, pixels)
        flat = list(range(len(angles))) if self.angle_step else _distinct(alike[: len(angles)], masks)
        chosen = cover(alike, TILT_LIKENESS, [*flat, *range(len(angles), len(angles) + len(leanings))])
        return [turns[index] for index in chosen[: len(flat) + MOST_TILTED]]


def _distinct(alike: Array, masks: Array) -> list[int]:
    """Leave out the turns that a symmetry of the example makes copies of an earlier one, but keep two."""

    def is_copy(one: int, other: int) -> bool:
        return bool(alike[one, other] >= SAME and (masks[one] & masks[other]).sum() >= SAME_AREA * masks[one].sum())

    kept = list(range(min(len(alike), 2)))
    for index in range(2, len(alike)):
        if not any(is_copy(other, index) for other in kept):
            kept.append(index)
    return kept


def _grid(least: float, most: float, step: float) -> list[float]:
    """The multiples of the step in a range, and each end of the range that has none near it."""
    values = [step * count for count in range(math.ceil(least / step - 0.1), math.floor(most / step + 0.1) + 1)]
    ends = [end for end in {least, most} if not any(abs(end - value) < step / 4 for value in values)]
    return [least] if least == most else sorted(values + ends)


def _angle_step(example: Example, scale: float, level: int) -> float:
    steps = LINE_ANGLE_STEPS if example.is_line else ANGLE_STEPS
    pixels, masks = example.draw([Turn(), *(Turn(step / 2) for step in steps)], scale, level)
    alike = likeness(pixels[:1], masks[:1], pixels[1:])[0]
    return next((step for step, each in zip(steps, alike, strict=True) if each >= ANGLE_LIKENESS), steps[-1])


def _likeness_when_scaled(example: Example, scale: float) -> float:
    level = example.finest_level(1)
    (pixels, masks), (larger, _) = (example.draw([Turn()], each, level) for each in (1, scale))
    _, down, across = (np.subtract(larger.shape, pixels.shape) // 2).tolist()
    middle = larger[:, down : down + pixels.shape[1], across : across + pixels.shape[2]]
    return float(likeness(pixels, masks, middle).item())
