"""Score good, disturbed and defective images, each with heads that never saw it."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from edge_ad_export.graphs.backbone import TAPS
from edge_ad_export.preparation import Preparation
from edge_ad_runtime.aliases import Array

from .augmentation import TOLERATED, Change, disturbed_view
from .calibration import Peaks
from .dataset import Source
from .normalisation import learn_dampings
from .prepared_images import prepare_images
from .preprocessing import TrainingSet
from .presets import tiles_in
from .synthetic_defects import KINDS, Random, plant_defect
from .training import Trained
from .views import View

PLANTED_OF_A_KIND = 100
DISTURBED_OF_A_KIND = 32
LEAST_OF_A_KIND = 8  # on the largest frames
HIGHEST_SHARE = 0.25


@dataclass(frozen=True, eq=False)
class Validator:
    data: TrainingSet
    trained: Trained
    seed: int

    def peaks(self, known: Sequence[Source], preparation: Preparation, growth: Array | float, parts: int) -> Peaks:
        """`preparation` has the final limits of the checks on the frame."""
        outliers = int((~self.trained.kept).sum())
        return Peaks(self._good(), self._planted(), self._known(known, preparation), growth, parts, outliers)

    def painted(self, count: int, paint: Callable[[int, Array, Array, Random], Array], step: str) -> Array:
        """The peaks of good images after paint(job, tile, mask, random)."""

        def painted_view(job: int, host: int) -> View:
            view, random = self.data.images.view(host), np.random.default_rng([self.seed, job, 5])
            return replace(view, tile=paint(job, np.rint(view.tile).astype(np.uint8), view.mask, random))

        return self._hosted(count, painted_view, step)

    def count(self, usual: int) -> int:
        return max(round(usual / tiles_in(self.data.images.preparation.tile_wh)), min(usual, LEAST_OF_A_KIND))

    def _good(self) -> Array:
        good, fusion = self.trained.good, self.trained.fusion
        if fusion.dampings is None:
            return good.peaks(fusion)
        # Dampings that saw an image flatter it, and would set the threshold too low.
        peaks, folds = np.empty(good.distances.shape), self.trained.scorer.folds[self.trained.kept]
        for fold in np.unique(folds):
            others = replace(fusion, dampings=learn_dampings(good.maps[folds != fold], self.data))
            peaks[folds == fold] = good.of(folds == fold).peaks(others)
        return peaks

    def _planted(self) -> Array:
        kinds = np.repeat(list(KINDS), self.count(PLANTED_OF_A_KIND))

        def plant(job: int, tile: Array, mask: Array, random: Random) -> Array:
            return plant_defect(tile, mask, kinds[job], random)

        return self.painted(len(kinds), plant, "Scoring planted defects")

    def growth(self) -> Array:
        """The factor by which the worst of the tolerated changes raises each stage's peaks."""
        images, each = self.data.images, self.count(DISTURBED_OF_A_KIND)
        may_move = images.preparation.alignment or self.data.augmentation.bumps
        changes = [*TOLERATED, Change(bumps=True)] if may_move else TOLERATED

        def disturb(job: int, host: int) -> View:
            scaled, random = images.scaled(host), np.random.default_rng([self.seed, job, 2])
            return disturbed_view(images.viewer, scaled, images.matches[host], changes[job // each], random)

        peaks = self._hosted(each * len(changes), disturb, "Scoring disturbed images")
        before = np.resize(self.trained.good.peaks(self.trained.fusion), peaks.shape)

        def highest(values: Array) -> Array:
            """Only the frames near the threshold matter, and a change raises the calm ones most."""
            logs = np.log(np.maximum(values, 1e-6)).reshape(len(changes), each, -1)
            return np.asarray(np.sort(logs, axis=1)[:, -math.ceil(HIGHEST_SHARE * each) :].mean(axis=1))

        return np.asarray(np.exp(highest(peaks) - highest(before)).max(axis=0))

    def _known(self, sources: Sequence[Source], preparation: Preparation) -> Array:
        if not sources:
            return np.empty((0, len(TAPS)))
        scorer = self.trained.scorer
        bad = prepare_images(list(sources), preparation, scorer.workers, "Preparing known defects")
        evidence = scorer.score([self.trained.heads], np.zeros(len(bad), int), bad.view, "Scoring known defects")
        peaks = evidence.peaks(self.trained.fusion)
        peaks[[bad.view(index).reason is not None for index in range(len(bad))]] = np.inf
        return peaks

    def _hosted(self, count: int, view_of: Callable[[int, int], View], step: str) -> Array:
        """The kept images take turns as hosts."""
        scorer, hosts = self.trained.scorer, np.resize(np.flatnonzero(self.trained.kept), count)
        models = self.trained.without_fold
        evidence = scorer.score(models, scorer.folds[hosts], lambda job: view_of(job, int(hosts[job])), step)
        return evidence.peaks(self.trained.fusion)
