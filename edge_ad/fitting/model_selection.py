"""Choose how to align, by trying each way with a small model on held-out images, as they are and bumped."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import cv2
import numpy as np

from edge_ad_export.geometry import wrap_angle
from edge_ad_export.graphs.backbone import TAPS, Backbone
from edge_ad_export.graphs.heads import embed, null_space_distances
from edge_ad_export.graphs.program import compiled
from edge_ad_export.preparation import Preparation
from edge_ad_runtime.aliases import Array
from edge_ad_runtime.pixels import resize, size_of, warp_affine

from ..workers import Workers
from .alignment import Reference, sound
from .appearance import thumbnail, usual_picture
from .augmentation import Augmentation, augmented_view, random_bump
from .pca import fit_subspaces, group_cells
from .resolution import Framer
from .views import View, Viewer

TRIAL_IMAGES = 48
TRIAL_VIEWS = 144
TRIAL_FOLDS = 2
TRIAL_STAGE = 1  # One stage is enough to rank the candidates, and the second is the cheapest to learn.
TRIAL_RANK = 32
LEAST_GAIN = 0.05  # Aligning costs time, and bumps blunt a model, so each must lower the scores by this share.
CLEAR_GAIN = 0.15
RIGID_LIKENESS = 0.9
MOST_MISFIT_RATIO = 3
TURNED_DEGREES = 15  # Refining a shift finds a smaller turn than this.


@dataclass(frozen=True)
class Candidate:
    mode: str  # "off", "shift" or "rotate"
    bumps: bool = False  # without aligning, learn from bumped frames
    is_shapeless: bool = False  # not aligned, and the frames share no shape

    @property
    def name(self) -> str:
        return "off with bumps" if self.bumps else self.mode


def choose_alignment(
    framer: Framer,
    pictures: Sequence[Array],
    align: str,
    backbone: Backbone,
    limits: Augmentation,
    workers: Workers,
    seed: int,
) -> tuple[Candidate, dict[str, float]]:
    """Return the choice, and if `align` left the choice open, each one's held-out score over that of not aligning."""
    if align in ("shift", "rotate"):
        return Candidate(align), {}
    framer = replace(framer, min_defect=None, shared_wh=None)  # The usual resolution is enough to choose at.
    size_wh = framer.pictures().frames.scaled_wh
    pictures = [resize(picture, size_wh) for picture in pictures[:TRIAL_IMAGES]]
    references = [each for mode in ("shift", "rotate") if (each := framer.reference(pictures, mode)) and _helps(each)]
    if align == "off":
        return Candidate("off", is_shapeless=not references), {}
    if len(references) == 2 and _misfit(references[0]) > MOST_MISFIT_RATIO * _misfit(references[1]):
        del references[0]  # A shift loses parts that a turn finds.
    candidates = {Candidate("off"): framer.unaligned()}
    candidates |= {Candidate(each.mode): framer.aligned(each, pictures, squeeze=False) for each in references}
    # Bumps may score as well as aligning, but they hide small defects. So they come last, and never for a rigid part.
    if not any(each.likeness(0.5) >= RIGID_LIKENESS for each in references):
        candidates[Candidate("off", bumps=True)] = candidates[Candidate("off")]
    scores = {
        candidate: _held_out_score(
            preparation, pictures, backbone, replace(limits, bumps=candidate.bumps), workers, seed, candidate.name
        )
        for candidate, preparation in candidates.items()
    }
    scores = {candidate: round(score / scores[Candidate("off")], 3) for candidate, score in scores.items()}
    return replace(best_of(scores), is_shapeless=not references), {each.name: score for each, score in scores.items()}


def best_of(scores: dict[Candidate, float]) -> Candidate:
    """Of scores over that of not aligning, in the order of preference."""
    best = Candidate("off")
    for candidate, score in scores.items():
        # Where aligning helps only a little, the parts share an outline and no layout, and bumps blunt nothing.
        is_level = candidate.bumps and best.mode != "off" and scores[best] > 1 - CLEAR_GAIN
        if score < scores[best] * (1 if is_level else 1 - LEAST_GAIN):
            best = candidate
    return best


def _helps(reference: Reference) -> bool:
    turned = any(abs(wrap_angle(match.angle)) > TURNED_DEGREES for match in sound(reference.matches))
    return reference.shows_part and (reference.mode == "shift" or turned)


def _misfit(reference: Reference) -> float:
    return 1 - reference.likeness(0.1)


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
    scaled = [preparation.frames.shrink(picture) for picture in pictures]
    locator, (width, height) = Viewer(preparation), preparation.tile_wh
    matches = [locator.locate(image) for image in scaled]
    thumbnails = [thumbnail(locator.view(image, match)) for image, match in zip(scaled, matches, strict=True)]
    viewer = Viewer(replace(preparation, appearance=usual_picture(thumbnails)))
    features_of = compiled(lambda tile: embed(backbone.taps(tile)[TRIAL_STAGE], None)[0], (height, 3 * width))
    grid_hw = tap.grid_hw(preparation.tile_wh)

    def view_at(index: int) -> View:
        """First the images as they are, then augmented ones to learn from, then bumped ones to score."""
        image, random = index % count, np.random.default_rng([seed, index])
        if index < count:
            return viewer.view(scaled[image], matches[image])
        if index < TRIAL_VIEWS:
            return augmented_view(viewer, scaled[image], matches[image], limits, random)
        size_wh = size_of(pictures[image])
        moved = warp_affine(pictures[image], random_bump(preparation, size_wh, random), size_wh, cv2.BORDER_REFLECT_101)
        moved = preparation.frames.shrink(moved)
        return viewer.view(moved, locator.locate(moved))

    def extract(index: int) -> tuple[Array, Array]:
        view = view_at(index)
        return features_of(view.tile), resize(view.mask, grid_hw[::-1]).ravel()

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
        distances = compiled(partial(null_space_distances, subspace=subspace), features.shape[1:])
        peaks += [(distances(features[index]) * masks[index]).max() for index in held_out]
    return max(float(np.mean(peaks)), 1e-6)
