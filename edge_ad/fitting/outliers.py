"""Find the defective images among those given as good."""

from collections.abc import Iterable
from itertools import islice

import numpy as np

from edge_ad_export.graphs.stages import Fusion
from edge_ad_runtime.aliases import Array

from .calibration import MOST_CLEAN_OUTLIERS, log_normal, t_reach
from .cross_validation import Scorer
from .folds import FOLDS
from .learning import Heads, Learner
from .normalisation import stage_units, with_whole_frame
from .preprocessing import TrainingSet
from .presets import Preset
from .weight_sharing import plan_sharing

SUSPECT_SHARE = 0.15  # a little over the share of defective images that fitting copes with
SUSPECT_SPREADS, ODD_FRAME_SPREADS = 1.0, 2.0
OUTLIER_CHANCE = 0.05  # that a set of log-normal peaks loses an image
MOST_EVEN_RISE = 2.0
MOST_FURTHER_HEARINGS, FEW_OUTLIERS = 3, 4


def screen(learner: Learner, scorer: Scorer, data: TrainingSet, preset: Preset) -> Array:
    """Mark the images to learn from. Like defects vouch for each other, so the suspects get a second hearing from a
    model that saw none of them.
    """
    images, adapts = np.flatnonzero(data.has_part), preset.adapts
    plan = plan_sharing(data.images.preparation.tile_wh, preset, data.is_texture, least_side=1 + adapts)

    def hearing(models: Iterable[Heads], trusted: Array) -> tuple[Array, Array, Array]:
        """The maps, the peaks, and which frames are odd as a whole: one like them hides that in the peaks."""
        without_fold = list(islice(models, FOLDS))
        evidence = scorer.held_out(without_fold, images)
        fusion = Fusion(stage_units(evidence.maps), preset.fuse)
        if adapts:
            drifted = scorer.augmented_distances(without_fold, trusted)
            fusion = with_whole_frame(fusion, evidence, drifted, are_screened=False)
        local, distances, whole = (each[:, -1] for each in evidence.fused(fusion))
        return evidence.maps, np.maximum(local, whole), find_suspects(np.exp(distances), ODD_FRAME_SPREADS)

    def without(left_out: Array) -> Array:
        return data.has_part & ~np.isin(np.arange(len(data.has_part)), images[left_out])

    def hearing_without(suspects: Array) -> tuple[Array, Array, Array]:
        trusted = without(suspects)
        return hearing(learner.cross_validated(trusted, plan), trusted)

    maps, peaks, odd = hearing(learner.shared(data.has_part, plan, classifies=False), data.has_part)
    if adapts and (suspects := find_suspects(peaks) | odd).any():
        maps, peaks, odd = hearing_without(suspects)
    outliers = find_outliers(peaks)
    for _ in range(MOST_FURTHER_HEARINGS * adapts):  # Where there are many, faint ones still hide among the others.
        if outliers.sum() <= max(MOST_CLEAN_OUTLIERS * len(images), FEW_OUTLIERS):
            break
        earlier = outliers
        maps, peaks, odd = hearing_without(_are_worst(peaks, 2 * SUSPECT_SHARE) | odd)
        if (outliers := find_outliers(peaks)).sum() <= earlier.sum():
            break
    if adapts and not data.is_texture:  # On a texture, odd all over is the wrong material.
        outliers &= ~evenly_unusual(maps, peaks)
    return without(outliers)


def find_suspects(peaks: Array, spreads: float = SUSPECT_SPREADS) -> Array:
    centre, spread = log_normal(peaks)
    return np.asarray(_are_worst(peaks) & (peaks > np.exp(centre + spreads * spread)))


def find_outliers(peaks: Array) -> Array:
    """Mark the images that score far above the rest, by Grubbs's test. Those cleared widen the spread again."""
    spreads, outliers = t_reach(len(peaks), OUTLIER_CHANCE / len(peaks)), find_suspects(peaks)
    for _ in range(5):
        centre, spread = log_normal(peaks[~outliers])
        outliers = _are_worst(peaks) & (peaks > np.exp(centre + spreads * spread))
    return outliers


def _are_worst(peaks: Array, share: float = SUSPECT_SHARE) -> Array:
    return np.isin(np.arange(len(peaks)), np.argsort(-peaks, kind="stable")[: int(share * len(peaks))])


def evenly_unusual(good_maps: Array, peaks: Array) -> Array:
    """Mark the images that are mildly odd all over. They show another light or background; a defect stands out."""
    bodies = np.maximum([np.median(maps.sum(axis=0)) for maps in good_maps], 1e-6)
    raised = peaks / np.median(peaks)
    return np.asarray((raised <= bodies / np.median(bodies)) & (raised < MOST_EVEN_RISE))
