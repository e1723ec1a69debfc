"""Place each variant's threshold: from good images, or where noise does not reach."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from edge_ad_runtime.aliases import Array
from edge_ad_runtime.templates.family import Calibration, Template, Tier, strength

from ..fitting.calibration import MOST_REJECTS_FOR_DEFECTS, centre_and_spread, t_reach
from .variants import DENOISING_SIGMA

DEFAULT_NCC = 0.75
SECOND_NCC = 0.85  # in the channel that shows less of the example, where more of the part looks like it
MOST_DEFAULT_NCC = 0.98
NOISE_DEVIATIONS = 6.0  # A normal value passes this once in a thousand million.
OWN_SHARE = 0.75  # of the example's NCC with its own pattern
RIVAL_MARGIN = 0.15  # in strength
MOST_RAISED = 0.94  # of the fused score
TWIN_SIMILARITY, TWIN_SHARE = 0.91, 0.8  # the same, and of the example's strength
LEAST_SPREAD = 0.03  # of a strength, so that near-identical images do not put the threshold on top of them
LEAST_PEAK_SPREAD = 0.5
GUMBEL_SPREAD = 1.163  # what `centre_and_spread` gives for the standard distribution
EXAMPLE_MARGIN = 0.1  # in spreads


def with_fixed_thresholds(template: Template, tau: float | None, usual_ncc: float = DEFAULT_NCC) -> Template:
    """τ as given, or else high enough that white noise of any strength does not match."""

    def fixed(tier: Tier) -> Tier:
        freedoms = tier.finest.moments[0] / (4 * math.pi * DENOISING_SIGMA**2)  # denoising ties so many pixels together
        least = usual_ncc if tier.finest.channel == template.channels[0] else max(usual_ncc, SECOND_NCC)
        ncc = np.tanh(NOISE_DEVIATIONS / np.sqrt(np.maximum(freedoms - 3, 1))).clip(least, MOST_DEFAULT_NCC)
        taus = 1 - template.alpha * (1 - ncc) if tau is None else np.full_like(ncc, tau)
        return replace(tier, usual=_rounded(strength(taus)), spread=0.0)

    return replace(template, tiers=tuple(map(fixed, template.tiers)))


def twin_strength(own: float) -> float:
    """Whatever else in the example's image answers an outlined pattern this strongly is taken for another defect."""
    return min(math.atanh(TWIN_SIMILARITY), TWIN_SHARE * own)


def with_own_thresholds(template: Template, own: float, rivals: Sequence[float]) -> Template:
    """Without good images, the rest of the example's image stands in for them.

    `own` is the example's strength and `rivals` each tier's best elsewhere. A defect that is faint beside its grain
    lowers the thresholds, and look-alikes raise them.
    """
    own_ncc = (math.tanh(own) - 1) / template.alpha + 1
    lowest = with_fixed_thresholds(template, None, min(OWN_SHARE * own_ncc, DEFAULT_NCC))
    tiers, raised = [], min(math.atanh(MOST_RAISED), own - RIVAL_MARGIN)
    for fixed, low, rival in zip(template.tiers, lowest.tiers, rivals, strict=True):
        usual = np.clip(rival + RIVAL_MARGIN, low.usual, np.maximum(fixed.usual, raised))
        tiers.append(replace(fixed, usual=_rounded(usual)))
    return replace(template, tiers=tuple(tiers))


def with_usual_strengths(template: Template, good: Sequence[Sequence[Array]], example: Sequence[Array]) -> Template:
    """`good` is each variant's best strength by image and tier, and `example` the same for the example.

    The thresholds are left at a typical good frame's best.
    """
    tiers = []
    for tier, strengths in zip(template.tiers, zip(*good, strict=True), strict=True):
        usual, spreads = centre_and_spread(np.array(strengths))
        # The variants of a tier differ in what they match, but hardly in how much that varies.
        tiers.append(replace(tier, usual=_rounded(usual), spread=max(float(spreads.mean()), LEAST_SPREAD)))
    template = replace(template, tiers=tuple(tiers))
    centre, spread = map(float, centre_and_spread(np.array([peak(template, image) for image in good])))
    calibration = Calibration(len(good), centre, max(spread, LEAST_PEAK_SPREAD), peak(template, example))
    return replace(template, deviations=centre, calibration=calibration)


def peak(template: Template, strengths: Sequence[Array]) -> float:
    """How many spreads above the usual a frame's strongest variant lies."""
    return max(
        float((each - tier.usual).max() / tier.spread) for tier, each in zip(template.tiers, strengths, strict=True)
    )


def share_rate(templates: Sequence[Template], false_reject_rate: float) -> tuple[Template, ...]:
    """Split the rate evenly among the calibrated templates. The others have no part in it."""
    count = sum(template.calibration is not None for template in templates)

    def placed(template: Template, found: Calibration) -> Template:
        asked, loosest = (
            found.centre + found.spread * _reach(found.images, chance)
            for chance in (false_reject_rate / count, MOST_REJECTS_FOR_DEFECTS)
        )
        # As with the known defects of `fit`, the example lowers a threshold that would miss it, within reason.
        reach = found.example - EXAMPLE_MARGIN
        return replace(template, deviations=min(asked, reach) if reach >= loosest else asked)

    return tuple(placed(each, each.calibration) if each.calibration else each for each in templates)


def _reach(images: int, chance: float) -> float:
    """Spreads above the median. A frame's peak is the greatest of many, whose tail is Gumbel's and not the normal's."""
    gumbel = (math.log(math.log(2)) - math.log(-math.log1p(-chance))) / GUMBEL_SPREAD
    return max(gumbel * math.sqrt(1 + 1 / images), t_reach(images, chance))


def score(template: Template, strengths: Sequence[Array]) -> float:
    pairs = zip(template.tiers, strengths, strict=True)
    return max(float((each / template.limits(tier)).max()) for tier, each in pairs)


def _rounded(values: Array) -> tuple[float, ...]:
    return tuple(round(value, 4) for value in values.tolist())
