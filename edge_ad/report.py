"""An evaluation as one HTML page that needs no other file, no script and no network."""

import base64
import os
from collections.abc import Callable
from html import escape
from pathlib import Path
from typing import TYPE_CHECKING

import cv2
import numpy as np

from edge_ad_runtime.aliases import Array, PathLike
from edge_ad_runtime.errors import InputError
from edge_ad_runtime.pixels import resize

from . import charts
from .folders import has_image_name

if TYPE_CHECKING:
    from .evaluation import Evaluation, Judgement

MOST_PICTURES = 12  # of each kind of mistake
CLOSE_CALLS = 4  # shown when there is no mistake of a kind
PICTURE_PIXELS = 640 * 480
WIDE_ASPECT = 3

STYLE = """
body { font: 15px/1.45 system-ui, sans-serif; color: #1d2530; margin: 0 auto; padding: 24px; max-width: 1240px }
h1 { font-size: 24px; margin: 0 } h2 { font-size: 17px; margin: 28px 0 4px }
p, li, figcaption { color: #505c6b; margin: 4px 0; overflow-wrap: anywhere }
dl { display: flex; flex-wrap: wrap; gap: 12px; margin: 20px 0 0 }
dl div { background: #f1f4f8; border-radius: 6px; padding: 10px 16px; min-width: 130px }
dt, dd small { color: #505c6b; font-size: 13px; font-weight: 400 } dd { font-size: 26px; font-weight: 600; margin: 0 }
.charts, .pictures { display: grid; gap: 8px 20px; grid-template-columns: repeat(auto-fill, minmax(280px, 1fr)) }
.charts { grid-template-columns: repeat(auto-fit, minmax(320px, 1fr)) } svg { max-width: 560px }
figure { margin: 8px 0 } figure.wide { grid-column: 1 / -1 } img { max-width: 100%; max-height: 480px; display: block }
figcaption { font-size: 13px } figcaption b { color: #1d2530 }
text { font-size: 13px; fill: #505c6b } .grid { stroke: #dde2e9 }
.good { fill: #1f77b4; color: #1f77b4 } .bad { fill: #d9480f; color: #d9480f } rect { fill-opacity: .7 }
.threshold { stroke: #1d2530; stroke-dasharray: 4 3 } .curve { fill: none; stroke: #1d2530; stroke-width: 2 }
.point { fill: #d9480f }
"""
LEGEND = '<b class="good">■ good parts</b> <b class="bad">■ bad parts</b>'


def check_report_path(path: PathLike) -> None:
    """Fail before the work, and never let a forgotten name cost the user an image or a model."""
    file = Path(path)
    if has_image_name(file.name) or file.suffix.lower() == ".ead" or file.is_dir():
        raise InputError(f"expected a file such as report.html for the report, got the image, model or folder {path}")
    file.parent.mkdir(parents=True, exist_ok=True)


def write_report(path: PathLike, evaluation: "Evaluation", dataset: str, overlay: Callable[[str], Array]) -> None:
    """`overlay` draws the result for an image's path."""
    good, bad = (
        sorted((item for item in evaluation.images if item.label == label), key=lambda item: sign * item.score)
        for label, sign in (("good", -1), ("bad", 1))
    )
    stages = "all four stages" if evaluation.all_stages else "early exit"
    stages = stages if evaluation.has_stages else "templates alone"
    folders = "; ".join(
        f"{label}: {', '.join(f'{name} ({count})' for name, count in names.items()) or 'none'}"
        for label, names in evaluation.folders.items()
    )
    body = [
        f"<h1>Evaluation of {escape(dataset)}</h1>",
        f"<p>With {stages}, at a threshold of {evaluation.threshold:g}. Taken as {escape(folders)}.</p>",
        f"<p>Model {evaluation.model}, evaluated at {evaluation.timestamp}.</p>",
        _figures(evaluation),
        _errors(evaluation.errors),
        _charts(evaluation, *(np.array([item.score for item in items]) for items in (good, bad))),
        _gallery("Missed defects", bad, evaluation.missed, "lowest", dataset, overlay),
        _gallery("False rejects", good, evaluation.false_rejects, "highest", dataset, overlay),
    ]
    page = (
        '<!doctype html>\n<html lang="en"><head><meta charset="utf-8">'
        '<meta name="viewport" content="width=device-width, initial-scale=1">'
        """<meta http-equiv="Content-Security-Policy" content="default-src 'none'; img-src data:; """
        """style-src 'unsafe-inline'">"""
        f"<title>edge-ad: {escape(dataset)}</title><style>{STYLE}</style></head>\n<body>\n"
        + "\n".join(body)
        + "\n</body></html>\n"
    )
    Path(path).write_text(page, encoding="utf-8", errors="backslashreplace")


def _figures(evaluation: "Evaluation") -> str:
    rates = [
        ("Recall", evaluation.recall, f"{evaluation.bad - evaluation.missed} of {evaluation.bad}"),
        ("False rejects", evaluation.false_reject_rate, f"{evaluation.false_rejects} of {evaluation.good}"),
        ("Image AUROC", evaluation.image_auroc, ""),
        ("Pixel AUROC", evaluation.pixel_auroc, ""),
        ("AU-PRO", evaluation.au_pro, ""),
    ]
    cells = (
        f"<div><dt>{name}</dt><dd>{rate:.1%} <small>{counts}</small></dd></div>"
        for name, rate, counts in rates
        if rate is not None
    )
    return f"<dl>{''.join(cells)}</dl>"


def _errors(errors: list[str]) -> str:
    items = "".join(f"<li>{escape(error)}</li>" for error in errors)
    return items and f'<h2 class="bad">Left out of the figures: {len(errors)}</h2><ul>{items}</ul>'


def _charts(evaluation: "Evaluation", good: Array, bad: Array) -> str:
    curve = "<p>It needs both good and bad images.</p>"
    if len(good) and len(bad):
        curve = "<p>The dot is the threshold.</p>" + charts.roc(good, bad, evaluation.threshold)
    panels = {
        "Scores": f"<p>{LEGEND}</p>" + charts.histogram(good, bad, evaluation.threshold),
        "ROC": curve,
    }
    if evaluation.has_stages:
        panels["Exits per stage"] = f"<p>{LEGEND}</p>" + charts.exits(evaluation.exits["good"], evaluation.exits["bad"])
    sections = "".join(f"<section><h2>{title}</h2>{panel}</section>" for title, panel in panels.items())
    return f'<div class="charts">{sections}</div>'


def _gallery(
    title: str, worst_first: list["Judgement"], wrong: int, end: str, dataset: str, overlay: Callable[[str], Array]
) -> str:
    if not worst_first:
        return ""
    shown = worst_first[: min(wrong, MOST_PICTURES) or CLOSE_CALLS]
    note = f"The {len(shown)} with the {end} scores." if wrong > len(shown) else ""
    note = note if wrong else "These were judged right, and came closest to the threshold."
    note += " A ring marks where a part that passed scored highest." if shown[0].verdict == "good" else ""
    figures = "".join(_figure(item, os.path.relpath(item.source, dataset), overlay(item.source)) for item in shown)
    return f'<h2>{title}: {wrong or "none"}</h2><p>{note}</p><div class="pictures">{figures}</div>'


def _figure(item: "Judgement", name: str, picture: Array) -> str:
    height, width = picture.shape[:2]
    stage = f", stage {item.stages}" if item.stages else ""
    zoom = min((PICTURE_PIXELS / (width * height)) ** 0.5, 1)
    encoded = cv2.imencode(".jpg", resize(picture, (max(round(zoom * width), 1), max(round(zoom * height), 1))))[1]
    return (
        f'<figure class="{"wide" if width > WIDE_ASPECT * height else ""}">'
        f'<img alt="{item.label} part, judged {item.verdict}" '
        f'src="data:image/jpeg;base64,{base64.b64encode(encoded.tobytes()).decode()}">'
        f"<figcaption><b>{item.score:.2f}</b>, {item.reason or 'good'}{stage}<br>"
        f"<bdi>{escape(name)}</bdi></figcaption></figure>"
    )
