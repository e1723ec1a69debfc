"""What a template holds: for each channel and scale, its variants at several levels of the frame's pyramid."""

import math
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from ..aliases import Array, Size

CHANNELS = ("grey", "saturation", "red-green", "blue-yellow")
DARK_LEVEL = 16  # Contrast is a deviation over the mean plus this, so that noise in the black has little.
LEAST_NCC = 0.5  # However clean the good parts are, a match must look like the defect.
LEAST_FRAME_SIDE = 16
MOST_SIMILARITY = 0.999  # keeps the score of a perfect match finite


@dataclass(frozen=True, eq=False)
class Bank:
    """Masked patterns on one canvas of odd sides, whose centre pixel lies on the place that is scored."""

    channel: str
    level: int  # of the pyramid; each halves the one before
    pixels: Array  # uint8, patterns x height x width; 0 outside the mask
    masks: Array  # uint8 of that shape, 0 or 1
    floor: float  # the contrast below which a window scores lower in proportion; 0 gives plain NCC
    slack: float = 1.0  # the share of a match's final NCC that is sure to show at this level

    @cached_property
    def moments(self) -> Array:
        """Three rows of exact integers: each pattern's pixel count n, its sum, and n squared times its variance."""
        counts, sums = (array.sum(axis=(1, 2), dtype=np.int64) for array in (self.masks, self.pixels))
        squares = np.square(self.pixels, dtype=np.uint16).sum(axis=(1, 2), dtype=np.int64)
        return np.array([counts, sums, counts * squares - sums * sums])


@dataclass(frozen=True)
class Tail:
    """The end of the example's density that the defect stretches."""

    bright: bool
    share: float  # of the window's pixels, where the tail ends
    length: float  # ΔI over the mean plus DARK_LEVEL


@dataclass(frozen=True, eq=False)
class Tier:
    """The variants of one scale in one channel. They are searched together."""

    scale: float
    angles: tuple[float, ...]  # of each variant, in degrees counter-clockwise
    probes: Bank  # a few patterns that stand for all the variants in the dense, coarse pass
    banks: tuple[Bank, ...]  # every variant, at levels from the probes' or the next down to the finest
    tail: Tail
    usual: tuple[float, ...]  # each variant's best strength in a typical good frame
    spread: float  # of those strengths from frame to frame

    @property
    def finest(self) -> Bank:
        return self.banks[-1]


@dataclass(frozen=True)
class Calibration:
    """How many spreads above the usual a good frame's strongest variant lies. Inspection never reads it."""

    images: int
    centre: float
    spread: float
    example: float  # the same for the example itself


@dataclass(frozen=True, eq=False)
class ProbeMatch:
    """A made-up frame, and the best that the search finds in it."""

    picture: Array  # uint8 BGR
    zoom: int  # each of its pixels is a square of so many in the frame
    similarity: float
    place_xy: tuple[float, float]


@dataclass(frozen=True)
class View:
    """The frames in which a template that stands alone can be found. Any other is an error or a reject."""

    size_wh: Size | None = None  # Frames of this shape are scaled to it. None searches any size in its own pixels.
    least_wh: Size = (1, 1)
    most_width: int = 0  # 0 for no limit
    step: int = 0  # pixels between the samples that the rest is measured on; 0 leaves those checks out
    focus: tuple[float, float] = (0.0, 0.0)  # the least, across and down
    edges: tuple[float, float] = (0.0, 0.0)  # the same
    detail: float = 0.0  # the least
    flat: float = 1.0  # the greatest share of the frame that has no detail at all
    uniform: float = 1.0  # ... and that has nearly one level


@dataclass(frozen=True, eq=False)
class Template:
    name: str
    frame_wh: Size  # of the example's image
    box_wh: Size
    digest: str  # of the example's pixels
    bits: int  # the least that a uint16 frame is taken to use
    alpha: float  # the weight of NCC against the density score
    has_tinted_scene: bool  # so that a frame with no colour at all must come from a mono source
    tiers: tuple[Tier, ...] = field(repr=False)
    deviations: float = 0.0  # how many spreads above the usual the thresholds lie
    blank_light: tuple[float, float] = (0.0, 0.0)  # a frame with a lower mean or deviation shows nothing to search
    view: View = View()
    calibration: Calibration | None = None
    probe_frame: ProbeMatch | None = field(default=None, repr=False)

    def limits(self, tier: Tier) -> Array:
        """The strength above which each variant matches. Its tanh is the variant's τ."""
        least = math.atanh(least_tau(self.alpha))
        return np.asarray(np.maximum(np.add(tier.usual, self.deviations * tier.spread), least))

    @property
    def least_frame_wh(self) -> Size:
        """A frame of any size must hold the box, or the largest variant if that is smaller."""
        scale = min(max(tier.scale for tier in self.tiers), 1)
        width, height = (
            min(max(round(scale * box), LEAST_FRAME_SIDE), frame)
            for box, frame in zip(self.box_wh, self.frame_wh, strict=True)
        )
        return width, height

    @property
    def channels(self) -> list[str]:
        return list(dict.fromkeys(tier.finest.channel for tier in self.tiers))

    @property
    def variants(self) -> int:
        """In one channel."""
        return sum(len(tier.angles) for tier in self.tiers if tier.finest.channel == self.channels[0])


def least_tau(alpha: float) -> float:
    """LEAST_NCC, fused with a full density score."""
    return 1 - alpha * (1 - LEAST_NCC)


def strength(similarity: Array | float) -> Array:
    """Fisher's transform of a fused score. It spreads out the values near 1, and makes good frames' nearly normal."""
    return np.asarray(np.arctanh(np.clip(similarity, 0, MOST_SIMILARITY)))
