"""Turn a frame into the network's tile, with the mask of what counts and the way back to the frame's pixels."""

import math
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from .aliases import Array, Size
from .alignment import Alignment
from .appearance import Appearance, Look
from .canvas import Canvas, Placement, plain_canvas
from .errors import FrameError
from .images import check_frame
from .locator import Locator, Match, edge_map, seen_in_edge_map
from .pixels import MAP_STRIDE, can_halve, resize, resize_matrix, sample, size_of, to_8_bits, to_bgr, within

WHOLE_FRAME = (0.0, 0.0, 1.0, 1.0)
DEFECT_PIXELS = 4  # the side, on the tile, of the smallest defect that the cascade sees
CONTRAST_BLUR = 15


@dataclass(frozen=True, eq=False)
class View:
    """One frame as the network takes it."""

    tile: Array
    mask: Array  # how much each map pixel counts; 0 outside the frame and the region of interest
    inside: Array | None  # 255 where the tile shows the frame; None if all of it does
    look: Look | None


@dataclass(frozen=True, eq=False)
class Preparation:
    """How one model sees frames. Fitting and inspection both go through it."""

    frame_wh: Size  # the typical training frame
    aspect_range: tuple[float, float]  # accepted width / height
    bits: int  # how many bits of a uint16 frame are in use
    scaled_wh: Size  # the frame is resized to this ...
    tile_wh: Size  # ... and then aligned onto a tile, or centred on it
    blank_contrast: float = 0.0  # a frame with no more contrast than this shows no part
    mirrored: bool = False  # the tile around a centred frame shows its mirror image, and does not count
    crop: tuple[float, float, float, float] = WHOLE_FRAME  # left, top, right, bottom of the ROI, as shares of the frame
    roi: Array | None = None  # 255 for each scaled pixel that lies wholly in the region of interest
    alignment: Alignment | None = None
    appearance: Appearance | None = None
    quick_resize: bool = False  # A model without it keeps the resize that it was calibrated with.

    @property
    def map_hw(self) -> tuple[int, int]:
        return self.tile_wh[1] // MAP_STRIDE, self.tile_wh[0] // MAP_STRIDE

    @property
    def has_roi(self) -> bool:
        return self.roi is not None or self.crop != WHOLE_FRAME

    def crop_box(self, source_wh: Size) -> tuple[int, int, int, int]:
        """What is scaled of a frame of this size, as x, y, width, height."""
        if self.crop == WHOLE_FRAME:
            return 0, 0, *source_wh
        edges = [share * side for share, side in zip(self.crop, 2 * source_wh, strict=True)]
        left, top = (math.ceil(edge - 1e-6) for edge in edges[:2])  # inwards, so that nothing outside gets in
        right, bottom = (math.floor(edge + 1e-6) for edge in edges[2:])
        return left, top, right - left, bottom - top

    def scale(self, frame: Array) -> Array:
        """Check a frame and return an 8-bit BGR image of `scaled_wh`, black outside the region of interest."""
        frame = check_frame(frame)
        self.check_shape(size_of(frame))
        x, y, width, height = self.crop_box(size_of(frame))
        return self.shrink(to_8_bits(frame[y : y + height, x : x + width], self.bits))

    def shrink(self, cropped: Array) -> Array:
        scaled = to_bgr(resize(cropped, self.scaled_wh, self.quick_resize))
        return scaled if self.roi is None else cv2.bitwise_and(scaled, scaled, mask=self.roi)

    def overview(self, scaled: Array) -> Array:
        """`locate` and `is_blank` take this in place of the scaled frame. Both would begin by making it."""
        is_shared = self.alignment and can_halve(self.scaled_wh, self.alignment.size_wh)
        return resize(scaled, self._contrast_wh) if is_shared else scaled

    def contrast(self, scaled: Array) -> float:
        """The root mean square of the detail, in grey levels. Uneven light is not detail."""
        scaled = resize(scaled, self._contrast_wh)
        smooth = cv2.blur(scaled, (CONTRAST_BLUR, CONTRAST_BLUR))
        if self._contrast_roi is None:
            return float(cv2.norm(scaled, smooth) / scaled.size**0.5)
        inside, spread = self._contrast_roi
        smooth = cv2.multiply(smooth, spread, dtype=cv2.CV_8U)
        return float(cv2.norm(scaled, smooth, mask=inside) / max(3 * cv2.countNonZero(inside), 1) ** 0.5)

    def is_blank(self, scaled: Array) -> bool:
        """Whether a frame shows next to nothing: a dead lamp, a blinded camera or an empty belt.

        The cascade cannot be trusted with this. Where parts vary a lot, a plain frame looks normal in every cell.
        """
        scaled, rim = resize(scaled, self._contrast_wh), CONTRAST_BLUR // 2
        band = scaled[len(scaled) * 3 // 8 : len(scaled) * 5 // 8]
        if self.roi is None and len(band) > 2 * rim:
            # The middle of a usual frame alone has more detail than the whole of a blank one.
            smooth = cv2.blur(band, (CONTRAST_BLUR, CONTRAST_BLUR))
            if cv2.norm(band[rim:-rim], smooth[rim:-rim]) > self.blank_contrast * scaled.size**0.5:
                return False
        return self.contrast(scaled) <= self.blank_contrast

    def locate(self, scaled: Array) -> Match | None:
        if self.alignment is None:
            return None
        return self.alignment.find(self._locator, edge_map(scaled, self.alignment.size_wh))

    def view(self, scaled: Array, match: Match | None, seen: Array | None = None) -> View:
        """Lay a scaled frame on the tile. Fitting passes `seen` in place of the ROI, to hide more of the frame."""
        seen = self.roi if seen is None else seen
        inside: Array | None
        if self.alignment and match:
            places = cv2.transform(self.canvas.grid, self.alignment.canvas_matrix(match, self.scaled_wh)[:2])
            tile = sample(scaled, places, self.alignment.fixed_point)
            inside = within(places, self.scaled_wh) & self.alignment.known
            if seen is not None:
                inside[sample(seen, places, self.alignment.fixed_point) < 255] = 0
        elif self.mirrored:
            tile, inside = self._mirror(scaled), None if seen is None else self._mirror(seen)
        elif self.scaled_wh == self.tile_wh:
            tile, inside = scaled, seen
        else:  # The paper's preset crops the frame, or pads it with black.
            shift = np.hstack([np.eye(2), self._offset_xy()[:, None]])
            tile, inside = cv2.warpAffine(scaled, shift, self.tile_wh, flags=cv2.INTER_NEAREST), None
        cover = None if inside is None else resize(inside, self.map_hw[::-1])
        look = self.appearance.compare(tile, cover) if self.appearance else None
        if inside is None or cover is None:
            return View(tile, self._weights, None, look)
        if self.appearance and look:
            tile = self.appearance.fill(tile, inside, look.gain)
        return View(tile, self._weights * (cover > 0), inside, look)

    def fault(self, match: Match | None, look: Look | None) -> str | None:
        """Why the part is rejected whatever the cascade makes of it: "missing", "pose" or None."""
        if self.appearance and look and look.presence < self.appearance.least_presence:
            return "missing"
        if not (self.alignment and match):
            return None
        if match.likeness < self.alignment.least_likeness:
            return "missing"
        return None if self.alignment.tolerates(match) else "pose"

    def placement(self, match: Match | None, source_wh: Size) -> Placement:
        x, y, width, height = self.crop_box(source_wh)
        if self.alignment and match:
            to_source = self.alignment.canvas_matrix(match, (width, height))
        else:
            to_source = resize_matrix(self.scaled_wh, (width, height))
            to_source[:2, 2] -= to_source[:2, :2] @ self._offset_xy()
        to_source[:2, 2] += x, y
        return Placement(self.canvas, to_source, source_wh)

    def visible_defect(self) -> tuple[int, int]:
        """The side of the smallest visible defect in a training frame's pixels: on the part, and anywhere."""
        zooms = np.divide(
            self.crop_box(self.frame_wh)[2:], self.alignment.size_wh if self.alignment else self.scaled_wh
        )
        axes = self.canvas.columns, self.canvas.rows
        widest = [(np.diff(axis.canvas) / np.maximum(np.diff(axis.tile), 1)).max() for axis in axes]
        on_part, anywhere = (max(*(zooms * steps), 1) for steps in ([axis.step for axis in axes], widest))
        return math.ceil(DEFECT_PIXELS * on_part - 0.05), math.ceil(DEFECT_PIXELS * anywhere - 0.05)

    def source_roi(self, source_wh: Size) -> Array | None:
        """True for each source pixel that is inspected, or None if all are."""
        if not self.has_roi:
            return None
        x, y, width, height = self.crop_box(source_wh)
        inside = np.zeros(source_wh[::-1], bool)
        inside[y : y + height, x : x + width] = self.roi is None or cv2.resize(self.roi, (width, height)) > 127
        return inside

    @cached_property
    def canvas(self) -> Canvas:
        return self.alignment.canvas if self.alignment else plain_canvas(self.tile_wh)

    @cached_property
    def _weights(self) -> Array:
        if not self.mirrored:
            return self.canvas.weights
        frame = self._mirror(np.full(self.scaled_wh[::-1], 255, np.uint8), cv2.BORDER_CONSTANT)
        return np.asarray(resize(frame, self.map_hw[::-1]) > 0, np.float32)

    def _mirror(self, scaled: Array, border: int = cv2.BORDER_REFLECT_101) -> Array:
        left, top = self._offset_xy().tolist()
        right, bottom = (np.subtract(self.tile_wh, self.scaled_wh) - (left, top)).tolist()
        return cv2.copyMakeBorder(scaled, top, bottom, left, right, border)

    @cached_property
    def _locator(self) -> Locator:
        alignment = self.alignment
        assert alignment
        seen = seen_in_edge_map(self.roi, alignment.size_wh)
        return Locator(alignment.reference, alignment.pivot_xy, alignment.turns, seen)

    @cached_property
    def _contrast_wh(self) -> Size:
        """A frame that is kept large for alignment is halved, which is quicker."""
        width, height = self.scaled_wh
        is_large = self.alignment and width * height > 2 * self.tile_wh[0] * self.tile_wh[1]
        return (width // 2, height // 2) if is_large else self.scaled_wh

    @cached_property
    def _contrast_roi(self) -> tuple[Array, Array] | None:
        """Where contrast is measured, and the factor that takes the black outside back out of the blur."""
        if self.roi is None:
            return None
        share = resize(self.roi, self._contrast_wh)
        spread = 255 / np.maximum(cv2.blur(share.astype(np.float32), (CONTRAST_BLUR, CONTRAST_BLUR)), 1)
        return (share == 255).view(np.uint8), to_bgr(spread)

    def _offset_xy(self) -> Array:
        return np.asarray(np.subtract(self.tile_wh, self.scaled_wh) // 2)

    def check_shape(self, source_wh: Size) -> None:
        width, height = source_wh
        fitted = "{} x {}".format(*self.frame_wh)
        if not self.aspect_range[0] <= width / height <= self.aspect_range[1]:
            raise FrameError(f"the frame is {width} x {height}, a shape unlike the training frames' {fitted}")
        judged_width = self.scaled_wh[0]
        if self.alignment:
            judged_width = round(self.alignment.size_wh[0] / self.canvas.columns.step)
        least_width = int(min(self.frame_wh[0], judged_width / (self.crop[2] - self.crop[0]))) // 2
        if width < least_width or min(self.crop_box(source_wh)[2:]) < 1:
            raise FrameError(
                f"the frame is {width} x {height}, too small to show a defect: "
                f"the model was fitted on {fitted} and needs a width of at least {least_width}"
            )
