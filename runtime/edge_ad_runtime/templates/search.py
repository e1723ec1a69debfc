"""The search from coarse to fine. The CPU and the GPU both follow this code, and differ only in the engine."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from ..aliases import Array, Size
from ..pixels import size_of
from .density import density_scores
from .engine import STEPS_XY, Engine, Peaks, local_maxima
from .family import Bank, Template, Tier
from .planes import level_side

# Every candidate that could still match goes on to the next level, and these many of the best besides, so that a
# good frame has a score. One number a level, and the last from there on.
KEPT = (6, 2, 1)


@dataclass(frozen=True, eq=False)
class Candidates:
    """What one tier found in a frame."""

    template: Template
    tier: Tier
    places: Array  # x and y at the tier's finest level
    similarities: Array  # the fused score S, places x variants
    ncc_map: Array | None  # from an exhaustive search: the best variant's NCC at each pixel of that level


def banks_of(templates: Sequence[Template]) -> list[Bank]:
    return [bank for template in templates for tier in template.tiers for bank in (tier.probes, *tier.banks)]


class Search:
    """`threshold` is the score that a match must pass; what cannot reach it is dropped early."""

    def __init__(
        self, templates: Sequence[Template], engine: Engine, threshold: float = 1.0, kept: Sequence[int] = KEPT
    ) -> None:
        self._engine, self._kept = engine, kept
        self._tiers = [(template, tier) for template in templates for tier in template.tiers]
        # The least NCC with which each variant matches, when the density score is full.
        self._needed = [
            (np.tanh(threshold * template.limits(tier)) - 1) / template.alpha + 1 for template, tier in self._tiers
        ]

    def run(
        self, frame: Array, counts_at: Callable[[Array], Array] | None = None, exhaustive: bool = False
    ) -> list[Candidates]:
        """Search an 8-bit mono or BGR frame. `counts_at` says which of some places in it are inspected."""
        engine, tiers = self._engine, [tier for _, tier in self._tiers]
        engine.load(frame)
        firsts = [tier.finest if exhaustive else tier.probes for tier in tiers]
        maps: Sequence[Array | None] = [None] * len(tiers)
        if exhaustive:
            maps = dense = [engine.dense(bank) for bank in firsts]
            peaks = [local_maxima(scores) for scores in dense]
        else:
            peaks = engine.peaks(firsts)
        trails = [
            _Trail(bank, found, needed, size_of(frame), counts_at)
            for bank, found, needed in zip(firsts, peaks, self._needed, strict=True)
        ]
        routes = [tier.banks[-1:] if exhaustive else tier.banks for tier in tiers]
        for step in range(max(map(len, routes))):
            going = [(trail, route[step]) for trail, route in zip(trails, routes, strict=True) if step < len(route)]
            jobs = [(bank, trail.descend(bank, self._kept)) for trail, bank in going]
            for (trail, _), compared in zip(going, engine.compare(jobs), strict=True):
                trail.climb(*compared)
        histograms = engine.histograms(
            [(trail.bank, np.column_stack([trail.places, trail.scores.argmax(axis=1)])) for trail in trails]
        )
        densities = density_scores(histograms, [tier.tail for tier in tiers])
        return [
            Candidates(template, tier, trail.places, _fuse(trail.scores, density, template.alpha), ncc_map)
            for (template, tier), trail, density, ncc_map in zip(self._tiers, trails, densities, maps, strict=True)
        ]


def _fuse(ncc: Array, density: Array, alpha: float) -> Array:
    return np.asarray(alpha * ncc + (1 - alpha) * density[:, None])


class _Trail:
    """One tier's candidates on their way down the pyramid."""

    def __init__(
        self, bank: Bank, peaks: Peaks, needed: Array, frame_wh: Size, counts_at: Callable[[Array], Array] | None
    ) -> None:
        self.bank, self._needed, self._frame_wh, self._counts_at = bank, needed, frame_wh, counts_at
        self._first_level = bank.level
        self.places: Array = np.column_stack(np.divmod(peaks[0], level_side(frame_wh[0], bank.level))[::-1])
        self.scores = peaks[1][:, None]
        self._drop_outside()

    def descend(self, bank: Bank, kept: Sequence[int]) -> Array:
        """Move the candidates that are worth it to the bank's level, and return their places."""
        most = kept[min(self._first_level - self.bank.level, len(kept) - 1)]
        needed = self._needed if self.scores.shape[1] > 1 else self._needed.min()  # A peak may be any variant's.
        is_kept = np.asarray((self.scores >= needed * self.bank.slack).any(axis=1))
        if most := min(most, len(is_kept)):
            is_kept[np.argpartition(self.scores.max(axis=1), -most)[-most:]] = True
        self.places, self.bank = self.places[is_kept] << (self.bank.level - bank.level), bank
        return np.asarray(self.places)

    def climb(self, scores: Array, steps: Array) -> None:
        """Step to where the best variant scored."""
        last_xy = [level_side(side, self.bank.level) - 1 for side in self._frame_wh]
        moves = STEPS_XY[steps[np.arange(len(steps)), scores.argmax(axis=1)]]
        self.places, self.scores = np.minimum(np.maximum(self.places + moves, 0), last_xy), scores
        self._drop_outside()

    def _drop_outside(self) -> None:
        """A coarse place may be a pixel off, so it stays if any step from it is inspected."""
        if self._counts_at:
            counts = self._counts_at((self.places[:, None] + STEPS_XY) << self.bank.level).any(axis=1)
            self.places, self.scores = self.places[counts], self.scores[counts]
