"""Search the good images and the example with a new template, to learn how strongly each variant answers."""

import hashlib
import threading
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import compress

import cv2
import numpy as np

from edge_ad_runtime.aliases import Array
from edge_ad_runtime.errors import FrameError, InputError
from edge_ad_runtime.pixels import size_of
from edge_ad_runtime.placement import Box
from edge_ad_runtime.templates.family import Template, Tier, strength
from edge_ad_runtime.templates.framing import Framing
from edge_ad_runtime.templates.native import core

from ..fitting.dataset import LEAST_IMAGES, Source, usual_depth
from ..workers import Workers
from .thresholds import twin_strength, with_own_thresholds, with_usual_strengths
from .views import Measures, blank_light, typical

KEPT = (24, 10, 6, 4)  # more than inspection keeps, since every variant needs its own best
MOST_DEFECTS = 8  # More matches than this in the example's image are taken for a pattern of the part.
FIRST_LOOK = 8  # images


@dataclass(frozen=True, eq=False)
class Reading:
    name: str
    digest: bytes
    bits: int
    measures: Measures
    strengths: list[Array]  # each variant's best, by tier


def example_strengths(template: Template, picture: Array, selected: Array) -> list[Array]:
    x, y, width, height = cv2.boundingRect(selected)
    return _best_strengths(core.Searcher([template], kept=KEPT).candidates(picture, (x, y, width, height)))


def matches_elsewhere(template: Template, picture: Array, selected: Array) -> list[Box]:
    found = core.Searcher([template]).find(picture, size_of(picture), False)[0]
    boxes = [box for box, strongest, *_ in found if strongest > 1]
    return [(x, y, width, height) for x, y, width, height in boxes if not selected[y : y + height, x : x + width].any()]


def self_calibrated(
    template: Template, example: list[Array], picture: Array, selected: Array, matches: list[Box], is_defect_alone: bool
) -> Template:
    """A few `matches` elsewhere may be other defects, so they raise no threshold.

    Of many, those stay out that are nearly the example's equal, unless its pattern holds some of the part too.
    """
    own, defects = max(float(each.max()) for each in example), selected.copy()
    if len(matches) <= MOST_DEFECTS:
        for x, y, width, height in matches:
            defects[y : y + height, x : x + width] = 1
    elif is_defect_alone:
        for tier, (places, found) in zip(template.tiers, core.Searcher([template]).candidates(picture), strict=True):
            for place in places[strength(found.max(axis=1)) > twin_strength(own)]:
                cv2.circle(defects, (place << tier.finest.level).tolist(), _reach(tier), 1, cv2.FILLED)
    distances, rivals = cv2.distanceTransform(1 - defects, cv2.DIST_C, 3), []
    for tier in template.tiers:
        apart = (distances > _reach(tier)).view(np.uint8)
        searcher = core.Searcher([replace(template, tiers=(tier,))], kept=KEPT)
        rivals.append(float(_best_strengths(searcher.candidates(picture, (0, 0, *size_of(picture)), apart))[0].max()))
    return with_own_thresholds(template, own, rivals)


def _reach(tier: Tier) -> int:
    return int(max(tier.finest.masks.shape[1:]) // 2 << tier.finest.level)


def calibrated(
    template: Template,
    example: list[Array],
    good: list[Source],
    framing: Framing,
    step: int,
    workers: Workers,
    notes: list[str],
) -> tuple[Template, list[Reading]]:
    """Return the template with its usual strengths, and the images that gave them."""

    def read_all(searched: Template, sources: Sequence[Source], title: str) -> list[Reading | str]:
        held = threading.local()

        def read(source: Source) -> Reading | str:
            if not hasattr(held, "searcher"):
                held.searcher = core.Searcher([searched], kept=KEPT)
            try:
                picture, bits = framing.picture(source.read())
                strengths = _best_strengths(held.searcher.candidates(picture, *framing.area(size_of(picture))))
            except FrameError as error:
                return f"{source.name}: {error}"
            return Reading(
                source.name, hashlib.sha256(picture.data).digest(), bits, Measures.of(picture, step), strengths
            )

        return workers.map(title, read, sources)

    # On a repeating pattern, more places rival the best than are kept. A first look tells the search how far to go.
    first = read_all(template, good[:: max(len(good) // FIRST_LOOK, 1)], "Trying the template")
    if looked := [each.strengths for each in first if isinstance(each, Reading)]:
        template = with_usual_strengths(template, looked, example)
    read = read_all(template, good, "Searching good images")
    readings = _usable(
        [each for each in read if isinstance(each, Reading)], [p for p in read if isinstance(p, str)], notes
    )
    return replace(
        with_usual_strengths(template, [each.strengths for each in readings], example),
        bits=max(template.bits, usual_depth([each.bits for each in readings])),
    ), readings


def _usable(readings: list[Reading], problems: list[str], notes: list[str]) -> list[Reading]:
    if len(problems) > len(readings):
        raise InputError(f"{len(problems)} of the good images cannot be used, such as {problems[0]}")
    least = blank_light(np.median([each.measures.light for each in readings] or [(0, 0)], axis=0))
    blank = [each for each in readings if np.less(each.measures.light, least).any()]
    problems += [f"{each.name}: the frame is nearly blank" for each in blank]
    distinct = list({each.digest: each for each in readings if each not in blank}.values())
    if len(distinct) > LEAST_IMAGES:
        kept = typical([each.measures for each in distinct])
        problems += [
            f"{each.name}: it is blurred or covered" for each, ok in zip(distinct, kept, strict=True) if not ok
        ]
        distinct = list(compress(distinct, kept))
    notes += [f"Skipped {problem}." for problem in problems]
    if len(distinct) < LEAST_IMAGES:
        raise InputError(
            f"calibrating needs at least {LEAST_IMAGES} different good images, and 30 or more are better; "
            f"got {len(distinct)}"
        )
    return distinct


def _best_strengths(found: Sequence[tuple[Array, Array]]) -> list[Array]:
    return [strength(similarities.max(axis=0, initial=0)) for _, similarities in found]
