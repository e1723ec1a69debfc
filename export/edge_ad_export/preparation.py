"""What fitting learns of a part before the network sees it. The graphs that prepare a frame are built from this."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from edge_ad_runtime.aliases import Array, Size
from edge_ad_runtime.frames import FrameFormat
from edge_ad_runtime.pixels import size_of

from .geometry import ANGLE_STEP, FULL_TURN, MAP_STRIDE, Canvas, wrap_angle

MAX_TILE_SIDE = 8192
MAX_TILE_PIXELS = 4_400_000
BLOCK_SIDE = 16  # tile pixels, over which colour is compared
DEFECT_PIXELS = 4  # the side, on the tile, of the smallest defect that the cascade can see
MOST_LINEAR_RATIO = 2.5  # Beyond it a linear step in the resize would weaken some hairlines by over 6%.


@dataclass(frozen=True, eq=False)
class Alignment:
    """Lengths are in the reference's pixels, and angles in degrees."""

    reference: Array  # the mean edge map of good parts in the usual pose
    pivot_xy: tuple[float, float]
    turns: bool  # false for a round part that does not rotate: its angle would be noise
    canvas_angle: float  # the canvas is the reference's plane, turned by this about the pivot
    canvas: Canvas
    known: Array  # 255 for each tile pixel that training frames showed; a bump may bring others into view
    x_range: tuple[float, float]
    y_range: tuple[float, float]
    angle_range: tuple[float, float]
    usual_likeness: float  # below this, the part may lie at an angle that is not searched
    least_likeness: float  # below this, there is no part

    @property
    def size_wh(self) -> Size:
        return size_of(self.reference)

    @property
    def angles(self) -> list[int]:
        """Those that the coarse search tries on every frame."""
        least, most = self.angle_range
        reach = (most - least) / 2 + ANGLE_STEP / 2 - 1
        return (
            [each for each in FULL_TURN if abs(wrap_angle(each - (least + most) / 2)) <= reach] if self.turns else [0]
        )


@dataclass(frozen=True, eq=False)
class Appearance:
    """A good tile, coarsely. It shows what the network is nearly blind to: no part, or one of the wrong colour."""

    backdrop: Array  # the mean good tile, at the map's size
    gain_range: tuple[float, float]  # exposure beyond this counts as a change of colour
    least_presence: float  # -1 where good frames share no layout, as on a texture
    tint_limits: Array  # rows x columns x 3
    is_graded: bool = False  # compare brightness and hue, not each channel, and let colour count in every score


@dataclass(frozen=True)
class Focus:
    """Each pair is for across, and for down."""

    least_sharpness: tuple[float, float] = (-1, -1)  # the bends between pixels over the steps across edges
    most_edges: tuple[float, float] = (255, 255)  # A soft stain, stronger than any good edge, is not blur.


@dataclass(frozen=True, eq=False)
class FieldOfView:
    """What a bump may not do: carry the part out of view, or bring an object into it."""

    part: Array  # each map pixel's share of the part that training always showed
    most_lost: float
    darkest: Array  # for each pixel of the reference's size, the colours that training showed near it in the frame
    brightest: Array


@dataclass(frozen=True, eq=False)
class Preparation:
    frames: FrameFormat
    tile_wh: Size  # The scaled frame is aligned onto a tile, or centred on it.
    blank_contrast: float = 0.0  # a frame with no more contrast than this shows no part
    mirrored: bool = False  # the tile around a centred frame shows its mirror image, and does not count
    alignment: Alignment | None = None
    appearance: Appearance | None = None
    focus: Focus | None = None
    field_of_view: FieldOfView | None = None
    resized_wh: Size | None = None  # Looks share one scaled frame. An unaligned one resizes it to this.

    def __post_init__(self) -> None:
        object.__setattr__(self, "frames", replace(self.frames, least_width=self._least_width))

    @property
    def map_hw(self) -> tuple[int, int]:
        return self.tile_wh[1] // MAP_STRIDE, self.tile_wh[0] // MAP_STRIDE

    @property
    def canvas(self) -> Canvas:
        return self.alignment.canvas if self.alignment else Canvas.plain(self.tile_wh)

    @property
    def plane_wh(self) -> Size:
        """The frame's size in the canvas's units."""
        return self.alignment.size_wh if self.alignment else self.resized_wh or self.frames.scaled_wh

    @property
    def offset_xy(self) -> Array:
        """Of a centred frame on its tile."""
        return np.asarray(np.subtract(self.tile_wh, self.plane_wh) // 2)

    @property
    def overview_wh(self) -> Size:
        """A frame that is kept large for alignment is halved for all but the warp, which is quicker."""
        if not self.alignment:
            return self.plane_wh
        width, height = self.frames.scaled_wh
        is_large = width * height > 2 * math.prod(self.tile_wh)
        return (width // 2, height // 2) if is_large else (width, height)

    @property
    def _least_width(self) -> int:
        """Of a frame with half the detail that is judged."""
        frames, judged = self.frames, round(self.plane_wh[0] / self.canvas.columns.step)
        return int(min(frames.frame_wh[0], judged / (frames.crop[2] - frames.crop[0]))) // 2

    def summary(self, sides: tuple[int | None, int | None] = (DEFECT_PIXELS, DEFECT_PIXELS)) -> dict[str, Any]:
        """With the smallest visible defect, on the part and anywhere, from tile pixels to a training frame's."""
        frames, canvas = self.frames, self.canvas
        zooms = np.divide(frames.crop_box(frames.frame_wh)[2:], self.plane_wh)
        widest = [(np.diff(axis.canvas) / np.maximum(np.diff(axis.tile), 1)).max() for axis in canvas]
        on_part, anywhere = (
            side and math.ceil(side * max(*(zooms * steps), 1) - 0.05)
            for side, steps in zip(sides, ([axis.step for axis in canvas], widest), strict=True)
        )
        return {
            "visible_defect": on_part,
            "visible_defect_anywhere": anywhere,
            "measures_angle": bool(self.alignment and self.alignment.turns),
        }
