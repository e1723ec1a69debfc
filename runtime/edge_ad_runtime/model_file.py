"""What a model holds, and how its file is read and checked. docs/model-file.md describes the format."""

import hashlib
import json
import math
import zipfile
from dataclasses import dataclass, field
from importlib import import_module
from pathlib import Path
from typing import Any

from .aliases import PathLike
from .consistency import check_cascade
from .errors import BackendError, ModelError
from .limits import MAX_FRAME_PIXELS, MAX_MANIFEST_BYTES, MAX_MODEL_BYTES
from .manifest import SCHEMA, Read, describe, parse
from .program import Cascade, Exits
from .templates.family import Template
from .templates.framing import Framing
from .templates.native import CURE, IS_BUILT, core

FORMAT_NAME = "edge-ad"
FORMAT_VERSION = 5
MANIFEST_ENTRY = "manifest.json"
MASK_ENTRY = "given_roi.png"
ID_DIGITS = 16


@dataclass(repr=False)
class ModelContents:
    cascade: Cascade | None = None
    summary: dict[str, Any] = field(default_factory=dict)  # what fitting found, for people; inspection never reads it
    templates: tuple[Template, ...] = ()
    search_width: int | None = None  # beside a cascade, the width of frame that the templates' pixels belong to
    given_roi: bytes | None = None  # the mask that `fit` was given, as a PNG, for the next fit
    stored_version: int = FORMAT_VERSION  # of the file that it was read from

    @property
    def id(self) -> str:
        """A hash of all that decides verdicts. It is computed, so an edited file does not pass for its original."""
        return str(self.manifest()["id"])

    @property
    def exits(self) -> tuple[Exits, ...]:
        """Those in force."""
        if self.cascade is None:
            return ()
        return self.cascade.shared_exits if self.templates else self.cascade.exits

    @property
    def framing(self) -> Framing:
        return Framing.of(self.templates, self.cascade.frames if self.cascade else None, self.search_width)

    def manifest(self, entries: dict[str, bytes] | None = None) -> dict[str, Any]:
        """The graphs and arrays go into `entries`."""
        entries = {} if entries is None else entries
        parts = {key: describe(getattr(self, key), key, entries) for key in ("cascade", "templates", "search_width")}
        decisive = {**parts, "cascade": parts["cascade"] and {**parts["cascade"], "probe_frames": None}}
        # Other programs write some floats as whole numbers, which must not change the id.
        digest = hashlib.sha256(json.dumps(json.loads(json.dumps(decisive), parse_int=float), sort_keys=True).encode())
        for name in sorted(entries):
            digest.update(b"" if name.startswith("cascade/probe_frames") else entries[name])
        head = {"format": FORMAT_NAME, "version": FORMAT_VERSION, "id": digest.hexdigest()[:ID_DIGITS]}
        return {**head, **parts, "summary": self.summary}


def read_model(path: PathLike) -> ModelContents:
    """Read a model file whole, or raise ModelError with the cause. An older format is migrated in memory."""
    try:
        with Path(path).open("rb") as file:
            check_size("the file", file.seek(0, 2), MAX_MODEL_BYTES)
            try:
                return _read_archive(zipfile.ZipFile(file))
            except ModelError:
                raise
            except Exception as error:  # Damage surfaces as a dozen types, from zipfile, its codecs and json.
                cause = f"{error.args[0]} is missing" if isinstance(error, KeyError) else error
                raise ModelError(f"it is damaged, cut off or not an edge-ad model ({cause})") from error
    except OSError as error:
        raise ModelError(f"cannot open the model {path}: {error.strerror}") from error
    except ModelError as error:
        raise ModelError(f"cannot open the model {path}: {error}") from error


def _read_archive(archive: zipfile.ZipFile) -> ModelContents:
    check_size("its content", sum(entry.file_size for entry in archive.infolist()), MAX_MODEL_BYTES)
    entries = {entry.filename: entry for entry in archive.infolist()}
    check_size("its manifest", entries[MANIFEST_ENTRY].file_size, MAX_MANIFEST_BYTES)

    def read(name: str) -> bytes:
        # Other codecs, and a read with no size, would unpack a lying entry without bound.
        if entries[name].compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise ValueError(f"{name} is neither stored nor deflated")
        with archive.open(name) as entry:
            return entry.read(entries[name].file_size + 1)

    manifest = json.loads(read(MANIFEST_ENTRY))
    _, version = (parse(manifest[key], SCHEMA["properties"][key], key, read) for key in ("format", "version"))
    if version > FORMAT_VERSION:
        raise ModelError(
            f"it has format version {version}, newer than the {FORMAT_VERSION} that this edge-ad reads; upgrade edge-ad"
        )
    parts = parse(manifest, SCHEMA, "", read) if version == FORMAT_VERSION else _migrated(manifest, read)
    given_roi = read(MASK_ENTRY) if MASK_ENTRY in entries else None
    model = ModelContents(
        parts["cascade"], parts["summary"], parts["templates"], parts["search_width"], given_roi, version
    )
    if model.cascade:
        check_cascade(model.cascade)
        widest = math.isqrt(int(MAX_FRAME_PIXELS * model.cascade.frames.aspect_range[1]))
        if model.templates and not (model.search_width and model.search_width <= widest):
            raise ValueError("search_width is not valid")
    if IS_BUILT:  # Without the core, templates can be listed and kept, but not searched.
        core.check_templates(model.templates)
    return model


def _migrated(manifest: dict[str, Any], read: Read) -> Any:
    try:
        return import_module("edge_ad_export.migration").migrate(manifest, read)
    except (ImportError, BackendError) as error:
        if CURE in str(error):
            raise ModelError(str(error)) from error
        raise ModelError(
            f"it has format version {manifest['version']}, and migrating needs onnx and ONNX Runtime; "
            "run edge-ad upgrade on it on a PC, and copy it back"
        ) from error


def check_size(what: str, size: int, limit: int) -> None:
    if size > limit:
        raise ModelError(f"{what} is too large: {size / 1e6:.0f} MB, the limit is {limit // 10**6} MB")
