"""AUROC for images and pixels, and the per-region overlap of Bergmann et al. (AU-PRO)."""

import cv2
import numpy as np

from edge_ad_runtime.aliases import Array

PRO_FALSE_POSITIVE_LIMIT = 0.3


def auroc(good_scores: Array, bad_scores: Array) -> float:
    """The chance that a bad sample scores above a good one; a tie counts half."""
    ordered = np.sort(good_scores)
    below = np.searchsorted(ordered, bad_scores, "left") + np.searchsorted(ordered, bad_scores, "right")
    return float(below.mean() / (2 * len(ordered)))


class PixelMetrics:
    """Counts pixels by score, so that memory does not grow with the data set."""

    # The top 19 bits of a float32 that is not negative sort as it does, in steps of 0.1% or less.
    _DROPPED_BITS = 13
    _BINS = 1 << (31 - _DROPPED_BITS)

    def __init__(self) -> None:
        self._good = np.zeros(self._BINS)
        self._bad = np.zeros(self._BINS)
        self._by_region = np.zeros(self._BINS)  # each defect region weighs 1, whatever its size

    def add(self, heatmap: Array, mask: Array) -> None:
        bins = np.abs(heatmap, dtype=np.float32).view(np.int32) >> self._DROPPED_BITS
        _, labels, stats, _ = cv2.connectedComponentsWithStats(mask.astype(np.uint8), connectivity=8)
        self._good += np.bincount(bins[~mask], minlength=self._BINS)
        self._bad += np.bincount(bins[mask], minlength=self._BINS)
        self._by_region += np.bincount(
            bins[mask], 1 / np.take(stats[:, cv2.CC_STAT_AREA], labels[mask].astype(int)), self._BINS
        )

    def auroc(self) -> float | None:
        return self._area(self._bad, 1.0)

    def au_pro(self) -> float | None:
        return self._area(self._by_region, PRO_FALSE_POSITIVE_LIMIT)

    def _area(self, hits: Array, limit: float) -> float | None:
        """The mean share of `hits` found, over false-positive rates from 0 to `limit`."""
        if not (self._good.any() and hits.any()):
            return None
        false_rate, found = (np.append(0, counts[::-1].cumsum()) / counts.sum() for counts in (self._good, hits))
        inside = false_rate < limit
        found = np.append(found[inside], np.interp(limit, false_rate, found))
        false_rate = np.append(false_rate[inside], limit)
        return float((np.diff(false_rate) * (found[1:] + found[:-1]) / 2).sum() / limit)
