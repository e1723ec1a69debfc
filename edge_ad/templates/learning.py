"""Search the good images and the example with a new template, to learn how strongly each variant answers."""

import hashlib
import threading
from collections.abc import Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np

from edge_ad_runtime.aliases import Array
from edge_ad_runtime.errors import FrameError, InputError
from edge_ad_runtime.pixels import size_of
from edge_ad_runtime.templates.cpu import CpuEngine
from edge_ad_runtime.templates.family import Template, strength
from edge_ad_runtime.templates.framing import Framing, check_colour, light
from edge_ad_runtime.templates.search import Candidates, Search, banks_of

from ..fitting.dataset import LEAST_IMAGES, Source, usual_depth
from ..workers import Workers
from .thresholds import with_usual_strengths

KEPT = (24, 10, 6, 4)  # more than inspection keeps, since every variant needs its own best
FIRST_LOOK = 8  # images
BLANK_SHARE = 0.25  # of the darkest good image's mean, and of the dullest one's deviation
MOST_BLANK_DEVIATION = 4.0  # grey levels: a sensor's noise. A plain part of another size must not pass for blank.


@dataclass(frozen=True, eq=False)
class Reading:
    name: str
    digest: bytes
    bits: int
    light: tuple[float, float]
    strengths: list[Array]  # each variant's best, by tier


def example_strengths(template: Template, picture: Array, selected: Array) -> list[Array]:
    x, y, width, height = cv2.boundingRect(selected)

    def in_box(places: Array) -> Array:
        return np.asarray(((places >= (x, y)) & (places < (x + width, y + height))).all(axis=-1))

    return _best_strengths(_search(template).run(picture, in_box))


def calibrated(
    template: Template, example: list[Array], good: list[Source], framing: Framing, workers: Workers, notes: list[str]
) -> tuple[Template, list[Reading]]:
    """Return the template with its usual strengths, and the images that gave them."""
    # On a repeating pattern, more places rival the best than are kept. A first look tells the search how far to go.
    first = _read_all(template, good[:: max(len(good) // FIRST_LOOK, 1)], framing, workers, "Trying the template")
    if looked := [each.strengths for each in first if isinstance(each, Reading)]:
        template = with_usual_strengths(template, looked, example)
    read = _read_all(template, good, framing, workers, "Searching good images")
    readings = _usable(
        [each for each in read if isinstance(each, Reading)], [p for p in read if isinstance(p, str)], notes
    )
    return replace(
        with_usual_strengths(template, [each.strengths for each in readings], example),
        bits=max(template.bits, usual_depth([each.bits for each in readings])),
        blank_light=_blank_light(np.min([each.light for each in readings], axis=0)),
    ), readings


def _read_all(
    template: Template, sources: Sequence[Source], framing: Framing, workers: Workers, step: str
) -> list[Reading | str]:
    held = threading.local()

    def read(source: Source) -> Reading | str:
        try:
            picture, bits = framing.picture(source.read())
            check_colour(picture, [template])
        except FrameError as error:
            return f"{source.name}: {error}"
        if not hasattr(held, "search"):
            held.search = _search(template)
        strengths = _best_strengths(held.search.run(picture, framing.counts_at(size_of(picture))))
        return Reading(source.name, hashlib.sha256(picture.data).digest(), bits, light(picture), strengths)

    return workers.map(step, read, sources)


def _usable(readings: list[Reading], problems: list[str], notes: list[str]) -> list[Reading]:
    if len(problems) > len(readings):
        raise InputError(f"{len(problems)} of the good images cannot be used, such as {problems[0]}")
    least = _blank_light(np.median([each.light for each in readings] or [(0, 0)], axis=0))
    blank = [each for each in readings if np.less(each.light, least).any()]
    problems += [f"{each.name}: the frame is nearly blank" for each in blank]
    distinct = list({each.digest: each for each in readings if each not in blank}.values())
    notes += [f"Skipped {problem}." for problem in problems]
    if len(distinct) < LEAST_IMAGES:
        raise InputError(
            f"calibrating needs at least {LEAST_IMAGES} different good images, and 30 or more are better; "
            f"got {len(distinct)}"
        )
    return distinct


def _blank_light(lit: Array) -> tuple[float, float]:
    mean, deviation = (BLANK_SHARE * lit).tolist()
    return mean, min(deviation, MOST_BLANK_DEVIATION)


def _search(template: Template) -> Search:
    return Search([template], CpuEngine(banks_of([template])), kept=KEPT)


def _best_strengths(found: Sequence[Candidates]) -> list[Array]:
    return [strength(each.similarities.max(axis=0, initial=0)) for each in found]
