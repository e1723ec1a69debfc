"""A frame with a known match, on which an engine proves itself. It shows the template's own pattern and noise."""

import math
from dataclasses import replace

import cv2
import numpy as np

from edge_ad_runtime.limits import MAX_FRAME_PIXELS
from edge_ad_runtime.templates.family import Bank, ProbeMatch, Template
from edge_ad_runtime.templates.native import core

MARGINS = (9, 14), (15, 8)  # unequal, so that a mirrored answer shows
NOISE = 1.0


def own_bank(template: Template) -> Bank:
    """The one whose first pattern is nearest to the example as it was boxed."""
    return min(template.tiers, key=lambda tier: abs(math.log(tier.scale))).finest


def ground_level(bank: Bank) -> float:
    """Of the rim of the first pattern."""
    rim = bank.masks[0] > cv2.erode(bank.masks[0], np.ones((3, 3), np.uint8), borderValue=0)
    return float(np.median(bank.pixels[0][rim])) if rim.any() else 0.0


def make_probe_match(template: Template) -> ProbeMatch:
    bank = own_bank(template)
    pixels, inside, ground = bank.pixels[0], bank.masks[0] > 0, ground_level(bank)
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
    similarity, x, y = core.Searcher([replace(template, probe_frame=unscored)]).best_in_probe()
    return replace(unscored, similarity=max(similarity, -2), place_xy=(x, y))
