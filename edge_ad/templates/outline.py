"""Find the defect's own pixels in its box, so that the grain and the edges around it stay out of the pattern."""

from collections.abc import Sequence

import cv2
import numpy as np

from edge_ad_runtime.aliases import Array

from .variants import denoise

LEVELS = 24
SPILL = 3  # pixels by which a defect that was boxed tightly may reach past the box
EDGE_SHARE = 0.4  # of the defect's depth
LEAST_PIECE = 0.15  # of the strongest piece's energy
SURE_EXPLAINED, LEAST_EXPLAINED = 0.4, 0.15  # of what varies in the middle of the box
ATTACHED_EXPLAINED = 0.25  # The edge varies too.
NECK_SHARE, MOST_CUT = 0.6, 0.35  # of a blob's radius, and of its border
LINE_ANGLES, LINE_PIXELS = 16, 21
LEAST_LINE_LENGTH, MOST_LINE_WIDTH = 0.35, 0.15  # of the box's length, and of its own
LINE_DOMINANCE = 4  # its energy over that of the next piece
LINE_DEVIATIONS, LINE_EDGE_SHARE = 2.5, 0.3  # of the grain, and of its own depth


def find_outline(planes: Sequence[Array], selected: Array) -> Array | None:
    """1 for each pixel of the defect. None if it has no outline of its own, as with a gap in a grid."""
    depths = cv2.distanceTransform(np.pad(selected, 1), cv2.DIST_L2, 3)[1:-1, 1:-1]
    near = cv2.dilate(selected, np.ones((2 * SPILL + 1,) * 2, np.uint8))
    rim = (selected > 0) & (depths <= max(depths.max() / 4, 1))
    smooth = [denoise(plane.astype(np.float32)) for plane in planes]
    heights = [plane - np.median(plane[rim]) for plane in smooth]
    varying = sum(np.sum(depths * height**2) for height in heights)

    def explained(outline: Array) -> float:
        ring = cv2.dilate(outline, np.ones((2 * SPILL + 1,) * 2, np.uint8)) > outline
        if not ring.any():
            return 0.0
        # A mark within a larger flaw differs less from what is beside it than from the rim, and explains little.
        owns = [np.minimum(np.abs(height - np.median(height[ring])), np.abs(height)) for height in heights]
        return float(sum(np.sum(depths * outline * own**2) for own in owns) / max(varying, 1e-6))

    signed = [sign * height for height in heights for sign in (-1, 1)]
    blob = max((_pieces(_enclosed(height, near)) for height in signed), key=explained)
    if explained(blob) >= SURE_EXPLAINED:
        return blob
    if (
        explained(attached := max((_attached(height, selected) for height in signed), key=explained))
        >= ATTACHED_EXPLAINED
    ):
        return attached
    strongest = max(heights, key=lambda height: np.sum(depths * height**2))
    energy, line = max((_line(sign * strongest, selected) for sign in (-1, 1)), key=lambda found: found[0])
    return line if energy else blob if explained(blob) >= LEAST_EXPLAINED else None


def _enclosed(height: Array, near: Array) -> Array:
    """How far each pixel rises above the level at which its hill joins what lies outside the box."""
    step, rises = max(float(height[near > 0].max()), 0) / LEVELS, np.zeros_like(height)
    for level in range(LEVELS):
        count, labels = _labelled(height > (level + 0.5) * step)
        is_enclosed = np.bincount(labels[near == 0], minlength=count) == 0
        is_enclosed[0] = False
        rises += step * is_enclosed[labels]
    return rises


def _attached(height: Array, selected: Array) -> Array:
    """A blob that touches an edge of the part, cut off at its neck; empty if much of its border is such a cut."""
    raised = (height > EDGE_SHARE * height[selected > 0].max()).view(np.uint8)
    side = min(cv2.boundingRect(selected)[2:])  # What could hold the whole box lies beyond the part's edge.
    beyond = _opened(np.pad(raised, side, "edge"), side)[side:-side, side:-side]
    inside = np.pad(raised & selected & ~beyond, 1)
    neck = NECK_SHARE * float(cv2.distanceTransform(inside, cv2.DIST_L2, 5).max())
    blob = _opened(inside, neck)[1:-1, 1:-1]
    ring = cv2.dilate(blob, np.ones((2 * SPILL + 1,) * 2, np.uint8)) > blob
    return np.asarray(blob * (raised[ring].sum() <= MOST_CUT * ring.sum() and neck >= SPILL), np.uint8)


def _opened(mask: Array, radius: float) -> Array:
    """What discs of this radius cover, that fit in the mask."""
    is_rim = cv2.distanceTransform(mask, cv2.DIST_L2, 5) <= radius
    return np.asarray((cv2.distanceTransform(is_rim.view(np.uint8), cv2.DIST_L2, 5) <= radius) & mask, np.uint8)


def _labelled(raised: Array) -> tuple[int, Array]:
    return cv2.connectedComponents(raised.view(np.uint8))


def _energies(rises: Array, least: float) -> tuple[Array, Array]:
    """Each pixel's piece, and each piece's energy."""
    count, labels = _labelled(rises > least)
    return labels, np.bincount(labels.ravel(), (rises**2 * (labels > 0)).ravel(), count + 1)


def _pieces(rises: Array) -> Array:
    labels, energies = _energies(rises, EDGE_SHARE * rises.max())
    return np.asarray((energies > LEAST_PIECE * energies.max())[labels], np.uint8)


def _line(height: Array, selected: Array) -> tuple[float, Array]:
    """A scratch that is faint beside the grain, or runs out of its box, and its energy; 0 if there is none."""
    ridges = cv2.morphologyEx(height, cv2.MORPH_TOPHAT, cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (15, 15)))
    along = np.zeros_like(height)
    for angle in np.linspace(0, np.pi, LINE_ANGLES, endpoint=False):
        end = np.rint(LINE_PIXELS // 2 * np.array([np.cos(angle), np.sin(angle)])).astype(int)
        start, stop = ((LINE_PIXELS // 2 + sign * end).tolist() for sign in (-1, 1))
        stroke = cv2.line(np.zeros((LINE_PIXELS,) * 2, np.float32), start, stop, 1)
        along = np.maximum(along, cv2.filter2D(ridges, -1, stroke / stroke.sum(), borderType=cv2.BORDER_REPLICATE))
    usual = np.median(along[selected > 0])
    grain = 1.48 * np.median(np.abs(along[selected > 0] - usual))
    rises = np.maximum(along - usual, 0) * selected
    labels, energies = _energies(rises, max(LINE_DEVIATIONS * grain, LINE_EDGE_SHARE * rises.max()))
    second, first = np.sort(energies)[-2:]
    line = (labels == energies.argmax()).view(np.uint8)
    if not first:
        return 0.0, line
    length = max(cv2.minAreaRect(cv2.findNonZero(line))[1])
    is_long = length >= LEAST_LINE_LENGTH * max(cv2.boundingRect(selected)[2:])
    is_line = is_long and line.sum() <= MOST_LINE_WIDTH * length**2 and first > LINE_DOMINANCE * second
    return float(first) * is_line, line
