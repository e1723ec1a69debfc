"""Compile kernels.cu with NVRTC, once for each GPU and version."""

import hashlib
import os
import secrets
from contextlib import suppress
from pathlib import Path
from typing import Any

from ..errors import BackendError

SOURCE = Path(__file__).with_name("kernels.cu")
LEAST_ARCHITECTURE = 72
DIGEST_BYTES = 32
INSTALL = 'pip install ".[cuda12]" or ".[cuda13]", after the CUDA version that nvidia-smi shows'
# Where both are installed, NVRTC 13 is the one that loads.
DOWNGRADE = 'pip uninstall nvidia-cuda-nvrtc, then pip install ".[cuda12]"'


def compiled_kernels(architecture: int, driver_major: int) -> bytes:
    """What a driver for this version of CUDA loads on a GPU of this compute capability, such as 87. It needs no GPU."""
    if architecture < LEAST_ARCHITECTURE:
        raise BackendError(f"the GPU is sm_{architecture}, and template search needs sm_{LEAST_ARCHITECTURE} or later")
    from cuda.bindings import nvrtc

    try:
        version = _checked(nvrtc.nvrtcVersion())
    except (OSError, RuntimeError) as error:
        raise BackendError(f"cannot load NVRTC; {INSTALL} ({error})") from error
    if version[0] > driver_major:
        raise BackendError(f"NVRTC is of CUDA {version[0]} and the driver of CUDA {driver_major}; {DOWNGRADE}")
    source = SOURCE.read_bytes()
    key = hashlib.sha256(source + repr(version).encode()).hexdigest()[:16]
    cache = Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"))  # noqa: PTH111, never raises
    path = cache / "edge-ad" / f"kernels-sm{architecture}-{key}.bin"
    with suppress(OSError):
        stored = path.read_bytes()
        if hashlib.sha256(stored[DIGEST_BYTES:]).digest() == stored[:DIGEST_BYTES]:
            return stored[DIGEST_BYTES:]
    image = _compile(nvrtc, source, architecture)
    with suppress(OSError):  # A read-only system compiles at each start.
        path.parent.mkdir(parents=True, exist_ok=True)
        draft = path.with_suffix(f".{secrets.token_hex(4)}.tmp")
        draft.write_bytes(hashlib.sha256(image).digest() + image)
        draft.replace(path)
    return image


def _compile(nvrtc: Any, source: bytes, architecture: int) -> bytes:
    (known,) = _checked(nvrtc.nvrtcGetSupportedArchs())
    older = [each for each in known if each <= architecture]
    if not older:
        raise BackendError(f"this NVRTC no longer compiles for sm_{architecture}; {DOWNGRADE}")
    # For a GPU newer than NVRTC, the driver finishes the job from PTX.
    kind, target = ("CUBIN", "sm") if architecture in known else ("PTX", "compute")
    options = [f"--gpu-architecture={target}_{max(older)}".encode(), b"--std=c++17"]
    (program,) = _checked(nvrtc.nvrtcCreateProgram(source, SOURCE.name.encode(), 0, [], []))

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
