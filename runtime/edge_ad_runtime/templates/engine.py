"""The few operations that a search asks of the CPU or a GPU."""

from collections.abc import Sequence
from typing import Protocol, TypeAlias

import cv2
import numpy as np

from ..aliases import Array
from .family import Bank

LEAST_PEAK = 0.02
STEPS_XY = np.array([(x, y) for y in (-1, 0, 1) for x in (-1, 0, 1)])

Job: TypeAlias = tuple[Bank, Array]  # the places, a row of x and y each, at the bank's level
Peaks: TypeAlias = tuple[Array, Array]  # y * width + x in rising order, and the scores


class Engine(Protocol):
    """Scores are zero-mean NCC under each pattern's mask, with the bank's floor. The frame's edge pixels repeat.

    Each call takes the work of every tier, so that a GPU is waited for once.
    """

    name: str

    def load(self, frame: Array) -> None:
        """Start on an 8-bit mono or BGR frame."""

    def dense(self, bank: Bank) -> Array:
        """The best pattern's score at every pixel of the bank's level."""

    def peaks(self, banks: Sequence[Bank]) -> list[Peaks]:
        """The local maxima of those maps, for banks with a floor."""

    def compare(self, jobs: Sequence[Job]) -> list[tuple[Array, Array]]:
        """Places x patterns: the best score within a pixel of the place, and which of STEPS_XY leads to it."""

    def histograms(self, jobs: Sequence[Job]) -> list[Array]:
        """Places x 256: the pixel counts under the mask that a place's third number names."""

    def close(self) -> None: ...


def local_maxima(scores: Array) -> Peaks:
    """The pixels that none of their eight neighbours passes."""
    indices = np.flatnonzero((scores >= cv2.dilate(scores, np.ones((3, 3), np.uint8))) & (scores >= LEAST_PEAK))
    return indices, scores.ravel()[indices]


def plane_reaches(banks: Sequence[Bank]) -> dict[tuple[str, int], int]:
    """For each channel and level that is searched, how far past the edge its patterns read."""
    return {(bank.channel, bank.level): bank.reach for bank in sorted(banks, key=lambda bank: bank.reach)}
