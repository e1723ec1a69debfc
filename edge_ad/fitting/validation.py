"""Score good, disturbed and defective images, each with a model that never saw it."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from edge_ad_export.graphs.backbone import TAPS
from edge_ad_export.preparation import Preparation
from edge_ad_runtime.aliases import Array

from .augmentation import TOLERATED_GAINS, disturbed_view
from .calibration import Peaks
from .cross_validation import FOLDS, MOST_VIEWS, Learner
from .dataset import Source
from .normalisation import stage_dampings
from .prepared_images import prepare_images
from .preprocessing import TrainingSet
from .presets import tiles_in
from .synthetic_defects import KINDS, plant_defect
from .training import Trained
from .views import View

PLANTED_OF_A_KIND = 100
DISTURBED_OF_A_KIND = 32
LEAST_OF_A_KIND = 8  # on the largest frames
GROWTH_QUANTILE = 0.75


def validate(
    learner: Learner, data: TrainingSet, trained: Trained, known: list[Source], preparation: Preparation, seed: int
) -> Peaks:
    """`preparation` has the final limits of pose and colour."""
    scorer = _Scorer(learner, data, trained, seed)
    planted, growth = scorer.planted(), scorer.growth() if learner.preset.adapts else 1.0
    return Peaks(scorer.good(), planted, scorer.known(known, preparation), growth)


@dataclass(frozen=True, eq=False)
class _Scorer:
    learner: Learner
    data: TrainingSet
    trained: Trained
    seed: int

    def good(self) -> Array:
        maps, fusion = self.trained.good_maps, self.trained.fusion
        if fusion.dampings is None:
            return self.learner.peaks(maps, fusion)
        # Dampings that saw an image flatter it, and would set the threshold too low.
        peaks, folds = np.empty(maps.shape[:2]), np.arange(len(maps)) % FOLDS
        for fold in np.unique(folds):
            others = replace(fusion, dampings=stage_dampings(maps[folds != fold]))
            peaks[folds == fold] = self.learner.peaks(maps[folds == fold], others)
        return peaks

    def planted(self) -> Array:
        kinds = np.repeat(list(KINDS), self._count(PLANTED_OF_A_KIND))

        def plant(job: int, host: int) -> View:
            view, random = self.data.images.view(host), np.random.default_rng([self.seed, MOST_VIEWS + job])
            return replace(view, tile=plant_defect(np.rint(view.tile).astype(np.uint8), view.mask, kinds[job], random))

        return self._peaks(len(kinds), plant, "Scoring planted defects")

    def growth(self) -> Array:
        images, each = self.data.images, self._count(DISTURBED_OF_A_KIND)
        changes = [(gain, False) for gain in TOLERATED_GAINS]
        if images.preparation.alignment or self.data.augmentation.bumps:
            changes.append((1.0, True))

        def disturb(job: int, host: int) -> View:
            scaled, random = images.scaled(host), np.random.default_rng([self.seed, job, 2])
            return disturbed_view(images.viewer, scaled, images.matches[host], *changes[job // each], random)

        peaks = self._peaks(each * len(changes), disturb, "Scoring moved and dimmed images")
        undisturbed = self.learner.peaks(self.trained.good_maps, self.trained.fusion)
        factors = peaks / np.maximum(np.resize(undisturbed, peaks.shape), 1e-6)
        return np.asarray(np.quantile(factors.reshape(len(changes), each, -1), GROWTH_QUANTILE, axis=1).max(axis=0))

    def known(self, sources: list[Source], preparation: Preparation) -> Array:
        if not sources:
            return np.empty((0, len(TAPS)))
        bad = prepare_images(sources, preparation, self.learner.workers, "Preparing known defects")
        maps = self.learner.stage_maps(
            [self.trained.subspaces], np.zeros(len(bad), int), bad.view, "Scoring known defects"
        )
        peaks = self.learner.peaks(maps, self.trained.fusion)
        peaks[[bad.view(index).reason is not None for index in range(len(bad))]] = np.inf
        return peaks

    def _count(self, usual: int) -> int:
        return max(round(usual / tiles_in(self.learner.preparation.tile_wh)), min(usual, LEAST_OF_A_KIND))

    def _peaks(self, count: int, view_of: Callable[[int, int], View], step: str) -> Array:
        """The kept images take turns as hosts."""
        hosts, models = np.resize(np.flatnonzero(self.trained.kept), count), self.trained.without_fold
        maps = self.learner.stage_maps(models, hosts % FOLDS, lambda job: view_of(job, hosts[job]), step)
        return self.learner.peaks(maps, self.trained.fusion)
