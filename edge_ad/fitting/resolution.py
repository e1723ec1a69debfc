"""Choose the working resolution, and spend the tile's pixels on the part."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np

from edge_ad_export.geometry import LEAST_SIDE, Canvas, Match, pose_matrix, seen_in_edge_map
from edge_ad_export.graphs.locator import edge_map
from edge_ad_export.graphs.program import compiled
from edge_ad_export.preparation import DEFECT_PIXELS, MAX_TILE_PIXELS, MAX_TILE_SIDE, Alignment, Preparation
from edge_ad_runtime.aliases import Array, Size
from edge_ad_runtime.errors import InputError
from edge_ad_runtime.pixels import resize, resize_matrix, size_of, warp_affine
from edge_ad_runtime.placement import Axis

from .alignment import MOST_AVERAGED, Reference, learn_reference, sound, tolerances
from .augmentation import bump_shift
from .presets import TILE_PIXELS, TILE_STEP, fitting_tile
from .roi import Roi

GUIDE_STRIDE = 4  # tile pixels per pixel of the alignment's reference
MOST_OVERSAMPLING = 2.2  # Linear sampling blurs a picture of the tile's own detail, and aliases one far finer.
MIRRORED_RIM = 12  # tile pixels; the network sees a small defect poorly at the very edge of its input
MOST_ZOOM = 2.0  # on the part, over a tile that shows the whole frame evenly ...
LEAST_ZOOM = 0.87
LEAST_MARGIN_ZOOM = 1 / 3  # ... and on the background
MOST_SQUEEZE = 4.0  # the part's zoom over the background's
LEAST_MARGIN_SHARE = 0.15  # A narrower background is not worth squeezing.
TILE_ALLOWANCE = 1.02  # An aligned tile may pass the usual area by rounding alone: locating already costs time.
PLAIN_DETAIL = 1.5  # grey levels: what an outline of about eight leaves in a high-pass picture
LEAST_OBJECT_CONTRAST = 12  # grey levels between a part and what lies around it ...
LEAST_SOLID_SHARE = 0.35  # ... over this share of its outline's hull, in one piece, ...
LEAST_OBJECT_SHARE = 0.03  # ... and of the frame. Anything smaller may as well be a logo.
LEAST_KNOWN_SHARE = 0.02
PART_PADDING = 1.5  # reference pixels


@dataclass(frozen=True, eq=False)
class Framer:
    """Makes the Preparations that are possible for one set of frames."""

    base: Preparation  # holds the frames' format and crop
    roi: Roi | None
    min_defect: float | None
    shared_wh: Size | None = None  # the scaled frame, where several looks must have the same

    @property
    def crop_wh(self) -> Size:
        return self.base.frames.crop_box(self.base.frames.frame_wh)[2:]

    @property
    def step(self) -> float:
        """Source pixels per tile pixel, on a tile that shows the frame evenly."""
        return min(math.sqrt(math.prod(self.crop_wh) / TILE_PIXELS), self._coarsest_step)

    def unaligned(self) -> Preparation:
        tile_wh = fitting_tile(self.crop_wh)
        if max(np.divide(self.crop_wh, tile_wh)) <= self._coarsest_step:
            return self._preparation(tile_wh, tile_wh)
        width, height = (math.ceil(side / self.step) for side in self.crop_wh)
        tile_wh = _whole_steps(width + 2 * MIRRORED_RIM), _whole_steps(height + 2 * MIRRORED_RIM)
        return self._preparation((width, height), tile_wh, mirrored=True)

    def shared(self) -> "Framer":
        return replace(self, shared_wh=self._sampled_wh(self.step))

    def thumbnails(self) -> Preparation:
        return self._preparation((TILE_STEP, TILE_STEP), (TILE_STEP, TILE_STEP))

    def pictures(self) -> Preparation:
        """What makes the pictures that alignment is learned from. The ROI is cropped to, but not blacked out."""
        return replace(self.base, frames=replace(self.base.frames, scaled_wh=self._sampled_wh(self.step), roi=None))

    def reference(self, pictures: Sequence[Array], mode: str) -> Reference | None:
        """None if the frames or the ROI are too narrow to align."""
        guide_wh, masked = self._guide_wh(), self._preparation(self._sampled_wh(self.step), self.base.tile_wh)
        seen = seen_in_edge_map(masked.frames.roi, guide_wh)
        if min(guide_wh) < LEAST_SIDE or seen.sum() < LEAST_SIDE**2:
            return None
        edges_of = compiled(edge_map, (*guide_wh[::-1], 3))
        return learn_reference(
            [edges_of(resize(masked.frames.shrink(each), guide_wh)) for each in pictures], seen, mode
        )

    def aligned(self, reference: Reference, pictures: Sequence[Array], squeeze: bool) -> Preparation:
        source_pixel = reference.edges.shape[1] / self.crop_wh[0]  # in the reference's pixels, as all lengths here
        even = self.step * source_pixel
        coarsest = min(even / LEAST_ZOOM, self._coarsest_step * source_pixel)
        budget = TILE_ALLOWANCE * reference.edges.size / even**2
        parts: list[tuple[Array | None, float]] = [(None, even)]
        if squeeze and self.roi is None and self.min_defect is None:
            in_any, in_all, mean = _detail(reference, pictures)
            if is_object(in_all, mean):
                # A busy background is squeezed only if the part moves so far over it that the tile would have to grow.
                parts = [(in_any, max(even / MOST_ZOOM, min(even, source_pixel))), (in_all, even)]
        for part, finest in parts:
            angle = _lying_flat(part) if part is not None and reference.mode == "rotate" else 0.0
            canvas = _plan_canvas(reference, angle, part, np.geomspace(finest, coarsest, 40), even, budget)
            if math.prod(canvas.tile_wh) <= 1.1 * budget:
                break
        limits = tolerances(reference.matches, bump_shift(self.base, size_of(reference.edges)))
        known = _known(reference, angle, canvas)
        alignment = Alignment(reference.edges, reference.pivot_xy, reference.turns, angle, canvas, known, **limits)
        scaled_wh = self._sampled_wh(canvas.columns.step / source_pixel)
        return replace(self._preparation(scaled_wh, canvas.tile_wh), alignment=alignment, resized_wh=None)

    @property
    def _coarsest_step(self) -> float:
        """A frame is not enlarged for a small defect: that would add no detail."""
        return math.inf if self.min_defect is None else max(self.min_defect / DEFECT_PIXELS, 1)

    def _preparation(self, scaled_wh: Size, tile_wh: Size, mirrored: bool = False) -> Preparation:
        excess = max(math.sqrt(math.prod(tile_wh) / MAX_TILE_PIXELS), max(tile_wh) / MAX_TILE_SIDE)
        if excess > 1:
            least = math.ceil(1.03 * excess * self.step * DEFECT_PIXELS)
            raise InputError(
                "such small defects need a network input of {} x {}, which is too large; ".format(*tile_wh)
                + f"give a min-defect of {least} or more, or a smaller region of interest"
            )
        scaled_wh, resized_wh = (self.shared_wh, scaled_wh) if self.shared_wh else (scaled_wh, None)
        frames = replace(self.base.frames, scaled_wh=scaled_wh, roi=self.roi.scaled(scaled_wh) if self.roi else None)
        return replace(self.base, frames=frames, tile_wh=tile_wh, mirrored=mirrored, resized_wh=resized_wh)

    def _sampled_wh(self, step: float) -> Size:
        """The frame, halved until a tile of this step can be sampled from it in one pass."""
        width, height = self.crop_wh
        while step >= MOST_OVERSAMPLING and min(width, height) >= 2:
            width, height, step = width // 2, height // 2, step / 2
        return width, height

    def _guide_wh(self) -> Size:
        """Of the sizes near a quarter of the tile's, the one truest to the frame's shape: a turn must not shear."""
        width, height = self.crop_wh
        near = round(min(width, height) / self.step / GUIDE_STRIDE)
        sizes = [
            (side * width / min(width, height), side * height / min(width, height))
            for side in (near, near - 1, near + 1)
        ]
        best = min(sizes, key=lambda size: round(abs(max(size) - round(max(size))), 1))
        return round(best[0]), round(best[1])


def _whole_steps(length: float) -> int:
    return TILE_STEP * max(math.ceil(length / TILE_STEP - 1e-6), 1)


def _detail(reference: Reference, pictures: Sequence[Array]) -> tuple[Array, Array, Array]:
    """Where aligned frames are not plain; where their mean is not, which leaves what moves with the part; that mean.

    A soft shadow is plain.
    """
    size_wh = size_of(reference.edges)
    fine_wh = 2 * size_wh[0], 2 * size_wh[1]
    details, aligned = [], []
    for picture, match in zip(pictures[:MOST_AVERAGED], reference.matches, strict=False):
        fine = resize(picture, fine_wh).astype(np.float32)
        pose = (
            resize_matrix(size_wh, fine_wh) @ pose_matrix(match, reference.pivot_xy) @ resize_matrix(fine_wh, size_wh)
        )
        details.append(warp_affine(fine - cv2.GaussianBlur(fine, (0, 0), 1.2), pose, fine_wh))
        aligned.append(warp_affine(fine, pose, fine_wh, cv2.BORDER_REPLICATE))

    def marked(detail: Array) -> Array:
        level = resize(detail.max(axis=2), size_wh)
        return np.asarray(level > min(PLAIN_DETAIL, 0.15 * level.max()))

    return marked(np.abs(details).mean(axis=0)), marked(np.abs(np.mean(details, axis=0))), np.mean(aligned, axis=0)


def is_object(detail: Array, picture: Array) -> bool:
    """Whether the detail outlines one solid thing on a background. Print or holes on a plain surface do not."""
    if not detail.any():
        return False
    outline = cv2.convexHull(cv2.findNonZero(resize(detail * np.uint8(255), size_of(picture))))
    hull = cv2.fillConvexPoly(np.zeros(picture.shape[:2], np.uint8), outline, (1,))
    around = cv2.dilate(hull, np.ones((5, 5), np.uint8)) > hull
    if not around.any():
        return True
    differs = np.abs(picture - np.median(picture[around], axis=0)).max(axis=2) > LEAST_OBJECT_CONTRAST
    areas = cv2.connectedComponentsWithStats(differs * hull)[2][1:, cv2.CC_STAT_AREA]
    return bool(areas.max(initial=0) > max(LEAST_SOLID_SHARE * hull.sum(), LEAST_OBJECT_SHARE * hull.size))


def _known(reference: Reference, angle: float, canvas: Canvas) -> Array:
    """255 where enough training frames reach for the model to learn what belongs there."""
    matches = sound(reference.matches)
    grid = np.stack(np.meshgrid(*canvas.centres()), axis=-1).astype(np.float32)
    count, far_corner = np.zeros(grid.shape[:2], np.uint16), np.subtract(size_of(reference.edges), 0.5)
    for match in matches:
        pose = pose_matrix(match._replace(angle=match.angle + angle), reference.pivot_xy)
        count += cv2.inRange(cv2.transform(grid, pose[:2]), np.full(2, -0.5), far_corner) > 0
    return np.asarray((count > LEAST_KNOWN_SHARE * len(matches)) * np.uint8(255))


def _lying_flat(part: Array) -> float:
    """The canvas angle at which the part's box is smallest."""
    points = np.argwhere(part)[:, ::-1]

    def box_area(angle: int) -> float:
        return float(np.ptp(points @ pose_matrix(Match(0, 0, angle), (0, 0))[:2, :2], axis=0).prod())

    return float(min(sorted(range(-45, 46), key=abs), key=box_area)) if len(points) else 0.0


def _plan_canvas(
    reference: Reference, angle: float, part: Array | None, steps: Array, even: float, budget: float
) -> Canvas:
    """The finest canvas within the budget, or else the coarsest, that holds all that the training frames showed."""

    def bounds(points: Array, matches: Sequence[Match]) -> Array:
        """Axes x (least, most) of the points on the canvas."""
        poses = (pose_matrix(match._replace(angle=match.angle + angle), reference.pivot_xy) for match in matches)
        placed = np.hstack([np.linalg.inv(pose)[:2] @ np.vstack([points.T, np.ones(len(points))]) for pose in poses])
        return np.stack([placed.min(axis=1), placed.max(axis=1)], axis=1)

    corners = np.array([(0, 0), (0, 1), (1, 0), (1, 1)]) * size_of(reference.edges) - 0.5
    cores = spans = bounds(corners, sound(reference.matches))
    if part is not None and part.any():
        box = bounds(np.argwhere(part)[:, ::-1], [Match(0, 0, 0)]) + np.array([-PART_PADDING, PART_PADDING])
        box = box.clip(spans[:, :1], spans[:, 1:])
        cores = np.where(np.diff(box) < (1 - LEAST_MARGIN_SHARE) * np.diff(spans), box, spans)
    for step in steps:
        margin_step = min(MOST_SQUEEZE * step, even / LEAST_MARGIN_ZOOM)
        canvas = Canvas(*(_plan_axis(span, core, step, margin_step) for span, core in zip(spans, cores, strict=True)))
        if math.prod(canvas.tile_wh) <= budget:
            break
    return canvas


def _plan_axis(span: Array, core: Array, step: float, margin_step: float) -> Axis:
    (start, end), (core_start, core_end) = span.tolist(), core.tolist()
    core_pixels, margin = (core_end - core_start) / float(step), (end - start) - (core_end - core_start)
    side = _whole_steps(core_pixels + margin / margin_step)
    if side * step >= end - start - 1e-4:
        middle, half = (start + end) / 2, side * float(step) / 2
        return Axis((0.0, float(side)), (middle - half, middle + half))
    before = (side - core_pixels) * (core_start - start) / margin
    return Axis((0.0, before, min(before + core_pixels, float(side)), float(side)), (start, core_start, core_end, end))
