"""What a stored template's fields must have in common. The manifest's schema checks each one alone."""

import math
from collections.abc import Sequence

import numpy as np

from ..limits import MAX_FRAME_PIXELS, MAX_PATTERN_PIXELS, MAX_TIER_VARIANTS
from .family import Bank, Template, Tier
from .framing import Framing


def check_templates(templates: Sequence[Template], framing: Framing) -> None:
    if templates and framing.frames:
        widest = math.isqrt(int(MAX_FRAME_PIXELS * framing.frames.aspect_range[1]))
        if not (framing.width and framing.width <= widest):
            raise ValueError("search_width is not valid")
    for template in templates:
        if not (template.name and template.name.isprintable()):
            raise ValueError("a template has no name")
        if probe := template.probe_frame:
            height, width, channels = probe.picture.shape
            if channels != 3 or height * width * probe.zoom**2 > MAX_FRAME_PIXELS:
                raise ValueError("a template's probe frame is not valid")
        for tier in template.tiers:
            _check_tier(tier)


def _check_tier(tier: Tier) -> None:
    for bank in (tier.probes, *tier.banks):
        _check_bank(bank)
    levels = [bank.level for bank in (tier.probes, *tier.banks)]
    if not (
        {len(bank.pixels) for bank in tier.banks} == {len(tier.angles), len(tier.usual)} == {len(tier.usual)}
        and all(bank.channel == tier.probes.channel for bank in tier.banks)
        and levels == sorted(levels, reverse=True)
        and tier.probes.floor > 0
    ):
        raise ValueError("a template's banks do not belong together")


def _check_bank(bank: Bank) -> None:
    count, height, width = bank.pixels.shape
    if bank.masks.shape != bank.pixels.shape or count > MAX_TIER_VARIANTS or height * width % 2 == 0:
        raise ValueError("a template's shape is not valid")
    counts, _, spreads = bank.moments
    if bank.masks.max() > 1 or np.any(bank.pixels[bank.masks == 0]) or counts.max() > MAX_PATTERN_PIXELS:
        raise ValueError("a template's masks are not valid")
    if spreads.min() <= 0:
        raise ValueError("a template is flat")
