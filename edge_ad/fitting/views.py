"""Frames as a model sees them. They come from the graphs and the driver that inspection uses."""

import threading
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from edge_ad_export.geometry import Match
from edge_ad_export.graphs.locating import add_guide, add_locating
from edge_ad_export.graphs.program import ProgramBuilder
from edge_ad_export.graphs.verdict import REASONS, add_verdict
from edge_ad_export.graphs.view import add_frame, add_view
from edge_ad_export.preparation import Preparation
from edge_ad_runtime.aliases import Array
from edge_ad_runtime.backends.sessions import SessionBackend
from edge_ad_runtime.driver import Driver
from edge_ad_runtime.pixels import to_bgr
from edge_ad_runtime.program import stage_limits


@dataclass(frozen=True, eq=False)
class View:
    """One frame as the network takes it."""

    tile: Array  # float32, height x width x 3
    mask: Array  # how much each map pixel counts; 0 outside the frame and the region of interest
    cover: Array  # the share of each map pixel that shows the frame
    contrast: float
    gain: float  # the frame's exposure over the usual one
    presence: float  # the correlation of its blocks with the usual ones
    tints: Array  # rows x columns x 3: the log of each block's colour over the usual one; empty without an appearance
    edge_strengths: Array  # empty without a check of focus
    reason: str | None  # why it is rejected, whatever the stages make of it


class Viewer:
    """Any thread may call it."""

    def __init__(self, preparation: Preparation) -> None:
        self.preparation = preparation

    def locate(self, scaled: Array) -> Match | None:
        if self.preparation.alignment is None:
            return None
        driver = self._locating()
        driver.load("scaled", scaled)
        driver.run()
        return Match(*driver.backend.read("pose").tolist())

    def view(self, scaled: Array, match: Match | None, seen: Array | None = None) -> View:
        """`seen` takes the place of the ROI, to hide more of the frame."""
        driver, roi = self._viewing(), self.preparation.frames.roi
        driver.load("scaled", scaled)
        if match:
            driver.load("pose", np.array(match))
        if roi is not None:
            driver.load("roi", to_bgr(roi if seen is None else seen))
        driver.run()
        tile, mask, cover, measures = (
            driver.backend.read(name).copy() for name in ("tile", "mask", "cover", "measures")
        )
        tints = driver.backend.read("tints").transpose(1, 2, 0).copy() if self.preparation.appearance else np.empty(0)
        edges = driver.backend.read("edge_strengths").copy() if self.preparation.focus else np.empty(0)
        contrast, _, gain, presence = measures.tolist()
        reason = (None, *REASONS)[int(driver.backend.read("verdict")[1])]
        return View(tile.reshape(len(tile), -1, 3), mask, cover, contrast, gain, presence, tints, edges, reason)

    @cached_property
    def _locating(self) -> Callable[[], Driver]:
        program = ProgramBuilder()
        add_locating(program, self.preparation, add_frame(program, self.preparation))
        return _one_a_thread(program)

    @cached_property
    def _viewing(self) -> Callable[[], Driver]:
        program = ProgramBuilder()
        program.given("pose", len(Match._fields))
        for name in ("scores", "map1"):  # They stay 0.
            program.given(name, *self.preparation.map_hw)
        overview = add_frame(program, self.preparation)
        if self.preparation.field_of_view:
            add_guide(program, self.preparation, overview)
        add_view(program, self.preparation, overview)
        add_verdict(program, self.preparation)
        return _one_a_thread(program)


def open_driver(program: ProgramBuilder) -> Driver:
    built = program.build()
    driver = Driver(built, SessionBackend(built, threads=1))
    driver.load_limits(program.limits | stage_limits((), 1))
    return driver


def _one_a_thread(program: ProgramBuilder) -> Callable[[], Driver]:
    own = threading.local()

    def driver() -> Driver:
        if not hasattr(own, "driver"):
            own.driver = open_driver(program)
        opened: Driver = own.driver
        return opened

    return driver
