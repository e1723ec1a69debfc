"""How template search sees a frame. Adding a template and inspecting both go through it."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from ..aliases import Array, Size
from ..frames import FrameFormat
from ..images import check_frame
from ..pixels import bits_in_use, resize, size_of, to_8_bits
from ..placement import Box
from .family import Template, View
from .native import core

SAMPLES = 64  # along each side
WHITE_QUANTILE = 0.99  # Hot pixels and stamps above it saturate, and do not darken the rest.


@dataclass(frozen=True, eq=False)
class Framing:
    """Templates alone follow their views. Beside a cascade they follow its bit depth, shape and ROI."""

    bits: int
    frames: FrameFormat | None = None
    width: int | None = None  # Beside a cascade, any size shows the same view, and is searched at this width.
    views: tuple[View, ...] = ()

    @classmethod
    def of(cls, templates: Sequence[Template], frames: FrameFormat | None, width: int | None) -> "Framing":
        if frames:
            return cls(frames.bits, frames, width)
        # Too few bits cost nothing, since a frame gets those it needs. Too many would darken it below the floor.
        bits = min((template.bits for template in templates if template.bits > 8), default=8)
        return cls(bits, views=tuple(template.view for template in templates))

    def picture(self, frame: Array) -> tuple[Array, int]:
        """Check a frame and return it as 8-bit mono or BGR at the size that is searched, and the bits that it used."""
        frame = check_frame(frame)
        if frame.ndim == 3 and frame.shape[2] != 3:
            frame = frame[..., 0] if frame.shape[2] == 1 else cv2.cvtColor(frame, cv2.COLOR_BGRA2BGR)
        bits = self.bits
        if self.frames:
            self.frames.check_shape(size_of(frame))
        elif frame.dtype == np.uint16:  # One example is poor proof of a camera's depth.
            bits = max(bits, bits_in_use(np.quantile(_sample(frame), [WHITE_QUANTILE])))
        return resize(to_8_bits(frame, bits), self.searched_size(size_of(frame))), bits

    def searched_size(self, source_wh: Size) -> Size:
        return core.searched_size(source_wh, self.views, self.width or 0) if self.views or self.width else source_wh

    def area(self, size_wh: Size) -> tuple[Box | None, Array | None]:
        """The region of interest in a searched picture, if any: a box, and a mask that is stretched over it."""
        if not (self.frames and self.frames.has_roi):
            return None, None
        x, y, width, height = self.frames.crop_box(size_wh)
        return (x, y, max(width, 1), max(height, 1)), self.frames.roi


def _sample(picture: Array) -> Array:
    down, across = (max(side // SAMPLES, 1) | 1 for side in picture.shape[:2])
    return np.ascontiguousarray(picture[::down, ::across])
