"""`export --format tensorrt`: build a model's engines on this GPU, prove them, and store them for Inspectors."""

from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

from edge_ad_runtime.backends.choice import check_backend
from edge_ad_runtime.backends.engine_store import EngineStore
from edge_ad_runtime.backends.tensorrt import TensorRtBackend
from edge_ad_runtime.errors import BackendError
from edge_ad_runtime.gpu.device import Device
from edge_ad_runtime.gpu.tensorrt_api import import_tensorrt
from edge_ad_runtime.program import Cascade

from .engine_builder import build_engine
from .folders import prepare_folder

Track = Callable[[Iterable[bytes], int, str], Iterable[bytes]]


def install_engines(cascade: Cascade, precision: str, track: Track) -> tuple[Path, dict[str, bytes]]:
    """Return the store's folder and the engines. Stored ones that still pass are not built again."""
    graphs = cascade.program.graphs
    with closing(Device()) as device, device.current():
        tensorrt = import_tensorrt(device.gpu)
        store = EngineStore(graphs, tensorrt.__version__, device.gpu)
        prepare_folder(store.folder)  # before minutes of building
        engines = None
        with suppress(BackendError):
            engines = _proven(tensorrt, store.read(precision), precision, cascade)
        if engines is None:
            building = (_build_aside(tensorrt, device, graph, precision) for graph in graphs.values())
            built = list(track(building, len(graphs), f"Building {precision} engines for {device.gpu.name}"))
            engines = _proven(tensorrt, dict(zip(graphs, built, strict=True)), precision, cascade)
    store.write(precision, engines)
    return store.folder, engines


def _build_aside(tensorrt: Any, device: Device, graph: bytes, precision: str) -> bytes:
    """On this thread, Ctrl-C would be raised inside TensorRT's logger, which swallows it."""

    def build() -> bytes:
        with device.current():
            return build_engine(tensorrt, graph, precision)

    try:
        with ThreadPoolExecutor(1) as pool:
            return pool.submit(build).result()
    except BackendError as error:
        cure = "export with --precision fp32" if precision == "fp16" else "run edge-ad doctor"
        raise BackendError(f"{error}; {cure}, or use the cuda backend") from error


def _proven(tensorrt: Any, engines: Mapping[str, bytes], precision: str, cascade: Cascade) -> dict[str, bytes]:
    with closing(TensorRtBackend(tensorrt, engines, precision, cascade.program)) as backend:
        check_backend(backend, cascade)
    return dict(engines)
