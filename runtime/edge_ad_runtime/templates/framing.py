"""How template search sees a frame. Adding a template and inspecting both go through it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from ..aliases import Array, Size
from ..errors import FrameError
from ..images import check_frame
from ..pixels import bits_in_use, resize, size_of, to_8_bits
from ..preparation import Preparation
from .family import Template

SAME_SIZE = 0.02
BLANK_SAMPLES = 64  # along each side


@dataclass(frozen=True, eq=False)
class Framing:
    """Templates alone search a frame as it comes. Beside a cascade they follow its bit depth, shape and ROI."""

    bits: int
    preparation: Preparation | None = None
    width: int | None = None  # Beside a cascade, any size shows the same view, and is searched at this width.

    def picture(self, frame: Array) -> tuple[Array, int]:
        """Check a frame and return it as 8-bit mono or BGR at the size that is searched, and the bits that it used."""
        frame = check_frame(frame)
        if frame.ndim == 3 and frame.shape[2] != 3:
            frame = frame[..., 0] if frame.shape[2] == 1 else cv2.cvtColor(frame, cv2.COLOR_BGRA2BGR)
        bits, (width, height) = self.bits, size_of(frame)
        if self.preparation:
            self.preparation.check_shape((width, height))
        elif frame.dtype == np.uint16:  # One example is poor proof of a camera's depth.
            bits = max(bits, bits_in_use(frame))
        if self.width and abs(width / self.width - 1) > SAME_SIZE:
            width, height = self.width, max(round(height * self.width / width), 1)
        return resize(to_8_bits(frame, bits), (width, height)), bits

    def counts_at(self, size_wh: Size) -> Callable[[Array], Array] | None:
        """A test of which places in a searched picture lie in the region of interest, if there is one."""
        preparation = self.preparation
        if not (preparation and preparation.has_roi):
            return None
        x, y, width, height = preparation.crop_box(size_wh)
        inside = np.full((1, 1), 255) if preparation.roi is None else preparation.roi

        def counts(places: Array) -> Array:
            columns = (places[..., 0] - x) * inside.shape[1] // width
            rows = (places[..., 1] - y) * inside.shape[0] // height
            within = (columns >= 0) & (columns < inside.shape[1]) & (rows >= 0) & (rows < inside.shape[0])
            return np.asarray(within & (inside[rows * within, columns * within] > 0))

        return counts


def check_colour(picture: Array, templates: Sequence[Template]) -> None:
    for template in templates if picture.ndim == 2 else ():
        if "grey" not in template.channels:
            raise FrameError(f"the frame is mono, and the template {template.name!r} shows only in colour")


def deviation(picture: Array) -> float:
    """Of the most varied colour, from a sparse sample."""
    down, across = (max(side // BLANK_SAMPLES, 1) | 1 for side in picture.shape[:2])
    return float(cv2.meanStdDev(np.ascontiguousarray(picture[::down, ::across]))[1].max())
