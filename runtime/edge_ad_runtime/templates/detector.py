"""A model's templates, ready to judge frames."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import cv2
import numpy as np

from ..aliases import Array, Size
from ..backends.choice import check_name, first_that_works, is_installed
from ..gpu.discovery import find_gpu
from ..pixels import resize_matrix, size_of, warp_affine
from ..result import Region
from .compiler import compiled_kernels
from .family import Template
from .framing import Framing
from .native import core

if TYPE_CHECKING:
    from ._core import Row, Searcher

# Templates have no network for TensorRT, so either of the GPU's backends means our own kernels.
ENGINES = {"auto": ("cuda", "cpu"), "tensorrt": ("cuda",), "cuda": ("cuda",), "cpu": ("cpu",)}


@dataclass(frozen=True, eq=False)
class Findings:
    candidates: list[Region]  # the matches or, if there is none, the best candidate
    fault: Region | None  # Beside a cascade, that is for the cascade to say.
    bits: int
    maps: dict[str, Array] | None


class Detector:
    def __init__(
        self, templates: Sequence[Template], framing: Framing, backend: str, threshold: float, threads: int
    ) -> None:
        self._templates, self._framing, self._threshold = templates, framing, threshold

        def open_proven(name: str) -> tuple[str, "Searcher"]:
            searcher = open_searcher(name, templates, threshold, threads)
            try:
                if name != "cpu":
                    searcher.check_against_cpu()
                    searcher.check_probes()
            except BaseException:
                searcher.close()  # The error's traceback would keep its GPU memory.
                raise
            return name, searcher

        check_name(backend)
        names = ENGINES["cpu" if backend == "auto" and not is_installed("cuda.bindings") else backend]
        self.backend, self._searcher = first_that_works(names, open_proven, "templates")

    def find(self, frame: Array, exhaustive: bool = False) -> Findings:
        picture, bits = self._framing.picture(frame)
        source_wh, picture_wh, is_alone = size_of(frame), size_of(picture), self._framing.frames is None
        rows, fault, maps = self._searcher.find(
            picture, source_wh, is_alone, *self._framing.area(picture_wh), exhaustive
        )
        return Findings(
            candidates=[_region(row) for row in rows],
            fault=Region((0, 0, *source_wh), core.FAULT_SCORE * self._threshold, fault) if fault else None,
            bits=bits,
            maps=self._source_maps(maps, picture_wh, source_wh) if exhaustive else None,
        )

    def close(self) -> None:
        self._searcher.close()

    def _source_maps(self, tier_maps: Sequence[Array], picture_wh: Size, source_wh: Size) -> dict[str, Array]:
        """For each name, the greatest NCC of its variants at each source pixel."""
        levels: dict[tuple[str, int], Array] = {}
        keys = ((template.name, tier.finest.level) for template in self._templates for tier in template.tiers)
        for key, scores in zip(keys, tier_maps, strict=True):
            levels[key] = np.maximum(levels[key], scores) if key in levels else scores
        maps: dict[str, Array] = {}
        for (name, level), scores in levels.items():
            scores = warp_affine(
                scores, resize_matrix(source_wh, picture_wh) / 2**level, source_wh, cv2.BORDER_REPLICATE
            )
            maps[name] = np.maximum(maps[name], scores) if name in maps else scores
        return maps


def open_searcher(backend: str, templates: Sequence[Template], threshold: float = 1.0, threads: int = 1) -> "Searcher":
    kernels = None if backend == "cpu" else compiled_kernels(find_gpu())
    return core.Searcher(templates, threshold, threads, kernels, os.environ.get("EDGE_AD_INSTRUCTIONS", ""))


def name_regions(regions: list[Region], matches: list[Region]) -> list[Region]:
    """Both lists as one, strongest first. A region takes the name of the strongest match in it."""
    if not (regions and matches):
        return regions or matches
    return [_region(row) for row in core.name_regions(*(list(map(_row, each)) for each in (regions, matches)))]


def _row(region: Region) -> "Row":
    return region.box, region.score, region.label, region.angle or 0, region.scale or 0


def _region(row: "Row") -> Region:
    (x, y, width, height), score, label, angle, scale = row
    return Region((x, y, width, height), score, label, angle if scale else None, scale or None)
