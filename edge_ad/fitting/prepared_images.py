"""The training images as one model sees them."""

import math
from dataclasses import dataclass, replace

import numpy as np

from edge_ad_export.geometry import Match
from edge_ad_export.preparation import Preparation
from edge_ad_runtime.aliases import Array

from ..workers import Workers
from .augmentation import Augmentation, augmented_view
from .dataset import Source
from .views import View, Viewer

MOST_HELD_BYTES = 300_000_000  # Images beyond this are read again whenever they are needed.


@dataclass(frozen=True, eq=False)
class PreparedImages:
    viewer: Viewer
    sources: list[Source]
    matches: list[Match | None]
    contrasts: list[float]
    held: list[Array | None]

    def __len__(self) -> int:
        return len(self.sources)

    @property
    def preparation(self) -> Preparation:
        return self.viewer.preparation

    def scaled(self, index: int) -> Array:
        held = self.held[index]
        return self.preparation.frames.scale(self.sources[index].read()) if held is None else held

    def view(self, index: int) -> View:
        return self.viewer.view(self.scaled(index), self.matches[index])

    def augmented(self, index: int, limits: Augmentation, random: np.random.Generator) -> View:
        return augmented_view(self.viewer, self.scaled(index), self.matches[index], limits, random)

    def prepared_by(self, preparation: Preparation) -> "PreparedImages":
        """The same images under a preparation that scales and locates them alike."""
        return replace(self, viewer=Viewer(preparation))


def images_held(preparation: Preparation) -> int:
    return MOST_HELD_BYTES // (3 * math.prod(preparation.frames.scaled_wh))


def prepare_images(sources: list[Source], preparation: Preparation, workers: Workers, step: str) -> PreparedImages:
    viewer = Viewer(preparation)

    def load(index: int) -> tuple[Match | None, float, Array | None]:
        scaled = preparation.frames.scale(sources[index].read())
        match = viewer.locate(scaled)
        return match, viewer.view(scaled, match).contrast, scaled if index < images_held(preparation) else None

    matches, contrasts, held = map(list, zip(*workers.map(step, load, range(len(sources))), strict=True))
    return PreparedImages(viewer, sources, matches, contrasts, held)
