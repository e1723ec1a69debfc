"""Find the images in folders as users really keep them."""

import logging
import os
from collections.abc import Iterator
from itertools import filterfalse
from pathlib import Path

from edge_ad_runtime.errors import InputError
from edge_ad_runtime.files import DRAFT_START

# Wider than what decodes everywhere: a picture that cannot be read must be an error, not passed over.
IMAGE_SUFFIXES = {
    *(".png", ".jpg", ".jpeg", ".jpe", ".jfif", ".bmp", ".dib", ".tif", ".tiff", ".webp"),
    *(".pbm", ".pgm", ".ppm", ".pnm", ".jp2", ".jxl", ".gif", ".avif", ".heic", ".heif", ".dng", ".exr"),
}
OVERLAY_ENDING = ".overlay.png"
_SYSTEM_NAMES = frozenset(["thumbs.db", "desktop.ini", ".ds_store", "__macosx", "@eadir"])

_log = logging.getLogger("edge_ad")


def is_clutter(path: str) -> bool:
    """Whether an operating system or edge-ad, not the user, put this here."""
    name = Path(path).name.lower()
    return name in _SYSTEM_NAMES or name.startswith(("._", DRAFT_START))


def subfolders(folder: str) -> list[str]:
    return [entry.path for entry in _entries(folder) if entry.is_dir() and not entry.name.startswith(".")]


def list_files(folder: str, recursive: bool) -> list[str]:
    """Files in name order, each path starting with the folder as it was given. Our own overlays are left out."""
    files = [entry.path for entry in _entries(folder) if not entry.is_dir() and not entry.name.endswith(OVERLAY_ENDING)]
    for inner in subfolders(folder) if recursive else []:
        if not Path(folder).resolve().is_relative_to(Path(inner).resolve()):  # a link back up would never end
            files += list_files(inner, recursive)
    return files


def has_image_name(path: str) -> bool:
    return Path(path).suffix.lower() in IMAGE_SUFFIXES


def list_images(folder: str, recursive: bool) -> list[str]:
    return [path for path in list_files(folder, recursive) if has_image_name(path)]


def expand_sources(sources: list[str]) -> Iterator[tuple[str, str | None]]:
    """Each image that the sources name, with None; or a folder that gave none, with the cause."""
    wanted = list(filterfalse(is_clutter, sources))
    if not wanted:
        raise InputError("there are no images among the sources")
    for source in wanted:
        try:
            files = list_files(source, recursive=True) if Path(source).is_dir() else None
        except (InputError, OSError) as error:
            yield source, str(error)
            continue
        images = [source] if files is None else list(filter(has_image_name, files))
        if others := list(filterfalse(has_image_name, files or [])):
            _log.warning("Not inspected, having no image extension: %d files, such as %s.", len(others), others[0])
        if not images:
            yield source, "there are no images in this folder"
        yield from ((image, None) for image in images)


def _entries(folder: str) -> list[os.DirEntry[str]]:
    try:
        with os.scandir(folder) as entries:
            return sorted((entry for entry in entries if not is_clutter(entry.name)), key=lambda entry: entry.name)
    except OSError as error:
        raise InputError(f"cannot read the folder {folder}: {error.strerror}") from error
