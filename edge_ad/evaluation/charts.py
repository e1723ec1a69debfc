"""The report's charts, as inline SVG."""

import math
from collections.abc import Sequence

import numpy as np

from edge_ad_runtime.aliases import Array

WIDTH, HEIGHT = 460, 280
LEFT, RIGHT, TOP, BOTTOM = 56, 436, 24, 232
BINS = 40


def histogram(good: Array, bad: Array, threshold: float) -> str:
    """Scores on a log axis, since bad parts reach many times the threshold. A bin ends exactly at the threshold."""
    good, bad = (np.log2(np.maximum(scores / threshold, 1e-2)) for scores in (good, bad))
    every = np.concatenate([good, bad, [-0.25, 0.25]])
    width = float(np.ptp(every)) / BINS
    edges = width * np.arange(math.ceil(every.min() / width) - 1, math.ceil(every.max() / width) + 1)
    counts = [np.bincount(np.searchsorted(edges[1:-1], scores), minlength=len(edges) - 1) for scores in (good, bad)]
    most = 2 * math.ceil(max(int(np.max(counts)), 1) / 2)

    def across(log_score: float) -> float:
        return _x((log_score - edges[0]) / (edges[-1] - edges[0]))

    marks = [
        f'<rect class="{label}" x="{across(start):.1f}" y="{_y(count / most):.1f}" '
        f'width="{across(start + width) - across(start) - 1:.1f}" height="{BOTTOM - _y(count / most):.1f}"/>'
        for label, label_counts in zip(("good", "bad"), counts, strict=True)
        for start, count in zip(edges, label_counts, strict=False)
        if count
    ]
    marks.append(f'<path class="threshold" d="M{across(0):.1f} {TOP - 4}V{BOTTOM}"/>')
    marks.append(_text(across(0), TOP - 9, f"threshold {threshold:g}"))
    spacing = 2.0 ** math.ceil(math.log2((edges[-1] - edges[0]) / 7))
    ticks = spacing * np.arange(math.ceil(edges[0] / spacing), math.floor(edges[-1] / spacing) + 1)
    x_ticks = [(across(tick), f"{threshold * 2**tick:.3g}") for tick in ticks]
    y_ticks = [(_y(share), f"{share * most:.0f}") for share in (0, 0.5, 1)]
    return _chart("Histogram of scores", marks, x_ticks, y_ticks, "Score", "Images")


def roc(good: Array, bad: Array, threshold: float) -> str:
    levels = np.concatenate([np.unique(np.concatenate([good, bad]))[::-1], [-np.inf, threshold]])
    rejected, caught = (1 - np.searchsorted(np.sort(scores), levels, "right") / len(scores) for scores in (good, bad))
    points = " ".join(f"{_x(x):.1f},{_y(y):.1f}" for x, y in zip(rejected[:-1], caught[:-1], strict=True))
    marks = [
        f'<polyline class="curve" points="{points}"/>',
        f'<circle class="point" cx="{_x(rejected[-1]):.1f}" cy="{_y(caught[-1]):.1f}" r="5"/>',
    ]
    x_ticks, y_ticks = ([(place(share / 4), f"{25 * share}%") for share in range(5)] for place in (_x, _y))
    return _chart("ROC curve", marks, x_ticks, y_ticks, "Good parts rejected", "Bad parts caught")


def exits(good: Sequence[int], bad: Sequence[int]) -> str:
    most = 2 * math.ceil(0.55 * max(*good, *bad, 1))
    x_ticks = [(_x((stage + 0.5) / len(good)), str(stage + 1)) for stage in range(len(good))]
    marks = []
    for label, counts, offset in (("good", good, -33), ("bad", bad, 1)):
        for (x, _), count in zip(x_ticks, counts, strict=True):
            top = _y(count / most)
            marks.append(
                f'<rect class="{label}" x="{x + offset}" y="{top:.1f}" width="32" height="{BOTTOM - top:.1f}"/>'
            )
            marks.append(_text(x + offset + 16, top - 4, str(count)))
    y_ticks = [(_y(share), f"{share * most:.0f}") for share in (0, 0.5, 1)]
    return _chart("Images that left at each stage", marks, x_ticks, y_ticks, "Last stage run", "Images")


def _x(share: float) -> float:
    return LEFT + share * (RIGHT - LEFT)


def _y(share: float) -> float:
    return BOTTOM - share * (BOTTOM - TOP)


def _text(x: float, y: float, words: str, anchor: str = "middle") -> str:
    return f'<text x="{x:.1f}" y="{y:.1f}" text-anchor="{anchor}">{words}</text>'


def _chart(
    title: str,
    marks: list[str],
    x_ticks: list[tuple[float, str]],
    y_ticks: list[tuple[float, str]],
    x_name: str,
    y_name: str,
) -> str:
    parts = [
        f'<path class="grid" d="M{LEFT} {y:.1f}H{RIGHT}"/>' + _text(LEFT - 6, y + 4, name, "end") for y, name in y_ticks
    ]
    parts += [_text(x, BOTTOM + 17, name) for x, name in x_ticks]
    parts.append(_text(_x(0.5), HEIGHT - 8, x_name))
    parts.append(f'<g transform="rotate(-90)">{_text(-_y(0.5), 11, y_name)}</g>')
    return f'<svg viewBox="0 0 {WIDTH} {HEIGHT}" role="img" aria-label="{title}">{"".join(parts + marks)}</svg>'
