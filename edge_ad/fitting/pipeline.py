"""Good images in, a calibrated model out."""

import logging
import math
from collections.abc import Sequence
from dataclasses import replace
from itertools import compress
from pathlib import Path

import numpy as np

from edge_ad_export.graphs.stages import Subspace, stage_graphs
from edge_ad_export.weights import HUB_REPOSITORY, load_backbone
from edge_ad_runtime.aliases import Array, PathLike
from edge_ad_runtime.backends.cpu import CpuBackend
from edge_ad_runtime.errors import InputError
from edge_ad_runtime.model_file import STAGE_COUNT, Cascade
from edge_ad_runtime.preparation import Preparation
from edge_ad_runtime.probes import make_probe_frames
from edge_ad_runtime.threads import choose_threads

from ..model import Model
from ..progress import ProgressOption
from ..workers import Workers, start_workers
from .calibration import COLOUR_SHARE, DEFAULT_RATE, TEMPLATE_SHARE, calibrate, check_rate, find_outliers
from .cross_validation import FOLDS, Learner
from .dataset import Images, Sample, Source, check_good, gather, load_samples, survey
from .normalisation import evenly_unusual, stage_dampings, stage_units
from .prepared_images import Gallery, load_gallery
from .preprocessing import ALIGN_CHOICES, Staged, final_preparation, stage_images
from .presets import Preset, find_preset, tiles_in
from .resolution import Framer
from .roi import encode_mask, read_roi, to_roi
from .stress_test import Rehearsal
from .summary import advice, doubtful_images, measure, missed_defects

MOST_TILES_AT_ONCE = 64  # The network takes about 20 MB a tile, for each thread that runs it.

_log = logging.getLogger("edge_ad")


def fit(
    images: Images,
    *,
    false_reject_rate: float = DEFAULT_RATE,
    defects: Images | None = None,
    align: str = "auto",
    roi: PathLike | Array | Sequence[int] | None = None,
    min_defect: float | None = None,
    preset: str = "default",
    weights: PathLike | None = None,
    seed: int = 0,
    threads: int | None = None,
    progress: ProgressOption = "stderr",
) -> Model:
    """Learn what good parts look like from a folder, paths or arrays.

    `defects` are known bad parts. They are not learned from: they can only lower the threshold and tighten the
    early exits. `roi` is what is inspected: a box (x, y, width, height), or the white of a mask. `min_defect` is the
    side in source pixels of the smallest defect that matters. What the user should know is logged as warnings, and
    kept in the model's `notes`.
    """
    check_rate(false_reject_rate)
    if seed < 0:
        raise InputError(f"expected a seed of 0 or more, got {seed}")
    if align not in ALIGN_CHOICES:
        raise InputError(f"expected one of {', '.join(ALIGN_CHOICES)} for align, got {align!r}")
    if min_defect is not None and not 0 < min_defect < math.inf:
        raise InputError(f"expected a min-defect above 0, in pixels, got {min_defect}")
    settings = find_preset(preset)
    if not settings.adapts and (align in ("shift", "rotate") or roi is not None or min_defect is not None):
        raise InputError(f"the preset {preset} has a fixed input: it takes no alignment, ROI or min-defect")
    notes: list[str] = []
    good_sources = gather(images, notes)
    defect_sources = None if defects is None else gather(defects, notes, recursive=True)
    threads = choose_threads(threads)

    with start_workers(threads, progress) as workers:
        base = survey(good_sources, settings, workers)
        mask = None if roi is None else read_roi(roi, base.frame_wh)
        backbone = load_backbone(weights).pruned()
        framer, samples = _check_images(good_sources, base, mask, min_defect, settings, workers, notes)
        known = [] if defect_sources is None else _check_defects(defect_sources, framer.base, samples, workers, notes)
        sources = [samples[index].source for index in np.random.default_rng(seed).permutation(len(samples))]
        staged = stage_images(sources, framer, align, settings, backbone, workers, seed, notes)

    tiles = tiles_in(staged.gallery.preparation.tile_wh)
    with start_workers(max(min(threads, int(MOST_TILES_AT_ONCE / tiles)), 1), progress) as workers:
        learner = Learner(backbone, staged.gallery.preparation, settings, workers)
        whole, without_fold, kept, good_maps = _learn_without_outliers(learner, staged, seed)
        preparation = final_preparation(staged, kept, COLOUR_SHARE * false_reject_rate, workers, seed)
        dampings = stage_dampings(good_maps) if staged.is_texture else None
        units = stage_units(good_maps if dampings is None else good_maps * dampings)
        good = learner.peaks(good_maps, units, dampings)
        rehearsal = Rehearsal(learner, staged, without_fold, kept, units, dampings, seed)
        planted = rehearsal.planted_peaks()
        growth = rehearsal.growth(good) if settings.adapts else np.ones(STAGE_COUNT)
        if dampings is not None:  # Dampings that saw an image flatter it, and would set the threshold too low.
            folds = np.arange(len(good)) % FOLDS
            for fold in np.unique(folds):
                others = stage_dampings(good_maps[folds != fold])
                good[folds == fold] = learner.peaks(good_maps[folds == fold], units, others)
        known_peaks = np.empty((0, STAGE_COUNT))
        if known:
            bad = load_gallery(known, preparation, workers, "Preparing known defects")
            maps = learner.stage_maps([whole], np.zeros(len(bad), int), bad.view, "Scoring known defects")
            known_peaks = learner.peaks(maps, units, dampings)
            known_peaks[[_fails_outright(bad, index) for index in range(len(bad))]] = np.inf

    exits = calibrate(good, planted, known_peaks, false_reject_rate, growth)
    shared_exits = calibrate(good, planted, known_peaks, false_reject_rate * (1 - TEMPLATE_SHARE), growth)
    outliers = sorted(source.name for source in compress(sources, ~kept))
    summary = {
        "preset": preset,
        "weights": HUB_REPOSITORY if weights is None else Path(weights).name,
        "seed": int(seed),
        "false_reject_rate": float(false_reject_rate),
        "min_defect": None if min_defect is None else float(min_defect),
        "outliers": len(outliers),
        **staged.summary,
        **measure(exits, good, planted, known_peaks),
    }
    notes += [f"{name} looks defective, so the model learned without it." for name in outliers]
    notes += doubtful_images([source.name for source in compress(sources, kept)], good, exits)
    notes += missed_defects([source.name for source in known], known_peaks, exits)
    notes += advice(summary)
    for note in notes:
        _log.warning("%s", note)
    graphs = stage_graphs(backbone, preparation.tile_wh, whole, units.tolist(), settings.fuse, dampings)
    probe_frames = make_probe_frames(CpuBackend(graphs, preparation, threads=1), preparation, STAGE_COUNT)
    cascade = Cascade(preparation, exits, graphs, shared_exits, probe_frames)
    given_roi = None if mask is None else encode_mask(mask)
    return Model(
        cascade, summary, given_roi=given_roi, outliers=tuple(outliers), notes=tuple(notes), inherits_templates=True
    )


def _check_images(
    sources: list[Source],
    base: Preparation,
    mask: Array | None,
    min_defect: float | None,
    preset: Preset,
    workers: Workers,
    notes: list[str],
) -> tuple[Framer, list[Sample]]:
    roi = None
    if mask is not None:
        roi = to_roi(mask, base.frame_wh)
        base = replace(base, crop=roi.crop)
    if preset.adapts:
        base = Framer(replace(base, quick_resize=True), roi, min_defect).unaligned()
    base, samples = check_good(sources, base, workers, notes)
    return Framer(base, roi, min_defect), samples


def _check_defects(
    sources: list[Source], preparation: Preparation, good: list[Sample], workers: Workers, notes: list[str]
) -> list[Source]:
    known, problems = load_samples(sources, preparation, workers, "Reading known defects")
    if not known:
        raise InputError(f"no known defect can be used: {problems[0] if problems else 'none was given'}")
    notes += [f"Skipped the known defect {problem}." for problem in problems]
    bad = {sample.digest for sample in known}
    both = [sample.source.name for sample in good if sample.digest in bad]
    if both:
        raise InputError(f"{len(both)} images are given both as good and as known defects, such as {both[0]}")
    return [sample.source for sample in known]


def _fails_outright(gallery: Gallery, index: int) -> bool:
    """Whether presence, pose or colour rejects the image, so that the cascade's threshold need not."""
    preparation, match, look = gallery.preparation, gallery.matches[index], gallery.view(index).look
    discoloured = preparation.appearance and look and preparation.appearance.tint_scores(look).max() > 1
    return bool(discoloured or preparation.fault(match, look))


def _learn_without_outliers(
    learner: Learner, staged: Staged, seed: int
) -> tuple[list[Subspace], list[list[Subspace]], Array, Array]:
    """Return the subspaces, those without each fold, which images were kept, and their out-of-fold maps."""
    features = learner.extract_features(staged.gallery, staged.augmentation, seed)

    def learn(kept: Array) -> tuple[list[Subspace], list[list[Subspace]], Array, Array]:
        whole, without_fold = learner.learn(features, kept, staged.is_texture)
        indices = np.flatnonzero(kept)
        maps = learner.stage_maps(
            without_fold, indices % FOLDS, lambda index: staged.gallery.view(indices[index]), "Scoring held-out images"
        )
        return whole, without_fold, kept, maps

    kept = staged.has_part.copy()
    learned = learn(kept)
    peaks = learner.peaks(learned[-1], stage_units(learned[-1]))
    outliers = find_outliers(peaks)
    if learner.preset.adapts and not staged.is_texture:  # On a texture, odd all over is the wrong material.
        outliers &= ~evenly_unusual(learned[-1], peaks[:, -1])
    if not outliers.any():
        return learned
    del learned  # The paper's preset cannot afford two sets of subspaces.
    kept[np.flatnonzero(kept)[outliers]] = False
    return learn(kept)
