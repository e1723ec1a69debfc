"""Write a model file so that the old one stays whole until the new one is."""

import os
import zipfile
from pathlib import Path

from edge_ad_runtime.aliases import PathLike
from edge_ad_runtime.errors import ModelError
from edge_ad_runtime.files import replacing
from edge_ad_runtime.model_file import ModelContents

MOST_UNPACKED_BYTES = 10_000_000  # Packing graphs saves a sixth of the file, but slows every start.


def write_model(model: ModelContents, path: PathLike) -> None:
    entries = model.entries()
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


def prepare_target(path: PathLike) -> Path:
    """Make the folder for a model file and return the file's real path, or say why it cannot be written."""
    target = Path(path).resolve()
    if target.exists() and not target.is_file():
        raise ModelError(f"cannot write the model {path}: it is a folder or a device")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise ModelError(f"cannot write the model {path}: {error.strerror}") from error
    if not os.access(target.parent, os.W_OK):
        raise ModelError(f"cannot write the model {path}: its folder is read-only")
    return target
