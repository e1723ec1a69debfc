"""Cut a defect out of its image, and choose the channels in which to look for it."""

import math

import cv2
import numpy as np

from edge_ad_runtime.aliases import Array
from edge_ad_runtime.errors import InputError
from edge_ad_runtime.templates.family import CHANNELS
from edge_ad_runtime.templates.native import core

from .outline import find_outline
from .variants import Example, denoise

LEAST_DEVIATION = 0.75  # grey levels, after denoising; rounding alone gives 0.3
LEAST_SHOWN = 0.35  # of the best channel's deviation
TIGHT = 1.3  # A selection whose mean lies so many of its deviations from its surroundings is over 60% defect ...
LEAST_STEP = 4  # ... unless that is under so many grey levels.
MOST_RIM = 1.05
MARGIN, LEAST_MARGIN = 0.45, 3  # added all round: of the side, and in pixels
# Ground around an outline: by its thickness, by its length up to so many thicknesses, and in pixels.
GROUND, LONG_GROUND, MOST_GROUND, LEAST_GROUND = 0.35, 0.17, 3, 4
FRINGE, LEAST_FRINGE = 0.1, 2  # The defect fades out past its outline: by its thickness, and in pixels.
SATURATION_BONUS = 1.5  # Unlike the other colour channels, it shows a mark alike on parts of any hue.


def cut_examples(picture: Array, selected: Array, channel: str, finds_outline: bool) -> list[Example]:
    """One for each channel that is to be searched."""
    if channel not in ("auto", *CHANNELS):
        raise InputError(f"expected auto or one of {', '.join(CHANNELS)} for the channel, got {channel!r}")
    around = _around(selected, 8 + max(cv2.boundingRect(selected)[2:]) // 2)
    mask = np.ascontiguousarray(selected[around])
    planes = {name: to_channel(picture[around], name) for name in (CHANNELS if channel == "auto" else [channel])}
    # Denoising draws in what lies around the box, which must not make a flat one pass.
    shown = {
        name: min(cv2.meanStdDev(each, mask=mask)[1].item() for each in (plane, denoise(plane)))
        for name, plane in planes.items()
    }
    if max(shown.values()) < LEAST_DEVIATION:
        where = "" if channel == "auto" else f" in {channel}"
        raise InputError(f"the template is flat{where}: box the defect together with a little of what surrounds it")
    if finds_outline and (outline := find_outline(list(planes.values()), mask)) is not None:
        return _on_plain_ground(planes, outline)
    return [
        Example(name, planes[name].astype(np.float32), mask.astype(np.float32), _pivot(planes[name], mask))
        for name in _worth_searching(shown)
    ]


def _on_plain_ground(planes: dict[str, Array], outline: Array) -> list[Example]:
    """The defect alone, on the level of what surrounds it. The mask follows it at a distance."""
    thickness = 2 * cv2.distanceTransform(np.pad(outline, 1), cv2.DIST_L2, 5).max()
    length = max(cv2.boundingRect(outline)[2:])
    margin = max(GROUND * thickness, min(LONG_GROUND * length, MOST_GROUND * thickness), LEAST_GROUND)
    fringe, room = max(FRINGE * thickness, LEAST_FRINGE), math.ceil(margin) + length // 2 + 16
    distances = cv2.distanceTransform(1 - np.pad(outline, room), cv2.DIST_L2, 5)
    mask, near = (distances <= margin).astype(np.float32), distances[room:-room, room:-room]
    ring, weights = (near > 0) & (near <= margin + fringe), np.clip(1.5 - near / fringe, 0, 1)
    ring = beyond if (beyond := ring & (near > fringe / 2)).any() else ring
    examples = {}
    for name, plane in planes.items():
        ground = np.median(plane[ring])
        change = ((plane - ground) * weights).astype(np.float32)
        change[(denoise(change) * change.sum() < 0) & (outline == 0)] = 0  # A bright streak beside a dark pit is grain.
        cleaned = (ground + np.pad(change, room)).astype(np.float32)
        examples[name] = Example(name, cleaned, mask, _pivot(cleaned, mask), distances)
    shown = {name: float(denoise(each.plane)[mask > 0].std()) for name, each in examples.items()}
    return [examples[name] for name in _worth_searching(shown)]


def with_surroundings(picture: Array, selected: Array) -> Array | None:
    """A wider selection, if this one holds little but the defect. Alone, that would match any patch of like grain."""
    margin = max(round(MARGIN * math.sqrt(selected.sum())), LEAST_MARGIN)
    around = _around(selected, margin)
    inside = selected[around] > 0
    ring = (cv2.distanceTransform((~inside).view(np.uint8), cv2.DIST_C, 3) <= margin) & ~inside
    depths = cv2.distanceTransform(np.pad(selected[around], 1), cv2.DIST_C, 3)[1:-1, 1:-1]
    rim = inside & (depths <= max(depths.max() / 4, 1))

    def is_all_defect(plane: Array) -> bool:
        outside, deviation = np.median(plane[ring]), plane[inside].std()
        step, rim_step = plane[inside].mean() - outside, plane[rim].mean() - outside
        # A rim that stands out more than the middle is the part's own edge, and not the defect's.
        return bool(abs(step) > TIGHT * deviation + LEAST_STEP and rim_step / step < MOST_RIM)

    if not (ring.any() and any(is_all_defect(to_channel(picture[around], name)) for name in CHANNELS)):
        return None
    wider = selected.copy()
    wider[around][ring] = 1
    return wider


def to_channel(picture: Array, channel: str) -> Array:
    return core.to_channel(np.ascontiguousarray(picture), channel)


def _around(selected: Array, margin: int) -> tuple[slice, slice]:
    x, y, width, height = cv2.boundingRect(selected)
    return np.s_[max(y - margin, 0) : y + height + margin, max(x - margin, 0) : x + width + margin]


def _worth_searching(shown: dict[str, float]) -> list[str]:
    """Grey and the best colour channel, each if it shows enough, the better first. The next part may hide either."""
    colours = [name for name in shown if name != "grey"]
    colours.sort(key=lambda name: shown[name] * (SATURATION_BONUS if name == "saturation" else 1))
    least = max(LEAST_SHOWN * max(shown.values()), LEAST_DEVIATION)
    worthy = [name for name in ("grey", *colours[-1:]) if shown.get(name, 0) >= least]
    return sorted(worthy, key=shown.__getitem__, reverse=True) or [max(shown, key=shown.__getitem__)]


def _pivot(plane: Array, mask: Array) -> tuple[int, int]:
    """The middle of what stands out. Turned about it, the variants of a defect that is boxed off centre stay alike."""
    smooth = denoise(plane).astype(np.float32)
    moments = cv2.moments(np.square(smooth - np.median(smooth[mask > 0])) * mask + 1e-6 * mask)
    return math.floor(moments["m10"] / moments["m00"] + 0.5), math.floor(moments["m01"] / moments["m00"] + 0.5)
