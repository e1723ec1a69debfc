"""The facts about this machine. Nothing here imports a library that may be broken."""

import platform
import re
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from importlib.metadata import distributions
from pathlib import Path

from edge_ad_runtime.backends.offline_cores import offline_cores
from edge_ad_runtime.errors import BackendError
from edge_ad_runtime.gpu.discovery import Gpu, find_gpu, is_jetson
from edge_ad_runtime.templates.native import IS_BUILT, core

from .trials import BACKENDS, LIBRARIES, Trial, run_trial

TEGRA_RELEASE = Path("/etc/nv_tegra_release")
JETPACKS = {32: "4", 34: "5", 35: "5", 36: "6", 38: "7", 39: "7"}  # by the release of Jetson Linux
OF_INTEREST = re.compile(
    r"edge-ad|av|numpy|scipy|ml-dtypes|opencv-.*|onnx|onnxruntime.*|tensorrt.*|cuda-bindings|nvidia-cuda-nvrtc.*|pycuda"
)


@dataclass(frozen=True)
class Survey:
    python: str
    system: str
    jetson: str | None
    gpu: Gpu | None
    why_no_gpu: str | None
    packages: dict[str, str]  # as pip knows them
    libraries: dict[str, Trial]  # as they import
    backends: dict[str, Trial]
    provider_needs: int | None  # the version of TensorRT that ONNX Runtime's provider for it is linked to
    offline_cores: str | None = None
    instructions: str | None = None  # that template search uses; None without its core


def survey() -> Survey:
    gpu, why_no_gpu = None, None
    try:
        gpu = find_gpu()
    except BackendError as error:
        why_no_gpu = str(error)
    with ThreadPoolExecutor(2) as pool:
        libraries = dict(zip(LIBRARIES, pool.map(partial(run_trial, "library"), LIBRARIES), strict=True))
        backends = dict(zip(BACKENDS, pool.map(partial(run_trial, "backend"), BACKENDS), strict=True))
    return Survey(
        python=platform.python_version(),
        system=platform.platform(),
        jetson=_jetson() if is_jetson() else None,
        gpu=gpu,
        why_no_gpu=why_no_gpu,
        packages=_packages(),
        libraries=libraries,
        backends=backends,
        provider_needs=_provider_needs(libraries["onnxruntime"].place),
        offline_cores=offline_cores(),
        instructions=core.instruction_sets()[0] if IS_BUILT else None,
    )


def _packages() -> dict[str, str]:
    found: dict[str, str] = {}
    for each in distributions():  # in the order of the import path, so the first is the one in use
        name = re.sub(r"[_.]", "-", each.metadata["Name"] or "").lower()
        if OF_INTEREST.fullmatch(name):
            found.setdefault(name, each.version)
    return dict(sorted(found.items()))


def _jetson() -> str:
    with suppress(OSError):
        if release := re.search(r"R(\d+) \(release\), REVISION: ([\d.]+)", TEGRA_RELEASE.read_text(errors="replace")):
            return f"JetPack {JETPACKS.get(int(release[1]), 'unknown')} (Jetson Linux {release[1]}.{release[2]})"
    return "JetPack unknown"


def _provider_needs(onnxruntime_file: str) -> int | None:
    with suppress(OSError):
        provider = Path(onnxruntime_file).parent / "capi" / "libonnxruntime_providers_tensorrt.so"
        if onnxruntime_file and (needed := re.search(rb"libnvinfer\.so\.(\d+)", provider.read_bytes())):
            return int(needed[1])
    return None
