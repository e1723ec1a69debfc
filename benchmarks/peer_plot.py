"""Accuracy against latency, for peers.py."""

from typing import NamedTuple

from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter, ScalarFormatter

OUR_COLOUR, PEER_COLOUR = "#1565c0", "#616161"


class Point(NamedTuple):
    name: str
    ms: float
    auroc: float | None  # None for a model that was only timed
    is_ours: bool


def draw(points, setting, sets, path):
    figure = Figure(figsize=(7, 3.6), dpi=110, layout="constrained")
    axes = figure.subplots()
    lowest = 100 * min(point.auroc for point in points if point.auroc is not None) - 2
    for number, (name, ms, auroc, is_ours) in enumerate(points):
        colour = OUR_COLOUR if is_ours else PEER_COLOUR
        if auroc is None:
            axes.axvline(ms, color=colour, linestyle=":")
            axes.annotate(f"{name}, {ms:.0f} ms ", (ms, lowest + 0.3), ha="right", color=colour)
            continue
        axes.plot(ms, 100 * auroc, "o", color=colour)
        offset = (8, -3) if is_ours and number else (-28, -17)  # Our two points lie close together.
        axes.annotate(f"{name}, {ms:.0f} ms", (ms, 100 * auroc), offset, textcoords="offset points", color=colour)
    times = [point.ms for point in points]
    axes.set(xscale="log", xlim=(min(times) / 1.5, max(times) * 2), ylim=(lowest, 100.6))
    axes.set_xlabel(f"Mean ms from a good frame to its verdict ({setting})")
    axes.set_ylabel(f"Image AUROC, {sets[0] if len(sets) == 1 else f'mean of {len(sets)} sets'}")
    axes.xaxis.set(major_locator=LogLocator(subs=(1, 2, 5)), major_formatter=ScalarFormatter())
    axes.xaxis.set_minor_formatter(NullFormatter())
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(alpha=0.25)
    figure.savefig(path)
