"""A program's graphs on ONNX Runtime, with their tensors bound to fixed places."""

import os
from collections.abc import Callable
from typing import Any

import numpy as np

from ..aliases import Array
from ..errors import BackendError, ModelError
from ..program import Program, Step
from .ort import onnxruntime

Session = Any
GPU_MEMORY = "cuda"


def session_options(threads: int) -> onnxruntime.SessionOptions:
    if os.environ.get("ORT_DISABLE_TELEMETRY") == "1":  # The user's program may have loaded it before that was set.
        onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = 4  # Failures are raised; the log would only repeat them.
    # Each session has its own workers. Left spinning after a run, they take the cores from the next stage.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    return options


def open_session(graph: bytes, threads: int) -> Session:
    options = session_options(threads)
    return onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"], enable_fallback=0)


class SessionBackend:
    """With `open_on_gpu`, the stages run there, and what only they pass on stays there.

    The other graphs are hundreds of tiny operations, each of which would be a launch. They stay on one CPU thread.
    """

    precision = "fp32"

    def __init__(self, program: Program, threads: int, open_on_gpu: Callable[[bytes], Session] | None = None) -> None:
        self.name = "cuda" if open_on_gpu else "cpu"
        self._arrays: dict[str, Array] = {}
        self._values: dict[str, Any] = {}
        self._runs: dict[str, tuple[Session, Any, list[str]]] = {}
        steps = program.graph_steps
        on_gpu = [step for step in steps if step.kind == "stage" and open_on_gpu]
        on_host = {name for step in steps if step not in on_gpu for name in step.inputs + step.outputs}
        self._on_gpu = {name for step in on_gpu for name in step.outputs} - on_host - {"done"}
        for step in steps:
            try:
                if open_on_gpu and step in on_gpu:
                    self._bind(program, step, open_on_gpu(program.graphs[step.name]), is_on_gpu=True)
                else:
                    count = threads if step.kind == "stage" else 1
                    self._bind(program, step, open_session(program.graphs[step.name], count), is_on_gpu=False)
                self.run(step.name)  # to warm up
            except Exception as error:  # ONNX Runtime's errors share no narrower base class.
                if step not in on_gpu:
                    raise ModelError(f"the model is damaged: its graphs do not load and run ({error})") from error
                if isinstance(error, BackendError):
                    raise
                raise BackendError(f"cannot place the tensors on the GPU: {error}") from error

    def load(self, name: str, values: Array) -> None:
        self._arrays[name][...] = values

    def run(self, graph: str) -> None:
        session, binding, uploads = self._runs[graph]
        try:
            for name in uploads:  # Binding is what copies an input to the GPU.
                binding.bind_ortvalue_input(name, self._values[name])
            session.run_with_iobinding(binding)
        except Exception as error:
            raise BackendError(f"{graph} failed on the {self.name} backend: {error}") from error

    def read(self, name: str) -> Array:
        return self._arrays[name] if name in self._arrays else np.asarray(self._values[name].numpy())

    def close(self) -> None:
        self._runs.clear()
        self._values.clear()

    def _bind(self, program: Program, step: Step, session: Session, is_on_gpu: bool) -> None:
        binding = session.io_binding()
        for name in {*step.inputs, *step.outputs} - self._values.keys():
            shape, dtype = program.tensors[name], program.dtype(name)
            if name in self._on_gpu:
                self._values[name] = onnxruntime.OrtValue.ortvalue_from_shape_and_type(shape, dtype, GPU_MEMORY)
            else:
                self._arrays[name] = np.zeros(shape, dtype)
                self._values[name] = onnxruntime.OrtValue.ortvalue_from_numpy(self._arrays[name])
        for name in step.inputs:
            binding.bind_ortvalue_input(name, self._values[name])
        for name in step.outputs:
            binding.bind_ortvalue_output(name, self._values[name])
        uploads = [name for name in step.inputs if is_on_gpu and name not in self._on_gpu]
        self._runs[step.name] = session, binding, uploads
