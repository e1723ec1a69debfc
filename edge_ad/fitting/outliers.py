"""Find the defective images among those given as good."""

from collections.abc import Callable

import numpy as np

from edge_ad_export.graphs.stages import Fusion
from edge_ad_runtime.aliases import Array

from .calibration import log_normal
from .cross_validation import Learner
from .normalisation import stage_units
from .preprocessing import TrainingSet
from .weight_sharing import plan_sharing

SUSPECT_SHARE = 0.15  # a little over the share of defective images that fitting copes with
SUSPECT_SPREADS = 1.0
OUTLIER_SPREADS = 2.8
MOST_EVEN_RISE = 2.0


def screen(learner_on: Callable[[Array, bool], Learner], data: TrainingSet) -> Array:
    """Mark the images to learn from. Like defects vouch for each other, so the suspects get a second hearing from a
    model that saw none of them. `learner_on` takes the images to learn from, and whether to train classifiers.
    """
    images, adapts = np.flatnonzero(data.has_part), data.images.preparation.appearance is not None

    def hearing(kept: Array, classifies: bool) -> tuple[Array, Array]:
        learner = learner_on(kept, classifies)
        plan = plan_sharing(data.images.preparation.tile_wh, learner.preset, data.is_texture, least_side=1 + adapts)
        evidence = learner.held_out(learner.learn(kept, plan)[1], images)
        return evidence.maps, evidence.peaks(Fusion(stage_units(evidence.maps), learner.preset.fuse))[:, -1]

    def without(left_out: Array) -> Array:
        return data.has_part & ~np.isin(np.arange(len(data.has_part)), images[left_out])

    maps, peaks = hearing(data.has_part, False)
    may_be_defective = np.ones(len(images), bool)
    if adapts and not data.is_texture:  # On a texture, odd all over is the wrong material.
        may_be_defective = ~evenly_unusual(maps, peaks)
    suspects = may_be_defective & find_suspects(peaks)
    if adapts and suspects.any():
        _, peaks = hearing(without(suspects), True)
    return without(may_be_defective & find_outliers(peaks))


def find_suspects(peaks: Array) -> Array:
    centre, spread = log_normal(peaks)
    return _are_worst(peaks) & (peaks > np.exp(centre + SUSPECT_SPREADS * spread))


def find_outliers(peaks: Array) -> Array:
    """Mark the images that score far above the rest. Each one found narrows the spread, and may show the next."""
    # A small set needs more proof: its spread is unsure, and an odd image may be its only one of a rare, good look.
    spreads, outliers = OUTLIER_SPREADS + 20 / len(peaks), np.zeros(len(peaks), bool)
    for _ in range(4):
        centre, spread = log_normal(peaks[~outliers])
        outliers = _are_worst(peaks) & (peaks > np.exp(centre + spreads * spread))
    return outliers


def _are_worst(peaks: Array) -> Array:
    return np.isin(np.arange(len(peaks)), np.argsort(-peaks, kind="stable")[: int(SUSPECT_SHARE * len(peaks))])


def evenly_unusual(good_maps: Array, peaks: Array) -> Array:
    """Mark the images that are mildly odd all over. They show another light or background; a defect stands out."""
    bodies = np.maximum([np.median(maps.sum(axis=0)) for maps in good_maps], 1e-6)
    raised = peaks / np.median(peaks)
    return np.asarray((raised <= bodies / np.median(bodies)) & (raised < MOST_EVEN_RISE))
