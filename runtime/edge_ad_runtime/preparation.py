"""Turn a frame into the network's tile, and a map of the tile back into the frame's pixels."""

from dataclasses import dataclass

import cv2
import numpy as np

from .aliases import Array
from .errors import FrameError
from .images import check_frame

MAP_STRIDE = 4  # Tile pixels per map pixel. The maps are smoothed by as much, so finer ones would add nothing.


@dataclass(frozen=True)
class Preparation:
    """How one model sees frames. Fitting and inspection both go through it."""

    frame_wh: tuple[int, int]  # the typical training frame
    aspect_range: tuple[float, float]  # accepted width / height
    bits: int  # how many bits of a uint16 frame are in use
    scaled_wh: tuple[int, int]  # the whole frame is resized to this ...
    tile_wh: tuple[int, int]  # ... and centred on a tile. The two differ only in the paper's preset.
    blank_contrast: float = 0.0  # a frame with no more contrast than this shows no part

    @property
    def map_hw(self) -> tuple[int, int]:
        return self.tile_wh[1] // MAP_STRIDE, self.tile_wh[0] // MAP_STRIDE

    def scale(self, frame: Array) -> Array:
        """Check a frame and return a new 8-bit BGR image of `scaled_wh`."""
        frame = check_frame(frame)
        self._check_shape(frame.shape[1], frame.shape[0])
        return to_bgr(_resize(to_8_bits(frame, self.bits), self.scaled_wh))

    def is_blank(self, scaled: Array) -> bool:
        """Whether a frame shows next to nothing: a dead lamp, a blinded camera or an empty belt.

        The cascade cannot be trusted with this. Where parts vary a lot, a plain frame looks normal in every cell.
        """
        return contrast(scaled) <= self.blank_contrast

    def tile(self, scaled: Array) -> Array:
        """Centre a scaled frame on the tile, cropping it or padding it with black."""
        if self.scaled_wh == self.tile_wh:
            return scaled
        shift = np.hstack([np.eye(2), self._offset_xy()[:, None]])
        return cv2.warpAffine(scaled, shift, self.tile_wh, flags=cv2.INTER_NEAREST)

    def map_pixel_in_source(self, source_wh: tuple[int, int]) -> tuple[Array, Array]:
        """The width and height of one map pixel, and the map's top left corner, in source pixels."""
        zoom = np.divide(source_wh, self.scaled_wh)
        return MAP_STRIDE * zoom, -self._offset_xy() * zoom

    def map_to_source(self, tile_map: Array, source_wh: tuple[int, int]) -> Array:
        """Resample a map to the source frame. What the tile did not cover is 0."""
        if self.scaled_wh != self.tile_wh:
            shift = np.hstack([np.eye(2), -self._offset_xy()[:, None]])
            tile_map = cv2.warpAffine(cv2.resize(tile_map, self.tile_wh), shift, self.scaled_wh)
        return cv2.resize(tile_map, source_wh, interpolation=cv2.INTER_LINEAR)

    def _offset_xy(self) -> Array:
        return np.asarray(np.subtract(self.tile_wh, self.scaled_wh) // 2)

    def _check_shape(self, width: int, height: int) -> None:
        fitted = "{} x {}".format(*self.frame_wh)
        if not self.aspect_range[0] <= width / height <= self.aspect_range[1]:
            raise FrameError(f"the frame is {width} x {height}, a shape unlike the training frames' {fitted}")
        least_width = min(self.frame_wh[0], self.scaled_wh[0]) // 2
        if width < least_width:
            raise FrameError(
                f"the frame is {width} x {height}, too small to show a defect: "
                f"the model was fitted on {fitted} and needs a width of at least {least_width}"
            )


def to_8_bits(frame: Array, bits: int) -> Array:
    """Keep the top 8 of a uint16 frame's `bits`, saturating above them."""
    if frame.dtype == np.uint8:
        return frame
    step = 2.0 ** (8 - bits)
    return cv2.convertScaleAbs(frame, alpha=step, beta=(step - 1) / 2)  # The offset turns rounding into a floor.


def to_bgr(frame: Array) -> Array:
    channels = 1 if frame.ndim == 2 else frame.shape[2]
    return frame if channels == 3 else cv2.cvtColor(frame, cv2.COLOR_GRAY2BGR if channels == 1 else cv2.COLOR_BGRA2BGR)


def contrast(scaled: Array) -> float:
    """The root mean square of the detail, in grey levels. Uneven light is not detail."""
    return float(cv2.norm(scaled, cv2.blur(scaled, (15, 15))) / scaled.size**0.5)


def _resize(frame: Array, size_wh: tuple[int, int]) -> Array:
    """An area resize. OpenCV halves many times faster than it does other ratios, so halve while that adds no blur."""

    def can_halve(side: int, target: int) -> bool:
        return side % 2 == 0 and side >= 3 * target

    while can_halve(frame.shape[1], size_wh[0]) and can_halve(frame.shape[0], size_wh[1]):
        frame = cv2.resize(frame, (frame.shape[1] // 2, frame.shape[0] // 2), interpolation=cv2.INTER_AREA)
    enlarging = frame.shape[1] < size_wh[0] and frame.shape[0] < size_wh[1]  # where the area method makes blocks
    return cv2.resize(frame, size_wh, interpolation=cv2.INTER_CUBIC if enlarging else cv2.INTER_AREA)
