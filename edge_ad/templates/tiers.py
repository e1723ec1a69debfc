"""Lay the variants of one scale out on the pyramid, as coarsely as they can still be recognised."""

import cv2
import numpy as np

from edge_ad_runtime.aliases import Array
from edge_ad_runtime.errors import InputError
from edge_ad_runtime.limits import MAX_PATTERN_PIXELS, MAX_PATTERN_SIDE
from edge_ad_runtime.templates.family import DARK_LEVEL, Bank, Tail, Tier
from edge_ad_runtime.templates.native import core

from .poses import Poses
from .variants import Example, Turn, cover, deviations, likeness

LEAST_COARSE_AREA = 45  # pixels of a variant
LEAST_COARSE_SHOWN = 0.55  # of the finest level's deviation
LEAST_COARSE_LIKENESS = 0.6  # to itself, half a pixel down and across
PROBE_LIKENESS = 0.85  # One probe stands for all the variants that are this like it.
LEAST_SHARED = 0.7  # Probes share one mask, and its window sums, if each variant has this much in common with it.
COARSE_SLACK, FINER_SLACK = 0.85, 0.85  # for clutter that shows more at those levels than at the finest
LEAST_LINE_PIXELS = {1: 15, 2: 20}  # of its canvas, by the levels above its finest
LINE_BLUR = 0.7  # A softer probe also fits a line that lies between pixels or angles.
MANY_VARIANTS = 20
PAPER_TAIL, LONG_TAIL = 0.1, 0.5


def build_tier(example: Example, poses: Poses, scale: float, floor: float) -> Tier | None:
    """None if nothing of the example shows at this scale. `floor` is a share of its contrast.

    The thresholds are left at 0.
    """
    finest = example.finest_level(scale)
    turns = poses.turns_of(example, scale, finest)
    while not _fits((drawn := example.draw(turns, scale, finest))[1]):
        finest += 1
    if drawn[1].sum(axis=(1, 2)).min() < 4 or deviations(*drawn).min() == 0:
        if scale == 1:
            raise InputError("the template is too thin to search for; box a shorter piece, or widen the box or mask")
        return None
    levels = [_Level(example, turns, scale, finest)]
    while (coarser := _Level(example, turns, scale, levels[0].level + 1)).can_stand_for(levels[-1]):
        levels.insert(0, coarser)
    # Many variants are first tried at the probes' own level, which weeds out most peaks at a quarter of the cost.
    between = levels[0 if len(turns) >= MANY_VARIANTS else 1 : -1]
    banks = [level.bank(floor, FINER_SLACK * level.steadiness()) for level in between] + [levels[-1].bank(floor, 1)]
    angles = tuple(float(turn.angle) for turn in turns)
    return Tier(scale, angles, levels[0].probes(floor), tuple(banks), _tail(banks[-1]), (0.0,) * len(turns), 0.0)


def _fits(masks: Array) -> bool:
    return bool(max(masks.shape[1:]) <= MAX_PATTERN_SIDE and masks.sum(axis=(1, 2)).max() <= MAX_PATTERN_PIXELS)


class _Level:
    def __init__(self, example: Example, turns: list[Turn], scale: float, level: int) -> None:
        self.channel, self.level, self.is_line = example.channel, level, example.is_line
        self.pixels, self.masks = example.draw(turns, scale, level)
        self.between = example.draw(turns, scale, level, offset=0.5)[0]  # a defect as far off the grid as can be
        self.areas, self.deviations = self.masks.sum(axis=(1, 2)), deviations(self.pixels, self.masks)

    def steadiness(self) -> float:
        return float(likeness(self.pixels, self.masks, self.between).diagonal().min())

    def can_stand_for(self, finest: "_Level") -> bool:
        if self.is_line:  # It fades no faster than the grain, but its place along itself is soon lost.
            return bool(max(self.masks.shape[1:]) >= LEAST_LINE_PIXELS.get(self.level - finest.level, np.inf))
        return bool(
            self.areas[0] >= LEAST_COARSE_AREA
            and (self.deviations >= LEAST_COARSE_SHOWN * finest.deviations).all()
            and self.steadiness() >= LEAST_COARSE_LIKENESS
        )

    def bank(self, floor: float, slack: float) -> Bank:
        return self._bank(self.pixels, self.masks, floor, slack)

    def probes(self, floor: float) -> Bank:
        shared = np.broadcast_to(_usual_rectangle(self.masks), self.masks.shape)
        common = shared & self.masks
        areas = common.sum(axis=(1, 2))
        energies = areas * deviations(self.pixels, common) ** 2 / (self.areas * self.deviations**2)
        can_share = min(areas.min() / max(shared[0].sum(), 1), energies.min()) >= LEAST_SHARED
        masks = shared if can_share and not self.is_line else self.masks  # A piece of a line fits anywhere on it.
        pixels = self.pixels
        if self.is_line:
            pixels = np.array([cv2.GaussianBlur(each, (0, 0), LINE_BLUR) for each in pixels])
        chosen = cover(likeness(pixels, masks, pixels), PROBE_LIKENESS)
        pixels, masks = pixels[chosen], masks[chosen]
        slack = COARSE_SLACK * likeness(pixels, masks, self.between).max(axis=0).min()
        return self._bank(pixels, masks, floor, slack)

    def _bank(self, pixels: Array, masks: Array, floor: float, slack: float) -> Bank:
        contrast = deviations(pixels, masks).mean() / (pixels[masks > 0].mean() + DARK_LEVEL)
        used = masks.max(axis=0)
        columns, rows, _, _ = cv2.boundingRect(used | used[::-1, ::-1])
        trimmed = np.s_[:, rows : masks.shape[1] - rows, columns : masks.shape[2] - columns]
        pixels, masks = (np.ascontiguousarray(array[trimmed]) for array in (pixels * masks, masks))
        return Bank(self.channel, self.level, pixels, masks, float(floor * contrast), max(float(slack), 0))


def _usual_rectangle(masks: Array) -> Array:
    """The centred rectangle that differs least from the masks."""
    down, across = (np.abs(np.arange(side) - side // 2) for side in masks.shape[1:])
    gains = np.zeros((down[0] + 1, across[0] + 1))
    np.add.at(gains, (down[:, None], across), masks.mean(axis=0) - 0.5)
    half_height, half_width = np.unravel_index(gains.cumsum(axis=0).cumsum(axis=1).argmax(), gains.shape)
    return np.outer(down <= half_height, across <= half_width).astype(np.uint8)


def _tail(bank: Bank) -> Tail:
    """The side to which the example is skewed, up to the paper's share unless that ends inside the defect."""
    values = bank.pixels[0][bank.masks[0] > 0]
    bright = bool(np.mean((values - values.mean()) ** 3) > 0)
    counts = np.bincount(values, minlength=256).tolist()
    short, long = (core.tail_length(counts, bright, share) for share in (PAPER_TAIL, LONG_TAIL))
    return Tail(bright, PAPER_TAIL, short) if short >= long / 3 else Tail(bright, LONG_TAIL, long)
