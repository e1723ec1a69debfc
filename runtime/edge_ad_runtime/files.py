"""Write a file whole or not at all. An old one stays until the new one is whole."""

import os
import secrets
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from .errors import InputError

DRAFT_START = ".edge-ad-"


@contextmanager
def _draft_in(folder: Path) -> Iterator[Path]:
    folder.mkdir(parents=True, exist_ok=True)
    draft = folder / f"{DRAFT_START}{secrets.token_hex(4)}.tmp"
    try:
        yield draft
    finally:
        draft.unlink(missing_ok=True)


@contextmanager
def _synced(path: Path) -> Iterator[BinaryIO]:
    with path.open("xb") as file:
        yield file
        file.flush()
        os.fsync(file.fileno())


@contextmanager
def replacing(target: Path) -> Iterator[BinaryIO]:
    with _draft_in(target.parent) as draft:
        with _synced(draft) as file:
            yield file
        if target.exists():
            shutil.copymode(target, draft)
        draft.replace(target)


def write_new_file(folder: Path, names: Iterable[str], content: bytes) -> Path:
    """Write under the first of the names that is free."""
    with _draft_in(folder) as draft:
        with _synced(draft) as file:
            file.write(content)
        for path in (folder / name for name in names):
            try:
                os.link(draft, path)  # Unlike renaming, it never replaces a file.
                return path
            except OSError:  # The name is taken or, as on a memory card, there are no links.
                if not os.path.lexists(path):
                    return draft.rename(path)
    raise FileExistsError(folder)


def write_file(target: Path, content: bytes) -> None:
    with replacing(target) as file:
        file.write(content)


def prepare_folder(folder: Path) -> Path:
    """Make a folder, or say why nothing can be written there."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"cannot make the folder {folder}: {error.strerror}") from error
    if not os.access(folder, os.W_OK):
        raise InputError(f"the folder {folder} is read-only")
    return folder
