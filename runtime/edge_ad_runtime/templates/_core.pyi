"""The template core, built from runtime/cpp/python/bindings.cpp. Pictures are contiguous 8-bit mono or BGR arrays."""

from collections.abc import Sequence
from typing import TypeAlias

from ..aliases import Array, Size
from ..placement import Box
from .family import Template, View

Row: TypeAlias = tuple[Box, float, str, float, float]  # a Region's fields; the cascade's have a scale of 0

PROBE_TOLERANCE: float
FAULT_SCORE: float  # times the threshold

class Searcher:
    """On the GPU if it is given compiled `kernels`. Calls take turns.

    Matches count only in `box`, and there only where the `mask` that is stretched over it is not 0.
    """

    def __init__(
        self,
        templates: Sequence[Template],
        threshold: float = 1.0,
        threads: int = 1,
        kernels: bytes | None = None,
        instructions: str = "",
        kept: Sequence[int] | None = None,
    ) -> None: ...
    def find(
        self,
        picture: Array,
        source_wh: Size,
        is_alone: bool,
        box: Box | None = None,
        mask: Array | None = None,
        exhaustive: bool = False,
    ) -> tuple[list[Row], str | None, list[Array]]:
        """The matches or the best candidate; without a cascade, the frame's fault; if exhaustive, each tier's NCC."""

    def candidates(
        self, picture: Array, box: Box | None = None, mask: Array | None = None, exhaustive: bool = False
    ) -> list[tuple[Array, Array]]:
        """For each tier, the places at its finest level, and the fused scores as places x variants."""

    def best_in_probe(self) -> list[float]:
        """The greatest fused score in the first template's probe frame, and its x and y."""

    def probe_differences(self) -> list[float]: ...
    def check_probes(self) -> None: ...
    def check_against_cpu(self) -> None: ...
    def close(self) -> None: ...

def instruction_sets() -> list[str]: ...
def check_templates(templates: Sequence[Template], /) -> None: ...
def load_kernels(kernels: bytes, /) -> None: ...
def name_regions(regions: Sequence[Row], matches: Sequence[Row], /) -> list[Row]: ...
def searched_size(source_wh: Size, views: Sequence[View], width: int, /) -> Size: ...
def survey(picture: Array, /) -> tuple[float, float, float]:
    """The mean of the brightest colour, the deviation of the most varied, and the share of neutral pixels."""

def texture(picture: Array, step: int, /) -> tuple[list[float], list[float], float, float, float]:
    """The focus and the edges, each across and down; the detail; the flat and the uniform share."""

def to_channel(picture: Array, channel: str, /) -> Array: ...
def tail_length(counts: Sequence[int], bright: bool, share: float, /) -> float: ...
