"""Plant synthetic defects in good images, to test a model that has seen no real ones."""

from collections.abc import Callable

import cv2
import numpy as np

from edge_ad_runtime.aliases import Array

Random = np.random.Generator


def plant_defect(tile: Array, mask: Array, kind: str, random: Random) -> Array:
    """Return a copy of a tile with one defect, from barely visible to plain, where the map's mask counts."""
    (centre,) = choose_places(tile, mask, 1, random)
    cover = np.zeros(tile.shape[:2], np.uint8)
    paint = KINDS[kind](tile, cover, centre, random)
    opacity = cv2.GaussianBlur(cover.astype(np.float32) / 255, (0, 0), 0.6)[..., None]
    return np.asarray(np.clip(np.rint(tile + opacity * (paint - tile)), 0, 255), np.uint8)


def plant_square(tile: Array, mask: Array, side: int, random: Random) -> Array:
    """A plain square: 100 grey levels darker than its place or black, or on a dark place 60 brighter."""
    x, y = (choose_places(tile, mask, 1, random)[0] - side // 2).clip(0, np.subtract(tile.shape[1::-1], side).clip(0))
    planted = tile.copy()
    level = (square := planted[y : y + side, x : x + side]).mean()
    square[:] = max(level - 100, 0) if level >= 60 else level + 60
    return planted


def plant_gross(tile: Array, mask: Array, is_rough: bool, random: Random) -> Array:
    """A blot a fifth as wide as a usual tile, which nobody could overlook."""
    (centre,), cover = choose_places(tile, mask, 1, random), np.zeros(tile.shape[:2], np.uint8)
    draw_blob(cover, centre, 26, random)
    level = 255 * (tile[cover > 0].mean() < 128)
    grain = cv2.resize(random.uniform(0, 255, np.floor_divide(cover.shape, 3)), cover.shape[::-1])
    return np.where(cover[..., None] > 127, (level + grain[..., None]) / 2 if is_rough else level, tile).astype(
        np.uint8
    )


def choose_places(tile: Array, mask: Array, count: int, random: Random, near: int = 25) -> Array:
    """Prefer places near detail: a mark on an empty background would flatter the model."""
    grey = cv2.cvtColor(tile, cv2.COLOR_BGR2GRAY)
    edges = cv2.morphologyEx(grey, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8))
    weights = cv2.blur(edges.astype(np.float64), (near, near)).clip(0.1).ravel() ** 2
    if mask.any():
        weights *= cv2.resize(mask, grey.shape[::-1], interpolation=cv2.INTER_NEAREST).ravel() > 0
    rows, columns = np.unravel_index(random.choice(grey.size, count, p=weights / weights.sum()), grey.shape)
    return np.stack([columns, rows], axis=1)


def _contrasting(tile: Array, centre: Array, random: Random) -> Array:
    """The tile made darker or brighter, whichever there is room for."""
    contrast = random.uniform(30, 100)
    level = tile[centre[1], centre[0]].mean()
    darker = level + contrast > 255 or (level > contrast and random.random() < 0.6)
    return tile.astype(np.float32) + (-contrast if darker else contrast)


def draw_blob(cover: Array, centre: Array, radius: float, random: Random) -> None:
    angles = np.linspace(0, 2 * np.pi, 9, endpoint=False)
    outline = centre + radius * random.uniform(0.6, 1.3, (9, 1)) * np.stack([np.cos(angles), np.sin(angles)], axis=1)
    cv2.fillPoly(cover, [outline.round().astype(np.int32)], (255,), cv2.LINE_AA)


def _spot(tile: Array, cover: Array, centre: Array, random: Random) -> Array:
    draw_blob(cover, centre, random.uniform(2.5, 7), random)
    return _contrasting(tile, centre, random)


def draw_line(cover: Array, centre: Array, length: float, thickness: int, random: Random, bend: float = 0.25) -> None:
    headings = random.uniform(0, 2 * np.pi) + random.normal(0, bend, 7).cumsum()
    path = (length / 6 * np.stack([np.cos(headings), np.sin(headings)], axis=1)).cumsum(axis=0)
    cv2.polylines(cover, [(centre + path - path[3]).round().astype(np.int32)], False, (255,), thickness, cv2.LINE_AA)


def _scratch(tile: Array, cover: Array, centre: Array, random: Random) -> Array:
    draw_line(cover, centre, random.uniform(20, 55), int(random.integers(1, 3)), random)
    return _contrasting(tile, centre, random)


def _crack(tile: Array, cover: Array, centre: Array, random: Random) -> Array:
    """Long and faint, so it may take the wide view of a late stage to see it."""
    draw_line(cover, centre, random.uniform(60, 140), 1, random)
    return np.asarray(tile * random.uniform(0.6, 0.85))


def _stain(tile: Array, cover: Array, centre: Array, random: Random) -> Array:
    draw_blob(cover, centre, random.uniform(10, 22), random)
    cover[:] = cv2.GaussianBlur(cover, (0, 0), 2.5)
    paint = _contrasting(tile, centre, random)
    is_colour = bool(np.any(tile[..., 0] != tile[..., 2]))
    return paint + random.uniform(-25, 25, 3) if is_colour else paint


def _dent(tile: Array, cover: Array, centre: Array, random: Random) -> Array:
    """Material from nearby, out of place: the colours are right and the shape is wrong."""
    draw_blob(cover, centre, random.uniform(10, 20), random)
    turn = cv2.getRotationMatrix2D(tuple(centre + random.uniform(-8, 8, 2)), random.uniform(40, 140), 1)
    return cv2.warpAffine(tile, turn, tile.shape[1::-1], borderMode=cv2.BORDER_REFLECT).astype(np.float32)


KINDS: dict[str, Callable[[Array, Array, Array, Random], Array]] = {
    "spot": _spot,
    "scratch": _scratch,
    "crack": _crack,
    "stain": _stain,
    "dent": _dent,
}
