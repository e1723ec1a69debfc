"""Read the mask that says which pixels of a frame are inspected."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np

from edge_ad_runtime.aliases import Array, PathLike, Size
from edge_ad_runtime.errors import FrameError, InputError
from edge_ad_runtime.images import check_frame, decode_image, read_image
from edge_ad_runtime.model_file import ModelContents
from edge_ad_runtime.pixels import resize, size_of

SHAPE_TOLERANCE = 0.03
MOST_GREY_SHARE = 0.25  # Soft brushes and JPEG leave some grey at the rim; a photograph is grey all over.
LEAST_SIDE = 16  # source pixels
LEAST_TINT = 0.06  # of white: channels that differ by more make a colour, not a grey
LEAST_LIGHT = 0.6  # of white, in every channel of a tinted page
LEAST_PAINT = 16  # pixels

Box = tuple[int, int, int, int]


@dataclass(frozen=True, eq=False)
class Roi:
    crop: tuple[float, float, float, float]  # left, top, right, bottom of its box, as shares of the frame
    outside: Array  # within that box, at the training frames' size

    def scaled(self, size_wh: Size) -> Array | None:
        """255 for each scaled pixel that takes nothing from outside, or None if the region fills its box."""
        if not self.outside.any():
            return None
        # One more pixel of margin serves frames of another size, whose pixels straddle the rim differently.
        untouched = (resize(self.outside.astype(np.float32), size_wh) == 0) * np.uint8(255)
        inside = cv2.erode(untouched, np.ones((3, 3), np.uint8))
        if np.mean(inside > 0) < 0.5 * np.mean(~self.outside):
            raise InputError("the mask's white areas are too thin to inspect; widen them, or give a smaller min-defect")
        return inside


def read_roi(roi: PathLike | Array | Sequence[int], frame_wh: Size) -> Array:
    """True for each pixel of a mask, or of a box in frames of this size, that is inspected."""
    if isinstance(roi, str | os.PathLike | np.ndarray):
        return read_mask(roi)
    x, y, width, height = check_box(roi, frame_wh)
    selected = np.zeros(frame_wh[::-1], bool)
    selected[y : y + height, x : x + width] = True
    return selected


def check_box(box: Sequence[int], frame_wh: Size) -> Box:
    try:
        x, y, width, height = checked = tuple(int(number) for number in box)
        if checked != tuple(box):
            raise ValueError
    except (OverflowError, TypeError, ValueError):
        raise InputError(f"expected a box of four whole numbers, x, y, width and height, got {box!r}") from None
    if min(x, y, width, height) < 0 or x + width > frame_wh[0] or y + height > frame_wh[1]:
        raise InputError(
            f"the box {x},{y},{width},{height} reaches outside the {frame_wh[0]} x {frame_wh[1]} image; "
            "a box is x, y, width, height"
        )
    return x, y, width, height


def encode_mask(selected: Array) -> bytes:
    return cv2.imencode(".png", selected * np.uint8(255), [cv2.IMWRITE_PNG_BILEVEL, 1])[1].tobytes()


def stored_mask(model: ModelContents) -> Array | None:
    """The mask that the model was fitted with, or for want of that the nearest that its region gives."""
    if not (model.cascade and model.cascade.frames.has_roi):
        return None
    if model.given_roi:
        return np.asarray(decode_image(model.given_roi) > 0)
    frames = model.cascade.frames
    if frames.roi is not None:  # Undo the margin, which the next fit takes again.
        frames = replace(frames, roi=cv2.dilate(frames.roi, np.ones((3, 3), np.uint8)))
    return frames.source_roi(frames.frame_wh)


def has_shape_of(mask: Array, frame_wh: Size) -> bool:
    return bool(abs(mask.shape[1] / mask.shape[0] * frame_wh[1] / frame_wh[0] - 1) <= SHAPE_TOLERANCE)


def to_roi(selected: Array, frame_wh: Size) -> Roi:
    if not has_shape_of(selected, frame_wh):
        raise InputError(
            "the mask is {} x {}, a shape unlike the frames' {} x {}".format(*size_of(selected), *frame_wh)
        )
    selected = cv2.resize(selected.astype(np.uint8), frame_wh, interpolation=cv2.INTER_NEAREST_EXACT)
    x, y, width, height = cv2.boundingRect(selected)
    if min(width, height) < LEAST_SIDE:
        raise InputError(f"the mask selects only {width} x {height} pixels; the least is {LEAST_SIDE} each way")
    crop = x / frame_wh[0], y / frame_wh[1], (x + width) / frame_wh[0], (y + height) / frame_wh[1]
    return Roi(crop, selected[y : y + height, x : x + width] == 0)


def read_mask(mask: PathLike | Array, subject: str = "what is to be inspected") -> Array:
    """True where the mask is bright and, if it has transparency, opaque."""
    name = "the mask" if isinstance(mask, np.ndarray) else f"the mask {mask}"
    stored: Array | None
    try:
        if isinstance(mask, np.ndarray):
            stored = picture = check_frame(mask.astype(np.uint8) if mask.dtype == bool else mask)
        else:
            picture, stored = read_image(mask), cv2.imdecode(np.fromfile(mask, np.uint8), cv2.IMREAD_UNCHANGED)
    except FrameError as error:
        raise InputError(f"cannot use {name}: {error}") from error
    colours = np.atleast_3d(picture)[..., :3]
    if stored is not None and stored.shape == (*colours.shape[:2], 4):
        colours = colours * (stored[..., 3:] > stored[..., 3].max() / 2)
    levels, palest = colours.max(axis=2), colours.min(axis=2)
    white = levels.max()
    if not white:
        raise InputError(f"{name} selects nothing: paint {subject} white, and the rest black")
    # Half of the highest value serves masks of 0 and 1, of 0 and 255, and those blurred by JPEG.
    selected = levels > white / 2
    if np.count_nonzero((levels > 0.2 * white) & (levels < 0.8 * white)) > MOST_GREY_SHARE * selected.sum():
        raise InputError(f"{name} has many shades: paint {subject} white, and the rest black")
    # Paint on a white page may mark what counts, or what does not.
    tinted = levels - palest > LEAST_TINT * white
    grounds = palest > (1 - LEAST_TINT) * white, palest > LEAST_LIGHT * white
    has_paint = any(min(ground.sum(), (tinted & ~ground).sum()) >= LEAST_PAINT for ground in grounds)
    if has_paint or (selected.all() and np.ptp(colours, axis=(0, 1)).max() > LEAST_TINT * white):
        raise InputError(
            f"{name} is ambiguous, having colour or grey on a light ground: paint {subject} white, and the rest black"
        )
    return np.asarray(selected)
