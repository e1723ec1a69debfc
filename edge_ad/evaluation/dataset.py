"""Find a data set's labelled images, and read their masks."""

import logging
import os
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from edge_ad_runtime.aliases import Array, PathLike
from edge_ad_runtime.errors import FrameError, InputError
from edge_ad_runtime.images import read_image

from ..fitting.roi import has_shape_of
from ..sources.folders import list_images, subfolders

MOST_MASK_CLASSES = 32
GOOD_NAMES = ("ok", "pass", "normal")  # beside any that starts with "good"

_log = logging.getLogger("edge_ad")


@dataclass(frozen=True)
class LabelledImage:
    path: str
    folder: str
    bad: bool
    mask: str | None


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


def read_ground_truth(path: str, source_wh: tuple[int, int]) -> Array:
    mask = np.atleast_3d(read_image(path)).max(axis=2)
    if not has_shape_of(mask, source_wh):
        raise FrameError(f"the mask is {mask.shape[1]} x {mask.shape[0]}, a shape unlike its image's")
    mask = cv2.resize(mask, source_wh, interpolation=cv2.INTER_NEAREST_EXACT)
    # Low values number the kinds of defect, as VisA's do. Half of a high one serves masks blurred by JPEG.
    return np.asarray(mask > (0 if mask.max() <= MOST_MASK_CLASSES else mask.max() / 2))
