"""What fitting learns of a part before the network sees it. The graphs that prepare a frame are built from this."""

import math
from dataclasses import dataclass, replace

import numpy as np

from edge_ad_runtime.aliases import Array, Size
from edge_ad_runtime.frames import FrameFormat
from edge_ad_runtime.pixels import size_of

from .geometry import ANGLE_STEP, FULL_TURN, MAP_STRIDE, Canvas, wrap_angle

MAX_TILE_SIDE = 8192
MAX_TILE_PIXELS = 4_400_000
BLOCK_SIDE = 16  # tile pixels, over which colour is compared
DEFECT_PIXELS = 4  # the side, on the tile, of the smallest defect that the cascade sees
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


@dataclass(frozen=True, eq=False)
class Preparation:
    frames: FrameFormat
    tile_wh: Size  # The scaled frame is aligned onto a tile, or centred on it.
    blank_contrast: float = 0.0  # a frame with no more contrast than this shows no part
    mirrored: bool = False  # the tile around a centred frame shows its mirror image, and does not count
    alignment: Alignment | None = None
    appearance: Appearance | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "frames", replace(self.frames, least_width=self._least_width))

    @property
    def map_hw(self) -> tuple[int, int]:
        return self.tile_wh[1] // MAP_STRIDE, self.tile_wh[0] // MAP_STRIDE

    @property
    def canvas(self) -> Canvas:
        return self.alignment.canvas if self.alignment else Canvas.plain(self.tile_wh)

    @property
    def offset_xy(self) -> Array:
        """Of a centred frame on its tile."""
        return np.asarray(np.subtract(self.tile_wh, self.frames.scaled_wh) // 2)

    @property
    def overview_wh(self) -> Size:
        """A frame that is kept large for alignment is halved for all but the warp, which is quicker."""
        width, height = self.frames.scaled_wh
        is_large = self.alignment and width * height > 2 * math.prod(self.tile_wh)
        return (width // 2, height // 2) if is_large else (width, height)

    @property
    def _least_width(self) -> int:
        """Of a frame with half the detail that is judged."""
        frames, judged = self.frames, self.frames.scaled_wh[0]
        if self.alignment:
            judged = round(self.alignment.size_wh[0] / self.canvas.columns.step)
        return int(min(frames.frame_wh[0], judged / (frames.crop[2] - frames.crop[0]))) // 2

    def summary(self) -> dict[str, object]:
        """The side of the smallest visible defect in a training frame's pixels, on the part and anywhere."""
        frames, canvas = self.frames, self.canvas
        on_canvas = self.alignment.size_wh if self.alignment else frames.scaled_wh
        zooms = np.divide(frames.crop_box(frames.frame_wh)[2:], on_canvas)
        widest = [(np.diff(axis.canvas) / np.maximum(np.diff(axis.tile), 1)).max() for axis in canvas]
        on_part, anywhere = (max(*(zooms * steps), 1) for steps in ([axis.step for axis in canvas], widest))
        return {
            "visible_defect": math.ceil(DEFECT_PIXELS * on_part - 0.05),
            "visible_defect_anywhere": math.ceil(DEFECT_PIXELS * anywhere - 0.05),
            "measures_angle": bool(self.alignment and self.alignment.turns),
        }
