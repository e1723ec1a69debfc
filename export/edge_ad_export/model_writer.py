"""Write a model file so that the old one stays whole until the new one is."""

import json
import logging
import os
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from edge_ad_runtime.aliases import PathLike
from edge_ad_runtime.errors import InputError, ModelError
from edge_ad_runtime.files import replacing
from edge_ad_runtime.limits import MAX_MANIFEST_BYTES, MAX_MODEL_BYTES
from edge_ad_runtime.model_file import MANIFEST_ENTRY, MASK_ENTRY, ModelContents, check_size

from .folders import prepare_folder

MOST_UNPACKED_BYTES = 10_000_000  # Packing graphs saves a sixth of the file, but slows every start.
QUIET_WAIT_SECONDS = 1

_log = logging.getLogger("edge_ad")


def model_entries(model: ModelContents) -> dict[str, bytes]:
    """Everything that the file holds, by name."""
    parts: dict[str, bytes] = {}
    manifest = json.dumps(model.manifest(parts), indent=2, allow_nan=False).encode()
    entries = {MANIFEST_ENTRY: manifest, **parts, **({MASK_ENTRY: model.given_roi} if model.given_roi else {})}
    check_size("the model's manifest", len(manifest), MAX_MANIFEST_BYTES)
    check_size("the model", sum(map(len, entries.values())), MAX_MODEL_BYTES)
    return entries


def write_model(model: ModelContents, path: PathLike) -> None:
    entries = model_entries(model)
    is_large = sum(map(len, entries.values())) > MOST_UNPACKED_BYTES
    target = prepare_target(path)
    try:
        with replacing(target) as file, zipfile.ZipFile(file, "w") as archive:
            for name, content in entries.items():
                # A bare ZipInfo has a fixed date, so equal models are equal files.
                packing = zipfile.ZIP_DEFLATED if is_large or name.endswith(".bin") else zipfile.ZIP_STORED
                archive.writestr(zipfile.ZipInfo(name), content, packing)
    except OSError as error:
        raise ModelError(f"cannot write the model {path}: {error.strerror}") from error


@contextmanager
def locked(path: PathLike) -> Iterator[Path]:
    """Keep other writers from a model file, from reading it to replacing it. Gives its real path. Calls may nest."""
    target = prepare_target(path)
    lock = FileLock(target.with_name(f".{target.name}.lock"), is_singleton=True)
    try:
        try:
            lock.acquire(QUIET_WAIT_SECONDS)
        except Timeout:
            _log.warning("Waiting for another program that is changing %s.", path)
            lock.acquire()
    except OSError as error:
        raise ModelError(f"cannot lock the model {path}: {error}") from error
    try:
        yield target
    finally:
        if lock.lock_counter == 1:
            with suppress(OSError):  # Left there, it would shut out other users. A waiter sees that it is gone.
                Path(lock.lock_file).unlink()
        lock.release()


def prepare_target(path: PathLike) -> Path:
    """Make the folder for a model file and return the file's real path, or say why it cannot be written."""
    target = Path(path).resolve()
    if target.exists() and not target.is_file():
        raise ModelError(f"cannot write the model {path}: it is a folder or a device")
    # Renaming over the file needs no right to it, and root has every right.
    if target.exists() and not (target.stat().st_mode & 0o222 and os.access(target, os.W_OK)):
        raise ModelError(f"cannot write the model {path}: it is read-only; make it writable, or work on a copy")
    try:
        prepare_folder(target.parent)
    except InputError as error:
        raise ModelError(f"cannot write the model {path}: {error}") from error
    return target
