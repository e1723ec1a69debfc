"""Gather the images given to `fit`, learn their format, and find the usable ones."""

import hashlib
import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypeAlias

import numpy as np

from edge_ad_export.preparation import Preparation
from edge_ad_runtime.aliases import Array, PathLike
from edge_ad_runtime.errors import FrameError, InputError
from edge_ad_runtime.frames import FrameFormat
from edge_ad_runtime.images import check_frame, read_image
from edge_ad_runtime.pixels import bits_in_use

from ..sources.folders import is_clutter, list_images, subfolders
from ..workers import Workers
from .presets import Preset
from .views import Viewer

Images: TypeAlias = PathLike | Iterable[PathLike | Array]

LEAST_IMAGES = 4
SURVEYED_IMAGES = 48  # enough to learn the format without decoding everything twice
TRAINING_ASPECT_SPREAD = 1.10  # around the median; further out is another view
ASPECT_MARGIN = 1.03  # beyond what training showed
LEAST_CONTRAST = 1e-3  # Rounding leaves less in a plain frame.
BLANK_SHARE = 1 / 3  # of the contrast of the duller training frames


@dataclass(frozen=True)
class Source:
    name: str
    origin: str | Array

    def read(self) -> Array:
        return read_image(self.origin) if isinstance(self.origin, str) else check_frame(self.origin)


@dataclass(frozen=True)
class Sample:
    """An image that proved usable. Its pixels are not kept: how they are scaled is not yet settled."""

    source: Source
    aspect: float
    contrast: float
    digest: bytes


def gather(images: Images, notes: list[str], recursive: bool = False) -> list[Source]:
    """Expand folders, paths and arrays into one list."""
    if isinstance(images, np.ndarray) and (images.ndim < 3 or (images.ndim == 3 and images.shape[2] <= 4)):
        images = [images]
    given = [images] if isinstance(images, str | os.PathLike) else images
    sources = []
    for index, item in enumerate(given):
        if not isinstance(item, str | os.PathLike):
            # A camera's generator may refill one buffer for every frame.
            held = item if isinstance(given, Sequence | np.ndarray) else np.array(item)
            sources.append(Source(f"image {index}", held))
        elif Path(item).is_dir():
            sources += [Source(path, path) for path in _folder_images(os.fspath(item), recursive, notes)]
        elif not Path(item).exists():
            raise InputError(f"there is no file or folder {item}")
        elif not is_clutter(os.fspath(item)):
            sources.append(Source(os.fspath(item), os.fspath(item)))
    return sources


def _folder_images(folder: str, recursive: bool, notes: list[str]) -> list[str]:
    # Good images never come from subfolders: those of a data set hold its defects and masks too.
    images = list_images(folder, recursive)
    unread = "" if recursive else ", ".join(Path(inner).name for inner in subfolders(folder))
    if not images:
        hint = f"; subfolders are not searched, so name those that hold good parts (it has {unread})" if unread else ""
        raise InputError(f"there are no images in {folder}{hint}")
    if unread:
        notes.append(f"Did not look into the subfolders of {folder}: {unread}.")
    return images


def check_good(
    sources: list[Source], preparation: Preparation, workers: Workers, notes: list[str]
) -> tuple[Preparation, list[Sample]]:
    """Return the preparation with the shapes and the contrast that it accepts, and each distinct usable image."""
    usable, problems = load_samples(sources, preparation, workers, "Reading images")
    if len(problems) > len(sources) / 2:
        raise InputError(f"{len(problems)} of the {len(sources)} images cannot be used, such as {problems[0]}")
    level = blank_contrast([sample.contrast for sample in usable])
    problems += [f"{sample.source.name}: the frame is nearly blank" for sample in usable if sample.contrast <= level]
    usable = [sample for sample in usable if sample.contrast > level]
    notes += [f"Skipped {problem}." for problem in problems]
    # A copy in another fold would make its twin look better than a new part does.
    distinct = list({sample.digest: sample for sample in usable}.values())
    if len(distinct) < len(usable):
        notes.append(f"Skipped {len(usable) - len(distinct)} exact copies of other images.")
    _require_enough(len(distinct), f" ({problems[0]})" if problems else "")
    aspects = [sample.aspect for sample in distinct]
    aspect_range = min(aspects) / ASPECT_MARGIN, max(aspects) * ASPECT_MARGIN
    return replace(
        preparation, frames=replace(preparation.frames, aspect_range=aspect_range), blank_contrast=level
    ), distinct


def check_defects(
    sources: list[Source], preparation: Preparation, good: list[Sample], workers: Workers, notes: list[str]
) -> list[Source]:
    known, problems = load_samples(sources, preparation, workers, "Reading known defects")
    if not known:
        raise InputError(f"no known defect can be used: {problems[0] if problems else 'none was given'}")
    notes += [f"Skipped the known defect {problem}." for problem in problems]
    bad = {sample.digest for sample in known}
    both = [sample.source.name for sample in good if sample.digest in bad]
    if both:
        raise InputError(f"{len(both)} images are given both as good and as known defects, such as {both[0]}")
    return [sample.source for sample in known]


def blank_contrast(contrasts: list[float]) -> float:
    # Frames taken with the lamp off must not set the level that is meant to catch them.
    lit = [contrast for contrast in contrasts if contrast >= BLANK_SHARE * np.median(contrasts)]
    return max(BLANK_SHARE * float(np.quantile(lit, 0.1, method="higher")), LEAST_CONTRAST)


def load_samples(
    sources: list[Source], preparation: Preparation, workers: Workers, step: str
) -> tuple[list[Sample], list[str]]:
    """Return the usable images, and what is wrong with each of the others."""
    viewer = Viewer(preparation)

    def load(source: Source) -> Sample | str:
        try:
            frame = source.read()
            scaled = preparation.frames.scale(frame)
        except FrameError as error:
            return f"{source.name}: {error}"
        contrast = viewer.view(scaled, None).contrast
        if contrast <= max(preparation.blank_contrast, LEAST_CONTRAST):
            return f"{source.name}: the frame is blank"
        return Sample(source, frame.shape[1] / frame.shape[0], contrast, hashlib.sha256(scaled.tobytes()).digest())

    loaded = workers.map(step, load, sources)
    return [item for item in loaded if isinstance(item, Sample)], [item for item in loaded if isinstance(item, str)]


def survey(sources: list[Source], preset: Preset, workers: Workers) -> Preparation:
    """Learn the frames' size and bit depth from a few of them."""
    _require_enough(len(sources), "")
    problems = []

    def measure(source: Source) -> tuple[int, int, int | None] | None:
        try:
            frame = source.read()
        except FrameError as error:
            problems.append(f"{source.name}: {error}")
            return None
        return frame.shape[1], frame.shape[0], bits_in_use(frame) if frame.dtype == np.uint16 else None

    spread = np.linspace(0, len(sources) - 1, min(len(sources), SURVEYED_IMAGES)).round().astype(int)
    found = [item for item in workers.map("Checking the format", measure, [sources[i] for i in spread]) if item]
    if not found:
        raise InputError(f"the images cannot be used, such as {min(problems)}")
    width, height, _ = sorted(found, key=lambda item: (item[0] / item[1], item[0]))[len(found) // 2]
    aspect_range = width / height / TRAINING_ASPECT_SPREAD, width / height * TRAINING_ASPECT_SPREAD
    depths = [bits for _, _, bits in found if bits is not None]
    # A stray file of 16 bits among those of 8 sets nothing.
    bits = usual_depth(depths) if len(depths) >= len(found) / 4 else 16
    scaled_wh, tile_wh = preset.sizes((width, height))
    return Preparation(FrameFormat((width, height), aspect_range, 0, bits, scaled_wh), tile_wh)


def usual_depth(depths: Sequence[int]) -> int:
    """A stray full-range file in a 12-bit set does not count."""
    return int(np.quantile(depths, 0.9, method="lower"))


def _require_enough(count: int, detail: str) -> None:
    if count < LEAST_IMAGES:
        raise InputError(
            f"fitting needs at least {LEAST_IMAGES} different good images, and 30 or more are better; "
            f"got {count}{detail}"
        )
