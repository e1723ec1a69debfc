"""Measure a model on labelled images, through the runtime that a line uses."""

import logging
import os
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from edge_ad_runtime.aliases import Array, PathLike
from edge_ad_runtime.errors import FrameError, InputError
from edge_ad_runtime.images import read_image
from edge_ad_runtime.inspector import Inspector
from edge_ad_runtime.model_file import STAGE_COUNT, ModelContents
from edge_ad_runtime.result import utc_now

from .folders import list_images, subfolders
from .metrics import PixelMetrics, auroc
from .overlay import draw_overlay, ring_peak
from .progress import Progress, track
from .report import check_report_path, write_report

MOST_MASK_CLASSES = 32
GOOD_NAMES = ("ok", "pass", "normal")  # beside any that starts with "good"

_log = logging.getLogger("edge_ad")


@dataclass(frozen=True)
class LabelledImage:
    path: str
    folder: str
    bad: bool
    mask: str | None


@dataclass(frozen=True)
class Judgement:
    source: str
    label: str  # "good" or "bad"
    verdict: str
    reason: str | None
    score: float
    stages: int


@dataclass(frozen=True)
class Evaluation:
    """Rates run from 0 to 1, and are None where the data set cannot give them."""

    image_auroc: float | None
    pixel_auroc: float | None
    au_pro: float | None
    false_reject_rate: float | None
    recall: float | None
    good: int
    bad: int
    false_rejects: int
    missed: int
    bad_without_mask: int  # left out of the pixel figures
    exits: dict[str, list[int]]  # for "good" and "bad", how many images left at each stage
    folders: dict[str, dict[str, int]]  # for "good" and "bad", the folders taken as such and their image counts
    all_stages: bool
    threshold: float
    errors: list[str]  # images that could not be judged, which no figure counts, and masks that could not be used
    images: list[Judgement]
    backend: str
    model: str  # its id
    timestamp: str

    @property
    def has_stages(self) -> bool:
        return any(image.stages for image in self.images)


def evaluate(
    model: PathLike | ModelContents,
    dataset: PathLike,
    *,
    all_stages: bool = False,
    exhaustive: bool = False,
    threshold: float = 1.0,
    backend: str = "auto",
    threads: int | None = None,
    progress: Progress | None = None,
    report: PathLike | None = None,
) -> Evaluation:
    """Inspect a data set in the MVTec layout, or one with plain `good` and `bad` folders.

    `report` names an HTML page to write.
    """
    labelled = read_layout(dataset)
    if report is not None:
        check_report_path(report)
    with Inspector(model, backend, threads, threshold) as inspector:
        evaluation = _measure(inspector, labelled, all_stages, exhaustive, threshold, progress)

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
                pixels.add(result.heatmap(), _read_mask(image.mask, result.source_wh))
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
            label: [sum(item.stages == stage + 1 for item in items) for stage in range(STAGE_COUNT)]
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


def read_layout(dataset: PathLike) -> list[LabelledImage]:
    """Label each test image by its folder. One that is not named as good holds defects."""
    root = os.fspath(dataset)
    test = _subfolder(root, "test") or root
    if not (any(map(_holds_good, subfolders(test))) or _subfolder(test, "bad")):
        raise InputError(f"expected test/good and test/<defect>, or good and bad, in {root}")
    truth = _subfolder(test, "ground_truth")
    if truth is None and Path(test).resolve().name.lower() == "test":
        truth = _subfolder(str(Path(test).resolve().parent), "ground_truth")
    masks = {Path(path).relative_to(truth).with_suffix(""): path for path in list_images(truth, True)} if truth else {}

    labelled = []
    for folder in subfolders(test):
        name, bad = Path(folder).name, not _holds_good(folder)
        for path in [] if name.lower() in ("ground_truth", "train") else list_images(folder, recursive=True):
            key = Path(path).relative_to(test).with_suffix("")
            mask = masks.get(key.with_name(f"{key.name}_mask")) or masks.get(key)
            labelled.append(LabelledImage(path, name, bad, mask if bad else None))
    if not labelled:
        raise InputError(f"there are no test images in {root}")
    if masks and not any(image.mask for image in labelled):
        _log.warning("No mask matches an image: expected %s/<defect>/<name>_mask.png.", truth)
    return labelled


def _holds_good(folder: str) -> bool:
    name = Path(folder).name.lower()
    return name.startswith("good") or name in GOOD_NAMES


def _subfolder(folder: str, name: str) -> str | None:
    return next((inner for inner in subfolders(folder) if Path(inner).name.lower() == name), None)


def _read_mask(path: str, source_wh: tuple[int, int]) -> Array:
    mask = np.atleast_3d(read_image(path)).max(axis=2)
    if abs(mask.shape[1] / mask.shape[0] * source_wh[1] / source_wh[0] - 1) > 0.02:
        raise FrameError(f"the mask is {mask.shape[1]} x {mask.shape[0]}, a shape unlike its image's")
    mask = cv2.resize(mask, source_wh, interpolation=cv2.INTER_NEAREST_EXACT)
    # Low values number the kinds of defect, as VisA's do. Half of a high one serves masks blurred by JPEG.
    return np.asarray(mask > (0 if mask.max() <= MOST_MASK_CLASSES else mask.max() / 2))
