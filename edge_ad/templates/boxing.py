"""Read a boxed example, and see it as the model will see frames."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np

from edge_ad_runtime.aliases import Array, PathLike, Size
from edge_ad_runtime.errors import FrameError, InputError
from edge_ad_runtime.images import check_frame, read_image
from edge_ad_runtime.pixels import size_of
from edge_ad_runtime.templates.family import View
from edge_ad_runtime.templates.framing import Framing

from ..fitting.roi import Box, check_box, read_mask

LEAST_SIDE = 4
LEAST_AREA = 36
OTHER_SIZE = 0.1  # An example whose width is off by this share is worth a warning.


@dataclass(frozen=True, eq=False)
class Boxed:
    framing: Framing  # how the model sees frames once it holds this example
    frame: Array  # as it was given
    picture: Array  # ... and as it is searched
    selected: Array  # 1 for each pixel of the picture that belongs to the template
    box_wh: Size  # as the user gave it
    is_masked: bool
    digest: str


def read_boxed(image: PathLike | Array, box: Sequence[int], mask: PathLike | Array | None, bits: int) -> Boxed:
    """In its own pixels."""
    name = "the example" if isinstance(image, np.ndarray) else f"the example {image}"
    try:
        frame = check_frame(image) if isinstance(image, np.ndarray) else read_image(image)
    except FrameError as error:
        raise InputError(f"cannot use {name}: {error}") from error
    box = _check_box(box, size_of(frame))
    picture, bits = Framing(bits).picture(frame)
    selected = _selection(box, mask, size_of(frame))
    digest = hashlib.sha256(picture[selected > 0].tobytes()).hexdigest()[:16]
    return Boxed(Framing(bits), frame, picture, selected, box[2:], mask is not None, digest)


def in_view(boxed: Boxed, view_wh: Size, notes: list[str]) -> Boxed:
    """For templates alone: a larger example of the view's shape shows that view, and any other is cut from it."""
    framing, own_wh = Framing(boxed.framing.bits, views=(View(view_wh),)), size_of(boxed.picture)
    sizes = "The example is {} x {}, and the templates' view {} x {}.".format(*own_wh, *view_wh)
    try:
        searched_wh = framing.searched_size(own_wh)
    except FrameError:
        searched_wh = None
    if searched_wh is None or searched_wh[0] > own_wh[0]:
        notes.append(
            f"{sizes} It is taken as cut from that view, in the same pixels. If it is not, give a frame of the view's "
            "size, or --any-size."
        )
        return replace(boxed, framing=framing)
    if searched_wh != own_wh:
        notes.append(f"{sizes} It is taken to show that view, and scaled.")
    scaled = _scaled(boxed, framing)
    if scaled.selected.sum() < LEAST_AREA:
        raise InputError(f"{sizes} Scaled to that, the box holds under {LEAST_AREA} pixels")
    return scaled


def _scaled(boxed: Boxed, framing: Framing) -> Boxed:
    picture = framing.picture(boxed.frame)[0]
    selected = cv2.resize(boxed.selected, size_of(picture), interpolation=cv2.INTER_NEAREST_EXACT)
    return replace(boxed, framing=framing, picture=picture, selected=selected)


def beside_cascade(boxed: Boxed, framing: Framing, notes: list[str]) -> Boxed:
    """The first example sets the width at which frames are searched, and later ones are scaled to it."""
    assert framing.frames
    fitted_wh, (width, height) = framing.frames.frame_wh, size_of(boxed.frame)
    try:
        framing.frames.check_shape((width, height))
    except FrameError:
        framing = replace(framing, width=framing.width or fitted_wh[0])
        notes.append(f"The example is not a whole frame, and is taken as cut from one {framing.width} pixels wide.")
        return replace(boxed, framing=framing)
    framing = replace(framing, width=framing.width or width)
    if abs(width / fitted_wh[0] - 1) > OTHER_SIZE:
        notes.append(
            "The example is {} x {}, and is taken to show the same view as the training frames' {} x {}. If it is a "
            "cut-out, remove it and give the whole frame.".format(width, height, *fitted_wh)
        )
    boxed = _scaled(boxed, framing)
    picture, selected = boxed.picture, boxed.selected
    if picture.shape[1] < (1 - OTHER_SIZE) * width:
        shrunk = f"the model's first example set the search to {framing.width} pixels wide, so this one is shrunk"
        if selected.sum() < LEAST_AREA:
            raise InputError(f"{shrunk} to almost nothing; remove the templates and add the largest image first")
        notes.append(f"{shrunk.capitalize()}. To keep its detail, remove the templates and add this one first.")
    left, top, across, down = cv2.boundingRect(selected)
    if framing.frames and not framing.frames.source_roi(size_of(picture))[top + down // 2, left + across // 2]:
        notes.append("The example lies outside the region of interest, so its own image will not be rejected for it.")
    return boxed


def _check_box(box: Sequence[int], frame_wh: Size) -> Box:
    x, y, width, height = check_box(box, frame_wh)
    if min(width, height) < LEAST_SIDE or width * height < LEAST_AREA:
        raise InputError(
            f"the box is {width} x {height}; it needs sides of {LEAST_SIDE} pixels and an area of {LEAST_AREA} or more"
        )
    return x, y, width, height


def _selection(box: Box, mask: PathLike | Array | None, frame_wh: Size) -> Array:
    """A mask has the box's size or the image's."""
    x, y, width, height = box
    inside = np.ones((height, width), bool) if mask is None else read_mask(mask, "the template")
    if size_of(inside) == frame_wh:
        inside = inside[y : y + height, x : x + width]
    elif size_of(inside) != (width, height):
        raise InputError(
            "the mask is {} x {}; expected the box's {} x {} or the image's {} x {}".format(
                *size_of(inside), width, height, *frame_wh
            )
        )
    if inside.sum() < LEAST_AREA:
        raise InputError(f"the mask selects {inside.sum()} pixels of the box; the least is {LEAST_AREA}")
    selected = np.zeros(frame_wh[::-1], np.uint8)
    selected[y : y + height, x : x + width] = inside
    return selected
