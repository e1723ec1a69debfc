"""The two sets of settings: ours, and those of Bilal and Hanif's paper."""

import math
from collections.abc import Callable
from dataclasses import dataclass

from edge_ad_export.preparation import MAX_TILE_SIDE
from edge_ad_runtime.aliases import Size
from edge_ad_runtime.errors import InputError

from .augmentation import Augmentation

TILE_PIXELS = 256 * 256
TILE_STEP = 32  # the last stage's stride


@dataclass(frozen=True)
class Preset:
    sizes: Callable[[Size], tuple[Size, Size]]  # frame size -> scaled size, tile size
    rank: Callable[[int, int], int]  # the tap's channels, and the side of a group of cells -> columns of W_high
    fuse: bool  # judge each stage on the mean of the maps so far, not on its own
    augmentation: Augmentation
    adapts: bool  # align, follow the ROI and the smallest defect, learn from planted defects, and check the frame


def tiles_in(tile_wh: Size) -> float:
    """How many tiles of the default size this one is worth; 1 if it is about that size or smaller."""
    tiles = tile_wh[0] * tile_wh[1] / TILE_PIXELS
    return tiles if tiles > 1.2 else 1.0


def fitting_tile(frame_wh: Size) -> Size:
    """The tile that best keeps the frame's shape at about TILE_PIXELS."""
    aspect = frame_wh[0] / frame_wh[1]
    sides = range(TILE_STEP, MAX_TILE_SIDE + 1, TILE_STEP)
    candidates = [(width, height) for width in sides for height in sides if width * height <= 1.1 * TILE_PIXELS]

    def misfit(size: Size) -> float:
        return 4 * abs(math.log(size[0] / size[1] / aspect)) + abs(math.log(size[0] * size[1] / TILE_PIXELS))

    return min(candidates, key=misfit)


def _pad_resize_crop(frame_wh: Size) -> tuple[Size, Size]:
    """Pad to 1024, resize to 256 and crop to 224, as one resize and one shift."""
    width, height = (max(1, round(min(side, 1024) / 4)) for side in frame_wh)
    return (width, height), (224, 224)


PRESETS = {
    "default": Preset(
        sizes=lambda frame_wh: (fitting_tile(frame_wh),) * 2,
        rank=lambda channels, side: 16 if side == 1 else 24,
        fuse=True,
        augmentation=Augmentation(zoom=(0.965, 1.035), degrees=2, shift=2, gain=(0.72, 1.2), drifts=True),
        adapts=True,
    ),
    "paper": Preset(
        sizes=_pad_resize_crop,
        rank=lambda channels, side: round(0.3 * channels),
        fuse=False,
        augmentation=Augmentation(zoom=(1, 1.1), degrees=2.5, shift=0, gain=(1, 1)),
        adapts=False,
    ),
}


def find_preset(name: str) -> Preset:
    if name not in PRESETS:
        raise InputError(f"expected the preset {' or '.join(PRESETS)}, got {name!r}")
    return PRESETS[name]
