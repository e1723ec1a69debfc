"""Train the stages, without the images that look defective."""

from dataclasses import dataclass

import numpy as np

from edge_ad_export.graphs.backbone import Backbone
from edge_ad_export.graphs.stages import Fusion
from edge_ad_runtime.aliases import Array

from ..workers import Workers
from .cross_validation import Evidence, Scorer
from .features import extract_features
from .folds import assign_folds
from .learning import Heads, Learner
from .normalisation import learn_fusion, stage_units
from .outliers import screen
from .preprocessing import TrainingSet
from .presets import Preset
from .projection import planted_cells
from .weight_sharing import plan_sharing


@dataclass(frozen=True, eq=False)
class Trained:
    scorer: Scorer
    heads: Heads
    without_fold: list[Heads]
    kept: Array  # which images it learned from
    good: Evidence  # of those, each from the heads without its fold
    fusion: Fusion


def train(backbone: Backbone, data: TrainingSet, parts: Array, preset: Preset, workers: Workers, seed: int) -> Trained:
    images, folds = data.images, assign_folds(parts)
    features = extract_features(backbone, images, data.augmentation, workers, seed)
    planted = planted_cells(backbone, images, np.flatnonzero(data.has_part), workers, seed) if preset.adapts else []
    learner = Learner(features, planted, folds, len(np.unique(parts)), workers, seed)
    scorer = Scorer(backbone, images, folds, features, workers)

    kept = screen(learner, scorer, data, preset)
    plan = plan_sharing(images.preparation.tile_wh, preset, data.is_texture)
    *without_fold, heads = learner.cross_validated(kept, plan)
    good = scorer.held_out(without_fold, np.flatnonzero(kept))
    fusion = learn_fusion(good, data) if preset.adapts else Fusion(stage_units(good.maps), preset.fuse)
    return Trained(scorer, heads, without_fold, kept, good, fusion)
