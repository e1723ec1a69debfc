"""Lay a scaled frame on the network's tile: the sampling grid, what counts, and what fills the rest.

A tile's colours stay interleaved, as height x 3 width. Broadcasting over an axis of three would be many times slower.
"""

import cv2
import numpy as np

from edge_ad_runtime.aliases import Array
from edge_ad_runtime.placement import Axis

from ..geometry import MAP_STRIDE
from ..preparation import Preparation
from .checks import compare_appearance, contrast_and_level, edge_strengths
from .field_of_view import foreign_pixels, lost_share
from .filters import block_means, enlarge, rounded
from .locator import to_picture
from .program import ProgramBuilder
from .tensor import Tensor, concat, constant, maximum, minimum, where

MARGIN_WEIGHT = 2 / 3  # Dust beside the part must not outscore a flaw on it; debris still does.
STEEP = 1e6  # turns a slope into a step


def add_frame(program: ProgramBuilder, preparation: Preparation) -> str:
    """Declares `scaled` and `roi`. Returns the name of the picture that is searched and measured."""
    frames = preparation.frames
    for name in ("scaled",) if frames.roi is None else ("scaled", "roi"):
        program.picture(name, frames.scaled_wh)
    if preparation.overview_wh == frames.scaled_wh:
        return "scaled"
    program.resize("scaled", "overview", preparation.overview_wh, "prepare")
    return "overview"


def add_view(program: ProgramBuilder, preparation: Preparation, overview: str) -> None:
    """Gives `tile`, `mask`, `cover` and `measures`; and `tints`, `edge_strengths` and `bump` for the model's checks."""
    picture = program[overview]
    tile, inside = _aligned(program, preparation) if preparation.alignment else _centred(program, picture, preparation)
    # The share of each map pixel that shows the frame.
    cover = constant(np.ones(preparation.map_hw)) if inside is None else block_means(inside, MAP_STRIDE, 3 * MAP_STRIDE)
    outputs = {"mask": (cover > 0.5 / MAP_STRIDE**2).cast() * _weights(preparation), "cover": cover}
    gain = presence = constant([1])
    sampled = tile
    if appearance := preparation.appearance:
        gain_range = program.limit("gain_range", *appearance.gain_range)
        gain, presence, outputs["tints"] = compare_appearance(tile, cover, appearance, gain_range)
        if inside is not None:  # The cells beside what the frame does not reach must see nothing odd.
            planes = constant(appearance.backdrop.transpose(2, 0, 1), np.float16).cast()
            usual = rounded(enlarge(planes, preparation.tile_wh)).transpose(1, 2, 0).reshape(*tile.shape)
            usual = (usual * gain).clip(0, 255)
            tile = usual + (tile - usual) * inside
    measures = concat([*contrast_and_level(picture, preparation.frames.roi), gain, presence])
    if preparation.focus:
        # The seam of the fill is an edge that stays sharp. The black rim of an ROI is a worse one.
        outputs["edge_strengths"] = edge_strengths(tile if "roi" in program else sampled) / gain
    if (field := preparation.field_of_view) and preparation.alignment:
        foreign = foreign_pixels(program["guide"], program["to_frame"], gain, preparation.alignment, field)
        outputs["bump"] = concat([lost_share(cover, field), foreign])
    checked = ("measures", "edge_strengths") if preparation.focus else ("measures",)
    program.graph("view", {"tile": tile, **outputs, "measures": measures}, "prepare", checked=checked)


def _aligned(program: ProgramBuilder, preparation: Preparation) -> tuple[Tensor, Tensor]:
    alignment, (width, height) = preparation.alignment, preparation.tile_wh
    assert alignment
    x, y = alignment.canvas.centres()
    turned = to_picture(program["pose"] + (0, 0, alignment.canvas_angle, 0), alignment.pivot_xy, alignment.size_wh)
    # From (x, y, 1) on the canvas to -1 .. 1 between the scaled frame's edges.
    to_frame = np.vstack([np.eye(2, 3), (*np.negative(alignment.pivot_xy), 1)]) @ turned.reshape(3, 2)
    half = np.divide(preparation.frames.scaled_wh, 2)
    to_pixels = to_frame * half + np.outer((0, 0, 1), half - 0.5)
    # (x, y, 1) is y (0, 1, 0) + (x, 0, 1), so the whole grid is one thin product.
    first_rows = np.stack([np.tile((0, 1, 0), (width, 1)), np.stack([x, 0 * x, 0 * x + 1], axis=1)]) @ to_pixels
    grid = np.stack([y, 0 * y + 1], axis=1) @ first_rows.reshape(2, -1)
    program.graph("grid", {"grid": grid, "to_frame": to_frame}, "prepare", checked=("grid",))
    program.warp("scaled", "grid", "warped")
    known = alignment.known > 0
    first, last = known.argmax(axis=1), np.where(known, np.arange(width), -1).max(axis=1)
    inside = _within(program["to_frame"], x, y, first, last)
    if (known.sum(axis=1) != last - first + 1).any():  # Usually a row is known from its first to its last pixel.
        inside = inside * concat(3 * [constant(known[..., None], np.int8).cast()]).reshape(height, -1)
    if "roi" in program:
        program.warp("roi", "grid", "warped_roi")
        inside = inside * _is_white(program["warped_roi"])
    return program["warped"].reshape(height, -1), inside


def _within(to_frame: Tensor, x: Array, y: Array, first: Array, last: Array) -> Tensor:
    """1 where the tile shows the frame, from each row's `first` column to its `last`.

    A row does so from `start` to `end`, and a parabola through those tells that in one product.
    """
    middle, half = (x[-1] + x[0]) / 2, (x[-1] - x[0]) / 2
    along = (x - middle) / half
    between = np.r_[-2, (along[:-1] + along[1:]) / 2, 2]
    at_middle = np.stack([0 * y + middle, y, 0 * y + 1], axis=1) @ to_frame
    slope = np.array([[half, 0, 0]]) @ to_frame
    slope = where(abs(slope) < 1e-6, 1e-6, slope)
    one, other = (-1 - at_middle) / slope, (1 - at_middle) / slope  # where it crosses the frame's edges
    start = concat([minimum(one, other), between[first, None]]).max(1)
    end = -concat([-maximum(one, other), -between[last + 1, None]]).max(1)
    parabola = concat([-np.ones((len(y), 1)), start + end, -start * end]) * ((end > start).cast() * STEEP)
    return (parabola @ np.repeat([along**2, along, along**0], 3, axis=1)).clip(0, 1)


def _centred(program: ProgramBuilder, scaled: Tensor, preparation: Preparation) -> tuple[Tensor, Tensor | None]:
    def on_tile(picture: Tensor) -> Tensor:
        for axis, side, offset in zip((1, 0), preparation.tile_wh, preparation.offset_xy.tolist(), strict=True):
            picture = _bordered(picture, axis, offset, side, preparation.mirrored)
        return picture

    inside = None
    if "roi" in program:
        if preparation.resized_wh:
            program.resize("roi", "resized_roi", preparation.resized_wh, "prepare")
        inside = _is_white(on_tile(program["resized_roi" if preparation.resized_wh else "roi"]))
    return on_tile(scaled).reshape(preparation.tile_wh[1], -1), inside


def _bordered(picture: Tensor, axis: int, offset: int, side: int, mirrored: bool) -> Tensor:
    """Cropped to `side`, or lengthened to it by its mirror image or, as the paper has it, by black."""
    length = picture.shape[axis]
    if length >= side:
        return picture if length == side else picture.along(axis, -offset, side - offset)

    def border(places: range) -> Tensor:
        mirror = picture.take(
            np.array([cv2.borderInterpolate(at, length, cv2.BORDER_REFLECT_101) for at in places]), axis
        )
        return mirror if mirrored else mirror * 0

    before, after = range(-offset, 0), range(length, side - offset)
    return concat([*([border(before)] if before else []), picture, border(after)], axis)


def _is_white(picture: Tensor) -> Tensor:
    return (picture.reshape(picture.shape[0], -1) - 254).clip(0, 1)


def _weights(preparation: Preparation) -> Tensor:
    """How much each map pixel counts."""

    def along(axis: Axis, offset: int, length: int) -> Array:
        starts, middle = np.arange(0, round(axis.tile[-1]), MAP_STRIDE), len(axis.tile) // 2
        if preparation.mirrored:
            return np.asarray((starts + MAP_STRIDE > offset) & (starts < offset + length))
        centres = starts + MAP_STRIDE / 2
        return np.where((centres >= axis.tile[middle - 1]) & (centres <= axis.tile[middle]), 1, MARGIN_WEIGHT)

    across, down = map(along, preparation.canvas, preparation.offset_xy, preparation.plane_wh)
    return minimum(down[:, None], across)
