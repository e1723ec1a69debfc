"""Learn from planted defects which few directions of each tap's features are worth judging."""

import math
from typing import NamedTuple

import cv2
import numpy as np

from edge_ad_export.graphs.backbone import TAPS, Backbone, Convolution
from edge_ad_runtime.aliases import Array

from ..workers import Workers
from .features import embedder
from .prepared_images import PreparedImages
from .presets import tiles_in
from .training_defects import plant_many

CHANNELS = 64
PLANTED_VIEWS = 300
LEAST_PLANTED_VIEWS = 6
DEFECTS_A_TILE = 10
LEAST_CHANGED_PIXELS = 6  # in a cell that counts as defective
AVERAGED_VIEWS = 200
GOOD_CELLS = 20_000  # enough for a covariance
SHRINKAGE = 0.1  # of the mean variance, added before whitening
EMPHASIS = 0.25  # A direction is weighted by this power of its share in the defects.


class PlantedCells(NamedTuple):
    """The cells of one tap that planted defects cover."""

    features: Array
    places: Array
    changed: Array  # how many of its pixels changed
    hosts: Array  # the image that it was planted on

    def on(self, kept: Array) -> "PlantedCells":
        """Those on the images that `kept` marks; or all, on frames so large that none of these had a turn."""
        chosen = kept[self.hosts]
        return PlantedCells(*(each[chosen] for each in self)) if chosen.any() else self


def planted_cells(
    backbone: Backbone, images: PreparedImages, hosts: Array, workers: Workers, seed: int
) -> list[PlantedCells]:
    """One for each tap."""
    tile_wh = images.preparation.tile_wh
    embeddings_of, tiles = embedder(backbone, tile_wh), tiles_in(tile_wh)

    def plant(job: int) -> list[PlantedCells]:
        host, random = hosts[job % len(hosts)], np.random.default_rng([seed, job, 3])
        view = images.view(host)
        tile, is_changed = plant_many(view.tile, view.mask, round(DEFECTS_A_TILE * tiles), random)
        found = []
        for (_, stride), cells in zip(TAPS, embeddings_of(tile)[::2], strict=True):
            window = stride + 1, stride + 1
            changed = cv2.boxFilter(is_changed, -1, window, normalize=False)[::stride, ::stride].ravel()
            places = np.flatnonzero(changed >= min(LEAST_CHANGED_PIXELS, changed.max()))
            found.append(PlantedCells(cells[places], places, changed[places], np.full(len(places), host)))
        return found

    by_view = workers.map("Planting defects", plant, range(max(round(PLANTED_VIEWS / tiles), LEAST_PLANTED_VIEWS)))
    return [PlantedCells(*map(np.concatenate, zip(*of_tap, strict=True))) for of_tap in zip(*by_view, strict=True)]


def learn_projection(cells: Array, views: Array, bad: PlantedCells, random: np.random.Generator) -> Convolution:
    """`cells` is one tap's views x cells x channels, of which `views` are good."""
    averaged = views[:: math.ceil(len(views) / AVERAGED_VIEWS)]
    usual = np.asarray(np.mean(cells[averaged], axis=0, dtype=np.float32))
    places = random.integers(cells.shape[1], size=GOOD_CELLS)
    good = cells[random.choice(views, GOOD_CELLS), places].astype(np.float32)
    directions = defect_directions(good - usual[places], bad.features - usual[bad.places])
    # Centred, and of unit variance. Rounded to FP16, so that an engine of that precision has the same weights.
    directions /= max(np.sqrt((good @ directions).var(axis=0).mean()), 1e-2)
    kernel, bias = directions.T[..., None, None], -good.mean(axis=0) @ directions
    return Convolution(*(each.astype(np.float16).astype(np.float32) for each in (kernel, bias)))


def defect_directions(good: Array, bad: Array) -> Array:
    """Channels x CHANNELS: where defects stray from each cell's mean, once what good cells do is whitened."""
    variances, axes = np.linalg.eigh(good.T @ good / len(good))
    whitening = axes / np.sqrt(variances.clip(0) + max(SHRINKAGE * variances.mean(), 1e-6))
    white = bad @ whitening
    white /= np.linalg.norm(white, axis=1, keepdims=True) + 1e-6  # A faint defect counts as much as a plain one.
    shares, directions = np.linalg.eigh(white.T @ white)
    weights = (shares[-CHANNELS:].clip(1e-6) / max(shares[-1], 1e-6)) ** EMPHASIS
    return np.asarray(whitening @ directions[:, -CHANNELS:] * weights, np.float32)


def project(cells: Array, projection: Convolution) -> Array:
    return np.asarray(cells.astype(np.float32) @ projection.kernel[..., 0, 0].T + projection.bias)
