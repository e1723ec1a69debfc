"""Sessions on ONNX Runtime's CUDA provider."""

import io
from contextlib import redirect_stdout

from ..errors import BackendError, UnavailableError
from ..gpu.discovery import Gpu
from ..gpu.installing import swap_onnxruntime
from . import CUDA_PROVIDER
from .ort import onnxruntime
from .sessions import Session, session_options

FIRST_WITH_TF32_OPTION = (1, 18)


def require_provider(gpu: Gpu) -> None:
    if CUDA_PROVIDER not in onnxruntime.get_available_providers():
        raise UnavailableError(f"this ONNX Runtime is built for the CPU alone; {swap_onnxruntime(gpu)}")


def open_cuda_session(graph: bytes, gpu: Gpu) -> Session:
    """One that really is on the GPU. Left to itself, ONNX Runtime would log the failure and use the CPU."""
    require_provider(gpu)
    # TF32 would round the heads' products to 10 bits.
    has_option = tuple(map(int, onnxruntime.__version__.split(".")[:2])) >= FIRST_WITH_TF32_OPTION
    providers = [(CUDA_PROVIDER, {"use_tf32": "0"} if has_option else {})]
    try:
        # It prints what goes wrong, and standard output may be the user's JSON.
        with redirect_stdout(io.StringIO()) as printed:
            getattr(onnxruntime, "preload_dlls", lambda: None)()
            session = onnxruntime.InferenceSession(graph, session_options(1), providers=providers, enable_fallback=0)
        if session.get_providers()[0] != CUDA_PROVIDER:
            causes = (line for line in printed.getvalue().splitlines() if line.startswith(("Failed", "EP Error")))
            raise RuntimeError(next(causes, "CUDA or cuDNN is missing, or does not suit it"))
        session.disable_fallback()
    except Exception as error:
        raise BackendError(f"ONNX Runtime cannot use the GPU ({error}); {swap_onnxruntime(gpu)}") from error
    return session
