"""Fit and calibrate the cascade of one look."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from edge_ad_export.cascade import Look
from edge_ad_export.graphs.backbone import Backbone
from edge_ad_export.graphs.stages import add_stages
from edge_ad_runtime.errors import InputError

from ..workers import Workers
from .calibration import TEMPLATE_SHARE, calibrate
from .dataset import Source
from .folds import are_parts, find_parts
from .normalisation import with_whole_frame
from .preprocessing import TrainingSet, final_preparation
from .presets import Preset
from .sensitivity import catches_gross_defects, smallest_caught
from .summary import copy_notes, image_notes, measure, why_blind
from .training import train
from .validation import Validator


@dataclass(frozen=True, eq=False)
class FittedLook:
    look: Look
    summary: dict[str, Any]
    typical: str  # the name of an image
    outliers: list[str]
    notes: list[str]


def fit_look(
    data: TrainingSet,
    known: Sequence[Source],
    backbone: Backbone,
    preset: Preset,
    false_reject_rate: float,
    workers: Workers,
    seed: int,
) -> FittedLook:
    groups = find_parts(backbone, data.images, workers)
    parts = groups if are_parts(groups) else np.arange(len(groups))
    trained = train(backbone, data, parts, preset, workers, seed)
    kept, names = trained.kept, np.array([source.name for source in data.images.sources], object)
    distinct = len(np.unique(parts[kept]))
    preparation = final_preparation(data, kept, distinct, false_reject_rate, workers, seed)
    growth = np.ones(len(trained.heads))
    if preset.adapts:  # What drift does to the whole frame must not raise the threshold for a local defect.
        growth = Validator(data, trained, seed).growth()
        drifted = trained.scorer.augmented_distances(trained.without_fold, kept)
        trained = replace(trained, fusion=with_whole_frame(trained.fusion, trained.good, drifted, growth))
    validator = Validator(data, trained, seed)
    peaks = validator.peaks(known, preparation, growth, distinct)
    exits, shared_exits = (calibrate(peaks, false_reject_rate * share) for share in (1, 1 - TEMPLATE_SHARE))
    if preset.adapts and not catches_gross_defects(validator, exits):
        raise InputError(why_blind(names[kept], peaks))

    stages = partial(add_stages, backbone=backbone, heads=trained.heads, fusion=trained.fusion)
    summary = data.summary | preparation.summary(smallest_caught(validator, exits)) | measure(exits, peaks)
    notes = [*copy_notes(groups, parts), *image_notes(names, kept, known, peaks, exits)]
    typical = names[kept][peaks.good[:, -1].argmin()]
    return FittedLook(Look(preparation, stages, exits, shared_exits), summary, typical, list(names[~kept]), notes)
