"""Compile kernels.cu with NVRTC, once for each GPU and version."""

import hashlib
from contextlib import suppress
from pathlib import Path
from typing import Any

from ..errors import BackendError, UnavailableError
from ..gpu.cache import cache_folder, read_sealed, write_sealed
from ..gpu.discovery import Gpu
from ..gpu.installing import install_bindings, install_older_nvrtc
from .native import core

SOURCES = "kernels.cu", "kernels.h", "arithmetic.h"  # installed beside the core
LEAST_ARCHITECTURE = 72


def compiled_kernels(gpu: Gpu) -> bytes:
    """What the driver of such a GPU loads. The GPU need not be there."""
    architecture = gpu.architecture
    if architecture < LEAST_ARCHITECTURE:
        raise BackendError(f"the GPU is sm_{architecture}, and template search needs sm_{LEAST_ARCHITECTURE} or later")
    sources = [Path(core.__file__).with_name(name).read_bytes() for name in SOURCES]
    try:
        from cuda.bindings import nvrtc
    except ImportError as error:
        raise UnavailableError(f"the GPU needs cuda-bindings; {install_bindings(gpu.cuda)}") from error
    try:
        version = _checked(nvrtc.nvrtcVersion())
    except (OSError, RuntimeError) as error:
        raise BackendError(f"cannot load NVRTC; {install_bindings(gpu.cuda)} ({error})") from error
    if version[0] > gpu.driver[0]:
        cure = install_older_nvrtc()
        raise BackendError(f"NVRTC is of CUDA {version[0]} and the driver of CUDA {gpu.driver[0]}; {cure}")
    key = hashlib.sha256(b"".join(sources) + repr(version).encode()).hexdigest()[:16]
    path = cache_folder() / f"kernels-sm{architecture}-{key}.bin"
    if (image := read_sealed(path, path.name)) is None:
        image = _compile(nvrtc, sources, architecture)
        with suppress(OSError):  # A read-only system compiles at each start.
            write_sealed(path, path.name, image)
    return image


def _compile(nvrtc: Any, sources: list[bytes], architecture: int) -> bytes:
    (known,) = _checked(nvrtc.nvrtcGetSupportedArchs())
    older = [each for each in known if each <= architecture]
    if not older:
        raise BackendError(f"this NVRTC no longer compiles for sm_{architecture}; {install_older_nvrtc()}")
    # For a GPU newer than NVRTC, the driver finishes the job from PTX.
    kind, target = ("CUBIN", "sm") if architecture in known else ("PTX", "compute")
    options = [f"--gpu-architecture={target}_{max(older)}".encode(), b"--std=c++17"]
    (source, *headers), (name, *names) = sources, map(str.encode, SOURCES)
    (program,) = _checked(nvrtc.nvrtcCreateProgram(source, name, len(headers), headers, names))

    def fetch(what: str) -> bytes:
        buffer = bytearray(*_checked(getattr(nvrtc, f"nvrtcGet{what}Size")(program)))
        _checked(getattr(nvrtc, f"nvrtcGet{what}")(program, buffer))
        return bytes(buffer)

    try:
        if int(nvrtc.nvrtcCompileProgram(program, len(options), options)[0]):
            raise BackendError(f"the kernels do not compile: {fetch('ProgramLog')[:-1].decode(errors='replace')}")
        return fetch(kind)
    finally:
        nvrtc.nvrtcDestroyProgram(program)


def _checked(returned: tuple[Any, ...]) -> tuple[Any, ...]:
    if int(returned[0]):
        raise BackendError(f"NVRTC failed with {returned[0].name}")
    return returned[1:]
