import math

import cv2
import numpy as np
import pytest

import edge_ad
from edge_ad import InputError, Inspector
from edge_ad.fitting import features
from edge_ad.fitting.presets import PRESETS, fitting_tile
from edge_ad.fitting.weight_sharing import plan_sharing
from edge_ad.sources.sample_parts import draw_part
from edge_ad_export.graphs.backbone import TAPS, Convolution
from edge_ad_export.graphs.heads import Head, Subspace
from edge_ad_export.graphs.program import ProgramBuilder
from edge_ad_export.graphs.stages import Fusion, add_stages
from edge_ad_export.model_writer import model_entries
from edge_ad_export.weights import load_backbone


def draw_strip(random):
    return (128 + cv2.GaussianBlur(random.normal(0, 50, (256, 4096)), (0, 0), 1.5)).astype(np.uint8)


def boxes_hold(result, x, y):
    return any(
        x0 <= x <= x0 + width and y0 <= y <= y0 + height for x0, y0, width, height in (r.box for r in result.regions)
    )


def test_a_small_defect_is_found_anywhere_on_a_line_scan_strip(quick_fit):
    random = np.random.default_rng(0)
    model = quick_fit([draw_strip(random) for _ in range(12)], min_defect=12)
    assert model.summary["align"] == "off" and 12 <= model.summary["visible_defect"] <= 15
    inspector = Inspector(model)
    assert sum(inspector.inspect(draw_strip(random)).defective for _ in range(10)) <= 1
    for x, y in [(0, 0), (4084, 0), (0, 244), (4084, 244), (2042, 122), *random.integers(0, (4084, 244), (15, 2))]:
        frame = draw_strip(random)
        frame[y : y + 12, x : x + 12] = 40
        assert boxes_hold(inspector.inspect(frame), x + 6, y + 6)


def test_a_large_moving_part_is_aligned_finely_enough_for_a_small_defect(quick_fit, monkeypatch, move):
    monkeypatch.setattr(features, "LEAST_VIEWS", 60)
    random = np.random.default_rng(0)
    frames = [cv2.resize(draw_part(random), (1536, 1536), interpolation=cv2.INTER_CUBIC) for _ in range(16)]
    model = quick_fit(frames[:12], min_defect=12)
    assert model.summary["align"] == "shift"
    inspector = Inspector(model)
    for frame in frames[12:]:
        assert not inspector.inspect(move(frame, 40, -30, 2)).defective
        frame[760:772, 1060:1072] = 60
        assert boxes_hold(inspector.inspect(move(frame, 40, -30)), 1106, 736)


@pytest.mark.parametrize("tile_wh", [(1408, 1024), (2080, 2080), (8192, 512)])
def test_a_model_of_any_allowed_size_stays_within_64_megabytes(tile_wh):
    heads = []
    for tap, (groups, _, rank) in zip(TAPS, plan_sharing(tile_wh, PRESETS["default"], is_texture=False), strict=True):
        means, bases = np.zeros((groups.max() + 1, 64)), np.zeros((len(groups), 64, rank), np.int8)
        projection = Convolution(np.ones((64, tap.channels, 1, 1)), np.ones(64))
        heads.append(Head(Subspace(groups, means, groups, bases), projection=projection))
    dampings = np.ones((4, tile_wh[1] // 4, tile_wh[0] // 4))
    program = ProgramBuilder()
    program.given("tile", tile_wh[1], 3 * tile_wh[0]), program.given("mask", *dampings.shape[1:])
    add_stages(program, load_backbone(), heads, Fusion([1] * 4, True, dampings))
    graphs = program.build().graphs.values()
    assert sum(map(len, graphs)) + math.prod(tile_wh) / 2 < 64e6  # with the reference and the backdrop


def test_a_default_model_of_the_largest_tile_stays_within_6_megabytes(quick_fit, good_frames, tmp_path):
    largest = max((fitting_tile((width, 1000)) for width in range(100, 10_000, 50)), key=math.prod)
    frames = [cv2.resize(frame, (400, 572)) for frame in good_frames[:12]]
    model = quick_fit(frames, align="off")
    assert math.prod(model.cascade.program.tensors["tile"]) == 3 * math.prod(largest)
    model.save(tmp_path / "part.ead")
    assert (tmp_path / "part.ead").stat().st_size <= 6.1e6
    assert model_entries(edge_ad.load(tmp_path / "part.ead")) == model_entries(model)


def test_a_size_that_cannot_be_met_is_refused_or_reported(quick_fit, good_frames):
    with pytest.raises(InputError, match="min-defect of 7 or more"):
        edge_ad.fit([np.zeros((3000, 4096), np.uint8)] * 4, min_defect=2)
    model = quick_fit([frame[::2, ::2] for frame in good_frames[:6]], min_defect=1, align="off")
    assert any("may be missed, though 1 px was asked for" in note for note in model.notes)
