"""Vary a good image as a line would, so that the model tolerates it."""

import math
from dataclasses import dataclass, field

import cv2
import numpy as np

from edge_ad_export.geometry import Match
from edge_ad_export.preparation import Alignment, Preparation
from edge_ad_runtime.aliases import Array, Size
from edge_ad_runtime.pixels import resize_matrix, size_of, warp_affine

from .drift import Drift
from .views import View, Viewer

BUMP_SHARE = 0.05  # of the frame: how far a bumped camera moves it ...
BUMP_DEGREES = 5.0  # ... and turns it
MOST_BUMP_OF_SHORT_SIDE = 0.2
USUAL_SIDE = 256  # The limits are for a tile of this side. A larger one turns less, so its corners move as far.


@dataclass(frozen=True)
class Augmentation:
    zoom: tuple[float, float]
    degrees: float
    shift: float  # tile pixels
    gain: tuple[float, float]
    drifts: bool = False  # vary gamma, white balance, noise and compression too
    bumps: bool = False  # move frames as far as a bumped camera does: the way to tolerate that without aligning


@dataclass(frozen=True)
class Change:
    drift: Drift = field(default_factory=Drift)
    zoom: float = 1
    bumps: bool = False


TOLERATED = (
    *(Change(Drift(gain=gain)) for gain in (0.8, 1.1)),
    *(Change(Drift(gamma=gamma)) for gamma in (0.83, 1.2)),
    *(Change(zoom=zoom) for zoom in (0.97, 1.03)),
    Change(Drift(balance=(0.95, 1.05))),
    Change(Drift(noise=5)),
    Change(Drift(quality=60)),
)


def bump_shift(preparation: Preparation, size_wh: Size) -> Array:
    """How far a bump moves a picture of the model's crop, across and down."""
    left, top, right, bottom = preparation.frames.crop
    return np.asarray(BUMP_SHARE * np.divide(size_wh, (right - left, bottom - top)))


def random_bump(
    preparation: Preparation, size_wh: Size, random: np.random.Generator, zoom: tuple[float, float] = (1, 1)
) -> Array:
    # A line-scan strip is a slice of a much longer picture: a share of its length would carry it out of itself.
    reach = MOST_BUMP_OF_SHORT_SIDE * min(size_wh)
    degrees = min(BUMP_DEGREES, math.degrees(reach / max(size_wh)))
    return _motion(size_wh, degrees, np.minimum(bump_shift(preparation, size_wh), reach), zoom, random)


def augmented_view(
    viewer: Viewer, scaled: Array, match: Match | None, limits: Augmentation, random: np.random.Generator
) -> View:
    preparation = viewer.preparation
    size_wh, seen, alignment = size_of(scaled), preparation.frames.roi, preparation.alignment
    degrees = limits.degrees * min(1, USUAL_SIDE / math.sqrt(math.prod(preparation.tile_wh)))
    if alignment is None:
        if limits.bumps:
            motion = random_bump(preparation, size_wh, random, limits.zoom)
        else:
            motion = _motion(size_wh, degrees, np.full(2, limits.shift), limits.zoom, random)
        # Linear interpolation would teach the model a blur that real frames lack.
        scaled, seen = _move(scaled, seen, motion, cv2.INTER_CUBIC, cv2.BORDER_REFLECT_101)
    elif match:
        if random.random() < 0.5:
            # A bump cuts off some of the canvas, and shows unknown things at the far rim. Its blur stands for focus.
            motion = random_bump(preparation, size_wh, random, limits.zoom)
            border = cv2.BORDER_REFLECT_101 if random.random() < 0.5 else cv2.BORDER_REPLICATE
            scaled, seen = _move(scaled, seen, motion, cv2.INTER_LINEAR, border)
            match = _moved_match(alignment, match, motion, size_wh)
        x, y = random.uniform(-limits.shift, limits.shift, 2) * alignment.canvas.columns.step
        match = Match(match.x + x, match.y + y, match.angle + random.uniform(-degrees, degrees))
    gain = random.uniform(*limits.gain)
    drift = Drift.random(gain, random) if limits.drifts else Drift(gain)
    return viewer.view(drift.apply(scaled, _shrunk_by(preparation), random), match, seen)


def disturbed_view(
    viewer: Viewer, scaled: Array, match: Match | None, change: Change, random: np.random.Generator
) -> View:
    """The frame after a change that the model promises to tolerate."""
    preparation, size_wh, seen = viewer.preparation, size_of(scaled), viewer.preparation.frames.roi
    if change.bumps or change.zoom != 1:
        motion = _motion(size_wh, 0, np.zeros(2), (change.zoom, change.zoom), random)
        motion = random_bump(preparation, size_wh, random) if change.bumps else motion
        scaled, seen = _move(scaled, seen, motion, cv2.INTER_CUBIC, cv2.BORDER_REFLECT_101)
        if seen is None:  # The locator's own error belongs in the result ...
            match = viewer.locate(scaled)
        elif preparation.alignment and match:  # ... but it would follow an ROI's black rim, which has moved here too.
            match = _moved_match(preparation.alignment, match, motion, size_wh)
    return viewer.view(change.drift.apply(scaled, _shrunk_by(preparation), random), match, seen)


def _shrunk_by(preparation: Preparation) -> float:
    frames = preparation.frames
    return max(math.sqrt(math.prod(frames.crop_box(frames.frame_wh)[2:]) / math.prod(frames.scaled_wh)), 1)


def _motion(
    size_wh: Size, degrees: float, shift: Array, zoom: tuple[float, float], random: np.random.Generator
) -> Array:
    """Where each pixel of the moved picture comes from."""
    centre = (size_wh[0] - 1) / 2, (size_wh[1] - 1) / 2
    motion: Array = cv2.getRotationMatrix2D(centre, random.uniform(-degrees, degrees), random.uniform(*zoom))
    motion[:, 2] += random.uniform(-shift, shift)
    return cv2.invertAffineTransform(motion)


def _move(scaled: Array, roi: Array | None, motion: Array, method: int, border: int) -> tuple[Array, Array | None]:
    """The moved picture, and what of the ROI it still shows."""
    moved = cv2.warpAffine(scaled, motion, size_of(scaled), flags=method | cv2.WARP_INVERSE_MAP, borderMode=border)
    return moved, None if roi is None else roi * (warp_affine(roi, motion, size_of(roi), border) == 255)


def _moved_match(alignment: Alignment, match: Match, motion: Array, size_wh: Size) -> Match:
    to_scaled = resize_matrix(alignment.size_wh, size_wh)
    forward = np.linalg.inv(np.vstack([motion, (0, 0, 1)]) @ to_scaled) @ to_scaled
    x, y, _ = forward @ (alignment.pivot_xy[0] + match.x, alignment.pivot_xy[1] + match.y, 1)
    turn = math.degrees(math.atan2(forward[0, 1], forward[0, 0])) if alignment.turns else 0
    return Match(x - alignment.pivot_xy[0], y - alignment.pivot_xy[1], match.angle + turn)
