"""Score images with heads that never saw them."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from edge_ad_export.graphs.backbone import TAPS, Backbone
from edge_ad_export.graphs.heads import frame_distance
from edge_ad_export.graphs.program import compiled, compiled_many
from edge_ad_export.graphs.stages import Fusion, own_map
from edge_ad_export.graphs.tensor import Tensor, concat
from edge_ad_runtime.aliases import Array

from ..workers import Workers
from .features import Features, embedder
from .learning import Heads
from .prepared_images import PreparedImages
from .views import View


class Evidence(NamedTuple):
    """What each stage alone makes of some images."""

    maps: Array  # images x stages x rows x columns
    distances: Array  # images x stages, of the whole frame

    def of(self, images: Array) -> "Evidence":
        return Evidence(self.maps[images], self.distances[images])

    def fused(self, fusion: Fusion) -> tuple[Array, Array, Array]:
        """As the finished stages have them, each as images x stages: the map's peak, the frame's running distance,
        and the peak that stands for that.
        """

        def fuse(maps: Tensor, distances: Tensor) -> list[Tensor]:
            running_map, running_distance, rows = None, None, []
            for stage, (own, distance) in enumerate(zip(maps.split(axis=0), distances.split(), strict=True)):
                running_map = fusion.running_map(stage, own, running_map)
                running_distance = fusion.running_distance(stage, distance, running_distance)
                rows.append((running_map.max(), running_distance, fusion.frame_peak(stage, running_distance)))
            return [concat(column) for column in zip(*rows, strict=True)]

        run = compiled_many(fuse, self.maps.shape[1:], self.distances.shape[1:])
        local, distances, whole = np.array(list(map(run, *self)), np.float64).transpose(1, 0, 2)
        return local, distances, whole

    def peaks(self, fusion: Fusion) -> Array:
        local, _, whole = self.fused(fusion)
        return np.asarray(np.maximum(local, whole))


@dataclass(frozen=True, eq=False)
class Scorer:
    backbone: Backbone
    images: PreparedImages
    folds: Array  # for each image
    features: Features
    workers: Workers

    def held_out(self, without_fold: list[Heads], images: Array) -> Evidence:
        def inputs(job: int) -> list[Array]:
            if (image := images[job]) < len(self.features.masks):
                return [self.features.masks[image], *self.features.of_view(image)]
            return self._inputs(self.images.view(image))

        return self._score(without_fold, self.folds[images], inputs, "Scoring held-out images")

    def augmented_distances(self, without_fold: list[Heads], kept: Array) -> Array:
        """Views x stages: the whole frame's, for the augmented views of the images that `kept` marks."""
        features, found = self.features, []
        is_used = kept[features.image_of] & (np.arange(len(features.image_of)) >= len(features.masks))
        for fold, heads in enumerate(without_fold):
            views = np.flatnonzero(is_used & (self.folds[features.image_of] == fold))
            run = compiled(partial(_distances, heads), *((1, means.shape[1]) for means in features.means))
            found += [run(*(means[view] for means in features.means)) for view in views]
        return np.array(found)

    def score(self, models: list[Heads], model_of: Array, view_at: Callable[[int], View], step: str) -> Evidence:
        """View i under models[model_of[i]]."""
        return self._score(models, model_of, lambda job: self._inputs(view_at(job)), step)

    @cached_property
    def _embeddings_of(self) -> Callable[[Array], list[Array]]:
        return embedder(self.backbone, self.images.preparation.tile_wh)

    def _inputs(self, view: View) -> list[Array]:
        return [view.mask, *self._embeddings_of(view.tile)]

    def _score(self, models: list[Heads], model_of: Array, inputs: Callable[[int], list[Array]], step: str) -> Evidence:
        map_hw, count = self.images.preparation.map_hw, len(model_of)
        maps, distances = np.empty((count, len(TAPS), *map_hw), np.float32), np.empty((count, len(TAPS)), np.float32)

        def score(run: Callable[..., list[Array]], job: int) -> None:
            *maps[job], distances[job] = run(*inputs(job))

        shapes = [map_hw, *(np.atleast_2d(each).shape for each in self.features.of_view(0))]
        for model in np.unique(model_of):  # One at a time: two of the paper's would not fit.
            run = compiled_many(partial(_own_evidence, models[model]), *shapes)
            self.workers.map(step, partial(score, run), np.flatnonzero(model_of == model).tolist())
            del run
        return Evidence(maps, distances)


def _own_evidence(heads: Heads, mask: Tensor, *embeddings: Tensor) -> list[Tensor]:
    maps = []
    for stage, (head, cells) in enumerate(zip(heads, embeddings[::2], strict=True)):
        if head.projection:
            cells = cells @ head.projection.kernel[..., 0, 0].T + head.projection.bias
        maps.append(own_map(stage, cells, head, mask))
    return [*maps, _distances(heads, *embeddings[1::2])]


def _distances(heads: Heads, *means: Tensor) -> Tensor:
    pairs = zip(heads, means, strict=True)
    return concat([frame_distance(each, head.frame_model) if head.frame_model else [1.0] for head, each in pairs])
