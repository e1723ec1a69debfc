"""Choose how to align, by trying each way with a small model on held-out images, as they are and bumped."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np

from edge_ad_export.graphs.backbone import TAPS, Backbone
from edge_ad_export.graphs.stages import feature_graph
from edge_ad_runtime.aliases import Array
from edge_ad_runtime.backends.cpu import open_session
from edge_ad_runtime.locator import wrap_angle
from edge_ad_runtime.pixels import pull, resize, size_of
from edge_ad_runtime.preparation import Preparation, View

from ..workers import Workers
from .alignment import sound
from .appearance import usual_picture
from .augmentation import Augmentation, augmented_view, random_bump
from .pca import fit_subspaces, group_cells
from .resolution import Framer

TRIAL_IMAGES = 48
TRIAL_VIEWS = 144
TRIAL_FOLDS = 2
TRIAL_STAGE = 1  # One stage is enough to rank the ways, and the second is the cheapest to learn.
TRIAL_RANK = 32
LEAST_GAIN = 0.05  # A costlier way must lower the held-out scores by this share.
TURNED_DEGREES = 15  # Refining a shift finds a smaller turn than this.


@dataclass(frozen=True)
class Way:
    mode: str  # "off", "shift" or "rotate"
    bumps: bool = False  # without aligning, learn from bumped frames
    is_shapeless: bool = False  # not aligned, and the frames share no shape

    @property
    def name(self) -> str:
        return "off with bumps" if self.bumps else self.mode


def choose_way(
    framer: Framer,
    pictures: Sequence[Array],
    align: str,
    backbone: Backbone,
    limits: Augmentation,
    workers: Workers,
    seed: int,
) -> tuple[Way, dict[str, float]]:
    """Return the way, and if `align` left the choice open, each one's held-out score over that of not aligning."""
    if align in ("shift", "rotate"):
        return Way(align), {}
    framer = replace(framer, min_defect=None)  # The usual resolution is enough to choose at.
    size_wh = framer.pictures().scaled_wh
    pictures = [resize(picture, size_wh) for picture in pictures[:TRIAL_IMAGES]]
    ways = {Way("off"): framer.unaligned()}
    for mode in ("shift", "rotate"):
        reference = framer.reference(pictures, mode)
        if reference and reference.shows_part:
            turned = any(abs(wrap_angle(match.angle)) > TURNED_DEGREES for match in sound(reference.matches))
            if mode == "shift" or turned:
                ways[Way(mode)] = framer.aligned(reference, pictures, squeeze=False)
    is_shapeless = len(ways) == 1
    if align == "off":
        return Way("off", is_shapeless=is_shapeless), {}
    ways[Way("off", bumps=True)] = ways[Way("off")]
    scores = {
        way: _held_out_score(preparation, pictures, backbone, replace(limits, bumps=way.bumps), workers, seed, way.name)
        for way, preparation in ways.items()
    }
    best = Way("off")
    for way, score in scores.items():
        # Bumps blunt a model but cost no time, so against aligning they need only be better.
        if score < scores[best] * (1 if way.bumps and best.mode != "off" else 1 - LEAST_GAIN):
            best = way
    return replace(best, is_shapeless=is_shapeless), {
        way.name: round(score / scores[Way("off")], 3) for way, score in scores.items()
    }


def _held_out_score(
    preparation: Preparation,
    pictures: Sequence[Array],
    backbone: Backbone,
    limits: Augmentation,
    workers: Workers,
    seed: int,
    name: str,
) -> float:
    """The mean peak. One wrong pose in many raises it, as it should."""
    count, tap = len(pictures), TAPS[TRIAL_STAGE]
    scaled = [preparation.shrink(picture) for picture in pictures]
    matches = [preparation.locate(image) for image in scaled]
    views = [preparation.view(image, match) for image, match in zip(scaled, matches, strict=True)]
    preparation = replace(preparation, appearance=usual_picture(views))
    session = open_session(feature_graph(backbone, preparation.tile_wh, TRIAL_STAGE + 1), threads=1)
    grid_hw = tap.grid_hw(preparation.tile_wh)

    def view_at(index: int) -> View:
        """First the images as they are, then augmented ones to learn from, then bumped ones to score."""
        image, random = index % count, np.random.default_rng([seed, index])
        if index < count:
            return preparation.view(scaled[image], matches[image])
        if index < TRIAL_VIEWS:
            return augmented_view(preparation, scaled[image], matches[image], limits, random)
        size_wh = size_of(pictures[image])
        moved = pull(pictures[image], random_bump(preparation, size_wh, random), size_wh, cv2.BORDER_REFLECT_101)
        moved = preparation.shrink(moved)
        return preparation.view(moved, preparation.locate(moved))

    def extract(index: int) -> tuple[Array, Array]:
        view = view_at(index)
        cells = session.run([f"features{TRIAL_STAGE + 1}"], {"tile": view.tile[None]})[0]
        return cells, resize(view.mask, grid_hw[::-1]).ravel()

    step = f"Trying alignment {name}"
    features, masks = map(np.array, zip(*workers.map(step, extract, range(TRIAL_VIEWS + count)), strict=True))
    folds = np.arange(len(features)) % count % TRIAL_FOLDS
    groups = group_cells(grid_hw, 2)
    quiet = replace(workers, progress=None)
    subspaces = fit_subspaces(
        features[:TRIAL_VIEWS], groups, None, TRIAL_RANK, folds[:TRIAL_VIEWS], TRIAL_FOLDS, quiet, step
    )
    peaks = []
    for fold, subspace in enumerate(subspaces[1:]):
        held_out = [index for index in [*range(count), *range(TRIAL_VIEWS, len(features))] if folds[index] == fold]
        residuals = features[held_out][:, groups] - subspace.means[subspace.mean_of]
        energies = (residuals**2).sum(axis=-1) - ((residuals @ (subspace.bases * subspace.scales)) ** 2).sum(axis=-1)
        peaks += (np.sqrt(energies.clip(0)) * masks[held_out][:, groups]).max(axis=(1, 2)).tolist()
    return max(float(np.mean(peaks)), 1e-6)
