"""What the backbone makes of the training images, as they are and augmented."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from edge_ad_export.graphs.backbone import TAPS, Backbone
from edge_ad_export.graphs.heads import embed
from edge_ad_export.graphs.program import compiled_many
from edge_ad_export.graphs.tensor import Tensor
from edge_ad_runtime.aliases import Array, Size
from edge_ad_runtime.errors import ModelError

from ..workers import Workers
from .augmentation import Augmentation
from .prepared_images import PreparedImages
from .presets import tiles_in

LEAST_VIEWS = 600
MOST_VIEWS = 1000  # Features take about 1 MB a view, and the bases gain little from more.
LEAST_LARGE_VIEWS = 20


@dataclass(frozen=True, eq=False)
class Features:
    """The first views are images as they are, in their order."""

    cells: list[Array]  # for each tap, views x cells x channels
    means: list[Array]  # for each tap, views x channels: the mean activations
    masks: list[Array]  # of the images as they are
    image_of: Array  # for each view

    def of_view(self, view: int) -> list[Array]:
        """As an embedder gives them."""
        return [each[view] for pair in zip(self.cells, self.means, strict=True) for each in pair]


def embedder(backbone: Backbone, tile_wh: Size) -> Callable[[Array], list[Array]]:
    """From a tile to the first tap's cells and mean activations, then the second's, and so on."""

    def embeddings(tile: Tensor) -> list[Tensor]:
        return [each for tap in backbone.taps(tile) for each in embed(tap, None)]

    return compiled_many(embeddings, (tile_wh[1], 3 * tile_wh[0]))


def extract_features(
    backbone: Backbone, images: PreparedImages, limits: Augmentation, workers: Workers, seed: int
) -> Features:
    """Half of the views or more are augmented."""
    tile_wh = images.preparation.tile_wh
    most = max(round(MOST_VIEWS / tiles_in(tile_wh)), LEAST_LARGE_VIEWS)
    count = min(max(2 * len(images), LEAST_VIEWS), most)
    plain, embeddings_of = min(len(images), count // 2), embedder(backbone, tile_wh)
    cells = [np.empty((count, math.prod(tap.grid_hw(tile_wh)), tap.channels), np.float16) for tap in TAPS]
    means = [np.empty((count, tap.channels), np.float32) for tap in TAPS]

    def extract(index: int) -> Array:
        random = np.random.default_rng([seed, index])
        view = images.view(index) if index < plain else images.augmented(index % len(images), limits, random)
        outputs = embeddings_of(view.tile)
        for store, output in zip(cells + means, outputs[::2] + outputs[1::2], strict=True):
            if not np.abs(output).max() < np.finfo(np.float16).max:
                raise ModelError("these weights give features that are not finite or absurdly large")
            store[index] = output
        return view.mask

    masks = workers.map("Extracting features", extract, range(count))
    return Features(cells, means, masks[:plain], np.arange(count) % len(images))
