"""Train the stages, without the images that look defective."""

from dataclasses import dataclass, replace

import numpy as np

from edge_ad_export.graphs.backbone import TAPS, Backbone, Convolution
from edge_ad_export.graphs.heads import Classifier
from edge_ad_export.graphs.stages import Fusion
from edge_ad_runtime.aliases import Array

from ..workers import Workers
from .classifier import train_classifier
from .cross_validation import Evidence, Heads, Learner
from .features import UNPROJECTED, extract_features, project
from .folds import assign_folds
from .normalisation import learn_fusion, stage_units
from .outliers import screen
from .preprocessing import TrainingSet
from .presets import Preset
from .projection import PlantedCells, learn_projection, planted_cells
from .weight_sharing import plan_sharing

LEAST_COVERED = 0.05  # of a cell that the classifier is to call defective, ...
ENOUGH_CHANGED = 20  # ... or this many pixels, as a hairline covers


@dataclass(frozen=True, eq=False)
class Trained:
    learner: Learner
    heads: Heads
    without_fold: list[Heads]
    kept: Array  # which images it learned from
    good: Evidence  # of those, each from the heads without its fold
    fusion: Fusion


def train(backbone: Backbone, data: TrainingSet, parts: Array, preset: Preset, workers: Workers, seed: int) -> Trained:
    images = data.images
    features = extract_features(backbone, images, data.augmentation, workers, seed)
    plain = Learner(backbone, images, assign_folds(parts), preset, features, UNPROJECTED, [None] * len(TAPS), workers)
    planted = planted_cells(backbone, images, np.flatnonzero(data.has_part), workers, seed) if preset.adapts else []

    def learner_on(kept: Array, classifies: bool) -> Learner:
        return _taught(plain, planted, kept, classifies, seed) if preset.adapts else plain

    kept = screen(learner_on, data)
    learner = learner_on(kept, True)
    heads, without_fold = learner.learn(kept, plan_sharing(images.preparation.tile_wh, preset, data.is_texture))
    good = learner.held_out(without_fold, np.flatnonzero(kept))
    if preset.adapts:
        fusion = learn_fusion(good, learner.augmented_distances(without_fold, kept), data)
    else:
        fusion = Fusion(stage_units(good.maps), preset.fuse)
    return Trained(learner, heads, without_fold, kept, good, fusion)


def _taught(plain: Learner, planted: list[PlantedCells], kept: Array, classifies: bool, seed: int) -> Learner:
    """With projections and classifiers. They serve every fold: they know no place, so no one image marks them."""
    workers, views = plain.workers, np.flatnonzero(kept[plain.features.image_of])

    def projection(stage: int) -> Convolution:
        random = np.random.default_rng([seed, stage, 7])
        return learn_projection(plain.features.cells[stage], views, planted[stage], random)

    projections = workers.map("Learning the projections", projection, range(len(TAPS)))
    features = plain.features.projected(projections, workers)

    def classifier(stage: int) -> Classifier | None:
        bad, _, changed = planted[stage]
        bad = bad[changed >= min(LEAST_COVERED * TAPS[stage].stride ** 2, ENOUGH_CHANGED, np.median(changed))]
        random = np.random.default_rng([seed, stage, 4])
        return train_classifier(features.cells[stage], views, project(bad, projections[stage]), random)

    learner = replace(plain, features=features, projections=projections)
    if not classifies:
        return learner
    return replace(learner, classifiers=workers.map("Training the classifiers", classifier, range(len(TAPS))))
