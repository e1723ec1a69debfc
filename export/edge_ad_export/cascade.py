"""Put a cascade together from what fitting learned, or from what an older file held."""

from collections.abc import Callable
from dataclasses import replace

from edge_ad_runtime.program import Cascade, Exits

from .graphs.locating import add_locating
from .graphs.program import ProgramBuilder
from .graphs.verdict import REASONS, add_verdict
from .graphs.view import add_frame, add_view
from .preparation import Preparation
from .probes import make_probe_frames


def build_cascade(
    preparation: Preparation,
    add_stages: Callable[[ProgramBuilder], None],
    exits: tuple[Exits, ...],
    shared_exits: tuple[Exits, ...],
) -> Cascade:
    program = ProgramBuilder()
    overview = add_frame(program, preparation)
    if preparation.alignment:
        add_locating(program, preparation, overview)
    add_view(program, preparation, overview)
    add_stages(program)
    add_verdict(program, preparation)
    frames, (columns, rows) = preparation.frames, preparation.canvas
    cascade = Cascade(frames, (columns, rows), program.build(), REASONS, program.limits, exits, shared_exits, ())
    return replace(cascade, probe_frames=make_probe_frames(cascade, preparation))
