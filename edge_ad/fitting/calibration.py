"""Place the threshold and the early exits. All peaks are images x stages, from models that never saw the image."""

from dataclasses import astuple
from functools import partial
from typing import NamedTuple

import numpy as np
import scipy.special

from edge_ad_export.graphs.program import compiled_many
from edge_ad_export.graphs.stages import judged
from edge_ad_runtime.aliases import Array
from edge_ad_runtime.errors import InputError
from edge_ad_runtime.program import Exits

DEFAULT_RATE = 0.01
MAD_TO_DEVIATION = 1.4826
CLIPPED_VARIANCE = 0.9205  # of a standard normal clipped at 2
LEAST_SPREAD = 0.06  # of the log peak, so that near-identical images do not put the threshold on top of them
LEAST_COUNTED = 16  # images
MOST_OVER_MEDIAN = (10, 30), (2.5, 4.0)  # for so many images
LEAST_ABOVE, TAIL_MARGIN, MOST_FOR_TAIL = 2, 1.01, 1.3
MOST_CLEAN_OUTLIERS = 0.05  # Where more images looked defective, the tail of the others is made of defects too.
EARLY_REJECT_SHARE = 0.02  # of the false-reject rate, for each of the three early rejects
CHECK_SHARE = 0.02  # ... for the check of colour, and for that of focus
TEMPLATE_SHARE = 0.25  # ... and for all templates together, if the model also has a cascade
DISTURBED_REJECTS = 0.02  # what a tolerated bump or change of light may add to the rate
LEAST_EARLY_REJECT = 1.5  # Rejects are rare, so hurrying a doubtful one saves no time and coarsens its score and map.
MOST_ACCEPTED_FIRST = 0.5  # the share of good parts below stage 1's lower exit
MOST_ACCEPTED_THIRD = 0.65
SUSPECT_QUANTILE = 0.75  # A part whose final peak passes this share of good ones deserves every stage ...
SUSPECTS_LOST = 0.01  # ... and each lower exit may let this share of such parts go.
MOST_REJECTS_FOR_DEFECTS = 0.10  # Known defects lower the threshold no further than this false-reject rate.
MARGIN = 1.04  # between a threshold or an exit and the nearest example that must stay on one side of it


class Peaks(NamedTuple):
    good: Array
    planted: Array  # in equal runs of each kind
    known_defects: Array  # infinite where presence, pose or colour rejects the image, so that the threshold need not
    growth: Array | float = 1.0  # the factor by which a tolerated bump or change of light raises each stage's peaks
    parts: int | None = None  # how many distinct ones the good images show, if not all
    outliers: int = 0  # images that were left out, and are not among the good


def centre_and_spread(values: Array) -> tuple[Array, Array]:
    """Along the first axis, little moved by the odd images that a training set always holds."""
    centre = np.median(values, axis=0)
    distances = np.abs(values - centre)
    spread = MAD_TO_DEVIATION * np.median(distances, axis=0)
    # From a few dozen images the MAD alone swings by a third with the seed. Huber's clipped deviation steadies it.
    for _ in range(3):
        spread = np.sqrt(np.mean(np.minimum(distances, 2 * spread) ** 2, axis=0) / CLIPPED_VARIANCE)
    return centre, spread


def t_reach(images: int, chance: float) -> float:
    """How many spreads above the centre a new good part lies with this chance."""
    return float(-scipy.special.stdtrit(images - 1, chance) * np.sqrt(1 + 1 / images))


def check_rate(false_reject_rate: float) -> None:
    if not 0 < false_reject_rate < 0.5:
        raise InputError(f"expected a false-reject rate above 0 and below 0.5 (0.01 is 1%), got {false_reject_rate}")


def log_normal(peaks: Array) -> tuple[Array, Array]:
    centre, spread = centre_and_spread(np.log(np.maximum(peaks, 1e-6)))
    return centre, np.maximum(spread, LEAST_SPREAD)


def upper_limit(peaks: Array, chance: float) -> Array:
    """The peak that a new good part passes with this chance, by a t quantile."""
    centre, spread = log_normal(peaks)
    # With a handful of images the quantile would outgrow real defects, so the doubt is settled against the part.
    reach = t_reach(max(len(peaks), LEAST_COUNTED), chance)
    most = np.interp(len(peaks), *MOST_OVER_MEDIAN)
    return np.asarray(np.exp(centre + np.minimum(reach * spread, np.log(most))))


def with_tail(limits: Array, peaks: Array, outliers: int, chance: float) -> Array:
    """Dust gives good parts a longer tail than the normal's. Follow it, within reason, where several images show it."""
    allowed = chance * len(peaks)
    above = max(round(allowed), LEAST_ABOVE) - outliers * (allowed >= 1)  # The worst of a few images says little.
    above = min(max(above, 0), len(peaks) - 1)
    return np.asarray(np.clip(TAIL_MARGIN * np.sort(peaks, axis=0)[-1 - above], limits, MOST_FOR_TAIL * limits))


def room_for_drift(peaks: Array, growth: Array | float, false_reject_rate: float) -> Array:
    """The least threshold. Very steady training images would leave one so tight that the tolerated changes pass it."""
    return growth * upper_limit(peaks, false_reject_rate + DISTURBED_REJECTS)


def calibrate(peaks: Peaks, false_reject_rate: float) -> tuple[Exits, ...]:
    good, planted, known_defects, growth, _, outliers = peaks
    chance = false_reject_rate * (1 - (good.shape[1] - 1) * EARLY_REJECT_SHARE - 2 * CHECK_SHARE)
    thresholds = upper_limit(good, chance)
    if outliers <= MOST_CLEAN_OUTLIERS * len(good):
        thresholds = with_tail(thresholds, good, outliers, chance)
    thresholds = np.maximum(thresholds, room_for_drift(good, growth, false_reject_rate))
    known_defects = known_defects[np.isfinite(known_defects[:, -1])]  # The others fail whatever the cascade says.
    reachable = known_defects[known_defects[:, -1] / MARGIN > np.quantile(good[:, -1], 1 - MOST_REJECTS_FOR_DEFECTS)]
    thresholds[-1] = (reachable[:, -1] / MARGIN).min(initial=thresholds[-1])

    lower = _accept_levels(good, np.vstack([good, planted, known_defects]), thresholds)
    # No good image that all four stages pass may be rejected early.
    passed = good[good[:, -1] <= thresholds[-1]]
    upper = np.maximum(
        upper_limit(good, false_reject_rate * EARLY_REJECT_SHARE), MARGIN * passed.max(axis=0, initial=0)
    )
    early = (
        Exits(float(threshold), float(max(low / threshold, 1e-6)), float(max(high / threshold, LEAST_EARLY_REJECT)))
        for threshold, low, high in zip(thresholds[:-1], lower, upper[:-1], strict=True)
    )
    return (*early, Exits(float(thresholds[-1]), 1.0, 1.0))


def _accept_levels(good: Array, examples: Array, thresholds: Array) -> list[float]:
    """For each early stage, the peak below which a part leaves as good."""
    rejected = examples[examples[:, -1] > thresholds[-1]]
    suspects = examples[examples[:, -1] >= np.quantile(good[:, -1], SUSPECT_QUANTILE)]
    safe = np.minimum(
        np.vstack([rejected, thresholds]).min(axis=0) / MARGIN, np.quantile(suspects, SUSPECTS_LOST, axis=0)
    )

    def level(stage: int, share_of_good: float) -> float:
        return float(min(safe[stage], np.quantile(good[:, stage], share_of_good)))

    first = level(0, MOST_ACCEPTED_FIRST)
    # Each exit is one more chance for a bad part to leave, so the second is no wider than the first proved to be.
    return [first, level(1, float(np.mean(good[:, 0] < first))), level(2, MOST_ACCEPTED_THIRD)]


def replay(peaks: Array, exits: tuple[Exits, ...]) -> tuple[Array, Array]:
    """Each image's score and number of stages, as an Inspector with early exit would give them."""
    if not len(peaks):
        return np.empty(0), np.empty(0, int)
    judge = compiled_many(partial(judged, threshold=1), (*peaks.shape, 1), (len(exits), 3))
    scores, is_sure = (each[..., 0] for each in judge(peaks, list(map(astuple, exits))))
    is_sure[:, -1] = 1
    last = is_sure.argmax(axis=1)
    return scores[np.arange(len(scores)), last], last + 1
