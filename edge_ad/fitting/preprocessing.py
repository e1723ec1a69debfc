"""Settle how a model sees frames, before the cascade learns from them: pose, resolution and the usual appearance."""

from dataclasses import dataclass, replace
from itertools import compress
from operator import attrgetter
from typing import Any

import numpy as np

from edge_ad_export.graphs.backbone import Backbone
from edge_ad_export.preparation import Focus, Preparation
from edge_ad_runtime.aliases import Array
from edge_ad_runtime.errors import InputError
from edge_ad_runtime.pixels import resize

from ..workers import Workers
from .alignment import tolerances
from .appearance import thumbnail, usual_picture, with_presence, with_tint_limits
from .augmentation import Augmentation, bump_shift
from .calibration import CHECK_SHARE
from .dataset import Source, blank_contrast
from .field_of_view import learn_field_of_view
from .focus import learn_focus, softened_strengths
from .model_selection import Candidate, choose_alignment
from .prepared_images import PreparedImages, images_held, prepare_images
from .presets import Preset, tiles_in
from .resolution import Framer

ALIGN_CHOICES = ("auto", "off", "shift", "rotate")
MOST_PICTURES = 128  # to learn the reference and the canvas from
MOST_COVERS = 500  # to learn what is always in view from
AVERAGED_TILES = 300  # how much is viewed to learn the usual appearance, in tiles of the default size ...
LEAST_AVERAGED_VIEWS = 24  # ... and in frames


@dataclass(frozen=True, eq=False)
class TrainingSet:
    images: PreparedImages
    augmentation: Augmentation
    has_part: Array  # false for a training image that shows no part
    is_texture: bool
    summary: dict[str, Any]


def preprocess(
    sources: list[Source],
    framer: Framer,
    align: str,
    preset: Preset,
    backbone: Backbone,
    workers: Workers,
    seed: int,
    notes: list[str],
) -> TrainingSet:
    preparation, candidate, trial = framer.base, Candidate("off"), dict[str, float]()
    if preset.adapts:
        scaler = framer.pictures()
        chosen = sources[: min(max(images_held(scaler), 8), MOST_PICTURES)]
        pictures = workers.map("Looking for the part", lambda source: scaler.frames.scale(source.read()), chosen)
        candidate, trial = choose_alignment(framer, pictures, align, backbone, preset.augmentation, workers, seed)
        is_aligned = candidate.mode != "off"
        preparation = (
            _aligned(framer, pictures, candidate.mode, align != "auto", notes) if is_aligned else framer.unaligned()
        )
    images = prepare_images(sources, preparation, workers, "Preparing images")
    images = images.prepared_by(replace(preparation, blank_contrast=blank_contrast(images.contrasts)))
    has_part = np.ones(len(images), bool)
    if preset.adapts:
        images, has_part = _learn_appearance(images, preset.augmentation, workers)
    # A regular weave can be aligned to itself. If that did not pay and it has no layout, it is a texture all the same.
    appearance = images.preparation.appearance
    is_texture = candidate.is_shapeless or (
        candidate.mode == "off" and appearance is not None and appearance.least_presence < 0
    )
    summary = {"align": candidate.mode, "align_trial": trial}
    return TrainingSet(images, replace(preset.augmentation, bumps=candidate.bumps), has_part, is_texture, summary)


def final_preparation(
    data: TrainingSet, kept: Array, parts: int, false_reject_rate: float, workers: Workers, seed: int
) -> Preparation:
    """Set the limits of the checks on the frame from the images that the model kept, which show `parts` parts."""
    preparation, indices = data.images.preparation, np.flatnonzero(kept)
    if not preparation.appearance:
        return preparation
    images, chance = data.images.prepared_by(replace(preparation, focus=Focus())), CHECK_SHARE * false_reject_rate

    def measure(job: int) -> tuple[Array, Array | None, Array | None]:
        image, random = int(indices[job % len(indices)]), np.random.default_rng([seed, job, 1])
        if job >= len(indices):
            return images.augmented(image, data.augmentation, random).tints, None, None
        view = images.view(image)
        strengths = np.array([view.edge_strengths, softened_strengths(images, image)])
        return view.tints, strengths, view.cover if job < MOST_COVERS else None

    jobs = range(len(indices) + _averaged_views(preparation))
    tints, edge_strengths, covers = zip(*workers.map("Measuring colour and focus", measure, jobs), strict=True)
    appearance = with_tint_limits(preparation.appearance, np.array(tints), len(indices), parts, chance)
    focus = learn_focus(np.array(edge_strengths[: len(indices)]), parts, chance)
    preparation = replace(preparation, appearance=appearance, focus=focus)
    if not (alignment := preparation.alignment):
        return preparation
    matches = [match for match in compress(images.matches, kept) if match]
    alignment = replace(alignment, **tolerances(matches, bump_shift(preparation, alignment.size_wh)))
    size_wh, sampled = alignment.size_wh, indices[:MOST_PICTURES].tolist()
    guides = workers.map("Measuring the rim", lambda image: resize(images.scaled(image), size_wh), sampled)
    field = learn_field_of_view(preparation, np.array([each for each in covers if each is not None]), np.array(guides))
    return replace(preparation, alignment=alignment, field_of_view=field)


def _aligned(framer: Framer, pictures: list[Array], mode: str, was_asked: bool, notes: list[str]) -> Preparation:
    reference = framer.reference(pictures, mode)
    if reference is None:
        raise InputError("the frames, or their region of interest, are too narrow to align; turn alignment off")
    if was_asked and not reference.shows_part:
        notes.append(f"The images share no clear shape, so aligning by {mode} may do harm. Try auto or off.")
    return framer.aligned(reference, pictures, squeeze=reference.shows_part)


def _learn_appearance(images: PreparedImages, limits: Augmentation, workers: Workers) -> tuple[PreparedImages, Array]:
    """Return the images with a usual appearance, and which of them show the part."""
    preparation, every = images.preparation, range(len(images))
    averaged = every[: _averaged_views(preparation)]
    appearance = usual_picture(workers.map("Averaging images", lambda index: thumbnail(images.view(index)), averaged))
    images = images.prepared_by(replace(preparation, appearance=appearance))
    measure = attrgetter("gain", "presence")
    gains, presences = zip(
        *workers.map("Comparing images", lambda index: measure(images.view(index)), every), strict=True
    )
    images = images.prepared_by(
        replace(preparation, appearance=with_presence(appearance, gains, presences, limits.gain))
    )
    has_part = workers.map("Checking presence", lambda index: images.view(index).reason != "missing", every)
    return images, np.array(has_part)


def _averaged_views(preparation: Preparation) -> int:
    return max(round(AVERAGED_TILES / tiles_in(preparation.tile_wh)), LEAST_AVERAGED_VIEWS)
