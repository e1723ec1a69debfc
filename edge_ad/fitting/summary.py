"""What fitting tells the user: how the model did on images it had not seen, and what to do about it."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import scipy.special

from edge_ad_runtime.aliases import Array
from edge_ad_runtime.program import Exits

from .calibration import MOST_REJECTS_FOR_DEFECTS, Peaks, replay
from .dataset import Source
from .synthetic_defects import KINDS

WEAK_BELOW = 0.5  # the share of planted defects caught
MOST_NAMED = 5
RANGE_MISSES = 0.005  # the chance that the true false-reject rate lies beyond either end of its range
FEW_PARTS = 20
OWN_TO_A_LOOK = ("images", "align", "align_trial", "measures_angle")


def measure(exits: tuple[Exits, ...], peaks: Peaks) -> dict[str, Any]:
    """Counts, which add up over looks."""
    good, planted, known, _, parts, outliers = peaks
    good_scores, good_stages = replay(good, exits)
    caught_by_kind = (replay(planted, exits)[0] > 1).reshape(len(KINDS), -1).sum(axis=1)
    return {
        "images": len(good),
        "parts": parts or len(good),
        "outliers": outliers,
        "held_out_rejects": int((good_scores > 1).sum()),
        "held_out_exits": np.bincount(good_stages - 1, minlength=len(exits)).tolist(),
        "planted_defects": len(planted),
        "planted_caught": int(caught_by_kind.sum()),
        "planted_caught_by_kind": dict(zip(KINDS, caught_by_kind.tolist(), strict=True)),
        "known_defects": len(known),
        "known_caught": int((replay(known, exits)[0] > 1).sum()),
    }


def combine(looks: Sequence[dict[str, Any]]) -> dict[str, Any]:
    """The summary of a model from those of its looks. Its alignment is the first one's."""

    def combined(name: str, values: list[Any]) -> Any:
        if name.startswith("visible_defect"):
            return None if None in values else max(values)
        if name in OWN_TO_A_LOOK[1:]:
            return values[0]
        if isinstance(values[0], dict):
            return {key: sum(each[key] for each in values) for key in values[0]}
        return np.sum(values, axis=0).tolist()

    summary = {name: combined(name, [look[name] for look in looks]) for name in looks[0]}
    summary["looks"] = [{name: look[name] for name in OWN_TO_A_LOOK} for look in looks]
    return summary | {"expected_false_rejects": expected_rate(summary)}


def expected_rate(summary: dict[str, Any]) -> list[float]:
    """Clopper and Pearson's range. Near-copies count once, and at the upper end the images left out were good."""
    rejects, outliers, images = (summary[name] for name in ("held_out_rejects", "outliers", "images"))
    weight = summary["parts"] / images
    least, most, passed = weight * rejects, weight * (rejects + outliers), weight * (images - rejects)
    low = scipy.special.betaincinv(least, passed + 1, RANGE_MISSES) if rejects else 0
    high = scipy.special.betaincinv(most + 1, passed, 1 - RANGE_MISSES) if passed else 1
    return [math.floor(1000 * low) / 1000, math.ceil(1000 * high) / 1000]


def look_notes(looks: Sequence[tuple[int, str]]) -> list[str]:
    """From each look's number of images, and the name of one."""
    if len(looks) == 1:
        return []
    listed = "; ".join(f"{count} images like {name}" for count, name in looks)
    return [f"Found {len(looks)} looks: {listed}. All of them pass as good, so remove any that should not."]


def copy_notes(groups: Array, parts: Array) -> list[str]:
    """`groups` are those of near-copies, and `parts` the same if they were taken for parts."""
    count, distinct = len(groups), len(np.unique(groups))
    if distinct > count / 2:
        return []
    if parts is groups:
        return [f"The {count} images show only {distinct} distinct parts. More parts would help, and more frames not."]
    return [
        f"The {count} images fall into {distinct} groups of near-copies. If each group is one part, new parts will "
        "be rejected far more often than is said here: give images of more parts."
    ]


def why_blind(names: Array, peaks: Peaks) -> str:
    worst = ", ".join(names[np.argsort(-peaks.good[:, -1])[:MOST_NAMED]])
    more = f" {peaks.parts} distinct parts may also be too few: give {FEW_PARTS} or more." * (
        (peaks.parts or len(names)) < FEW_PARTS
    )
    return (
        "the good images differ so much from each other that the model would pass even gross defects. Remove those "
        f"that show a defect or another scene, beginning with {worst}; or inspect only what stays the same, with a "
        f"region of interest.{more}"
    )


def image_notes(
    names: Array, kept: Array, known: Sequence[Source], peaks: Peaks, exits: tuple[Exits, ...]
) -> list[str]:
    return [
        *(f"{name} looks defective, so the model learned without it." for name in sorted(names[~kept])),
        *_doubtful_images(list(names[kept]), peaks.good, exits),
        *_missed_defects([source.name for source in known], peaks.known_defects, exits),
    ]


def _doubtful_images(names: list[str], good: Array, exits: tuple[Exits, ...]) -> list[str]:
    """A faint defect scores like an unusual good part, and only the user can tell which it is."""
    scores, _ = replay(good, exits)
    worst = [f"{names[index]} ({scores[index]:.2f})" for index in np.argsort(-scores)[:MOST_NAMED] if scores[index] > 1]
    if not worst:
        return []
    return [f"Unusual, but kept: {', '.join(worst)}. If one shows a defect, remove it and fit again."]


def _missed_defects(names: list[str], known: Array, exits: tuple[Exits, ...]) -> list[str]:
    return [
        f"The known defect {name} is called good (score {score:.2f}): "
        f"catching it would reject more than {MOST_REJECTS_FOR_DEFECTS:.0%} of good parts."
        for name, score in zip(names, replay(known, exits)[0], strict=True)
        if score <= 1
    ]


def advice(summary: dict[str, Any]) -> list[str]:
    images, rejects, rate = summary["images"], summary["held_out_rejects"], summary["false_reject_rate"]
    caught, planted = summary["planted_caught"], summary["planted_defects"]
    lines = []
    if (summary["parts"] + summary["outliers"]) * rate < 1:
        lines.append(
            f"{summary['parts']} parts are too few for a false-reject rate of {100 * rate:g}%, so expect more "
            f"rejects. Give {math.ceil(1 / rate)} or more."
        )
    if rejects and scipy.special.bdtrc(rejects - 1, images, rate) < 0.05:  # more than chance explains
        lines.append(
            f"{rejects} of {images} held-out images were rejected, which is more than {100 * rate:g}%. Some may show "
            "defects: look at the unusual ones, remove those that do, and add more good parts like the others."
        )
    asked, visible = summary["min_defect"], summary["visible_defect"]
    if asked and visible and math.ceil(asked) < visible:
        lines.append(
            f"Defects smaller than {visible} px may be missed, though {asked:g} px was asked for. "
            "A smaller min-defect or a closer view would help."
        )
    if caught < WEAK_BELOW * planted:
        lines.append(
            f"The model is weak on small defects: it caught {caught} of {planted} planted ones. "
            "More images, a closer view or a region of interest would help."
        )
    return lines
