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
BLANK_SHARE = 0.25  # of the darkest image's mean, and of the dullest one's deviation
UNKNOWN_SCENE_SHARE = 0.1  # of the mean, where one example stands for frames of any size
LEAST_BLANK_DEVIATION, MOST_BLANK_DEVIATION = 0.25, 4.0  # grey levels: a sensor's noise
SMOOTH_FOCUS = 0.25  # of a picture with no edges
FOCUS_SHARE = 0.5  # The limit is at most so far from that to the least sharp image.
EDGE_SHARE = 0.3
DETAIL_SHARE, DETAIL_MARGIN = 0.6, 0.03
FLAT_MARGIN, UNIFORM_MARGIN = 0.15, 0.25


@dataclass(frozen=True)
class Measures:
    """What one picture without the defect measures."""

    light: tuple[float, float]  # its mean and deviation
    focus: tuple[float, float]  # the least that it would allow, across and down
    edges: list[float]
    detail: float
    flat: float
    uniform: float

    @classmethod
    def of(cls, picture: Array, step: int) -> "Measures":
        sharp, edges, *shares = core.texture(picture, step)
        blurred = core.texture(cv2.GaussianBlur(picture, (0, 0), step), step)[0]
        across, down = np.minimum(blurred, SMOOTH_FOCUS + FOCUS_SHARE * np.subtract(sharp, SMOOTH_FOCUS)).tolist()
        return cls(core.survey(picture)[:2], (across, down), edges, *shares)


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


def with_view(
    template: Template, size_wh: Size | None, step: int, measured: Sequence[Measures], any_size: bool
) -> Template:
    """`measured` are of the good images, or of the example alone. `any_size` was asked for, so the scene may be any."""
    is_guess = len(measured) == 1 and any_size
    mean, deviation = blank_light(
        np.min([each.light for each in measured], axis=0), UNKNOWN_SCENE_SHARE if is_guess else BLANK_SHARE
    )
    view = View(least_wh=template.least_frame_wh)
    if size_wh:
        width, height = (math.ceil(side / max(SHRINKING * step, 2)) for side in size_wh)
        view = View(size_wh, (max(width - 1, 1), max(height - 1, 1)))
    if not is_guess:
        across, down = np.min([each.focus for each in measured], axis=0).round(4).tolist()
        edges = (EDGE_SHARE * np.min([each.edges for each in measured], axis=0)).round(5).tolist()
        view = replace(view, step=step, focus=(across, down), edges=(edges[0], edges[1]))
    if not any_size:
        detail = max(DETAIL_SHARE * min(each.detail for each in measured) - DETAIL_MARGIN, 0)
        flat = max(each.flat for each in measured) + FLAT_MARGIN
        uniform = max(each.uniform for each in measured) + UNIFORM_MARGIN
        view = replace(view, detail=round(detail, 4), flat=round(flat, 4), uniform=round(uniform, 4))
    return replace(
        template,
        view=view,
        blank_light=(mean, deviation if len(measured) > 1 else max(deviation, LEAST_BLANK_DEVIATION)),
    )
