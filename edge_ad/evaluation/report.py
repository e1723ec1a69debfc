"""An evaluation as one HTML page that needs no other file, no script and no network."""

import base64
import os
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import cv2
import jinja2
import numpy as np

from edge_ad_runtime.aliases import Array, PathLike
from edge_ad_runtime.errors import InputError
from edge_ad_runtime.pixels import resize

from ..sources.folders import has_image_name
from . import charts
from .results import Evaluation, Judgement

MOST_PICTURES = 12  # of each kind of mistake
CLOSE_CALLS = 4  # shown when there is no mistake of a kind
PICTURE_PIXELS = 640 * 480
WIDE_ASPECT = 3

_pages = jinja2.Environment(
    loader=jinja2.PackageLoader("edge_ad.evaluation", "."), autoescape=True, trim_blocks=True, lstrip_blocks=True
)


class Picture(NamedTuple):
    image: Judgement
    name: str
    jpeg: str  # in base 64
    is_wide: bool


def check_report_path(path: PathLike) -> None:
    """Fail before the work, and never let a forgotten name cost the user an image or a model."""
    file = Path(path)
    if has_image_name(file.name) or file.suffix.lower() == ".ead" or file.is_dir():
        raise InputError(f"expected a file such as report.html for the report, got the image, model or folder {path}")
    file.parent.mkdir(parents=True, exist_ok=True)


def write_report(path: PathLike, evaluation: Evaluation, dataset: str, overlay: Callable[[str], Array]) -> None:
    """`overlay` draws the result for an image's path."""
    good, bad = (
        sorted((image for image in evaluation.images if image.label == label), key=lambda image: sign * image.score)
        for label, sign in (("good", -1), ("bad", 1))
    )
    good_scores, bad_scores = (np.array([image.score for image in images]) for images in (good, bad))

    def pictures(worst_first: list[Judgement], wrong: int) -> list[Picture]:
        shown = worst_first[: min(wrong, MOST_PICTURES) or CLOSE_CALLS]
        return [_picture(image, os.path.relpath(image.source, dataset), overlay(image.source)) for image in shown]

    page = _pages.get_template("report.html").render(
        run=evaluation,
        dataset=dataset,
        histogram=charts.histogram(good_scores, bad_scores, evaluation.threshold),
        roc=charts.roc(good_scores, bad_scores, evaluation.threshold) if good and bad else None,
        exits=charts.exits(evaluation.exits["good"], evaluation.exits["bad"]),
        bad=pictures(bad, evaluation.missed),
        good=pictures(good, evaluation.false_rejects),
    )
    Path(path).write_text(page, encoding="utf-8", errors="backslashreplace")


def _picture(image: Judgement, name: str, overlay: Array) -> Picture:
    height, width = overlay.shape[:2]
    zoom = min((PICTURE_PIXELS / (width * height)) ** 0.5, 1)
    encoded = cv2.imencode(".jpg", resize(overlay, (max(round(zoom * width), 1), max(round(zoom * height), 1))))[1]
    return Picture(image, name, base64.b64encode(encoded.tobytes()).decode(), width > WIDE_ASPECT * height)
