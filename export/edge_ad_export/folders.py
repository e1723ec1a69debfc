"""Folders that results are written to."""

import os
from collections.abc import Iterable
from pathlib import Path

from edge_ad_runtime.errors import InputError
from edge_ad_runtime.files import draft_in, synced


def prepare_folder(folder: Path) -> Path:
    """Make a folder, or say why nothing can be written there."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"cannot make the folder {folder}: {error.strerror}") from error
    if not os.access(folder, os.W_OK):
        raise InputError(f"the folder {folder} is read-only")
    return folder


def write_new_file(folder: Path, names: Iterable[str], content: bytes) -> Path:
    """Write under the first of the names that is free."""
    with draft_in(folder) as draft:
        with synced(draft) as file:
            file.write(content)
        for path in (folder / name for name in names):
            try:
                os.link(draft, path)  # Unlike renaming, it never replaces a file.
                return path
            except OSError:  # The name is taken or, as on a memory card, there are no links.
                if not os.path.lexists(path):
                    return draft.rename(path)
    raise FileExistsError(folder)
