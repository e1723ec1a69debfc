"""Measure how small a defect the finished model really catches, and refuse a model that catches nothing."""

from functools import partial

import numpy as np

from edge_ad_runtime.aliases import Array
from edge_ad_runtime.program import Exits

from .calibration import replay
from .synthetic_defects import Random, plant_gross, plant_square
from .validation import Validator

SIDES = (4, 5, 6, 8, 10, 13, 16, 20, 26, 32, 40, 52, 64)  # tile pixels
TRIES = 24
LEAST_CAUGHT = 0.9
LEAST_GROSS_CAUGHT = 0.5


def smallest_caught(validator: Validator, exits: tuple[Exits, ...]) -> tuple[int | None, int | None]:
    """The side, in tile pixels, of plain squares that are caught: on the part, and on a squeezed background."""

    def smallest(on_part: bool) -> int | None:
        def plant(side: int, job: int, tile: Array, mask: Array, random: Random) -> Array:
            return plant_square(tile, mask * ((mask == 1) == on_part), side, random)

        for side in SIDES:
            peaks = validator.painted(validator.count(TRIES), partial(plant, side), "Finding the smallest defect")
            if np.mean(replay(peaks, exits)[0] > 1) >= LEAST_CAUGHT:
                return side
        return None

    on_part = smallest(True)
    is_squeezed = any(len(axis.tile) > 2 for axis in validator.data.images.preparation.canvas)
    return on_part, smallest(False) if is_squeezed and on_part else on_part


def catches_gross_defects(validator: Validator, exits: tuple[Exits, ...]) -> bool:
    def plant(job: int, tile: Array, mask: Array, random: Random) -> Array:
        return plant_gross(tile, mask, bool(job % 2), random)

    peaks = validator.painted(validator.count(TRIES), plant, "Scoring gross defects")
    caught = replay(peaks, exits)[0] > 1
    # One kind is enough: on a board of black and white shapes, a plain blot is one more shape.
    return bool(max(caught[::2].mean(), caught[1::2].mean()) > LEAST_GROSS_CAUGHT)
