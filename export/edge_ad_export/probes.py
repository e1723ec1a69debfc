"""Make a cascade's probe frames: one for each reason that it can give. They hold no training image."""

from collections.abc import Mapping
from contextlib import closing

import cv2
import numpy as np

from edge_ad_runtime.aliases import Array
from edge_ad_runtime.backends.choice import open_unchecked
from edge_ad_runtime.backends.self_check import answers
from edge_ad_runtime.pixels import resize_matrix
from edge_ad_runtime.program import Cascade, Exits, Limits, ProbeFrame, stage_limits

from .geometry import MAP_STRIDE, Match, pose_matrix
from .graphs.program import LOOK_MARK
from .preparation import Preparation

MOST_SIDE = 80
LEAST_SHARE = 0.1  # of a map's peak: a part of it that is lower is compared with this ...
LEAST_SCALE = 10  # ... and a small value of a vector with this
IGNORED = 1e30
# The mean level, the contrast, and the side of the details.
PATTERNS = ((128, 6, 8), (60, 25, 2), (170, 70, 16))
POSES = (Match(1.3, -0.6, 2), Match(-2.2, 1.1, -3), Match(0.4, 0.7, 131))
PATTERN_SHARE = 0.15  # beside a part
# Each probe fails one check by far and passes the others by far, so that rounding cannot change its reason.
PASSING: Limits = {
    "blank_contrast": (-1,),
    "least_presence": (-2,),
    "least_likeness": (-2,),
    "usual_likeness": (-2,),
    "pose_reach": (1e6,) * 3,
    "colour_tolerance": (1e6,),
    "least_sharpness": (-1,) * 2,
    "most_lost": (2,),
    "most_foreign": (1e9,),
}
FAILING: Limits = {
    "colour_tolerance": (1e-3,),
    "pose_reach": (-1,) * 3,
    "least_presence": (2,),
    "blank_contrast": (1e3,),
    "least_sharpness": (1e3,) * 2,
}


def make_probe_frames(cascade: Cascade, looks: Mapping[str, Preparation]) -> tuple[ProbeFrame, ...]:
    """`looks` are by the suffix of their steps. The first gets every case, and each other one."""

    def changed(limits: Limits, changes: Limits) -> Limits:
        return {name: changes.get(name.split(LOOK_MARK)[0], values) for name, values in limits.items()}

    accepted, rejected, undecided = (
        changed(cascade.limits, PASSING) | stage_limits([exits] * len(cascade.exits), 1)
        for exits in (Exits(1e6, 1, 1), Exits(1e-3, 1, 1), Exits(1e6, 0, 1))
    )
    first, *others = looks
    failing = [changed(undecided, {name: values}) for name, values in FAILING.items() if name + first in undecided]
    cases = [(first, limits) for limits in (accepted, changed(rejected, {"usual_likeness": (2,)}), *failing)]
    probes = []
    with closing(open_unchecked("cpu", cascade.program, threads=1)) as backend:
        for index, (look, limits) in enumerate([*cases, *((look, undecided) for look in others)]):
            picture = _picture(looks[look], index)
            steps, names, rows = zip(*answers(backend, cascade, picture, limits), strict=True)
            expected, is_map = np.array(rows), [[len(cascade.program.tensors[name]) > 1] for name in names]
            least = np.where(
                is_map, LEAST_SHARE * abs(expected).max(1)[:, None] + np.finfo(np.float32).tiny, LEAST_SCALE
            )
            # Another look's locator finds no part in this picture, so its answers hang on rounding.
            counts = [[step.name.endswith(look) or step.name.startswith("select")] for step in steps]
            scales = np.where(counts, np.maximum(abs(expected), least), IGNORED)
            probes.append(ProbeFrame(picture, limits, expected, scales.astype(np.float32)))
    return tuple(probes)


def _picture(preparation: Preparation, index: int) -> Array:
    """A pattern from a seed. An aligned model gets its mean part under it, since noise has no pose to agree on."""
    width, height = size_wh = tuple(min(side, MOST_SIDE) for side in preparation.frames.scaled_wh)
    level, contrast, side = PATTERNS[index % len(PATTERNS)]
    coarse = np.random.RandomState(index).normal(level, contrast, (height // side + 1, width // side + 1, 3))
    picture = cv2.resize(coarse, (width, height))
    if (alignment := preparation.alignment) and preparation.appearance:
        x, y, angle, _ = POSES[index % len(POSES)]
        pose = pose_matrix(Match(x, y, angle * alignment.turns + alignment.canvas_angle), alignment.pivot_xy)
        to_canvas = np.linalg.inv(pose) @ resize_matrix((width, height), alignment.size_wh)
        on_canvas = np.tensordot(to_canvas[:2], [*np.meshgrid(*map(range, size_wh)), np.ones((height, width))], 1)
        across, down = (
            (np.interp(places, axis.canvas, axis.tile) / MAP_STRIDE - 0.5).astype(np.float32)
            for places, axis in zip(on_canvas, alignment.canvas, strict=True)
        )
        part = cv2.remap(
            preparation.appearance.backdrop, across, down, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE
        )
        picture = part + PATTERN_SHARE * (picture - level)
    return np.asarray(picture.clip(0, 255), np.uint8)
