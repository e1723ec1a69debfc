"""Which frames a model takes, and how it scales them."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from .aliases import Array, Size
from .errors import FrameError
from .images import check_frame
from .pixels import resize, size_of, to_8_bits, to_bgr

WHOLE_FRAME = (0.0, 0.0, 1.0, 1.0)


@dataclass(frozen=True, eq=False)
class FrameFormat:
    frame_wh: Size  # the typical training frame
    aspect_range: tuple[float, float]  # accepted width / height
    least_width: int
    bits: int  # how many bits of a uint16 frame are in use
    scaled_wh: Size
    linear_up_to: float = 0.0  # see `resize_plan`
    crop: tuple[float, float, float, float] = WHOLE_FRAME  # left, top, right, bottom of the ROI, as shares of the frame
    roi: Array | None = None  # 255 for each scaled pixel that lies wholly in the region of interest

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

    def check_shape(self, source_wh: Size) -> None:
        width, height = source_wh
        fitted = "{} x {}".format(*self.frame_wh)
        if not self.aspect_range[0] <= width / height <= self.aspect_range[1]:
            raise FrameError(f"the frame is {width} x {height}, a shape unlike the training frames' {fitted}")
        if width < self.least_width or min(self.crop_box(source_wh)[2:]) < 1:
            raise FrameError(
                f"the frame is {width} x {height}, too small to show a defect: "
                f"the model was fitted on {fitted} and needs a width of at least {self.least_width}"
            )

    def scale(self, frame: Array) -> Array:
        """Check a frame and return an 8-bit BGR image of `scaled_wh`, black outside the region of interest."""
        frame = check_frame(frame)
        self.check_shape(size_of(frame))
        x, y, width, height = self.crop_box(size_of(frame))
        return self.shrink(to_8_bits(frame[y : y + height, x : x + width], self.bits))

    def shrink(self, cropped: Array) -> Array:
        scaled = to_bgr(resize(cropped, self.scaled_wh, self.linear_up_to))
        return scaled if self.roi is None else cv2.bitwise_and(scaled, scaled, mask=self.roi)

    def source_roi(self, source_wh: Size) -> Array:
        """True for each source pixel that is inspected."""
        x, y, width, height = self.crop_box(source_wh)
        inside = np.zeros(source_wh[::-1], bool)
        inside[y : y + height, x : x + width] = self.roi is None or cv2.resize(self.roi, (width, height)) > 127
        return inside
