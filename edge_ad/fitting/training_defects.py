"""Defects for the projection to learn from: any shape with any paint, so that it learns no one kind."""

from collections.abc import Callable

import cv2
import numpy as np

from edge_ad_runtime.aliases import Array

from .synthetic_defects import Random, choose_places, draw_blob, draw_line

REACH = 64  # tile pixels around its centre that a defect may touch
LEAST_CHANGE = 10  # grey levels; paint that changes less than this is no defect
CRACK_SHARE = 0.08  # Most paints would not show in so thin a shape.
ON_EDGE_SHARE = 0.35  # Chips, burrs and breaks lie on an outline.


def plant_many(tile: Array, mask: Array, count: int, random: Random) -> tuple[Array, Array]:
    """Return a copy of the tile with the defects, and 1 for each pixel that they visibly changed."""
    planted, on_edge = tile.astype(np.float32), random.binomial(count, ON_EDGE_SHARE)
    places = [*choose_places(tile, mask, on_edge, random, near=3), *choose_places(tile, mask, count - on_edge, random)]
    for place in places:
        left, top = np.maximum(place - REACH, 0)
        patch, centre = planted[top : place[1] + REACH, left : place[0] + REACH], place - (left, top)
        if random.random() < CRACK_SHARE:
            paint, shape = patch * np.float32(random.uniform(0.4, 0.8)), _hairline(patch, centre, random)
        else:
            paint, shape = PAINTS[random.integers(len(PAINTS))](patch, centre, random), _shape(patch, centre, random)
        patch += min(random.uniform(0.3, 1.5), 1) * shape[..., None] * (paint - patch)
    planted = planted.clip(0, 255)
    change = cv2.transform(cv2.absdiff(planted, tile.astype(np.float32)), np.full((1, 3), 1 / 3))
    return planted, (change > LEAST_CHANGE).astype(np.float32)


def _shape(patch: Array, centre: Array, random: Random) -> Array:
    cover, size, form = (
        np.zeros(patch.shape[:2], np.uint8),
        np.exp(random.uniform(np.log(2), np.log(20))),
        random.random(),
    )
    if form < 0.3:
        draw_line(cover, centre, 5 * size, int(random.integers(1, 4)), random)
    else:
        draw_blob(cover, centre, size, random)
    softness = size / 4 if form > 0.85 else 0.6
    opacity = cv2.GaussianBlur(cover.astype(np.float32) / 255, (0, 0), softness)
    return opacity * (_noise(patch, random.uniform(2, 6), random) + 0.8).clip(0, 1) if 0.2 < form < 0.45 else opacity


def _hairline(patch: Array, centre: Array, random: Random) -> Array:
    cover = np.zeros(patch.shape[:2], np.uint8)
    draw_line(cover, centre, random.uniform(30, 2 * REACH), int(random.integers(1, 3)), random, bend=0.12)
    return cv2.GaussianBlur(cover.astype(np.float32) / 255, (0, 0), 0.6)


def _noise(patch: Array, grain: float, random: Random) -> Array:
    height, width, _ = patch.shape
    coarse = random.standard_normal((int(height / grain) + 2, int(width / grain) + 2), np.float32)
    return cv2.resize(coarse, (width, height), interpolation=cv2.INTER_CUBIC)


def _shaded(patch: Array, centre: Array, random: Random) -> Array:
    level, contrast = patch[centre[1], centre[0]].mean(), random.uniform(30, 120)
    is_darker = level + contrast > 255 or (level > contrast and random.random() < 0.6)
    return patch + np.float32(-contrast if is_darker else contrast)


def _tinted(patch: Array, centre: Array, random: Random) -> Array:
    is_colour = np.any(patch[..., 0] != patch[..., 2])
    return _shaded(patch, centre, random) + random.uniform(-40, 40, 3).astype(np.float32) * is_colour


def _roughened(patch: Array, centre: Array, random: Random) -> Array:
    return np.asarray(patch + random.uniform(15, 50) * _noise(patch, random.uniform(1, 4), random)[..., None])


def _displaced(patch: Array, centre: Array, random: Random) -> Array:
    turn: Array = cv2.getRotationMatrix2D(centre.tolist(), random.uniform(-180, 180) * (random.random() < 0.5), 1)
    turn[:, 2] += random.uniform(-20, 20, 2)
    return cv2.warpAffine(patch, turn, patch.shape[1::-1], borderMode=cv2.BORDER_REFLECT)


def _warped(patch: Array, centre: Array, random: Random) -> Array:
    y, x = (each + 4 * _noise(patch, 10, random) for each in np.indices(patch.shape[:2], np.float32))
    return cv2.remap(patch, x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REFLECT)


def _overgrown(patch: Array, centre: Array, random: Random) -> Array:
    """In the nearby colour that is least like the centre's: material is missing, or left over."""
    x, y = (centre + random.integers(-10, 11, (6, 2))).clip(0, np.subtract(patch.shape[1::-1], 1)).T
    nearby = patch[y, x]
    return np.asarray(nearby[np.abs(nearby - patch[centre[1], centre[0]]).sum(axis=1).argmax()])


def _erased(patch: Array, centre: Array, random: Random) -> Array:
    return cv2.medianBlur(cv2.convertScaleAbs(patch), 21).astype(np.float32)


PAINTS: tuple[Callable[[Array, Array, Random], Array], ...] = (
    *(_shaded, _shaded, _tinted, _roughened),
    *(_displaced, _displaced, _warped, _overgrown, _overgrown, _erased),
)
