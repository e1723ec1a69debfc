"""How template search sees a frame. Adding a template and inspecting both go through it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from ..aliases import Array, Size
from ..errors import FrameError
from ..frames import FrameFormat
from ..images import check_frame
from ..pixels import bits_in_use, resize, size_of, to_8_bits
from .family import Template

SAME_SIZE = 0.02
SAMPLES = 64  # along each side
WHITE_QUANTILE = 0.99  # Hot pixels and stamps above it saturate, and do not darken the rest.


@dataclass(frozen=True, eq=False)
class Framing:
    """Templates alone search a frame as it comes. Beside a cascade they follow its bit depth, shape and ROI."""

    bits: int
    frames: FrameFormat | None = None
    width: int | None = None  # Beside a cascade, any size shows the same view, and is searched at this width.

    @classmethod
    def of(cls, templates: Sequence[Template], frames: FrameFormat | None, width: int | None) -> "Framing":
        if frames:
            return cls(frames.bits, frames, width)
        # Too few bits cost nothing, since a frame gets those it needs. Too many would darken it below the floor.
        return cls(min((template.bits for template in templates if template.bits > 8), default=8))

    def picture(self, frame: Array) -> tuple[Array, int]:
        """Check a frame and return it as 8-bit mono or BGR at the size that is searched, and the bits that it used."""
        frame = check_frame(frame)
        if frame.ndim == 3 and frame.shape[2] != 3:
            frame = frame[..., 0] if frame.shape[2] == 1 else cv2.cvtColor(frame, cv2.COLOR_BGRA2BGR)
        bits, (width, height) = self.bits, size_of(frame)
        if self.frames:
            self.frames.check_shape((width, height))
        elif frame.dtype == np.uint16:  # One example is poor proof of a camera's depth.
            bits = max(bits, bits_in_use(np.quantile(_sample(frame), [WHITE_QUANTILE])))
        if self.width and abs(width / self.width - 1) > SAME_SIZE:
            width, height = self.width, max(round(height * self.width / width), 1)
        return resize(to_8_bits(frame, bits), (width, height)), bits

    def counts_at(self, size_wh: Size) -> Callable[[Array], Array] | None:
        """A test of which places in a searched picture lie in the region of interest, if there is one."""
        frames = self.frames
        if not (frames and frames.has_roi):
            return None
        x, y, width, height = frames.crop_box(size_wh)
        inside = np.full((1, 1), 255) if frames.roi is None else frames.roi

        def counts(places: Array) -> Array:
            columns = (places[..., 0] - x) * inside.shape[1] // width
            rows = (places[..., 1] - y) * inside.shape[0] // height
            within = (columns >= 0) & (columns < inside.shape[1]) & (rows >= 0) & (rows < inside.shape[0])
            return np.asarray(within & (inside[rows * within, columns * within] > 0))

        return counts


def check_colour(picture: Array, templates: Sequence[Template]) -> None:
    for template in templates:
        if "grey" in template.channels:
            continue
        if picture.ndim == 2 or (template.has_tinted_scene and neutral_share(picture) == 1):
            raise FrameError(f"the frame is mono, and the template {template.name!r} shows only in colour")


def neutral_share(picture: Array) -> float:
    """Of pixels with three equal channels, which is how decoders hand over a mono frame."""
    sample = np.atleast_3d(_sample(picture))
    return float(np.mean((sample[..., 0] == sample[..., -1]) & (sample[..., 0] == sample[..., sample.shape[2] // 2])))


def light(picture: Array) -> tuple[float, float]:
    """The mean of the brightest colour and the deviation of the most varied."""
    means, deviations = cv2.meanStdDev(_sample(picture))
    return float(means.max()), float(deviations.max())


def _sample(picture: Array) -> Array:
    down, across = (max(side // SAMPLES, 1) | 1 for side in picture.shape[:2])
    return np.ascontiguousarray(picture[::down, ::across])
