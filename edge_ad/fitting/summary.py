"""What fitting tells the user: how the model did on images it had not seen, and what to do about it."""

import math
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


def measure(exits: tuple[Exits, ...], peaks: Peaks) -> dict[str, Any]:
    good, planted, known, _ = peaks
    good_scores, good_stages = replay(good, exits)
    caught_by_kind = (replay(planted, exits)[0] > 1).reshape(len(KINDS), -1).sum(axis=1)
    return {
        "images": len(good),
        "held_out_rejects": int((good_scores > 1).sum()),
        "held_out_exits": np.bincount(good_stages - 1, minlength=len(exits)).tolist(),
        "planted_defects": len(planted),
        "planted_caught": int(caught_by_kind.sum()),
        "planted_caught_by_kind": dict(zip(KINDS, caught_by_kind.tolist(), strict=True)),
        "known_defects": len(known),
        "known_caught": int((replay(known, exits)[0] > 1).sum()),
    }


def image_notes(
    good: list[Source], kept: Array, known: list[Source], peaks: Peaks, exits: tuple[Exits, ...]
) -> list[str]:
    names = np.array([source.name for source in good], object)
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
    if (images + summary["outliers"]) * rate < 1:
        lines.append(
            f"{images} images are too few for a false-reject rate of {100 * rate:g}%, so the threshold is "
            f"extrapolated. Give {math.ceil(1 / rate)} or more."
        )
    if rejects and scipy.special.bdtrc(rejects - 1, images, rate) < 0.05:  # more than chance explains
        lines.append(
            f"Expect about {rejects / images:.1%} false rejects, not {100 * rate:g}%: {rejects} of {images} held-out "
            f"good images were rejected. Inspecting with a threshold above 1 passes more parts, good and bad."
        )
    if summary["min_defect"] and math.ceil(summary["min_defect"]) < summary["visible_defect"]:
        lines.append(
            f"Defects smaller than {summary['visible_defect']} px may be missed, though {summary['min_defect']:g} px "
            "was asked for: the frames hold no finer detail. A closer view would help."
        )
    if caught < WEAK_BELOW * planted:
        lines.append(
            f"The model is weak on small defects: it caught {caught} of {planted} planted ones. "
            "More images, a closer view or a region of interest would help."
        )
    return lines
