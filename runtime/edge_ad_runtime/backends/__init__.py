"""The engines that run a model's stage graphs, behind one small interface."""

from collections.abc import Sequence
from typing import Protocol

from ..aliases import Array
from ..errors import BackendError
from ..preparation import Preparation
from .cpu import CpuBackend


class Backend(Protocol):
    """Holds one frame's tensors between stages, so that a device need only hand back one number a stage."""

    name: str

    def load(self, tile: Array, mask: Array) -> None:
        """Start a frame: a uint8 BGR tile, height x width x 3, and the float32 weight of each map pixel."""

    def run_stage(self, stage: int) -> float:
        """Run the next stage, counted from 0, and return the peak of its map."""

    def read_map(self) -> Array:
        """The map of the stage that ran last. The next frame may overwrite it."""

    def close(self) -> None: ...


def open_backend(name: str, graphs: Sequence[bytes], preparation: Preparation, threads: int) -> Backend:
    """Load and warm up the graphs. A backend asked for by name is never replaced by another."""
    if name not in ("auto", "cpu"):
        raise BackendError(f"the backend {name!r} is not available: this edge-ad has 'cpu', which 'auto' also picks")
    return CpuBackend(graphs, preparation, threads)
