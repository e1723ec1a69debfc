"""Measure a model on labelled images, through the runtime that a line uses."""

import os
from collections import Counter

import numpy as np

from edge_ad_export.graphs.backbone import TAPS
from edge_ad_runtime.aliases import Array, PathLike
from edge_ad_runtime.errors import FrameError
from edge_ad_runtime.images import read_image
from edge_ad_runtime.inspector import Inspector
from edge_ad_runtime.model_file import ModelContents
from edge_ad_runtime.result import utc_now

from ..progress import Progress, ProgressOption, reporting, track
from .dataset import LabelledImage, read_ground_truth, read_layout
from .metrics import PixelMetrics, auroc
from .overlay import draw_overlay, ring_peak
from .report import check_report_path, write_report
from .results import Evaluation, Judgement


def evaluate(
    model: PathLike | ModelContents,
    dataset: PathLike,
    *,
    all_stages: bool = False,
    exhaustive: bool = False,
    threshold: float = 1.0,
    backend: str = "auto",
    threads: int | None = None,
    progress: ProgressOption = None,
    report: PathLike | None = None,
) -> Evaluation:
    """Inspect a data set in the MVTec layout, or one with plain `good` and `bad` folders.

    `report` names an HTML page to write.
    """
    labelled = read_layout(dataset)
    if report is not None:
        check_report_path(report)
    with Inspector(model, backend, threads, threshold) as inspector:
        with reporting(progress, f"Inspecting {len(labelled)} images") as shown:
            evaluation = _measure(inspector, labelled, all_stages, exhaustive, threshold, shown)

        def overlay(path: str) -> Array:
            frame = read_image(path)
            result = inspector.inspect(frame, all_stages, exhaustive)
            picture = draw_overlay(frame, result)
            return picture if result.defective else ring_peak(picture, result)

        if report is not None:
            write_report(report, evaluation, os.fspath(dataset), overlay)
    return evaluation


def _measure(
    inspector: Inspector,
    labelled: list[LabelledImage],
    all_stages: bool,
    exhaustive: bool,
    threshold: float,
    progress: Progress | None,
) -> Evaluation:
    has_masks = any(image.mask for image in labelled)
    pixels = PixelMetrics()
    judgements, errors, masked = [], [], 0
    for image in track(labelled, len(labelled), "Inspecting", progress):
        try:
            result = inspector.inspect(read_image(image.path), all_stages, exhaustive)
        except FrameError as error:
            errors.append(f"{image.path}: {error}")
            continue
        label = "bad" if image.bad else "good"
        judgements.append(Judgement(image.path, label, result.verdict, result.reason, result.score, result.stages))
        if image.mask:
            try:
                pixels.add(result.heatmap(), read_ground_truth(image.mask, result.source_wh))
                masked += 1
            except FrameError as error:
                errors.append(f"{image.mask}: {error}")
        elif has_masks and not image.bad:
            pixels.add(result.heatmap(), np.zeros(result.source_wh[::-1], bool))

    good, bad = ([item for item in judgements if item.label == label] for label in ("good", "bad"))
    good_scores, bad_scores = (np.array([item.score for item in items]) for items in (good, bad))
    false_rejects = sum(item.verdict != "good" for item in good)
    missed = sum(item.verdict == "good" for item in bad)
    return Evaluation(
        image_auroc=auroc(good_scores, bad_scores) if good and bad else None,
        pixel_auroc=pixels.auroc(),
        au_pro=pixels.au_pro(),
        false_reject_rate=false_rejects / len(good) if good else None,
        recall=1 - missed / len(bad) if bad else None,
        good=len(good),
        bad=len(bad),
        false_rejects=false_rejects,
        missed=missed,
        bad_without_mask=len(bad) - masked,
        exits={
            label: [sum(item.stages == stage + 1 for item in items) for stage in range(len(TAPS))]
            for label, items in (("good", good), ("bad", bad))
        },
        folders={
            label: dict(Counter(image.folder for image in labelled if image.bad == (label == "bad")))
            for label in ("good", "bad")
        },
        all_stages=all_stages,
        threshold=threshold,
        errors=errors,
        images=judgements,
        backend=inspector.backend,
        model=inspector.model_id,
        timestamp=utc_now(),
    )
