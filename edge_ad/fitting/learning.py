"""Learn the heads from good images: the whole model's, and those without each fold."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from edge_ad_export.graphs.backbone import TAPS, Convolution
from edge_ad_export.graphs.heads import Classifier, Head
from edge_ad_runtime.aliases import Array

from ..workers import Workers
from .classifier import train_classifier
from .features import Features
from .folds import FOLDS
from .pca import fit_subspaces
from .projection import PlantedCells, learn_projection, project
from .weight_sharing import Sharing
from .whole_frame import fit_frame_model

MOST_PARTS_APART = 60
LEAST_COVERED = 0.05  # of a cell that the classifier is to call defective, ...
ENOUGH_CHANGED = 20  # ... or this many pixels, as a hairline covers

Heads = list[Head]  # one for each stage


@dataclass(frozen=True, eq=False)
class Learner:
    features: Features
    planted: list[PlantedCells]  # for each tap; with none, a head is only a subspace of all channels
    folds: Array  # for each image
    parts: int
    workers: Workers
    seed: int

    def cross_validated(self, kept: Array, plan: list[Sharing]) -> Iterator[Heads]:
        """From the images that `kept` marks: the heads without each fold in turn, and last the whole model's.

        A projection and a classifier know no place, so they may serve every fold if they come from many parts. From
        a few they would know each one, and flatter it by up to a half.
        """
        if not self.planted or self.parts > MOST_PARTS_APART:
            yield from self.shared(kept, plan, True)
            return
        for fold in (*range(FOLDS), -1):
            yield from self.shared(kept & (self.folds != fold), plan, True, 0)

    def shared(self, kept: Array, plan: list[Sharing], classifies: bool, fold_count: int = FOLDS) -> list[Heads]:
        """The same, with one projection and one classifier a stage for all."""
        folds, by_stage = np.where(kept, self.folds, -1)[self.features.image_of], []
        for stage, (cells, projection, classifier) in enumerate(self._taught(kept, classifies)):
            step, means = f"Learning stage {stage + 1}", self.features.means[stage]
            whole, *without_fold = fit_subspaces(cells, *plan[stage], folds, fold_count, self.workers, step)
            heads = []
            for fold, subspace in (*enumerate(without_fold), (-1, whole)):
                frame_model = fit_frame_model(means[(folds >= 0) & (folds != fold)]) if self.planted else None
                heads.append(Head(subspace, classifier, frame_model, projection))
            by_stage.append(heads)
        return [list(heads) for heads in zip(*by_stage, strict=True)]

    def _taught(self, kept: Array, classifies: bool) -> list[tuple[Array, Convolution | None, Classifier | None]]:
        """For each stage, its projected cells and what planted defects teach it."""
        views = np.flatnonzero(kept[self.features.image_of])

        def teach(stage: int) -> tuple[Array, Convolution | None, Classifier | None]:
            wide, random = self.features.cells[stage], np.random.default_rng([self.seed, stage, 7])
            if not self.planted:
                return wide, None, None
            bad = self.planted[stage].on(kept)
            projection = learn_projection(wide, views, bad, random)
            cells = np.empty((*wide.shape[:2], len(projection.bias)), np.float16)
            for view in views:
                cells[view] = project(wide[view], projection)
            if not classifies:
                return cells, projection, None
            least = min(LEAST_COVERED * TAPS[stage].stride ** 2, ENOUGH_CHANGED, np.median(bad.changed))
            covered = project(bad.features[bad.changed >= least], projection)
            return cells, projection, train_classifier(cells, views, covered, random)

        return self.workers.map("Learning from planted defects", teach, range(len(TAPS)))
