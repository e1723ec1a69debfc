"""Write a file whole or not at all. An old one stays until the new one is whole."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

DRAFT_START = ".edge-ad-"


@contextmanager
def draft_in(folder: Path) -> Iterator[Path]:
    folder.mkdir(parents=True, exist_ok=True)
    draft = folder / f"{DRAFT_START}{secrets.token_hex(4)}.tmp"
    try:
        yield draft
    finally:
        draft.unlink(missing_ok=True)


@contextmanager
def synced(path: Path) -> Iterator[BinaryIO]:
    with path.open("xb") as file:
        yield file
        file.flush()
        os.fsync(file.fileno())


@contextmanager
def replacing(target: Path) -> Iterator[BinaryIO]:
    with draft_in(target.parent) as draft:
        with synced(draft) as file:
            yield file
        if target.exists():
            shutil.copymode(target, draft)
            with suppress(AttributeError, OSError):  # Root must not take a model from the line's user.
                os.chown(draft, target.stat().st_uid, target.stat().st_gid)
        draft.replace(target)


def write_file(target: Path, content: bytes) -> None:
    with replacing(target) as file:
        file.write(content)
