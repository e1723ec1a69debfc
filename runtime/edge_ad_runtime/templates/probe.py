"""A frame with a known match, on which an engine proves itself. It shows the template's own pattern and noise."""

import math
from dataclasses import replace

import cv2
import numpy as np

from ..aliases import Array
from ..limits import MAX_FRAME_PIXELS
from .cpu import CpuEngine
from .engine import Engine
from .family import ProbeMatch, Template
from .search import Search, banks_of

TOLERANCE = 0.01  # of the fused score. Two candidates that nearly tie may fall either way.
MARGINS = (9, 14), (15, 8)  # unequal, so that a mirrored answer shows
NOISE = 1.0
LEAST_DEVIATIONS = -1e6  # puts the thresholds at their floor, so that the search does not depend on the calibration


def make_probe_match(template: Template) -> ProbeMatch:
    bank = min(template.tiers, key=lambda tier: abs(math.log(tier.scale))).finest
    pixels, inside = bank.pixels[0], bank.masks[0] > 0
    rim = inside & ~cv2.erode(bank.masks[0], np.ones((3, 3), np.uint8), borderValue=0).view(bool)
    ground = np.median(pixels[rim])
    plane = np.pad(np.where(inside, pixels, ground), MARGINS, constant_values=ground)
    plane = np.random.default_rng(0).normal(plane, NOISE).round().clip(0, 255).astype(np.uint8)
    colours = {
        "grey": (plane, plane, plane),
        "saturation": (0 * plane, 0 * plane, plane),
        "red-green": (~plane, ~plane, plane),
        "blue-yellow": (plane, ~plane, ~plane),
    }
    zoom = min(2**bank.level, math.isqrt(MAX_FRAME_PIXELS // plane.size))
    unscored = ProbeMatch(np.dstack(colours[bank.channel]), zoom, 0.0, (0.0, 0.0))
    similarity, place_xy = _best(CpuEngine(banks_of([template])), template, unscored)
    return replace(unscored, similarity=similarity, place_xy=(float(place_xy[0]), float(place_xy[1])))


def match_difference(engine: Engine, template: Template) -> float:
    """How far the best fused score is from the expected one; infinite if the match is elsewhere."""
    expected = template.probe_frame
    assert expected
    similarity, _ = _best(engine, template, expected, near=True)
    return abs(similarity - expected.similarity) if math.isfinite(similarity) else math.inf


def _best(engine: Engine, template: Template, probe: ProbeMatch, near: bool = False) -> tuple[float, Array]:
    """The greatest fused score and its place. With `near`, only what lies about the expected place counts."""
    frame = cv2.resize(probe.picture, None, fx=probe.zoom, fy=probe.zoom, interpolation=cv2.INTER_NEAREST)
    best = -math.inf, np.zeros(2)
    for found in Search([replace(template, deviations=LEAST_DEVIATIONS)], engine).run(frame):
        step = 2**found.tier.finest.level
        for place, similarities in zip(step * found.places, found.similarities, strict=True):
            is_near = np.abs(place - probe.place_xy).max() <= 2 * step
            if (is_near or not near) and not similarities.max() <= best[0]:
                best = float(similarities.max()), place
    return best
