"""Learn subspaces from good images, and score images with models that never saw them."""

import threading
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from edge_ad_export.graphs.backbone import TAPS, Backbone
from edge_ad_export.graphs.stages import Subspace, feature_graph, stage_graphs
from edge_ad_runtime.aliases import Array
from edge_ad_runtime.backends.cpu import CpuBackend, open_session
from edge_ad_runtime.errors import ModelError
from edge_ad_runtime.preparation import Preparation, View

from ..workers import Workers
from .augmentation import Augmentation
from .pca import fit_subspaces
from .prepared_images import Gallery
from .presets import Preset, tiles_in
from .weight_sharing import plan_sharing

FOLDS = 4
LEAST_VIEWS = 600
MOST_VIEWS = 1000  # Features take about 1 MB a view, and a basis of rank 48 gains little from more.
LEAST_LARGE_VIEWS = 20


@dataclass(frozen=True)
class Learner:
    """Image i belongs to fold i % FOLDS, so the images must come shuffled."""

    backbone: Backbone
    preparation: Preparation
    preset: Preset
    workers: Workers

    def extract_features(self, images: Gallery, limits: Augmentation, seed: int) -> list[Array]:
        """For each tap, views x cells x channels. View v shows image v % len(images); half or more are augmented."""
        tile_wh = self.preparation.tile_wh
        most = max(round(MOST_VIEWS / tiles_in(tile_wh)), LEAST_LARGE_VIEWS)
        view_count = min(max(2 * len(images), LEAST_VIEWS), most)
        session = open_session(feature_graph(self.backbone, tile_wh), threads=1)
        features = [np.empty((view_count, *output.shape), np.float16) for output in session.get_outputs()]

        def extract(index: int) -> None:
            if index < min(len(images), view_count // 2):
                view = images.view(index)
            else:
                view = images.augmented(index % len(images), limits, np.random.default_rng([seed, index]))
            for store, output in zip(features, session.run(None, {"tile": view.tile[None]}), strict=True):
                if not np.abs(output).max() < np.finfo(np.float16).max:
                    raise ModelError("these weights give features that are not finite or absurdly large")
                store[index] = output

        self.workers.map("Extracting features", extract, range(view_count))
        return features

    def learn(
        self, features: list[Array], kept: Array, is_texture: bool
    ) -> tuple[list[Subspace], list[list[Subspace]]]:
        """Fit on the images that `kept` marks. Return the whole model's subspaces, and those without each fold."""
        image_of_view = np.arange(len(features[0])) % len(kept)
        folds = np.where(kept[image_of_view], image_of_view % FOLDS, -1)
        by_stage = []
        for stage, (groups, pools) in enumerate(plan_sharing(self.preparation.tile_wh, self.preset, is_texture)):
            rank, step = self.preset.rank(TAPS[stage].channels), f"Learning stage {stage + 1}"
            by_stage.append(fit_subspaces(features[stage], groups, pools, rank, folds, FOLDS, self.workers, step))
        whole, *without_fold = (list(subspaces) for subspaces in zip(*by_stage, strict=True))
        return whole, without_fold

    def stage_maps(
        self, models: list[list[Subspace]], model_of: Array, view_at: Callable[[int], View], step: str
    ) -> Array:
        """Each stage's own map for image i under models[model_of[i]], as images x stages x rows x columns.

        The maps come from the graphs and the backend that inspection uses.
        """
        maps = np.empty((len(model_of), len(TAPS), *self.preparation.map_hw), np.float32)
        worker = threading.local()

        def score(index: int) -> None:
            if getattr(worker, "model", None) != model_of[index]:
                worker.model, worker.backend = model_of[index], None  # Two of a large model would not fit.
                graphs = stage_graphs(
                    self.backbone, self.preparation.tile_wh, models[worker.model], [1.0] * len(TAPS), fuse=False
                )
                worker.backend = CpuBackend(graphs, self.preparation, threads=1)
            view = view_at(index)
            worker.backend.load(view.tile, view.mask)
            for stage in range(len(TAPS)):
                worker.backend.run_stage(stage)
                maps[index, stage] = worker.backend.read_map()

        self.workers.map(step, score, np.argsort(model_of, kind="stable").tolist())
        return maps

    def peaks(self, maps: Array, units: Array, dampings: Array | None = None) -> Array:
        """What the finished graphs would report for these maps, as images x stages."""
        weights = np.diag(1 / units)
        if self.preset.fuse:
            weights = weights.cumsum(axis=0) / np.arange(1, len(units) + 1)[:, None]
        damped = (one if dampings is None else one * dampings for one in maps)
        return np.array([(weights @ one.reshape(len(units), -1)).max(axis=1) for one in damped]).reshape(-1, len(units))
