"""Good images in, a calibrated model out."""

import logging
from itertools import compress
from pathlib import Path

import numpy as np

from edge_ad_export.stages import Subspace, stage_graphs
from edge_ad_export.weights import HUB_REPOSITORY, load_backbone
from edge_ad_runtime.aliases import Array, PathLike
from edge_ad_runtime.backends.cpu import choose_threads
from edge_ad_runtime.errors import InputError
from edge_ad_runtime.model_file import STAGE_COUNT

from .calibration import calibrate, find_outliers
from .findings import advice, doubtful_images, measure, missed_defects
from .learning import FOLDS, MOST_VIEWS, Learner
from .model import Model
from .planting import KINDS, plant_defect
from .presets import find_preset
from .progress import Progress, show_progress
from .training_images import Images, Sample, gather, load_good, load_samples
from .workers import start_workers

PLANTED_DEFECTS = 500

_log = logging.getLogger("edge_ad")


def fit(
    images: Images,
    *,
    false_reject_rate: float = 0.01,
    defects: Images | None = None,
    preset: str = "default",
    weights: PathLike | None = None,
    seed: int = 0,
    threads: int | None = None,
    progress: Progress | None = show_progress,
) -> Model:
    """Learn what good parts look like from a folder, paths or arrays.

    `defects` are known bad parts. They are not learned from: they can only lower the threshold and tighten the
    early exits. What the user should know is logged as warnings, and kept in the model's `notes`.
    """
    if not 0 < false_reject_rate < 0.5:
        raise InputError(f"expected a false-reject rate above 0 and below 0.5 (0.01 is 1%), got {false_reject_rate}")
    if seed < 0:
        raise InputError(f"expected a seed of 0 or more, got {seed}")
    settings = find_preset(preset)
    notes: list[str] = []
    good_sources = gather(images, notes)
    defect_sources = [] if defects is None else gather(defects, notes, recursive=True)

    with start_workers(choose_threads(threads), progress) as workers:
        backbone = load_backbone(weights)
        preparation, samples = load_good(good_sources, settings, workers, notes)
        known: list[Sample] = []
        if defects is not None:
            known, problems = load_samples(defect_sources, preparation, workers, "Reading known defects")
            if not known:
                raise InputError(f"no known defect can be used: {problems[0] if problems else 'none was given'}")
            notes += [f"Skipped the known defect {problem}." for problem in problems]
            _refuse_overlap(samples, known)

        random = np.random.default_rng(seed)
        samples = [samples[index] for index in random.permutation(len(samples))]
        learner = Learner(backbone, preparation, settings, workers)
        whole, without_fold, kept, good_maps = _learn_without_outliers(learner, samples, seed)
        units = _units(good_maps)
        good = learner.peaks(good_maps, units)
        planted = learner.peaks(_planted_maps(learner, without_fold, samples, kept, seed), units)
        known_peaks = np.empty((0, STAGE_COUNT))
        if known:
            maps = learner.stage_maps(
                [whole], np.zeros(len(known), int), lambda index: known[index].scaled, "Scoring known defects"
            )
            known_peaks = learner.peaks(maps, units)

    exits = calibrate(good, planted, known_peaks, false_reject_rate)
    outliers = sorted(sample.name for sample in compress(samples, ~kept))
    summary = {
        "preset": preset,
        "weights": HUB_REPOSITORY if weights is None else Path(weights).name,
        "seed": int(seed),
        "false_reject_rate": float(false_reject_rate),
        "outliers": len(outliers),
        **measure(exits, good, planted, known_peaks),
    }
    notes += [f"{name} looks defective, so the model learned without it." for name in outliers]
    notes += doubtful_images([sample.name for sample in compress(samples, kept)], good, exits)
    notes += missed_defects([sample.name for sample in known], known_peaks, exits)
    notes += advice(summary)
    for note in notes:
        _log.warning("%s", note)
    graphs = stage_graphs(backbone, preparation.tile_wh, whole, units.tolist(), settings.fuse)
    return Model(preparation, exits, graphs, summary, outliers=tuple(outliers), notes=tuple(notes))


def _refuse_overlap(samples: list[Sample], known: list[Sample]) -> None:
    bad = {sample.scaled.tobytes() for sample in known}
    both = [sample.name for sample in samples if sample.scaled.tobytes() in bad]
    if both:
        raise InputError(f"{len(both)} images are given both as good and as known defects, such as {both[0]}")


def _learn_without_outliers(
    learner: Learner, samples: list[Sample], seed: int
) -> tuple[list[Subspace], list[list[Subspace]], Array, Array]:
    """Return the subspaces, those without each fold, which samples were kept, and their out-of-fold maps."""
    features = learner.extract_features([sample.scaled for sample in samples], seed)

    def learn(kept: Array) -> tuple[list[Subspace], list[list[Subspace]], Array, Array]:
        whole, without_fold = learner.learn(features, kept)
        indices = np.flatnonzero(kept)
        maps = learner.stage_maps(
            without_fold, indices % FOLDS, lambda index: samples[indices[index]].scaled, "Scoring held-out images"
        )
        return whole, without_fold, kept, maps

    learned = learn(np.ones(len(samples), bool))
    outliers = find_outliers(learner.peaks(learned[-1], _units(learned[-1])))
    if not outliers.any():
        return learned
    del learned  # The paper's preset cannot afford two sets of subspaces.
    return learn(~outliers)


def _units(good_maps: Array) -> Array:
    """Each stage's median peak on good images, which puts the stages on one scale."""
    return np.asarray(np.maximum(np.median(good_maps.max(axis=(2, 3)), axis=0), 1e-6), np.float64)


def _planted_maps(
    learner: Learner, without_fold: list[list[Subspace]], samples: list[Sample], kept: Array, seed: int
) -> Array:
    """Maps of planted defects, in equal runs of each kind, each from a model that never saw its host image."""
    hosts = np.resize(np.flatnonzero(kept), PLANTED_DEFECTS)
    kinds = np.repeat(list(KINDS), PLANTED_DEFECTS // len(KINDS))

    def plant(index: int) -> Array:
        random = np.random.default_rng([seed, MOST_VIEWS + index])
        return plant_defect(samples[hosts[index]].scaled, kinds[index], random)

    return learner.stage_maps(without_fold, hosts % FOLDS, plant, "Scoring planted defects")
