"""The engines that run a model's graphs, behind one small interface."""

from typing import Protocol

from ..aliases import Array

BACKENDS = ("tensorrt", "cuda", "cpu")  # the fastest first
PRECISIONS = ("fp32", "fp16")
TOLERANCES = {"fp32": 0.002, "fp16": 0.02}  # of the self-check
CUDA_PROVIDER = "CUDAExecutionProvider"


class Backend(Protocol):
    """Holds one frame's tensors between steps, so that a device hands back only what the driver reads."""

    name: str
    precision: str

    def load(self, name: str, values: Array) -> None:
        """Set an input of the graphs, until it is set again."""

    def run(self, graph: str) -> None: ...

    def read(self, name: str) -> Array:
        """An output of a graph that has run. The next run may overwrite it."""

    def close(self) -> None: ...
