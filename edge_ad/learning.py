"""Learn subspaces from good images, and score images with models that never saw them."""

import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from edge_ad_export.backbone import TAPS, Backbone
from edge_ad_export.stages import Subspace, feature_graph, stage_graphs
from edge_ad_runtime.aliases import Array
from edge_ad_runtime.backends.cpu import CpuBackend, open_session
from edge_ad_runtime.errors import ModelError
from edge_ad_runtime.preparation import Preparation

from .presets import Augmentation, Preset
from .subspaces import fit_subspaces, group_cells
from .workers import Workers

FOLDS = 4
LEAST_VIEWS = 600
MOST_VIEWS = 1000  # Features take about 1 MB a view, and a basis of rank 48 gains little from more.


@dataclass(frozen=True)
class Learner:
    """Image i belongs to fold i % FOLDS, so the images must come shuffled."""

    backbone: Backbone
    preparation: Preparation
    preset: Preset
    workers: Workers

    def extract_features(self, images: Sequence[Array], seed: int) -> list[Array]:
        """For each tap, views x cells x channels. View v shows image v % len(images); half or more are augmented."""
        tile_wh = self.preparation.tile_wh
        view_count = min(max(2 * len(images), LEAST_VIEWS), MOST_VIEWS)
        session = open_session(feature_graph(self.backbone, tile_wh), threads=1)
        features = [np.empty((view_count, *output.shape), np.float16) for output in session.get_outputs()]

        def extract(view: int) -> None:
            image = images[view % len(images)]
            if view >= min(len(images), view_count // 2):
                image = _augment(image, self.preset.augmentation, np.random.default_rng([seed, view]))
            outputs = session.run(None, {"tile": self.preparation.tile(image)[None]})
            for store, output in zip(features, outputs, strict=True):
                if not np.abs(output).max() < np.finfo(np.float16).max:
                    raise ModelError("these weights give features that are not finite or absurdly large")
                store[view] = output

        self.workers.map("Extracting features", extract, range(view_count))
        return features

    def learn(self, features: list[Array], kept: Array) -> tuple[list[Subspace], list[list[Subspace]]]:
        """Fit on the images that `kept` marks. Return the whole model's subspaces, and those without each fold."""
        image_of_view = np.arange(len(features[0])) % len(kept)
        folds = np.where(kept[image_of_view], image_of_view % FOLDS, -1)
        by_stage = []
        for stage, tap in enumerate(TAPS):
            groups = group_cells(tap.grid_hw(self.preparation.tile_wh), self.preset.group_side)
            rank, step = self.preset.rank(tap.channels), f"Learning stage {stage + 1}"
            by_stage.append(fit_subspaces(features[stage], groups, rank, folds, FOLDS, self.workers, step))
        whole, *without_fold = (list(subspaces) for subspaces in zip(*by_stage, strict=True))
        return whole, without_fold

    def stage_maps(
        self, models: list[list[Subspace]], model_of: Array, image_at: Callable[[int], Array], step: str
    ) -> Array:
        """Each stage's own map for image i under models[model_of[i]], as images x stages x rows x columns.

        The maps come from the graphs and the backend that inspection uses.
        """
        maps = np.empty((len(model_of), len(TAPS), *self.preparation.map_hw), np.float32)
        worker = threading.local()

        def score(index: int) -> None:
            if getattr(worker, "model", None) != model_of[index]:
                worker.model = model_of[index]
                graphs = stage_graphs(
                    self.backbone, self.preparation.tile_wh, models[worker.model], [1.0] * len(TAPS), fuse=False
                )
                worker.backend = CpuBackend(graphs, self.preparation, threads=1)
            worker.backend.load(self.preparation.tile(image_at(index)))
            for stage in range(len(TAPS)):
                worker.backend.run_stage(stage)
                maps[index, stage] = worker.backend.read_map()

        self.workers.map(step, score, np.argsort(model_of, kind="stable").tolist())
        return maps

    def peaks(self, maps: Array, units: Array) -> Array:
        """What the finished graphs would report for these maps, as images x stages."""
        weights = np.diag(1 / units)
        if self.preset.fuse:
            weights = weights.cumsum(axis=0) / np.arange(1, len(units) + 1)[:, None]
        return np.array([(weights @ one.reshape(len(units), -1)).max(axis=1) for one in maps]).reshape(-1, len(units))


def _augment(image: Array, limits: Augmentation, random: np.random.Generator) -> Array:
    height, width = image.shape[:2]
    centre = (width - 1) / 2, (height - 1) / 2
    warp: Array = cv2.getRotationMatrix2D(
        centre, random.uniform(-limits.degrees, limits.degrees), random.uniform(*limits.zoom)
    )
    warp[:, 2] += random.uniform(-limits.shift, limits.shift, 2)
    # Linear interpolation would teach the model a blur that real frames lack.
    moved = cv2.warpAffine(image, warp, (width, height), flags=cv2.INTER_CUBIC, borderMode=cv2.BORDER_REFLECT_101)
    return cv2.convertScaleAbs(moved, alpha=random.uniform(*limits.gain))
