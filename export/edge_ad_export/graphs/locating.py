"""The steps that give `pose`. A frame pays for a rival angle, or for the full turn, only if it is in doubt.

A step cannot write what it reads, so the refining loops take `start` and leave their result in `refined` too.
"""

from collections.abc import Sequence

from ..geometry import ANGLE_STEP, FULL_TURN, seen_in_edge_map
from ..preparation import Preparation
from .locator import Locator, edge_map, wrapped
from .program import ProgramBuilder
from .tensor import Tensor, where

MOST_STEPS = 6  # on each level
SETTLED_STEP = 0.03  # pixels
CLEARLY_BETTER = 0.1  # in likeness
PHASE = "locate"


def add_locating(program: ProgramBuilder, preparation: Preparation, overview: str) -> None:
    alignment = preparation.alignment
    assert alignment
    seen = seen_in_edge_map(preparation.frames.roi, alignment.size_wh)
    locator = Locator(alignment.reference, alignment.pivot_xy, alignment.turns, seen)
    add_guide(program, preparation, overview)
    usual_likeness = alignment.usual_likeness if alignment.turns else None
    add_pose_search(program, locator, edge_map(program["guide"]), alignment.angles, usual_likeness)


def add_guide(program: ProgramBuilder, preparation: Preparation, overview: str) -> None:
    """Gives `guide`: the frame at the reference's size."""
    assert preparation.alignment
    # A frame of even sides would be halved on the way in any case.
    is_on_the_way = not any(side % 2 for side in preparation.frames.scaled_wh)
    program.resize(overview if is_on_the_way else "scaled", "guide", preparation.alignment.size_wh, PHASE)


def add_pose_search(
    program: ProgramBuilder, locator: Locator, edges: Tensor, angles: Sequence[int], usual_likeness: float | None = None
) -> None:
    """The best pose near any of these angles, anywhere in the frame. Below `usual_likeness` all angles are tried."""
    pyramid = locator.pyramid(edges)
    starts = locator.levels[-1].search(pyramid[-1], angles)
    program.graph("search", {f"edges{depth}": each for depth, each in enumerate(pyramid)} | starts, PHASE)
    best = _refine_starts(program, locator, "rival" in starts)

    if len(angles) == len(FULL_TURN):
        _sweep(program, locator, best, {"pose": _tidied(best)})
        _refine(program, locator, [0], "is_far")
        program.graph("turn", {"pose": _swept(program)}, PHASE, when="is_far", checked=("pose",))
    elif usual_likeness is None:
        program.graph("choose", {"pose": _tidied(best)}, PHASE, checked=("pose",))
    else:  # A full search tells a turned part from a missing or damaged one.
        usual, pose = program.limit("usual_likeness", usual_likeness), _tidied(best)
        outputs = {"pose": pose, "near_pose": pose, "in_doubt": (_likeness(pose) < usual).cast()}
        program.graph("choose", outputs, PHASE, checked=("pose", "in_doubt"))
        starts = locator.levels[-1].search(program[f"edges{len(pyramid) - 1}"], FULL_TURN)
        program.graph("search_all", {name: starts[name] for name in ("start", "rival")}, PHASE, when="in_doubt")
        _sweep(program, locator, _refine_starts(program, locator, True, "in_doubt"), {}, "in_doubt")
        _refine(program, locator, [0], "in_doubt")
        near, turned = program["near_pose"], _swept(program)
        is_better = (_likeness(turned) > _likeness(near) + CLEARLY_BETTER) & (_likeness(turned) >= usual)
        program.graph("turn", {"pose": where(is_better, turned, near)}, PHASE, when="in_doubt", checked=("pose",))


def _refine_starts(program: ProgramBuilder, locator: Locator, has_rival: bool, when: str | None = None) -> Tensor:
    """From `start`, and then from `rival`. Returns the better result."""
    depths = range(len(locator.levels))[::-1]
    _refine(program, locator, depths, when)
    if not has_rival:
        return program["refined"]
    kept = program["refined"]
    program.graph("keep", {"kept": kept, "best": kept, "start": program["rival"]}, PHASE, when=when)
    _refine(program, locator, depths, when or "has_rival")
    program.graph("pick", {"best": _better(program["kept"], program["refined"])}, PHASE, when=when or "has_rival")
    return program["best"]


def _refine(program: ProgramBuilder, locator: Locator, depths: Sequence[int], when: str | None) -> None:
    for depth in depths:
        pose, longest = locator.levels[depth].step(program[f"edges{depth}"], program["start"])
        outputs = {"refined": pose, "settled": (longest < SETTLED_STEP).cast()}
        program.loop(f"refine{depth}", "start", outputs, MOST_STEPS, PHASE, when)


def _sweep(
    program: ProgramBuilder, locator: Locator, pose: Tensor, outputs: dict[str, Tensor], when: str | None = None
) -> None:
    turn = locator.sweep(program["edges0"], pose)
    swept = {"unswept": pose, "start": pose + turn * (0, 0, 1, 0), "is_far": (abs(turn) > ANGLE_STEP / 2).cast()}
    program.graph("sweep", outputs | swept, PHASE, when=when, checked=(*outputs, "is_far"))


def _swept(program: ProgramBuilder) -> Tensor:
    before = program["unswept"]
    return _tidied(where(program["is_far"] > 0, _better(before, program["refined"]), before))


def _likeness(pose: Tensor) -> Tensor:
    return pose.along(0, 3, 4)


def _better(first: Tensor, second: Tensor) -> Tensor:
    return where(_likeness(second) > _likeness(first), second, first)


def _tidied(pose: Tensor) -> Tensor:
    return wrapped(pose, (0, 0, 1, 0))
