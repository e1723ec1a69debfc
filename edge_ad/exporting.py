"""Write a model's cascade as plain ONNX graphs, or build its TensorRT engines."""

import json
from contextlib import closing, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from edge_ad_export.description import DESCRIPTION, description_files, left_out
from edge_ad_export.engines import install_engines
from edge_ad_export.folders import prepare_folder
from edge_ad_export.graphs.whole import whole_graph
from edge_ad_export.precision import for_hosts
from edge_ad_runtime.aliases import PathLike
from edge_ad_runtime.backends import PRECISIONS, TOLERANCES
from edge_ad_runtime.backends.choice import open_unchecked
from edge_ad_runtime.backends.self_check import step_differences
from edge_ad_runtime.errors import BackendError, InputError, ModelError, UnavailableError
from edge_ad_runtime.files import write_file
from edge_ad_runtime.model_file import ModelContents
from edge_ad_runtime.program import Cascade

from .progress import ProgressOption, reporting, track

FORMATS = ("onnx", "tensorrt")


@dataclass(frozen=True)
class Exported:
    files: list[Path]  # for other hosts
    left_out: list[str]  # what those files do not do, and an Inspector does
    engine_store: Path | None  # where Inspectors find the engines


def export(
    model: ModelContents, folder: PathLike | None, format: str, precision: str, progress: ProgressOption
) -> Exported:
    if format not in FORMATS or precision not in PRECISIONS:
        raise InputError(
            f"expected the format {' or '.join(FORMATS)} and the precision {' or '.join(PRECISIONS)}, "
            f"got {format!r} and {precision!r}"
        )
    if (cascade := model.cascade) is None:
        raise ModelError("the model has no cascade, so there is no network to export; templates need no export")
    if folder == "" or (folder is None and format == "onnx"):
        raise InputError("expected a folder to write to: -o DIR")
    if folder is None:
        return Exported([], [], _engines(cascade, precision, progress)[0])
    target, store, described = prepare_folder(Path(folder)), None, description_files(model, cascade)
    _refuse_to_mix(target, "engine" if format == "onnx" else "onnx", described[DESCRIPTION])
    if format == "onnx":
        _check_on_cpu(cascade)  # A host has no self-check.
        graphs = cascade.program.graphs | {"whole": whole_graph(cascade)}
        files = {f"{name}.onnx": for_hosts(graph, precision) for name, graph in graphs.items()}
    else:
        store, engines = _engines(cascade, precision, progress)
        files = {f"{name}.engine": engine for name, engine in engines.items()}
    # If this stops midway, no old thresholds are left beside new graphs.
    (target / DESCRIPTION).unlink(missing_ok=True)
    for name, content in (files | described).items():
        write_file(target / name, content)
    return Exported([target / name for name in files | described], left_out(model), store)


def _engines(cascade: Cascade, precision: str, progress: ProgressOption) -> tuple[Path, dict[str, bytes]]:
    """ONNX Runtime is imported only after a failure, so that the GPU is not blamed for a damaged model."""
    try:
        with reporting(progress, "Preparing the engines") as shown:
            return install_engines(cascade, precision, partial(track, progress=shown))
    except BackendError:
        _check_on_cpu(cascade)
        raise


def _check_on_cpu(cascade: Cascade) -> None:
    """A Jetson may lack this backend."""
    with suppress(UnavailableError), closing(open_unchecked("cpu", cascade.program, threads=1)) as backend:
        for step, difference in step_differences(backend, cascade).items():
            if difference > TOLERANCES[backend.precision]:
                raise ModelError(f"the model is damaged: {step} answers its probe frames {difference:.2%} off")


def _refuse_to_mix(folder: Path, other_suffix: str, description: bytes) -> None:
    """A model.json that is not ours is not overwritten, nor one that another model's files still need."""
    if not (folder / DESCRIPTION).exists():
        return
    try:
        old_stages = json.loads((folder / DESCRIPTION).read_bytes())["stages"]
    except (KeyError, TypeError, ValueError) as error:
        raise InputError(f"{folder / DESCRIPTION} is not from edge-ad; move it, or choose another folder") from error
    if old_stages != json.loads(description)["stages"] and any(folder.glob(f"stage1*.{other_suffix}")):
        raise InputError(f"{folder} holds another model's .{other_suffix} files; remove them, or choose another folder")
