"""Spoil and disturb good images, and score each with a model that never saw it."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from edge_ad_export.graphs.stages import Subspace
from edge_ad_runtime.aliases import Array
from edge_ad_runtime.preparation import View

from .augmentation import TOLERATED_GAINS, disturbed_view
from .cross_validation import FOLDS, MOST_VIEWS, Learner
from .preprocessing import Staged
from .presets import tiles_in
from .synthetic_defects import KINDS, plant_defect

PLANTED_OF_A_KIND = 100
DISTURBED_OF_A_KIND = 32
LEAST_OF_A_KIND = 8  # on the largest frames
GROWTH_QUANTILE = 0.75


@dataclass(frozen=True, eq=False)
class Rehearsal:
    learner: Learner
    staged: Staged
    without_fold: list[list[Subspace]]
    kept: Array
    units: Array
    dampings: Array | None
    seed: int

    def planted_peaks(self) -> Array:
        """Planted defects x stages, in equal runs of each kind."""
        kinds = np.repeat(list(KINDS), self._count(PLANTED_OF_A_KIND))

        def plant(job: int, host: int) -> View:
            view, random = self.staged.gallery.view(host), np.random.default_rng([self.seed, MOST_VIEWS + job])
            return replace(view, tile=plant_defect(view.tile, view.mask, kinds[job], random))

        return self._peaks(len(kinds), plant, "Scoring planted defects")

    def growth(self, good: Array) -> Array:
        """For each stage, by what factor the worst of the tolerated changes raises the kept images' peaks."""
        gallery, each = self.staged.gallery, self._count(DISTURBED_OF_A_KIND)
        changes = [(gain, False) for gain in TOLERATED_GAINS]
        if gallery.preparation.alignment or self.staged.augmentation.bumps:
            changes.append((1.0, True))

        def disturb(job: int, host: int) -> View:
            scaled, random = gallery.scaled(host), np.random.default_rng([self.seed, job, 2])
            return disturbed_view(gallery.preparation, scaled, gallery.matches[host], *changes[job // each], random)

        peaks = self._peaks(each * len(changes), disturb, "Scoring moved and dimmed images")
        factors = peaks / np.maximum(np.resize(good, peaks.shape), 1e-6)
        return np.asarray(np.quantile(factors.reshape(len(changes), each, -1), GROWTH_QUANTILE, axis=1).max(axis=0))

    def _count(self, usual: int) -> int:
        return max(round(usual / tiles_in(self.learner.preparation.tile_wh)), min(usual, LEAST_OF_A_KIND))

    def _peaks(self, count: int, view_of: Callable[[int, int], View], step: str) -> Array:
        """The kept images take turns as hosts."""
        hosts = np.resize(np.flatnonzero(self.kept), count)
        maps = self.learner.stage_maps(self.without_fold, hosts % FOLDS, lambda job: view_of(job, hosts[job]), step)
        return self.learner.peaks(maps, self.units, self.dampings)
