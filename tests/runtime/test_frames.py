from dataclasses import replace

import cv2
import numpy as np
import pytest

from edge_ad import Inspector, Model
from edge_ad.fitting.presets import PRESETS
from edge_ad_export.cascade import Look, build_cascade
from edge_ad_export.graphs.filters import block_means
from edge_ad_export.graphs.stages import add_stage
from edge_ad_export.preparation import MOST_LINEAR_RATIO, Preparation
from edge_ad_runtime.frames import FrameFormat
from edge_ad_runtime.pixels import resize, to_8_bits
from edge_ad_runtime.program import Exits


def preparation_for(frame_wh, preset="default"):
    scaled_wh, tile_wh = PRESETS[preset].sizes(frame_wh)
    return Preparation(FrameFormat(frame_wh, (0.01, 100), 0, 16, scaled_wh), tile_wh)


@pytest.mark.parametrize("bits", [8, 10, 12, 14, 16])
def test_every_16_bit_value_is_shifted_and_saturated(bits):
    values = np.arange(2**16, dtype=np.uint16).reshape(256, 256)
    np.testing.assert_array_equal(to_8_bits(values, bits), np.minimum(values >> (bits - 8), 255))


@pytest.mark.parametrize("side", [300, 512, 640, 1000, 1023, 1024, 2048])
@pytest.mark.parametrize("linear_up_to", [0, MOST_LINEAR_RATIO])
def test_scaling_is_an_area_resize(good_frames, side, linear_up_to):
    frame = cv2.resize(good_frames[0], (side, side))
    expected = cv2.resize(frame, (256, 256), interpolation=cv2.INTER_AREA)
    scaled = replace(preparation_for((side, side)).frames, linear_up_to=linear_up_to).scale(frame)
    assert cv2.absdiff(scaled, expected).mean() < 0.5


def test_the_quick_resize_passes_over_no_hairline():
    for side in np.random.default_rng(0).integers(128, 700, 40).tolist():
        for column in range(side // 3, side // 3 + 12):
            frame = np.zeros((side, side), np.float32)
            frame[:, column] = 1
            assert resize(frame, (64, 64), MOST_LINEAR_RATIO)[32].sum() * side / 64 > 0.93


def test_the_tile_keeps_the_frames_shape_at_a_fixed_cost():
    for aspect in np.geomspace(1 / 16, 16, 41):
        width, height = preparation_for((round(1000 * aspect), 1000)).tile_wh
        assert width % 32 == height % 32 == 0
        assert width / height == pytest.approx(aspect, rel=0.15)
        assert 0.55 < width * height / 256**2 <= 1.1


@pytest.mark.parametrize("preset", PRESETS)
def test_a_mark_comes_back_where_it_was(preset):
    def add_brightness(program):
        add_stage(program, 1, block_means(program["tile"], 4, 12), None)

    random = np.random.default_rng(0)
    for _ in range(15):
        width, height = random.integers(300, 1500, 2).tolist()
        x, y = (random.uniform(0.2, 0.7, 2) * (width, height)).astype(int)
        mark = np.zeros((height, width), np.uint8)
        mark[y : y + 60, x : x + 60] = 255
        look = Look(preparation_for((width, height), preset), add_brightness, *[(Exits(127, 1, 1),)] * 2)
        result = Inspector(Model(build_cascade([look])), "cpu").inspect(mark)
        heatmap = result.heatmap()
        moments = cv2.moments(heatmap)
        centre = moments["m10"] / moments["m00"], moments["m01"] / moments["m00"]
        assert centre == pytest.approx((x + 29.5, y + 29.5), abs=2)
        (region,) = result.regions
        left, top, box_width, box_height = region.box
        assert (left + box_width / 2, top + box_height / 2) == pytest.approx((x + 30, y + 30), abs=24)  # one map pixel
        assert 25 < min(box_width, box_height) <= max(box_width, box_height) < 110
