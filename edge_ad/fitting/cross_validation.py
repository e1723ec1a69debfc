"""Learn subspaces from good images, and score images with models that never saw them."""

import math
import threading
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from edge_ad_export.graphs.backbone import TAPS, Backbone
from edge_ad_export.graphs.program import ProgramBuilder, compiled, compiled_many
from edge_ad_export.graphs.stages import Fusion, Subspace, add_stages, tap_features
from edge_ad_export.graphs.tensor import Tensor, concat
from edge_ad_export.preparation import Preparation
from edge_ad_runtime.aliases import Array
from edge_ad_runtime.errors import ModelError
from edge_ad_runtime.program import Exits, stage_limits

from ..workers import Workers
from .augmentation import Augmentation
from .pca import fit_subspaces
from .prepared_images import PreparedImages
from .presets import Preset, tiles_in
from .views import View, open_driver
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

    def extract_features(self, images: PreparedImages, limits: Augmentation, seed: int) -> list[Array]:
        """For each tap, views x cells x channels. View v shows image v % len(images); half or more are augmented."""
        tile_wh = self.preparation.tile_wh
        most = max(round(MOST_VIEWS / tiles_in(tile_wh)), LEAST_LARGE_VIEWS)
        view_count = min(max(2 * len(images), LEAST_VIEWS), most)
        features_of = compiled_many(partial(tap_features, self.backbone), (tile_wh[1], 3 * tile_wh[0]))
        features = [np.empty((view_count, math.prod(tap.grid_hw(tile_wh)), tap.channels), np.float16) for tap in TAPS]

        def extract(index: int) -> None:
            if index < min(len(images), view_count // 2):
                view = images.view(index)
            else:
                view = images.augmented(index % len(images), limits, np.random.default_rng([seed, index]))
            for store, output in zip(features, features_of(view.tile), strict=True):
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
        """Each stage's own map for image i under models[model_of[i]], as images x stages x rows x columns."""
        maps = np.empty((len(model_of), len(TAPS), *self.preparation.map_hw), np.float32)
        (width, height), worker = self.preparation.tile_wh, threading.local()

        def score(index: int) -> None:
            if getattr(worker, "model", None) != model_of[index]:
                worker.model, worker.driver = model_of[index], None  # Two of a large model would not fit.
                program = ProgramBuilder()
                program.given("tile", height, 3 * width)
                program.given("mask", *self.preparation.map_hw)
                add_stages(program, self.backbone, models[worker.model], Fusion())
                worker.driver = open_driver(program)
                worker.driver.load_limits(stage_limits([Exits(1, 1, 1)] * len(TAPS), 1))
            view = view_at(index)
            worker.driver.load("tile", view.tile.reshape(height, -1))
            worker.driver.load("mask", view.mask)
            worker.driver.run()
            maps[index] = [worker.driver.backend.read(f"map{stage + 1}") for stage in range(len(TAPS))]

        self.workers.map(step, score, np.argsort(model_of, kind="stable").tolist())
        return maps

    @staticmethod
    def peaks(maps: Array, fusion: Fusion) -> Array:
        """What the finished stages would find in these own maps, as images x stages."""

        def fused_peaks(own_maps: Tensor) -> Tensor:
            running: list[Tensor] = []
            for stage, own in enumerate(own_maps.split(axis=0)):
                running.append(fusion.running_map(stage, own, running[-1] if running else None))
            return concat([each.max() for each in running])

        return np.array(list(map(compiled(fused_peaks, maps.shape[1:]), maps)), np.float64)
