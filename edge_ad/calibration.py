"""Place the threshold and the early exits. All peaks are images x stages, from models that never saw the image."""

import numpy as np
import scipy.special

from edge_ad_runtime.aliases import Array
from edge_ad_runtime.model_file import Exits

MAD_TO_DEVIATION = 1.4826
LEAST_SPREAD = 0.04  # of the log peak, so that near-identical images do not put the threshold on top of them
OUTLIER_CHANCE = 0.01  # that a clean log-normal set has any image named
EARLY_REJECT_SHARE = 0.02  # of the false-reject rate, for each of the three early rejects
MOST_ACCEPTED = (0.5, 0.55, 0.65)  # the share of good parts below each stage's lower exit
SUSPECT_QUANTILE = 0.75  # A part whose final peak passes this share of good ones deserves every stage ...
SUSPECTS_LOST = 0.01  # ... and each lower exit may let this share of such parts go.
MOST_REJECTS_FOR_DEFECTS = 0.10  # Known defects lower the threshold no further than this false-reject rate.
MARGIN = 1.03  # between a threshold or an exit and the nearest example that must stay on one side of it


def upper_limit(peaks: Array, chance: float) -> Array:
    """The peak that a new good part passes with this chance: a t quantile on the log's median and MAD.

    The odd images that a training set always holds barely move it, where they would set a maximum.
    """
    logs = np.log(np.maximum(peaks, 1e-6))
    centre = np.median(logs, axis=0)
    spread = np.maximum(MAD_TO_DEVIATION * np.median(np.abs(logs - centre), axis=0), LEAST_SPREAD)
    reach = -scipy.special.stdtrit(len(peaks) - 1, chance) * np.sqrt(1 + 1 / len(peaks))
    # With a handful of images and a tiny chance, the t quantile outgrows any real defect, and then float32.
    return np.asarray(np.exp(centre + np.minimum(reach * spread, np.log(10))))


def find_outliers(good: Array) -> Array:
    """Mark the images that score far above the rest."""
    return np.asarray(good[:, -1] > upper_limit(good, OUTLIER_CHANCE / len(good))[-1])


def calibrate(good: Array, planted: Array, known_defects: Array, false_reject_rate: float) -> tuple[Exits, ...]:
    early_stages = good.shape[1] - 1
    thresholds = upper_limit(good, false_reject_rate * (1 - early_stages * EARLY_REJECT_SHARE))
    reachable = known_defects[known_defects[:, -1] / MARGIN > np.quantile(good[:, -1], 1 - MOST_REJECTS_FOR_DEFECTS)]
    thresholds[-1] = (reachable[:, -1] / MARGIN).min(initial=thresholds[-1])

    # No example that all four stages decide one way may leave early the other way.
    examples = np.vstack([good, planted, known_defects])
    passed = good[good[:, -1] <= thresholds[-1]]
    rejected = examples[examples[:, -1] > thresholds[-1]]
    reject_above = np.maximum(
        upper_limit(good, false_reject_rate * EARLY_REJECT_SHARE),
        MARGIN * np.vstack([passed, thresholds]).max(axis=0),
    )
    accept_below = np.vstack([rejected, thresholds]).min(axis=0) / MARGIN

    suspects = examples[examples[:, -1] >= np.quantile(good[:, -1], SUSPECT_QUANTILE)]
    exits = []
    for stage, share in enumerate(MOST_ACCEPTED):
        lower = min(
            accept_below[stage], np.quantile(good[:, stage], share), np.quantile(suspects[:, stage], SUSPECTS_LOST)
        )
        threshold = float(thresholds[stage])
        exits.append(Exits(threshold, max(float(lower) / threshold, 1e-6), float(reject_above[stage]) / threshold))
    return (*exits, Exits(float(thresholds[-1]), 1.0, 1.0))


def replay(peaks: Array, exits: tuple[Exits, ...]) -> tuple[Array, Array]:
    """Each image's score and number of stages, as an Inspector with early exit would give them."""
    scores = peaks / [stage.threshold for stage in exits]
    sure = (scores < [stage.accept_below for stage in exits]) | (scores > [stage.reject_above for stage in exits])
    sure[:, -1] = True
    last = sure.argmax(axis=1)
    return scores[np.arange(len(scores)), last], last + 1
