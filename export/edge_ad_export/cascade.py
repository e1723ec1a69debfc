"""Put a cascade together from what fitting learned, or from what an older file held."""

from collections.abc import Callable, Sequence
from dataclasses import astuple, replace
from typing import NamedTuple

import numpy as np

from edge_ad_runtime.placement import Boxing
from edge_ad_runtime.program import Cascade, Exits

from .geometry import MAP_STRIDE, Canvas
from .graphs.locating import add_locating
from .graphs.looks import Selector, add_selector
from .graphs.program import ProgramBuilder
from .graphs.verdict import REASONS, add_verdict, even_hw
from .graphs.view import add_frame, add_view
from .preparation import Preparation
from .probes import make_probe_frames

BOXING = Boxing(reach=0.65, share=0.7, inset=1.5)


class Look(NamedTuple):
    """All that judges one product, or one side of a part."""

    preparation: Preparation
    add_stages: Callable[[ProgramBuilder], None]
    exits: tuple[Exits, ...]
    shared_exits: tuple[Exits, ...]


def build_cascade(looks: Sequence[Look], selector: Selector | None = None) -> Cascade:
    """Several looks need a selector, and the same scaled frame."""
    first, preparations = looks[0], [look.preparation for look in looks]
    if selector is None:
        program, canvas, suffixes = _with_look(ProgramBuilder(), first), first.preparation.canvas, [""]
        shared_exits = first.shared_exits
    else:
        height, width = np.max([even_hw(each.canvas) for each in preparations], axis=0).astype(int).tolist()
        exits = np.array([[astuple(stage) for stage in look.exits] for look in looks])
        # The manifest holds one look's exits, which move all. No look may become more lenient than its own shared ones.
        shared = np.array([[astuple(stage) for stage in look.shared_exits] for look in looks])
        shared_exits = tuple(Exits(*stage) for stage in (exits[0] * (shared / exits).min(axis=0)).tolist())
        branches = [
            _with_look(ProgramBuilder(index + 1, exits[index] / exits[0]), look, (height, width))
            for index, look in enumerate(looks)
        ]
        program, canvas = ProgramBuilder(look=0), Canvas.plain((MAP_STRIDE * width, MAP_STRIDE * height))
        add_selector(program, selector, branches, (height, width))
        for branch in branches:
            program.extend(branch)
        suffixes = [branch.suffix for branch in branches]
    frames = max((each.frames for each in preparations), key=lambda each: each.least_width)
    parts = program.build(), REASONS, program.limits, first.exits, shared_exits
    cascade = Cascade(frames, (canvas.columns, canvas.rows), BOXING, *parts, ())
    return replace(cascade, probe_frames=make_probe_frames(cascade, dict(zip(suffixes, preparations, strict=True))))


def _with_look(program: ProgramBuilder, look: Look, shared_hw: tuple[int, int] | None = None) -> ProgramBuilder:
    overview = add_frame(program, look.preparation)
    if look.preparation.alignment:
        add_locating(program, look.preparation, overview)
    add_view(program, look.preparation, overview)
    look.add_stages(program)
    add_verdict(program, look.preparation, shared_hw)
    return program
