"""The graphs' image operations against OpenCV and SciPy, on both sides of the size where they change their way."""

import cv2
import numpy as np
import pytest
import scipy.signal

from edge_ad_export.graphs import filters
from edge_ad_export.graphs.locator import edge_map
from edge_ad_export.graphs.program import compiled
from edge_ad_runtime.pixels import resize

SHAPES = [(9, 13), (64, 31), (20, 151), (140, 129)]


def picture(*shape):
    return np.random.default_rng(0).integers(0, 256, shape, np.uint8)


@pytest.mark.parametrize("shape", SHAPES)
def test_the_edge_map_and_its_pyramid(shape):
    image = picture(*shape, 3)
    slopes = (cv2.Sobel(image, cv2.CV_32F, *way, borderType=cv2.BORDER_REPLICATE) for way in ((1, 0), (0, 1)))
    expected = cv2.GaussianBlur(sum(each**2 for each in slopes).sum(axis=2) ** 0.25, (3, 3), 0)
    np.testing.assert_allclose(compiled(edge_map, image.shape)(image), expected, rtol=1e-4)
    np.testing.assert_allclose(compiled(filters.pyr_down, shape)(expected), cv2.pyrDown(expected), rtol=1e-4)


@pytest.mark.parametrize(("shape", "padded"), [((9, 13), (18, 27)), ((23, 8), (45, 16)), ((32, 32), (64, 64))])
def test_cross_correlation_at_every_shift(shape, padded):
    image, *patterns = np.random.default_rng(0).normal(size=(3, *shape))
    found = compiled(lambda tensor: filters.cross_correlation(tensor, np.array(patterns), padded), shape)(image)
    for each, pattern in zip(found, patterns, strict=True):
        centred = np.roll(each, np.subtract(shape, 1), (0, 1))[: 2 * shape[0] - 1, : 2 * shape[1] - 1]
        np.testing.assert_allclose(centred / np.prod(padded), scipy.signal.correlate(image, pattern), atol=2e-3)


def test_circular_correlation_peaks_at_the_turn():
    rings = np.random.default_rng(0).normal(size=(5, 36))
    correlate = compiled(filters.circular_correlation, rings.shape, rings.shape)
    assert [correlate(np.roll(rings, turn, axis=1), rings).argmax() for turn in (0, 7, 35)] == [0, 7, 35]


@pytest.mark.parametrize("size_wh", [(150, 100), (37, 25), (64, 44), (90, 61), (330, 220)])
@pytest.mark.parametrize("linear_up_to", [0, 2.5])
def test_resizing_gives_the_drivers_pixels(size_wh, linear_up_to):
    image = picture(200, 300, 3)
    found = compiled(lambda planes: filters.resize(planes, size_wh, linear_up_to), (3, 200, 300))(
        image.transpose(2, 0, 1)
    )
    assert np.abs(found.transpose(1, 2, 0) - resize(image, size_wh, linear_up_to)).max() <= 1
