"""The graph that tells which of a model's looks a frame shows."""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from edge_ad_runtime.aliases import Array
from edge_ad_runtime.consistency import VERDICT_SIZE

from ..preparation import Preparation
from .locating import add_locating
from .program import ProgramBuilder
from .tensor import Tensor, concat, constant, maximum
from .view import add_frame, add_view

SIGNATURE_SIDE = 16


class Selector(NamedTuple):
    """A frame has the look of the example whose signature is nearest."""

    preparation: Preparation  # It aligns only if the looks cannot be told apart otherwise.
    examples: Sequence[Array]  # for each look, examples x values


def signature(tile: Tensor) -> Tensor:
    """1 x values: a thumbnail over its mean level, so that exposure plays no part."""
    height, width = tile.shape[0], tile.shape[1] // 3
    down, across = (
        cv2.resize(np.eye(side, dtype=np.float32), (side, SIGNATURE_SIDE), interpolation=cv2.INTER_AREA)
        for side in (height, width)
    )
    thumbnail = (across @ (down @ tile).reshape(SIGNATURE_SIDE, width, 3)).reshape(1, -1)
    return thumbnail / maximum(thumbnail.sum() / thumbnail.shape[1], 1)


def add_selector(
    program: ProgramBuilder, selector: Selector, looks: Sequence[ProgramBuilder], map_hw: tuple[int, int]
) -> None:
    """Sets one look's flag and clears all others. The verdict that it leaves is an error, until a look replaces it."""
    overview = add_frame(program, selector.preparation)
    if selector.preparation.alignment:
        add_locating(program, selector.preparation, overview)
    add_view(program, selector.preparation, overview)
    found, nearness = signature(program["tile"]), []
    for examples in selector.examples:
        stored = examples.astype(np.float16)
        halves = np.sum(stored.astype(np.float32) ** 2, axis=1) / 2
        nearness.append((found @ constant(stored.T, np.float16).cast() - halves).max())
    chosen, nothing = concat(nearness).argmax(), 0 * found.sum()
    outputs = {flag: nothing for look in looks for flag in look.flags}
    outputs |= {str(look.flag): (abs(chosen - index) < 0.5).cast() for index, look in enumerate(looks)}
    no_map = nothing * np.ones((map_hw[0], 1)) * np.ones(map_hw[1])
    outputs |= {"verdict": nothing - np.ones(VERDICT_SIZE), "map": no_map, "sharp_map": no_map}
    program.graph("select", outputs | {"nearness": concat(nearness)}, "locate", checked=("nearness",))
