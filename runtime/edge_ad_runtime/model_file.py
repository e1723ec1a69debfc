"""What a model holds, and how its file is read and checked. docs/model-file.md describes the format."""

import hashlib
import json
import math
import zipfile
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from .aliases import PathLike
from .errors import ModelError
from .limits import MAX_FRAME_PIXELS, MAX_MANIFEST_BYTES, MAX_MODEL_BYTES
from .manifest import describe, parse_preparation, positive, whole
from .preparation import Preparation
from .probes import ProbeFrame, parse_probe_frames
from .templates.family import Template
from .templates.framing import Framing
from .templates.storage import parse_templates

FORMAT_NAME = "edge-ad"
FORMAT_VERSION = 4
FIRST_WITH_TEMPLATES = 3
MANIFEST_ENTRY = "manifest.json"
MASK_ENTRY = "given_roi.png"
STAGE_COUNT = 4
ID_DIGITS = 16
NOT_DECISIVE = ("format", "version", "probe_frames", "summary")


@dataclass(frozen=True)
class Exits:
    """When a stage decides. Its score is its peak over `threshold`; the two exits are scores, either side of 1."""

    threshold: float
    accept_below: float
    reject_above: float


@dataclass(frozen=True, repr=False)
class Cascade:
    preparation: Preparation
    exits: tuple[Exits, ...]
    graphs: tuple[bytes, ...]
    shared_exits: tuple[Exits, ...]  # in place of `exits` beside templates, which take part of the false-reject rate
    probe_frames: tuple[ProbeFrame, ...] = ()


@dataclass(repr=False)
class ModelContents:
    cascade: Cascade | None = None
    summary: dict[str, Any] = field(default_factory=dict)  # what fitting found, for people; inspection never reads it
    templates: tuple[Template, ...] = ()
    search_width: int | None = None  # beside a cascade, the width of frame that the templates' pixels belong to
    given_roi: bytes | None = None  # the mask that `fit` was given, as a PNG, for the next fit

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
        if self.cascade:
            return Framing(self.cascade.preparation.bits, self.cascade.preparation, self.search_width)
        # Too few bits cost nothing, since a frame gets those it needs. Too many would darken it below the floor.
        return Framing(min((template.bits for template in self.templates if template.bits > 8), default=8))

    def manifest(self) -> dict[str, Any]:
        return self._described({})

    def entries(self) -> dict[str, bytes]:
        """Everything that the file holds, by name."""
        parts: dict[str, bytes] = {}
        manifest = json.dumps(self._described(parts), indent=2, allow_nan=False).encode()
        entries = {MANIFEST_ENTRY: manifest, **parts, **({MASK_ENTRY: self.given_roi} if self.given_roi else {})}
        _check_size("the model's manifest", len(manifest), MAX_MANIFEST_BYTES)
        _check_size("the model", sum(map(len, entries.values())), MAX_MODEL_BYTES)
        return entries

    @property
    def _least_version(self) -> int:
        """A reader that would pass over the templates or the way to resize must refuse the file."""
        if self.cascade and self.cascade.preparation.quick_resize:
            return FORMAT_VERSION
        return FIRST_WITH_TEMPLATES - 1 if self.cascade and not self.templates else FIRST_WITH_TEMPLATES

    def _described(self, arrays: dict[str, bytes]) -> dict[str, Any]:
        """The manifest. The graphs and arrays go into `arrays`."""
        cascade = self.cascade
        arrays.update((graph_entry(stage), graph) for stage, graph in enumerate(cascade.graphs if cascade else ()))
        manifest = {
            "format": FORMAT_NAME,
            "version": self._least_version,
            "preparation": describe(cascade and cascade.preparation, "", arrays),
            "stages": describe(cascade.exits if cascade else (), "", arrays),
            "shared_stages": describe(cascade.shared_exits if cascade else (), "", arrays),
            "probe_frames": describe(cascade.probe_frames if cascade else (), "probe_frames", arrays, nests=True),
            "templates": describe(self.templates, "templates", arrays, nests=True),
            "search_width": self.search_width,
            "summary": self.summary,
        }
        return {"id": _digest(manifest, arrays), **manifest}


def _digest(manifest: dict[str, Any], arrays: dict[str, bytes]) -> str:
    decisive = json.dumps({key: value for key, value in manifest.items() if key not in NOT_DECISIVE})
    # Reading a file turns some whole numbers into floats, and must not change its id.
    digest = hashlib.sha256(json.dumps(json.loads(decisive, parse_int=float), sort_keys=True).encode())
    for name in sorted(arrays):
        if not name.startswith(NOT_DECISIVE):
            digest.update(arrays[name])
    return digest.hexdigest()[:ID_DIGITS]


def graph_entry(stage: int) -> str:
    return f"stage{stage + 1}.onnx"


def read_model(path: PathLike) -> ModelContents:
    """Read a model file whole, or raise ModelError with the cause."""
    try:
        with Path(path).open("rb") as file:
            _check_size("the file", file.seek(0, 2), MAX_MODEL_BYTES)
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
    entries = {entry.filename: entry for entry in archive.infolist()}
    _check_size("its content", sum(entry.file_size for entry in entries.values()), MAX_MODEL_BYTES)
    _check_size("its manifest", entries[MANIFEST_ENTRY].file_size, MAX_MANIFEST_BYTES)

    def read(name: str) -> bytes:
        # Other codecs, and a read with no size, would unpack a lying entry without bound.
        if entries[name].compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise ValueError(f"{name} is neither stored nor deflated")
        with archive.open(name) as entry:
            return entry.read(entries[name].file_size + 1)

    manifest = json.loads(read(MANIFEST_ENTRY))
    if manifest["format"] != FORMAT_NAME:
        raise ValueError(f"its format is {manifest['format']!r}")
    version = whole(manifest["version"], "version", 1, 10**9)
    if version > FORMAT_VERSION:
        raise ModelError(
            f"it has format version {version}, newer than the {FORMAT_VERSION} that this edge-ad reads; upgrade edge-ad"
        )
    templates = parse_templates(manifest["templates"] if version >= FIRST_WITH_TEMPLATES else [], read)
    cascade, search_width = None, None
    if manifest["preparation"] is not None:
        cascade = Cascade(
            preparation=parse_preparation(manifest["preparation"], read),
            exits=_parse_exits(manifest["stages"]),
            graphs=tuple(read(graph_entry(stage)) for stage in range(STAGE_COUNT)),
            shared_exits=_parse_exits(manifest.get("shared_stages", manifest["stages"])),
            probe_frames=parse_probe_frames(manifest.get("probe_frames", []), read, STAGE_COUNT),
        )
        if templates:
            widest = math.isqrt(int(MAX_FRAME_PIXELS * cascade.preparation.aspect_range[1]))
            search_width = whole(manifest["search_width"], "search_width", 1, widest)
    given_roi = read(MASK_ENTRY) if MASK_ENTRY in entries else None
    return ModelContents(cascade, dict(manifest["summary"]), templates, search_width, given_roi)


def _parse_exits(stages: list[dict[str, Any]]) -> tuple[Exits, ...]:
    if len(stages) != STAGE_COUNT:
        raise ValueError(f"expected {STAGE_COUNT} stages, got {len(stages)}")
    names = ("threshold", "accept_below", "reject_above")
    parsed = tuple(Exits(*(positive(stage[name], name) for name in names)) for stage in stages)
    if not all(exits.accept_below <= 1 <= exits.reject_above for exits in parsed):
        raise ValueError("a stage's exits do not lie on either side of 1")
    return parsed


def _check_size(what: str, size: int, limit: int) -> None:
    if size > limit:
        raise ModelError(f"{what} is too large: {size / 1e6:.0f} MB, the limit is {limit // 10**6} MB")
