"""Settle how a model sees frames, before the cascade learns from them: pose, resolution and the usual look."""

from dataclasses import dataclass, replace
from itertools import compress
from typing import Any

import numpy as np

from edge_ad_export.graphs.backbone import Backbone
from edge_ad_runtime.aliases import Array
from edge_ad_runtime.appearance import Look
from edge_ad_runtime.errors import InputError
from edge_ad_runtime.preparation import Preparation, View

from ..workers import Workers
from .alignment import tolerances
from .appearance import usual_picture, with_presence, with_tint_limits
from .augmentation import Augmentation, bump_shift
from .dataset import Source, blank_contrast
from .model_selection import Way, choose_way
from .prepared_images import Gallery, images_held, load_gallery
from .presets import Preset, tiles_in
from .resolution import Framer

ALIGN_CHOICES = ("auto", "off", "shift", "rotate")
MOST_PICTURES = 128  # to learn the reference and the canvas from
LOOK_TILES = 300  # how much is viewed to learn the usual look, in tiles of the default size ...
LEAST_LOOK_VIEWS = 24  # ... and in frames


@dataclass(frozen=True, eq=False)
class Staged:
    gallery: Gallery
    augmentation: Augmentation
    has_part: Array  # false for a training image that shows no part
    is_texture: bool
    summary: dict[str, Any]


def stage_images(
    sources: list[Source],
    framer: Framer,
    align: str,
    preset: Preset,
    backbone: Backbone,
    workers: Workers,
    seed: int,
    notes: list[str],
) -> Staged:
    preparation, way, trial = framer.base, Way("off"), dict[str, float]()
    if preset.adapts:
        scaler = framer.pictures()
        chosen = sources[: min(max(images_held(scaler), 8), MOST_PICTURES)]
        pictures = workers.map("Looking for the part", lambda source: scaler.scale(source.read()), chosen)
        way, trial = choose_way(framer, pictures, align, backbone, preset.augmentation, workers, seed)
        is_aligned = way.mode != "off"
        preparation = _aligned(framer, pictures, way.mode, align != "auto", notes) if is_aligned else framer.unaligned()
    gallery = load_gallery(sources, preparation, workers, "Preparing images")
    gallery = gallery.prepared_by(replace(preparation, blank_contrast=blank_contrast(gallery.contrasts)))
    has_part = np.ones(len(gallery), bool)
    if preset.adapts:
        gallery, has_part = _learn_look(gallery, preset.augmentation, workers)
    # A regular weave can be aligned to itself. If that did not pay and it has no layout, it is a texture all the same.
    appearance = gallery.preparation.appearance
    is_texture = way.is_shapeless or (way.mode == "off" and appearance is not None and appearance.least_presence < 0)
    on_part, anywhere = preparation.visible_defect()
    summary = {"align": way.mode, "align_trial": trial, "visible_defect": on_part, "visible_defect_anywhere": anywhere}
    return Staged(gallery, replace(preset.augmentation, bumps=way.bumps), has_part, is_texture, summary)


def final_preparation(staged: Staged, kept: Array, tint_chance: float, workers: Workers, seed: int) -> Preparation:
    """Set the limits of pose and colour from the images that the model kept."""
    gallery = staged.gallery
    preparation = gallery.preparation
    if alignment := preparation.alignment:
        matches = [match for match in compress(gallery.matches, kept) if match]
        alignment = replace(alignment, **tolerances(matches, bump_shift(preparation, alignment.size_wh)))
    if appearance := preparation.appearance:
        images = np.flatnonzero(kept)

        def tints(job: int) -> Array:
            image, random = int(images[job % len(images)]), np.random.default_rng([seed, job, 1])
            view = gallery.view(image) if job < len(images) else gallery.augmented(image, staged.augmentation, random)
            return _look(view).tints

        measured = workers.map("Measuring colour", tints, range(len(images) + _look_views(preparation)))
        appearance = with_tint_limits(appearance, np.array(measured), len(images), tint_chance)
    return replace(preparation, alignment=alignment, appearance=appearance)


def _aligned(framer: Framer, pictures: list[Array], mode: str, was_asked: bool, notes: list[str]) -> Preparation:
    reference = framer.reference(pictures, mode)
    if reference is None:
        raise InputError("the frames, or their region of interest, are too narrow to align; turn alignment off")
    if was_asked and not reference.shows_part:
        notes.append(f"The images share no clear shape, so aligning by {mode} may do harm. Try auto or off.")
    return framer.aligned(reference, pictures, squeeze=reference.shows_part)


def _learn_look(gallery: Gallery, limits: Augmentation, workers: Workers) -> tuple[Gallery, Array]:
    """Return the gallery with a usual look, and which of its images show the part."""
    preparation = gallery.preparation
    averaged = range(min(len(gallery), _look_views(preparation)))
    appearance = usual_picture(workers.map("Learning the usual look", gallery.view, averaged))
    gallery = gallery.prepared_by(replace(preparation, appearance=appearance))
    looks = workers.map("Comparing images", lambda index: _look(gallery.view(index)), range(len(gallery)))
    preparation = replace(preparation, appearance=with_presence(appearance, looks, limits.gain))
    has_part = [preparation.fault(match, look) != "missing" for match, look in zip(gallery.matches, looks, strict=True)]
    return gallery.prepared_by(preparation), np.array(has_part)


def _look_views(preparation: Preparation) -> int:
    return max(round(LOOK_TILES / tiles_in(preparation.tile_wh)), LEAST_LOOK_VIEWS)


def _look(view: View) -> Look:
    assert view.look
    return view.look
