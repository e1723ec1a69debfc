"""Masked NCC on the CPU."""

from collections.abc import Sequence
from functools import cached_property

import cv2
import numpy as np
from numpy.lib.stride_tricks import as_strided

from ..aliases import Array
from ..pixels import size_of
from .engine import Job, Peaks, local_maxima, plane_reaches
from .family import DARK_LEVEL, Bank
from .planes import denoise, halve, to_channel

MIDDLE = 128  # Planes are centred on it, so that sums of squares lose less.
FLAT_DEVIATION = 3e-4  # One pixel off by one level gives ten times this, in the largest pattern.
# Small products stay in the cache, and BLAS wakes no threads for them that would spin on the cascade's cores.
MOST_PRODUCT = 250_000
MOST_GATHERED = 500_000  # pixels


class CpuEngine:
    name = "cpu"

    def __init__(self, banks: Sequence[Bank]) -> None:
        self._patterns = {bank: _Patterns(bank) for bank in banks}
        self._reaches = plane_reaches(banks)
        self._frame = np.zeros((1, 1), np.uint8)
        self._planes: dict[tuple[str, int], Array] = {}
        self._padded: dict[tuple[str, int], Array] = {}

    def load(self, frame: Array) -> None:
        self._frame, self._planes, self._padded = frame, {}, {}

    def dense(self, bank: Bank) -> Array:
        return self._best(bank, np.float64).astype(np.float32)

    def peaks(self, banks: Sequence[Bank]) -> list[Peaks]:
        # Float32 is enough where a floor keeps flat windows down.
        return [local_maxima(self._best(bank, np.float32)) for bank in banks]

    def compare(self, jobs: Sequence[Job]) -> list[tuple[Array, Array]]:
        compared = []
        for bank, places in jobs:
            windows, patterns = self._windows(bank), self._patterns[bank]
            best, steps = (np.empty((len(places), len(bank.pixels)), dtype) for dtype in (np.float32, np.uint8))
            for start in range(0, len(places), patterns.batch):
                batch = slice(start, start + patterns.batch)
                scores = patterns.scores(windows[places[batch, 1], places[batch, 0]])
                best[batch], steps[batch] = scores.max(axis=1), scores.argmax(axis=1)
            compared.append((best, steps))
        return compared

    def histograms(self, jobs: Sequence[Job]) -> list[Array]:
        counted = []
        for bank, places in jobs:
            windows, inside = self._windows(bank), bank.masks.view(bool)
            rows = [np.bincount(windows[y, x, 1, 1][inside[pattern]], minlength=256) for x, y, pattern in places]
            counted.append(np.array(rows, np.uint32).reshape(-1, 256))
        return counted

    def close(self) -> None:
        self.load(np.zeros((1, 1), np.uint8))

    def _plane(self, channel: str, level: int) -> Array:
        if (channel, level) not in self._planes:
            made = halve(self._plane(channel, level - 1)) if level else denoise(to_channel(self._frame, channel))
            self._planes[channel, level] = made
        return self._planes[channel, level]

    def _best(self, bank: Bank, precision: type[np.floating]) -> Array:
        plane = np.subtract(self._plane(bank.channel, bank.level), MIDDLE, dtype=precision)
        squares, best = plane * plane, None
        for averaging, kernels in self._patterns[bank].by_mask:
            scores = _filter(plane, kernels[0])
            for kernel in kernels[1:]:
                np.maximum(scores, _filter(plane, kernel), out=scores)
            means = _average(plane, averaging)
            deviations = np.sqrt(cv2.absdiff(_average(squares, averaging), means * means))
            if precision is np.float64:
                deviations[deviations < FLAT_DEVIATION] = np.inf
            means += MIDDLE + DARK_LEVEL
            means *= bank.floor
            scores /= np.maximum(deviations, means, out=deviations)
            best = scores if best is None else np.maximum(best, scores, out=best)
        return np.asarray(best)

    def _windows(self, bank: Bank) -> Array:
        """A view, by y, x, step down and step across, of the window that a pattern covers."""
        key, (height, width) = (bank.channel, bank.level), bank.pixels.shape[1:]
        plane, pad = self._plane(*key), self._reaches[key]
        if key not in self._padded:
            self._padded[key] = cv2.copyMakeBorder(plane, pad, pad, pad, pad, cv2.BORDER_REPLICATE)
        corner = self._padded[key][pad - height // 2 - 1 :, pad - width // 2 - 1 :]
        return as_strided(corner, (*plane.shape, 3, 3, height, width), corner.strides * 3, writeable=False)


class _Patterns:
    """A bank in the forms that the CPU multiplies. Patterns with one mask share their windows' sums."""

    def __init__(self, bank: Bank) -> None:
        self._bank = bank
        numbers: dict[bytes, int] = {}
        self._mask_of = np.array([numbers.setdefault(mask.tobytes(), len(numbers)) for mask in bank.masks])
        self._masks = bank.masks[np.unique(self._mask_of, return_index=True)[1]]
        count, height, width = bank.pixels.shape
        self.batch = max(min(MOST_PRODUCT // (count + len(numbers)), MOST_GATHERED // height) // (9 * width), 1)

    def scores(self, windows: Array) -> Array:
        """Places x 9 steps x patterns, from places x 3 x 3 x height x width pixels."""
        count, height, width = self._bank.pixels.shape
        rows = windows.transpose(3, 0, 1, 2, 4).astype(np.float32, order="C").reshape(height, -1, width)
        # Float32 holds the sums of a row of up to 258 pixels exactly, and float64 those of the window.
        sums = (rows @ self._columns).sum(axis=0, dtype=np.float64)
        energies = (np.square(rows, out=rows) @ self._columns[..., count:]).sum(axis=0, dtype=np.float64)
        totals, energies = sums[:, count + self._mask_of], energies[:, self._mask_of]
        counts, pattern_sums, spreads = self._bank.moments
        least = np.maximum(self._bank.floor * (totals + DARK_LEVEL * counts), 1)
        deviations = np.maximum(np.sqrt(np.abs(counts * energies - totals * totals)), least)
        scores = (counts * sums[:, :count] - totals * pattern_sums) / (deviations * np.sqrt(spreads))
        return np.asarray(scores.reshape(-1, 9, count))

    @cached_property
    def _columns(self) -> Array:
        return np.concatenate([self._bank.pixels, self._masks]).transpose(1, 2, 0).astype(np.float32, order="C")

    @cached_property
    def by_mask(self) -> list[tuple[Array, Array]]:
        """For each mask, the kernel that averages over it and its patterns' zero-mean kernels."""
        counts, sums, spreads = self._bank.moments[..., None, None]
        kernels = (self._bank.pixels - sums / counts) * self._bank.masks / np.sqrt(spreads)
        return [(mask / mask.sum(), kernels[self._mask_of == index]) for index, mask in enumerate(self._masks)]


def _filter(plane: Array, kernel: Array) -> Array:
    return cv2.filter2D(plane, -1, kernel, borderType=cv2.BORDER_REPLICATE)


def _average(plane: Array, kernel: Array) -> Array:
    return cv2.blur(plane, size_of(kernel), borderType=cv2.BORDER_REPLICATE) if kernel.all() else _filter(plane, kernel)
