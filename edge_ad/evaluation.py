"""Measure a model on labelled images, through the runtime that a line uses."""

import os
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from edge_ad_runtime.aliases import Array, PathLike
from edge_ad_runtime.errors import FrameError, InputError
from edge_ad_runtime.images import read_image
from edge_ad_runtime.inspector import Inspector
from edge_ad_runtime.model_file import STAGE_COUNT, ModelContents

from .folders import list_images, subfolders
from .metrics import PixelMetrics, auroc
from .progress import Progress, track


@dataclass(frozen=True)
class LabelledImage:
    path: str
    bad: bool
    mask: str | None


@dataclass(frozen=True)
class Judgement:
    source: str
    label: str  # "good" or "bad"
    verdict: str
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
    all_stages: bool
    errors: list[str]  # images that could not be judged, which no figure counts, and masks that could not be used
    images: list[Judgement]


def evaluate(
    model: PathLike | ModelContents,
    dataset: PathLike,
    *,
    all_stages: bool = False,
    threshold: float = 1.0,
    backend: str = "auto",
    threads: int | None = None,
    progress: Progress | None = None,
) -> Evaluation:
    """Inspect a data set in the MVTec layout, or one with plain `good` and `bad` folders."""
    labelled = read_layout(dataset)
    has_masks = any(image.mask for image in labelled)
    pixels = PixelMetrics()
    judgements, errors, masked = [], [], 0
    with Inspector(model, backend, threads, threshold) as inspector:
        for image in track(labelled, len(labelled), "Inspecting", progress):
            try:
                result = inspector.inspect(read_image(image.path), all_stages)
            except FrameError as error:
                errors.append(f"{image.path}: {error}")
                continue
            label = "bad" if image.bad else "good"
            judgements.append(Judgement(image.path, label, result.verdict, result.score, result.stages))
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
        all_stages=all_stages,
        errors=errors,
        images=judgements,
    )


def read_layout(dataset: PathLike) -> list[LabelledImage]:
    """Label each test image by its folder: `good` is good, and every folder beside it is a kind of defect."""
    root = os.fspath(dataset)
    test = _named_subfolders(root).get("test", root)
    classes = _named_subfolders(test)
    if "good" not in classes and "bad" not in classes:
        raise InputError(f"expected test/good and test/<defect>, or good and bad, in {root}")
    truth = classes.pop("ground_truth", None)
    if truth is None and Path(test).resolve().name.lower() == "test":
        truth = _named_subfolders(str(Path(test).resolve().parent)).get("ground_truth")
    classes.pop("train", None)
    if "bad" in classes and test == root and Path(root).resolve().name.lower() != "test":
        # In the plain layout, other folders may hold anything, such as saved overlays.
        classes = {name: folder for name, folder in classes.items() if name in ("good", "bad")}
    masks = {Path(path).relative_to(truth).with_suffix(""): path for path in list_images(truth, True)} if truth else {}

    labelled = []
    for name, folder in classes.items():
        for path in list_images(folder, recursive=True):
            key = Path(path).relative_to(test).with_suffix("")
            mask = masks.get(key.with_name(f"{key.name}_mask")) or masks.get(key)
            labelled.append(LabelledImage(path, name != "good", None if name == "good" else mask))
    if not labelled:
        raise InputError(f"there are no test images in {root}")
    return labelled


def _named_subfolders(folder: str) -> dict[str, str]:
    return {Path(inner).name.lower(): inner for inner in subfolders(folder)}


def _read_mask(path: str, source_wh: tuple[int, int]) -> Array:
    mask = np.atleast_3d(read_image(path)).max(axis=2)
    if abs(mask.shape[1] / mask.shape[0] * source_wh[1] / source_wh[0] - 1) > 0.02:
        raise FrameError(f"the mask is {mask.shape[1]} x {mask.shape[0]}, a shape unlike its image's")
    mask = cv2.resize(mask, source_wh, interpolation=cv2.INTER_NEAREST_EXACT)
    # Half of the highest value serves masks of 0 and 1, of 0 and 255, and those blurred by JPEG.
    return np.asarray(mask > mask.max() / 2)
