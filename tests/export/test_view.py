"""The graphs that lay a frame on the tile and check it, against literal NumPy and OpenCV."""

from dataclasses import replace

import cv2
import numpy as np
import pytest

from edge_ad.fitting.views import Viewer
from edge_ad_export.geometry import Canvas, Match, pose_matrix
from edge_ad_export.preparation import Alignment, Appearance, Preparation
from edge_ad_runtime.frames import FrameFormat
from edge_ad_runtime.pixels import remap, resize_matrix
from edge_ad_runtime.placement import Axis

CANVAS = Canvas(Axis((0, 10, 86, 96), (-12, 5, 33, 50)), Axis((0, 64), (-2, 31)))


def plain(scaled_wh, tile_wh=None, roi=None, **options):
    return Preparation(FrameFormat(scaled_wh, (0.1, 10), 0, 8, scaled_wh, roi=roi), tile_wh or scaled_wh, **options)


def appearance(backdrop):
    return Appearance(backdrop, (0.5, 2), 0.5, np.full((len(backdrop) // 4, backdrop.shape[1] // 4, 3), 0.1, "f"))


@pytest.mark.parametrize("hidden", ["nothing", "a rim", "a hole", "an roi"])
def test_the_tile_shows_the_frame_wherever_it_may_and_the_usual_picture_elsewhere(hidden):
    random, known = np.random.default_rng(0), np.full((64, 96), 255, np.uint8)
    if hidden == "a rim":
        known[:3], known[:, :5], known[20:, -9:] = 0, 0, 0
    known[30:40, 40:50] *= hidden != "a hole"
    roi = cv2.circle(np.zeros((120, 160), np.uint8), (80, 60), 55, 255, -1) if hidden == "an roi" else None
    alignment = Alignment(np.ones((30, 40), "f"), (18, 16), True, 20, CANVAS, known, *[(-9, 9)] * 3, 0, 0)
    usual = replace(appearance(np.full((16, 24, 3), 100, np.uint8)), gain_range=(1.5, 1.5))
    viewer = Viewer(plain((160, 120), (96, 64), roi, alignment=alignment, appearance=usual))
    scaled, grid = random.integers(0, 100, (120, 160, 3), np.uint8), np.dstack(np.meshgrid(*CANVAS.centres()))
    for pose in [(0, 0, -20), (0, 0, 70), (90, 0, 0), *random.uniform((-15, -15, -180), (15, 15, 180), (30, 3))]:
        matrix = resize_matrix((40, 30), (160, 120)) @ pose_matrix(Match(*pose[:2], pose[2] + 20), (18, 16))
        places = cv2.transform(grid, matrix[:2]).astype(np.float32)
        inside = (np.abs(places - (79.5, 59.5)) <= (80, 60)).all(axis=2) & (known > 0)
        inside &= roi is None or remap(roi, places) == 255
        view = viewer.view(scaled, Match(*pose))
        wrong = np.abs(view.tile - np.where(inside[..., None], remap(scaled, places), 150)).max(axis=2) > 4
        assert wrong.sum() <= 2  # Rounding may decide a pixel on the very edge.
        np.testing.assert_allclose(view.cover, inside.reshape(16, 4, 24, 4).mean(axis=(1, 3)), atol=1.01 / 16)
        assert np.array_equal(view.mask > 0, view.cover > 0.03) and set(view.mask[:, :2].ravel()) <= {
            0,
            np.float32(2 / 3),
        }


@pytest.mark.parametrize("scaled_wh", [(71, 40), (96, 5), (95, 63)])
def test_a_mirrored_frame_is_opencvs_and_its_rim_does_not_count(scaled_wh):
    scaled = np.random.default_rng(0).integers(0, 256, (*scaled_wh[::-1], 3), np.uint8)
    (left, right), (top, bottom) = ((spare // 2, spare - spare // 2) for spare in np.subtract((96, 64), scaled_wh))
    view = Viewer(plain(scaled_wh, (96, 64), mirrored=True)).view(scaled, None)
    np.testing.assert_array_equal(
        view.tile, cv2.copyMakeBorder(scaled, top, bottom, left, right, cv2.BORDER_REFLECT_101)
    )
    frame = np.pad(np.ones(scaled_wh[::-1]), ((top, bottom), (left, right)))
    np.testing.assert_array_equal(view.mask, frame.reshape(16, 4, 24, 4).max(axis=(1, 3)))


def test_the_sampled_contrast_is_near_that_of_every_pixel(good_frames):
    random, viewer = np.random.default_rng(0), Viewer(plain((256, 256)))
    weaves = [128 + 50 * np.outer(*[np.cos(2 * np.pi * np.arange(256) / period)] * 2) for period in (2, 3, 5, 6, 8)]
    noise = [random.normal(100, deviation, (256, 256)) for deviation in (1, 20)]
    for picture in (cv2.resize(good_frames[0], (256, 256))[..., 0], *weaves, *noise):
        frame = np.dstack([picture.astype(np.uint8)] * 3)
        exact = np.sqrt(np.mean((frame - cv2.blur(frame.astype(float), (15, 15))) ** 2))
        assert 0.75 < viewer.view(frame, None).contrast / exact < 1.4  # The limit lies at a third.


@pytest.mark.parametrize("band", [256, 9])
def test_uneven_light_is_not_detail_and_a_thin_roi_has_some(band):
    y, x = np.mgrid[:256, :256]
    roi = np.uint8(255) * (np.abs(y - 128) < band)
    viewer, spot = Viewer(plain((256, 256), roi=roi)), 220 * np.exp(-((x - 100) ** 2 + (y - 90) ** 2) / (2 * 70**2))
    for picture, least, most in ((spot, 0, 0.8), (np.random.default_rng(0).normal(100, 10, roi.shape), 9, 12)):
        assert least < viewer.view(np.dstack([picture.astype(np.uint8) & roi] * 3), None).contrast < most


def test_exposure_is_divided_out_before_colours_are_compared():
    blocks = np.random.default_rng(0).integers(60, 160, (4, 6, 3), np.uint8)
    frame = blocks.repeat(16, axis=0).repeat(16, axis=1)
    viewer = Viewer(plain((96, 64), appearance=appearance(frame[::4, ::4])))
    brighter = viewer.view(cv2.convertScaleAbs(frame, alpha=1.4), None)
    assert (brighter.gain, brighter.presence, brighter.reason) == (
        pytest.approx(1.4, abs=0.01),
        pytest.approx(1, abs=1e-3),
        None,
    )
    assert np.abs(brighter.tints).max() < 0.01
    assert viewer.view((frame * (0.7, 1, 1)).astype(np.uint8), None).reason == "colour"
    assert viewer.view(frame[::-1, ::-1], None).reason == "missing"
    assert viewer.view(0 * frame, None).reason == "blank"
