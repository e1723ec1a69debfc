"""Learn which frames can show a template's defect: their size, light, focus and detail."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np

from edge_ad_runtime.aliases import Array, Size
from edge_ad_runtime.errors import FrameError
from edge_ad_runtime.pixels import size_of
from edge_ad_runtime.templates.family import Template, View
from edge_ad_runtime.templates.native import core

from ..fitting.dataset import Source
from ..workers import Workers
from .variants import Example, denoise

USUAL_SIZE = 0.8  # Good images vary in size unless this share of them agree, so a stray one changes nothing.
BLURS = (1, 2, 3, 4, 6, 8, 12, 16, 24, 32)  # sigmas, in pixels
LEAST_KEPT = 0.85  # A blur is borne while the example answers its own pattern this strongly.
SHRINKING = 1.5  # A frame may be so many times smaller than the view for each pixel of that blur, and always half.
# A small example may be a cut-out of the frame's shape. Frames shrunk to it any further would lose the defect.
LEAST_CAMERA_WIDTH, MOST_SHRINKING = 640, 3.1
BLANK_SHARE = 0.25  # of the darkest image's mean, and of the dullest one's deviation
UNKNOWN_SCENE_SHARE = 0.1  # of the mean, where one example stands for frames of any size
LEAST_BLANK_DEVIATION, MOST_BLANK_DEVIATION = 0.25, 4.0  # grey levels: a sensor's noise
SMOOTH_FOCUS = 0.25  # of a picture with no edges
FOCUS_SHARE = 0.5  # The limit is at most so far from that to the least sharp image.
EDGE_SHARE, EDGE_MARGIN = 0.4, 0.003
UNKNOWN_SCENE_EDGES = 0.3  # of that limit
ODD_SHARE = 0.05  # of the good images may be blurred or covered by mistake
DETAIL_SHARE, DETAIL_MARGIN = 0.6, 0.03
FLAT_MARGIN, UNIFORM_MARGIN = 0.15, 0.25


@dataclass(frozen=True)
class Measures:
    """What one picture without the defect measures."""

    light: tuple[float, float]  # its mean and deviation
    focus: tuple[float, float]  # the least that it would allow, across and down
    sharp: list[float]  # its own
    edges: list[float]
    detail: float
    flat: float
    uniform: float

    @classmethod
    def of(cls, picture: Array, step: int) -> "Measures":
        sharp, edges, *shares = core.texture(picture, step)
        blurred = core.texture(cv2.GaussianBlur(picture, (0, 0), step), step)[0]
        across, down = np.minimum(blurred, SMOOTH_FOCUS + FOCUS_SHARE * np.subtract(sharp, SMOOTH_FOCUS)).tolist()
        return cls(core.survey(picture)[:2], (across, down), sharp, edges, *shares)


def usual_size(sources: Sequence[Source], workers: Workers) -> Size | None:
    """None if they vary."""

    def size(source: Source) -> Size | None:
        try:
            return size_of(source.read())
        except FrameError:  # The search reports it.
            return None

    sizes = Counter(filter(None, workers.map("Reading good images", size, sources)))
    return next((size for size, count in sizes.items() if count >= USUAL_SIZE * sizes.total()), None)


def borne_blur(examples: Sequence[Example]) -> int:
    """The most that the defect stands in every channel."""

    def kept(example: Example, sigma: int) -> float:
        sharp, inside = denoise(example.plane), example.mask > 0
        blurred = cv2.GaussianBlur(sharp, (0, 0), sigma, borderType=cv2.BORDER_REPLICATE)
        spreads = np.cov(sharp[inside], blurred[inside])
        return float(spreads[0, 1] / spreads[0, 0])

    borne = BLURS[0]
    for sigma in BLURS[1:]:
        if min(kept(example, sigma) for example in examples) < LEAST_KEPT:
            break
        borne = sigma
    return borne


def without_defect(picture: Array, selected: Array) -> Array:
    """The example, with the mean of its surroundings in the defect's place."""
    outside, reach = (1 - selected).astype(np.float32), (2 * max(cv2.boundingRect(selected)[2:]) + 1,) * 2
    weights = np.atleast_3d(outside)
    means = np.atleast_3d(cv2.blur(np.atleast_3d(picture) * weights, reach))
    means = means / np.atleast_3d(np.maximum(cv2.blur(outside, reach), 1e-6))
    return np.where(weights > 0, np.atleast_3d(picture), np.rint(means)).astype(np.uint8).reshape(picture.shape)


def blank_light(lit: Array, mean_share: float = BLANK_SHARE) -> tuple[float, float]:
    """A plain part of another size must not pass for blank, so the deviation has a cap."""
    return mean_share * float(lit[0]), min(BLANK_SHARE * float(lit[1]), MOST_BLANK_DEVIATION)


def typical(measured: Sequence[Measures]) -> list[bool]:
    """False for an image that the limits of the others would reject. Kept, it would open them to any frame like it."""
    spare = max(round(ODD_SHARE * len(measured)), 1)
    others = _limits(measured, spare, View())
    return [
        bool(
            np.greater_equal(
                [*each.sharp, *each.edges, each.detail], [*others.focus, *others.edges, others.detail]
            ).all()
        )
        and each.flat <= others.flat
        and each.uniform <= others.uniform
        for each in measured
    ]


def with_view(
    template: Template, size_wh: Size | None, step: int, measured: Sequence[Measures], any_size: bool
) -> Template:
    """`measured` are of the good images, or of the example alone. `any_size` was asked for, so the scene may be any."""
    is_alone, view = len(measured) == 1, View(least_wh=template.least_frame_wh, step=step)
    if size_wh:
        width, height = (max(math.ceil(side / max(SHRINKING * step, 2)) - 1, 1) for side in size_wh)
        may_be_cut_out = is_alone and size_wh == template.frame_wh and size_wh[0] < LEAST_CAMERA_WIDTH
        view = View(size_wh, (width, height), round(MOST_SHRINKING * size_wh[0]) * may_be_cut_out, step)
    view = _limits(measured, 0, view)
    if any_size:
        view = replace(view, detail=View.detail, flat=View.flat, uniform=View.uniform)
    lit = np.min([each.light for each in measured], axis=0)
    mean, deviation = blank_light(lit, UNKNOWN_SCENE_SHARE if is_alone and any_size else BLANK_SHARE)
    if is_alone and any_size:
        view = replace(view, focus=View.focus, edges=(UNKNOWN_SCENE_EDGES * min(view.edges),) * 2)
    return replace(template, view=view, blank_light=(mean, max(deviation, LEAST_BLANK_DEVIATION * is_alone)))


def _limits(measured: Sequence[Measures], spare: int, view: View) -> View:
    """From the poorest image in each measure, but for `spare` poorer ones."""
    lowest = np.sort([(*each.focus, *each.edges, each.detail) for each in measured], axis=0)[spare]
    flat, uniform = np.sort([(each.flat, each.uniform) for each in measured], axis=0)[-1 - spare].tolist()
    across, down = lowest[:2].round(4).tolist()
    edges = np.maximum(EDGE_SHARE * lowest[2:4] - EDGE_MARGIN, 0).round(5).tolist()
    return replace(
        view,
        focus=(across, down),
        edges=(edges[0], edges[1]),
        detail=round(max(DETAIL_SHARE * float(lowest[4]) - DETAIL_MARGIN, 0), 4),
        flat=round(flat + FLAT_MARGIN, 4),
        uniform=round(uniform + UNIFORM_MARGIN, 4),
    )
