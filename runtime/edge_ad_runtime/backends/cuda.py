"""Stage graphs on ONNX Runtime's CUDA provider, with their tensors bound to fixed places on the GPU."""

import io
from collections.abc import Sequence
from contextlib import redirect_stdout
from typing import Any

import numpy as np

from ..aliases import Array
from ..errors import BackendError, UnavailableError
from ..gpu.discovery import Gpu
from ..gpu.installing import swap_onnxruntime
from . import CUDA_PROVIDER
from .cpu import session_options
from .ort import onnxruntime

MEMORY = "cuda"
FIRST_WITH_TF32_OPTION = (1, 18)


class CudaBackend:
    name = "cuda"
    precision = "fp32"

    def __init__(self, graphs: Sequence[bytes], gpu: Gpu) -> None:
        self._sessions = open_sessions(graphs, gpu)
        self._tensors: dict[str, Any] = {}
        self._stage = 0
        try:
            self._bindings = [self._bind(session) for session in self._sessions]
        except Exception as error:  # ONNX Runtime's errors share no narrower base class.
            raise BackendError(f"cannot place the tensors on the GPU: {error}") from error

    def load(self, tile: Array, mask: Array) -> None:
        try:
            for name, array in {"tile": tile[None], "mask": mask[None, None]}.items():
                if name in self._tensors:  # The graphs of format 1 take no mask.
                    self._tensors[name].update_inplace(np.ascontiguousarray(array))
            self._bindings[0].synchronize_inputs()
        except Exception as error:
            raise BackendError(f"the frame did not reach the cuda backend: {error}") from error

    def run_stage(self, stage: int) -> float:
        try:
            self._sessions[stage].run_with_iobinding(self._bindings[stage])
        except Exception as error:
            raise BackendError(f"stage {stage + 1} failed on the cuda backend: {error}") from error
        self._stage = stage
        return float(self._tensors[f"peak{stage + 1}"].numpy().item())

    def read_map(self) -> Array:
        try:
            return np.asarray(self._tensors[f"map{self._stage + 1}"].numpy()[0, 0])
        except Exception as error:
            raise BackendError(f"the map did not come back from the cuda backend: {error}") from error

    def close(self) -> None:
        self._bindings.clear()
        self._tensors.clear()
        self._sessions.clear()

    def _bind(self, session: onnxruntime.InferenceSession) -> Any:
        binding = session.io_binding()
        for tensor in session.get_inputs():
            binding.bind_ortvalue_input(tensor.name, self._place(tensor))
        for tensor in session.get_outputs():
            binding.bind_ortvalue_output(tensor.name, self._place(tensor))
        return binding

    def _place(self, tensor: Any) -> Any:
        """One stage's output is the next one's input. Only the peaks lie on the host."""
        if tensor.name not in self._tensors:
            dtype = np.uint8 if tensor.name == "tile" else np.float32
            memory = "cpu" if tensor.name.startswith("peak") else MEMORY
            self._tensors[tensor.name] = onnxruntime.OrtValue.ortvalue_from_shape_and_type(tensor.shape, dtype, memory)
        return self._tensors[tensor.name]


def open_sessions(graphs: Sequence[bytes], gpu: Gpu) -> list[onnxruntime.InferenceSession]:
    """Sessions that really are on the GPU. Left to itself, ONNX Runtime would log the failure and use the CPU."""
    if CUDA_PROVIDER not in onnxruntime.get_available_providers():
        raise UnavailableError(f"this ONNX Runtime is built for the CPU alone; {swap_onnxruntime(gpu)}")
    # TF32 would round the heads' products to 10 bits.
    has_option = tuple(map(int, onnxruntime.__version__.split(".")[:2])) >= FIRST_WITH_TF32_OPTION
    providers = [(CUDA_PROVIDER, {"use_tf32": "0"} if has_option else {})]
    sessions = []
    try:
        # It prints what goes wrong, and standard output may be the user's JSON.
        with redirect_stdout(io.StringIO()) as printed:
            getattr(onnxruntime, "preload_dlls", lambda: None)()
            for graph in graphs:
                session = onnxruntime.InferenceSession(
                    graph, session_options(1), providers=providers, enable_fallback=0
                )
                if session.get_providers()[0] != CUDA_PROVIDER:
                    causes = (
                        line for line in printed.getvalue().splitlines() if line.startswith(("Failed", "EP Error"))
                    )
                    raise RuntimeError(next(causes, "CUDA or cuDNN is missing, or does not suit it"))
                session.disable_fallback()
                sessions.append(session)
    except Exception as error:
        raise BackendError(f"ONNX Runtime cannot use the GPU ({error}); {swap_onnxruntime(gpu)}") from error
    return sessions
