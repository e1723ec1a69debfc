"""A model's frame preparation as JSON and plain arrays, and the checks on the way back."""

import math
from collections.abc import Callable
from dataclasses import fields, is_dataclass
from typing import Any

import numpy as np

from .aliases import Array, Size
from .alignment import Alignment
from .appearance import BLOCK_SIDE, Appearance
from .canvas import Axis, Canvas
from .limits import MAX_FRAME_PIXELS, MAX_TILE_PIXELS, MAX_TILE_SIDE
from .locator import LEAST_SIDE
from .pixels import MAP_STRIDE
from .preparation import WHOLE_FRAME, Preparation

Read = Callable[[str], bytes]
MOST_SCALED_PER_TILE = 24  # in area; a frame is kept at up to 2.2 times the detail of a part shown twice as large
MOST_CANVAS_PER_TILE = 16  # in length


def describe(value: Any, name: str, entries: dict[str, bytes], nests: bool = False) -> Any:
    """The manifest's form of a value. An array stands as its shape, and goes into `entries` under its field's name or,
    with `nests`, its whole path.
    """

    def inner(key: object, part: Any) -> Any:
        return describe(part, f"{name}/{key}" if nests else str(key), entries, nests)

    if is_dataclass(value):
        return {field.name: inner(field.name, getattr(value, field.name)) for field in fields(value)}
    if isinstance(value, np.ndarray):
        entries[f"{name}.bin"] = value.astype(value.dtype.newbyteorder("<")).tobytes()
        return list(value.shape)
    return [inner(*pair) for pair in enumerate(value)] if isinstance(value, tuple) else value


def parse_preparation(given: dict[str, Any], read: Read) -> Preparation:
    """Format 1 lacks the ROI, the alignment and the appearance, and means the same as format 2 without them."""
    tile_wh = size(given, "tile_wh", MAX_TILE_SIDE, MAX_TILE_PIXELS)
    scaled_wh = size(given, "scaled_wh", 4 * MAX_TILE_SIDE, MOST_SCALED_PER_TILE * math.prod(tile_wh))
    left, top, right, bottom = numbers(given.get("crop", WHOLE_FRAME), "crop", 0, 1)
    if left >= right or top >= bottom:
        raise ValueError("the crop is empty")
    narrowest, widest = (positive(aspect, "aspect_range") for aspect in given["aspect_range"])
    alignment, appearance = given.get("alignment"), given.get("appearance")
    is_mirrored = bool(given.get("mirrored"))
    if is_mirrored and np.greater(scaled_wh, tile_wh).any():
        raise ValueError("a mirrored frame must fit on the tile")
    return Preparation(
        frame_wh=size(given, "frame_wh", MAX_FRAME_PIXELS, MAX_FRAME_PIXELS),
        aspect_range=(narrowest, widest),
        bits=whole(given["bits"], "bits", 8, 16),
        scaled_wh=scaled_wh,
        tile_wh=tile_wh,
        blank_contrast=positive(given["blank_contrast"], "blank_contrast"),
        mirrored=is_mirrored,
        crop=(left, top, right, bottom),
        roi=None if given.get("roi") is None else read_array(read, "roi", "u1", scaled_wh[::-1]),
        alignment=None if alignment is None else _parse_alignment(alignment, read, tile_wh),
        appearance=None if appearance is None else _parse_appearance(appearance, read, tile_wh),
        quick_resize=bool(given.get("quick_resize")),
    )


def _parse_alignment(given: dict[str, Any], read: Read, tile_wh: Size) -> Alignment:
    shape = [whole(side, "reference", LEAST_SIDE, MAX_TILE_SIDE) for side in given["reference"]]
    if given["mode"] not in ("shift", "rotate") or len(shape) != 2 or math.prod(shape) > math.prod(tile_wh):
        raise ValueError("the alignment's mode or reference is not valid")
    reach = 4.0 * max(shape)
    axes = [_parse_axis(given["canvas"][name], side) for name, side in zip(("columns", "rows"), tile_wh, strict=True)]
    pivot_x, pivot_y = numbers(given["pivot_xy"], "pivot_xy", -reach, reach)
    angle_range = _range(given, "angle_range", 540)
    return Alignment(
        mode=given["mode"],
        reference=read_array(read, "reference", "<f4", shape),
        pivot_xy=(pivot_x, pivot_y),
        turns=bool(given["turns"]),
        canvas_angle=number(given, "canvas_angle", -360, 360),
        canvas=Canvas(*axes),
        known=read_array(read, "known", "u1", tile_wh[::-1]),
        x_range=_range(given, "x_range", reach),
        y_range=_range(given, "y_range", reach),
        angle_range=angle_range,
        usual_likeness=number(given, "usual_likeness", -1, 1),
        least_likeness=number(given, "least_likeness", -1, 1),
        fixed_point=bool(given.get("fixed_point")),
    )


def _parse_axis(given: dict[str, Any], side: int) -> Axis:
    axis = Axis(numbers(given["tile"], "canvas", 0, side), numbers(given["canvas"], "canvas", -1e6, 1e6))
    ordered = all(len(knots) in (2, 4) and min(np.diff(knots)) >= 0 for knots in (axis.tile, axis.canvas))
    if not (ordered and len(axis.tile) == len(axis.canvas) and (axis.tile[0], axis.tile[-1]) == (0, side)):
        raise ValueError("the canvas does not span the tile")
    if not 0 < axis.canvas[-1] - axis.canvas[0] <= MOST_CANVAS_PER_TILE * side * axis.step:
        raise ValueError("the canvas is empty or too large")
    return axis


def _parse_appearance(given: dict[str, Any], read: Read, tile_wh: Size) -> Appearance:
    width, height = tile_wh
    tint_limits = read_array(read, "tint_limits", "<f4", (height // BLOCK_SIDE, width // BLOCK_SIDE, 3))
    positive(float(tint_limits.min()), "tint_limits")
    gain_range = _range(given, "gain_range", 255)
    positive(gain_range[0], "gain_range")
    return Appearance(
        backdrop=read_array(read, "backdrop", "u1", (height // MAP_STRIDE, width // MAP_STRIDE, 3)),
        gain_range=gain_range,
        least_presence=number(given, "least_presence", -1, 1),
        tint_limits=tint_limits,
    )


def read_array(read: Read, name: str, dtype: str, shape: Any) -> Array:
    array = np.frombuffer(read(f"{name}.bin"), dtype)
    if array.size != math.prod(shape) or not np.isfinite(array).all():
        raise ValueError(f"expected {math.prod(shape)} finite values in {name}.bin")
    return array.reshape(shape)


def size(given: dict[str, Any], name: str, longest: int, most_pixels: int) -> Size:
    width, height = (whole(side, name, 1, longest) for side in given[name])
    whole(width * height, f"the area of {name}", 1, most_pixels)
    return width, height


def _range(given: dict[str, Any], name: str, reach: float) -> tuple[float, float]:
    least, most = numbers(given[name], name, -reach, reach)
    if least > most:
        raise ValueError(f"{name} is empty")
    return least, most


def numbers(values: Any, name: str, least: float, most: float) -> tuple[float, ...]:
    if not all(isinstance(value, int | float) and least <= value <= most for value in values):
        raise ValueError(f"expected numbers from {least:g} to {most:g} for {name}, got {values!r}")
    return tuple(map(float, values))


def number(given: dict[str, Any], name: str, least: float, most: float) -> float:
    return numbers([given[name]], name, least, most)[0]


def whole(value: object, name: str, least: int, most: int) -> int:
    if type(value) is not int or not least <= value <= most:
        raise ValueError(f"expected a whole number from {least} to {most} for {name}, got {value!r}")
    return value


def positive(value: object, name: str) -> float:
    if not isinstance(value, int | float) or not 0 < value < math.inf:
        raise ValueError(f"expected a positive number for {name}, got {value!r}")
    return float(value)
