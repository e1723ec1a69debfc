"""Train the stages, without the images that look defective."""

from dataclasses import dataclass

import numpy as np

from edge_ad_export.graphs.stages import Fusion, Subspace
from edge_ad_runtime.aliases import Array

from .calibration import find_outliers
from .cross_validation import FOLDS, Learner
from .normalisation import evenly_unusual, stage_dampings, stage_units
from .preprocessing import TrainingSet


@dataclass(frozen=True, eq=False)
class Trained:
    subspaces: list[Subspace]
    without_fold: list[list[Subspace]]
    kept: Array  # which images it learned from
    good_maps: Array  # their own maps, each from the subspaces without its fold
    fusion: Fusion


def train(learner: Learner, data: TrainingSet, seed: int) -> Trained:
    features = learner.extract_features(data.images, data.augmentation, seed)

    def train_on(kept: Array) -> Trained:
        subspaces, without_fold = learner.learn(features, kept, data.is_texture)
        indices = np.flatnonzero(kept)
        maps = learner.stage_maps(
            without_fold, indices % FOLDS, lambda index: data.images.view(indices[index]), "Scoring held-out images"
        )
        dampings = stage_dampings(maps) if data.is_texture else None
        units = stage_units(maps if dampings is None else maps * dampings)
        return Trained(subspaces, without_fold, kept, maps, Fusion(units, learner.preset.fuse, dampings))

    trained = train_on(data.has_part)
    peaks = learner.peaks(trained.good_maps, Fusion(stage_units(trained.good_maps), learner.preset.fuse))
    outliers = find_outliers(peaks)
    if learner.preset.adapts and not data.is_texture:  # On a texture, odd all over is the wrong material.
        outliers &= ~evenly_unusual(trained.good_maps, peaks[:, -1])
    if not outliers.any():
        return trained
    del trained  # The paper's preset cannot afford two sets of subspaces.
    kept = data.has_part.copy()
    kept[np.flatnonzero(kept)[outliers]] = False
    return train_on(kept)
