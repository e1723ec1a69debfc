"""Try one library or backend, in a process of its own: a broken one may crash, hang or print."""

import json
import subprocess
import sys
from contextlib import closing
from importlib import import_module
from typing import NamedTuple

from edge_ad_runtime.errors import UnavailableError
from edge_ad_runtime.gpu.discovery import Gpu, find_gpu

MOST_SECONDS = 120
MARK = "edge-ad trial: "
LIBRARIES = ("numpy", "cv2", "av", "onnx", "onnxruntime", "tensorrt")
BACKENDS = ("cpu", "cuda", "tensorrt", "templates")
NINE = (1, 1, 3, 3)


class Trial(NamedTuple):
    status: str  # "works", "absent" or "fails"
    detail: str = ""  # a library's version, or the cause
    place: str = ""  # a library's file
    printed: str = ""


def run_trial(kind: str, name: str) -> Trial:
    # The import path is this process's own, so that a file in the working folder cannot stand in for a library.
    program = f"import sys; sys.path[:] = {sys.path!r}; from {__name__} import answer; answer({kind!r}, {name!r})"
    try:
        done = subprocess.run(
            [sys.executable, "-c", program], capture_output=True, text=True, errors="replace", timeout=MOST_SECONDS
        )
    except subprocess.TimeoutExpired:
        return Trial("fails", f"no answer in {MOST_SECONDS} s")
    _, has_answered, answered = done.stdout.rpartition(MARK)
    if not has_answered:
        return Trial("fails", f"it crashed with status {done.returncode}", printed=done.stderr)
    return Trial(*json.loads(answered.splitlines()[0]))._replace(printed=done.stderr)


def answer(kind: str, name: str) -> None:
    try:
        if kind == "library":
            module = import_module(name)
            trial = Trial("works", module.__version__, str(module.__file__))
        else:
            on_gpu = {"cuda": _convolve, "tensorrt": _build, "templates": _load_kernels}
            on_gpu[name](find_gpu()) if name in on_gpu else _convolve(None)
            trial = Trial("works")
    except Exception as error:
        is_missing = isinstance(error, ModuleNotFoundError) and error.name in LIBRARIES
        status = "absent" if is_missing or isinstance(error, UnavailableError) else "fails"
        trial = Trial(status, " ".join(str(error).split()) or type(error).__name__)
    print(MARK + json.dumps(trial), flush=True)


def _convolution() -> bytes:
    """The sum of nine inputs. A convolution, since cuDNN may load only when one runs."""
    import numpy as np

    from edge_ad_export.graphs.serialization import serialize
    from edge_ad_export.graphs.tensor import Tensor, graph_input

    total = Tensor("Conv", (graph_input("ones", NINE), np.ones(NINE)), [1] * 4, kernel_shape=NINE[2:])
    return serialize("trial", {"sum": total})


def _convolve(gpu: Gpu | None) -> None:
    import numpy as np

    from edge_ad_runtime.backends.cuda import open_cuda_session
    from edge_ad_runtime.backends.sessions import open_session

    session = open_cuda_session(_convolution(), gpu) if gpu else open_session(_convolution(), 1)
    if not abs(session.run(None, {"ones": np.ones(NINE, np.float32)})[0].item() - 9) < 1e-3:
        raise ArithmeticError("a convolution came out wrong")


def _build(gpu: Gpu) -> None:
    from edge_ad_export.engine_builder import build_engine
    from edge_ad_runtime.gpu.device import Device
    from edge_ad_runtime.gpu.tensorrt_api import import_tensorrt

    tensorrt = import_tensorrt(gpu)
    with closing(Device()) as device, device.current():
        build_engine(tensorrt, _convolution(), "fp32")


def _load_kernels(gpu: Gpu) -> None:
    from edge_ad_runtime.templates.compiler import compiled_kernels
    from edge_ad_runtime.templates.native import core

    core.load_kernels(compiled_kernels(gpu))
