"""The training images as one model sees them."""

import math
from dataclasses import dataclass, replace

import numpy as np

from edge_ad_runtime.aliases import Array
from edge_ad_runtime.locator import Match
from edge_ad_runtime.preparation import Preparation, View

from ..workers import Workers
from .augmentation import Augmentation, augmented_view
from .dataset import Source

MOST_HELD_BYTES = 300_000_000  # Images beyond this are read again whenever they are needed.


@dataclass(frozen=True, eq=False)
class Gallery:
    preparation: Preparation
    sources: list[Source]
    matches: list[Match | None]
    contrasts: list[float]
    held: list[Array | None]

    def __len__(self) -> int:
        return len(self.sources)

    def scaled(self, index: int) -> Array:
        held = self.held[index]
        return self.preparation.scale(self.sources[index].read()) if held is None else held

    def view(self, index: int) -> View:
        return self.preparation.view(self.scaled(index), self.matches[index])

    def augmented(self, index: int, limits: Augmentation, random: np.random.Generator) -> View:
        return augmented_view(self.preparation, self.scaled(index), self.matches[index], limits, random)

    def prepared_by(self, preparation: Preparation) -> "Gallery":
        """The same images under a preparation that scales and locates them alike."""
        return replace(self, preparation=preparation)


def images_held(preparation: Preparation) -> int:
    return MOST_HELD_BYTES // (3 * math.prod(preparation.scaled_wh))


def load_gallery(sources: list[Source], preparation: Preparation, workers: Workers, step: str) -> Gallery:
    def load(index: int) -> tuple[Match | None, float, Array | None]:
        scaled = preparation.scale(sources[index].read())
        held = scaled if index < images_held(preparation) else None
        return preparation.locate(scaled), preparation.contrast(scaled), held

    matches, contrasts, held = map(list, zip(*workers.map(step, load, range(len(sources))), strict=True))
    return Gallery(preparation, sources, matches, contrasts, held)
