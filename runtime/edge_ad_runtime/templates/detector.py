"""A model's templates, ready to judge frames."""

import threading
from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from ..aliases import Array, Size
from ..backends.choice import check_name, first_that_works, is_installed
from ..errors import BackendError
from ..pixels import resize_matrix, size_of, warp_affine
from ..result import Region
from .cpu import CpuEngine
from .engine import Engine
from .family import Bank, Template
from .framing import Framing, check_colour, light
from .matches import best_matches
from .probe import TOLERANCE, match_difference
from .search import Candidates, Search, banks_of

BLANK_SCORE = 2.0  # times the threshold
# Templates have no network for TensorRT, so either of the GPU's backends means our own kernels.
ENGINES = {"auto": ("cuda", "cpu"), "tensorrt": ("cuda",), "cuda": ("cuda",), "cpu": ("cpu",)}


@dataclass(frozen=True, eq=False)
class Findings:
    candidates: list[Region]  # the matches or, if there is none, the best candidate
    blank: Region | None  # Beside a cascade, that is for the cascade to say.
    bits: int
    maps: dict[str, Array] | None


class Detector:
    def __init__(self, templates: Sequence[Template], framing: Framing, backend: str, threshold: float) -> None:
        self._templates, self._framing, self._threshold = templates, framing, threshold
        check_name(backend)
        names = ENGINES["cpu" if backend == "auto" and not is_installed("cuda.bindings") else backend]
        self._engine = first_that_works(names, lambda name: _open_proven(name, templates), "templates")
        self.backend = self._engine.name
        self._search: Search | None = Search(templates, self._engine, threshold)
        self._blank_light = np.max([template.blank_light for template in templates], axis=0)
        self._lock = threading.Lock()
        self._search.run(np.random.default_rng(0).integers(0, 256, (32, 32, 3), np.uint8))  # to warm up

    def find(self, frame: Array, exhaustive: bool = False) -> Findings:
        picture, bits = self._framing.picture(frame)
        check_colour(picture, self._templates)
        source_wh = size_of(frame)
        with self._lock:
            if self._search is None:
                raise BackendError("this Inspector is closed")
            found = self._search.run(picture, self._framing.counts_at(size_of(picture)), exhaustive)
        if not all(np.isfinite(each.similarities).all() for each in found):
            raise BackendError(f"template search gave a score that is not finite on the {self.backend} backend")
        checks_light = self._framing.frames is None and self._blank_light.any()
        is_blank = checks_light and np.less(light(picture), self._blank_light).any()
        return Findings(
            candidates=best_matches(found, self._threshold, source_wh[0] / picture.shape[1], source_wh),
            blank=Region((0, 0, *source_wh), BLANK_SCORE * self._threshold, "blank") if is_blank else None,
            bits=bits,
            maps=_source_maps(found, size_of(picture), source_wh) if exhaustive else None,
        )

    def close(self) -> None:
        with self._lock:
            if self._search is not None:
                self._engine.close()
            self._search = None


def open_engine(backend: str, banks: Sequence[Bank]) -> Engine:
    if backend == "cpu":
        return CpuEngine(banks)
    from .cuda import open_checked

    return open_checked(banks)


def _open_proven(backend: str, templates: Sequence[Template]) -> Engine:
    engine = open_engine(backend, banks_of(templates))
    for template in templates if backend != "cpu" else ():
        if match_difference(engine, template) > TOLERANCE:
            engine.close()
            raise BackendError(
                f"the GPU does not find the template {template.name!r} in its probe frame as it should; "
                "run edge-ad verify, and use a backend that passes"
            )
    return engine


def _source_maps(found: Sequence[Candidates], picture_wh: Size, source_wh: Size) -> dict[str, Array]:
    """For each name, the greatest NCC of its variants at each source pixel."""
    maps: dict[str, Array] = {}
    for each in found:
        assert each.ncc_map is not None
        to_level = resize_matrix(source_wh, picture_wh) / 2**each.tier.finest.level
        scores = warp_affine(each.ncc_map, to_level, source_wh, cv2.BORDER_REPLICATE)
        maps[each.template.name] = np.maximum(maps.get(each.template.name, scores), scores)
    return maps
