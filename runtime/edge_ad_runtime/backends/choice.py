"""Open the backend that was asked for, or the fastest that works. A GPU must first score the probe frames right."""

import logging
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from functools import partial
from importlib import import_module
from typing import TypeVar

from ..errors import BackendError, UnavailableError
from ..gpu.discovery import find_gpu
from ..gpu.installing import swap_onnxruntime
from ..program import Cascade, Program
from . import BACKENDS, CUDA_PROVIDER, TOLERANCES, Backend
from .self_check import step_differences

Opened = TypeVar("Opened")
PACKAGES = {"tensorrt": "tensorrt", "cuda": "onnxruntime"}

_log = logging.getLogger("edge_ad")


def check_name(name: str) -> None:
    if name not in ("auto", *BACKENDS):
        raise BackendError(f"the backend {name!r} is not available: choose from auto, {', '.join(BACKENDS)}")


def is_installed(package: str) -> bool:
    """`auto` asks this first: starting the driver takes time, and spoils CUDA for processes that are forked later."""
    try:
        if package == "onnxruntime":
            from .ort import onnxruntime

            return CUDA_PROVIDER in onnxruntime.get_available_providers()
        return bool(import_module(package))
    except Exception as error:  # One that is broken is tried, and so reported.
        return not (isinstance(error, ModuleNotFoundError) and error.name in (package, package.partition(".")[0]))


def first_that_works(names: Sequence[str], opener: Callable[[str], Opened], subject: str) -> Opened:
    """The last name's error is raised. Of the others, only what is installed and fails is worth a warning."""
    for name in names[:-1]:
        try:
            return opener(name)
        except BackendError as error:
            level = logging.DEBUG if isinstance(error, UnavailableError) else logging.WARNING
            _log.log(level, "The %s backend is not used for %s: %s.", name, subject, error)
    return opener(names[-1])


def open_backend(name: str, cascade: Cascade, threads: int) -> Backend:
    """Load and warm up the graphs. A backend asked for by name is never replaced by another."""

    def open_checked(candidate: str) -> Backend:
        # Asked only in its turn, so that a run on TensorRT never imports ONNX Runtime.
        if name == "auto" and candidate in PACKAGES and not is_installed(PACKAGES[candidate]):
            raise UnavailableError("it is not installed")
        backend = open_unchecked(candidate, cascade.program, threads)
        if candidate != "cpu":
            check_backend(backend, cascade)
        return backend

    check_name(name)
    return first_that_works(BACKENDS if name == "auto" else [name], open_checked, "the cascade")


def open_unchecked(name: str, program: Program, threads: int) -> Backend:
    """Each backend's package is imported only here, so a line needs just the one that it uses."""
    if name == "tensorrt":
        from .tensorrt import open_stored

        return open_stored(program)
    gpu = find_gpu() if name == "cuda" else None
    try:
        from .cuda import open_cuda_session, require_provider
        from .sessions import SessionBackend
    except UnavailableError:
        raise
    except Exception as error:  # A wheel for another NumPy, or half removed, fails in many ways.
        is_absent = isinstance(error, ModuleNotFoundError)
        kind, cure = (UnavailableError, swap_onnxruntime(gpu)) if is_absent else (BackendError, "run edge-ad doctor")
        raise kind(f"cannot import ONNX Runtime ({error}); {cure}") from error
    if gpu is None:
        return SessionBackend(program, threads)
    require_provider(gpu)
    return SessionBackend(program, threads, partial(open_cuda_session, gpu=gpu))


def check_backend(backend: Backend, cascade: Cascade) -> None:
    """Close and refuse one that disagrees."""
    with ExitStack() as unless_sound:
        unless_sound.callback(backend.close)
        tolerance = TOLERANCES[backend.precision]
        for step, difference in step_differences(backend, cascade).items():
            if difference > tolerance:
                cure = "export with --precision fp32" if backend.precision == "fp16" else "use one that passes"
                raise BackendError(
                    f"{step} answers the probe frames {difference:.2%} off on the {backend.name} backend, where "
                    f"{tolerance:.1%} is allowed; run edge-ad verify, and {cure}"
                )
        unless_sound.pop_all()
