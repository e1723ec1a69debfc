"""A program's engines on TensorRT 8.6 to 11. Tensors stay on the GPU, and a step is one launch of a CUDA graph."""

import math
from collections.abc import Mapping
from contextlib import ExitStack
from typing import Any

import numpy as np

from ..aliases import Array
from ..errors import BackendError, ModelError
from ..gpu.device import Device
from ..gpu.discovery import find_gpu
from ..gpu.tensorrt_api import checked, created, import_tensorrt
from ..program import Program, Step
from .engine_store import EngineStore, export_command

NAN_BYTE = 255


def open_stored(program: Program) -> "TensorRtBackend":
    gpu = find_gpu()
    tensorrt = import_tensorrt(gpu)
    store = EngineStore(program.graphs, tensorrt.__version__, gpu)
    precision = store.precision()
    return TensorRtBackend(tensorrt, store.read(precision), precision, program)


class TensorRtBackend:
    """Loads and runs only join the stream's queue. The host waits when it reads."""

    name = "tensorrt"

    def __init__(self, tensorrt: Any, engines: Mapping[str, bytes], precision: str, program: Program) -> None:
        self.precision, self._program = precision, program
        self._device = device = Device()
        self._addresses: dict[str, int] = {}
        self._pinned: dict[str, Array] = {}
        self._outputs = {step.name: step.outputs for step in program.steps}
        self._uploading: set[str] = set()
        with ExitStack() as unless_opened:
            unless_opened.callback(device.close)
            with device.current():
                # TensorRT's objects are freed when their last name goes: contexts first, and in our CUDA context.
                self._held: list[Any] = []
                device.on_close(_drop_in_reverse, self._held)
                self._held.append(created(tensorrt.Runtime, tensorrt))
                self._graphs = {step.name: self._record(step, engines[step.name]) for step in program.graph_steps}
            unless_opened.pop_all()

    def load(self, name: str, values: Array) -> None:
        with self._device.current():
            if name in self._uploading:  # The GPU may still be reading the last values.
                self._wait()
            self._on_host(name)[...] = values
            self._device.upload(name, self._on_host(name))
        self._uploading.add(name)

    def run(self, graph: str) -> None:
        with self._device.current():
            for name in self._outputs[graph]:  # The last frame's values must never pass for this one's.
                self._device.clear(self._addresses[name], self._bytes(name), NAN_BYTE)
            self._device.replay(self._graphs[graph])

    def read(self, name: str) -> Array:
        with self._device.current():
            self._device.fetch(self._addresses[name], self._on_host(name))
            self._wait()
        return self._pinned[name]

    def close(self) -> None:
        self._device.close()

    def _wait(self) -> None:
        self._device.wait()
        self._uploading.clear()

    def _on_host(self, name: str) -> Array:
        if name not in self._pinned:
            self._pinned[name] = self._device.pinned(self._program.tensors[name], self._program.dtype(name))
        return self._pinned[name]

    def _record(self, step: Step, serialized: bytes) -> Any:
        try:
            engine = checked(self._held[0].deserialize_cuda_engine(serialized), f"load {step.name}")
            context = checked(engine.create_execution_context(), f"make room for {step.name}")
        except BackendError as error:
            raise BackendError(f"{error}; {export_command(self.precision)}") from error
        self._held += engine, context
        for name in map(engine.get_tensor_name, range(engine.num_io_tensors)):
            self._place(name, math.prod(engine.get_tensor_shape(name)) * engine.get_tensor_dtype(name).itemsize)
            checked(context.set_tensor_address(name, self._addresses[name]), f"bind {name}")

        def enqueue() -> None:
            checked(context.execute_async_v3(int(self._device.stream)), f"run {step.name}")

        enqueue()  # TensorRT finishes setting up in its first run, which cannot be recorded.
        self._device.wait()
        return self._device.record(enqueue)

    def _bytes(self, name: str) -> int:
        return math.prod(self._program.tensors.get(name, [0])) * np.dtype(self._program.dtype(name)).itemsize

    def _place(self, name: str, size: int) -> None:
        if size != self._bytes(name):
            raise ModelError(f"the model is damaged: its graphs and its manifest disagree on the tensor {name}")
        if name not in self._addresses:
            self._addresses[name] = self._device.buffer(name, size)
            self._device.clear(self._addresses[name], size)


def _drop_in_reverse(held: list[Any]) -> None:
    while held:
        held.pop()
