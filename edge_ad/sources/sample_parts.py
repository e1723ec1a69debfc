"""Draw pictures of a brushed metal bracket on a belt, good or with a defect."""

import cv2
import numpy as np

from edge_ad_runtime.aliases import Array

SIDE = 384
DEFECTS = ("scratch", "stain", "chip", "missing-hole")
_BOLT_HOLES = ((104, 132), (280, 132), (104, 252), (280, 252))


def draw_part(random: np.random.Generator, defect: str | None = None) -> Array:
    """A BGR picture. Pose, light, grain and noise differ a little from one to the next."""
    grain = cv2.blur(random.normal(0, 16, (SIDE, SIDE)), (31, 1))
    shading = np.linspace(12, -12, SIDE)[:, None]
    metal = (np.array([186, 178, 170]) + (grain + shading)[..., None]).astype(np.uint8)
    cv2.circle(metal, (192, 192), 48, (120, 114, 108), 3, cv2.LINE_AA)
    cv2.putText(metal, "EA-42", (160, 276), cv2.FONT_HERSHEY_SIMPLEX, 0.65, (96, 90, 86), 2, cv2.LINE_AA)

    solid = np.zeros((SIDE, SIDE), np.uint8)
    corners = np.array([(88, 116), (296, 116), (296, 268), (88, 268)], np.int32)
    cv2.fillPoly(solid, [corners], (255,))
    cv2.polylines(solid, [corners], True, (255,), 44, cv2.LINE_AA)
    cv2.circle(solid, (192, 192), 34, (0,), cv2.FILLED, cv2.LINE_AA)
    undrilled = random.integers(len(_BOLT_HOLES)) if defect == "missing-hole" else None
    for index, hole in enumerate(_BOLT_HOLES):
        if index != undrilled:
            cv2.circle(solid, hole, 13, (0,), cv2.FILLED, cv2.LINE_AA)
    if defect:
        _damage(metal, solid, defect, random)

    pose: Array = cv2.getRotationMatrix2D((SIDE / 2, SIDE / 2), random.uniform(-1.5, 1.5), 1)
    pose[:, 2] += random.uniform(-3, 3, 2)
    cover = cv2.warpAffine(solid, pose, (SIDE, SIDE))[..., None] / 255
    belt = np.array([58, 62, 44]) + cv2.blur(random.normal(0, 9, (SIDE, SIDE)), (3, 3))[..., None]
    scene = cover * cv2.warpAffine(metal, pose, (SIDE, SIDE)) + (1 - cover) * belt
    exposed = scene * random.uniform(0.94, 1.06) + random.normal(0, 2, scene.shape)
    return np.asarray(exposed.clip(0, 255), np.uint8)


def _damage(metal: Array, solid: Array, defect: str, random: np.random.Generator) -> None:
    x, y = int(random.choice([112, 262])), int(random.integers(172, 204))
    if defect == "scratch":
        cv2.line(metal, (x - 14, y - 16), (x + 18, y + 22), (104, 100, 96), 2, cv2.LINE_AA)
    elif defect == "stain":
        blot = np.zeros((SIDE, SIDE), np.float32)
        cv2.ellipse(blot, (x, y), (15, 9), random.uniform(0, 180), 0, 360, (0.7,), cv2.FILLED)
        metal[:] = metal + cv2.GaussianBlur(blot, (0, 0), 2)[..., None] * (np.array([40, 85, 135]) - metal)
    elif defect == "chip":
        x = int(random.integers(140, 244))
        cv2.fillPoly(solid, [np.array([(x - 16, 90), (x + 2, 110), (x + 14, 90)], np.int32)], (0,), cv2.LINE_AA)
