"""Stage graphs on ONNX Runtime's CPU provider."""

import os
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..aliases import Array
from ..errors import BackendError, ModelError
from ..preparation import Preparation
from .ort import onnxruntime


def session_options(threads: int) -> onnxruntime.SessionOptions:
    if os.environ.get("ORT_DISABLE_TELEMETRY") == "1":  # The user's program may have loaded it before that was set.
        onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = 4  # Failures are raised; the log would only repeat them.
    # Each session has its own workers. Left spinning after a run, they take the cores from the next stage.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    return options


def open_session(graph: bytes, threads: int) -> onnxruntime.InferenceSession:
    options = session_options(threads)
    return onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"], enable_fallback=0)


class CpuBackend:
    name = "cpu"
    precision = "fp32"

    def __init__(self, graphs: Sequence[bytes], preparation: Preparation, threads: int) -> None:
        self._tensors: dict[str, Array] = {
            "tile": np.zeros((1, *preparation.tile_wh[::-1], 3), np.uint8),
            "mask": np.ones((1, 1, *preparation.map_hw), np.float32),
        }
        self._stage = 0
        try:
            self._sessions = [open_session(graph, threads) for graph in graphs]
            self._bindings = [self._bind(session) for session in self._sessions]
            self._warm_up(preparation)
        except Exception as error:  # ONNX Runtime's errors share no narrower base class.
            raise ModelError(f"the model is damaged: its graphs do not load and run ({error})") from error

    def load(self, tile: Array, mask: Array) -> None:
        self._tensors["tile"][0], self._tensors["mask"][0, 0] = tile, mask

    def run_stage(self, stage: int) -> float:
        try:
            self._sessions[stage].run_with_iobinding(self._bindings[stage])
        except Exception as error:
            raise BackendError(f"stage {stage + 1} failed on the cpu backend: {error}") from error
        self._stage = stage
        return float(self._tensors[f"peak{stage + 1}"].item())

    def read_map(self) -> Array:
        return np.asarray(self._tensors[f"map{self._stage + 1}"][0, 0])

    def close(self) -> None:
        self._bindings.clear()
        self._sessions.clear()

    def _bind(self, session: onnxruntime.InferenceSession) -> Any:
        """Each stage reads and writes the same arrays for every frame."""
        binding = session.io_binding()
        for tensor in session.get_inputs():
            array = self._tensors[tensor.name]
            binding.bind_input(tensor.name, "cpu", 0, array.dtype.type, array.shape, array.ctypes.data)
        for tensor in session.get_outputs():
            array = self._tensors.setdefault(tensor.name, np.zeros(tensor.shape, np.float32))
            binding.bind_output(tensor.name, "cpu", 0, array.dtype.type, array.shape, array.ctypes.data)
        return binding

    def _warm_up(self, preparation: Preparation) -> None:
        for stage in range(len(self._sessions)):
            self.run_stage(stage)
            if self.read_map().shape != preparation.map_hw:
                raise ValueError(f"expected a map of {preparation.map_hw}, got {self.read_map().shape}")
