import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import cv2
import numpy as np
import pytest

from edge_ad import BackendError, FrameError, InputError, Inspector, draw_overlay
from edge_ad_runtime.backends.sessions import SessionBackend


def test_good_parts_pass_and_bad_ones_do_not(inspector, new_frames, bad_frames):
    assert sum(inspector.inspect(frame).defective for frame in new_frames) <= 1
    for frame in bad_frames.values():
        result = inspector.inspect(frame)
        assert (result.verdict, result.reason, result.regions[0].score) == ("defective", "anomaly", result.score)


def test_an_early_exit_skips_the_later_graphs(inspector, new_frames, bad_frames, monkeypatch):
    graphs, run = [], SessionBackend.run
    monkeypatch.setattr(SessionBackend, "run", lambda backend, name: graphs.append(name) or run(backend, name))
    seen = set()
    for frame in [*new_frames, *bad_frames.values()]:
        for all_stages in (False, True):
            graphs.clear()
            result = inspector.inspect(frame, all_stages)
            assert [name for name in graphs if "stage" in name] == [f"stage{n + 1}" for n in range(result.stages)]
            assert "turn" not in graphs or result.defective
            assert result.stages == 4 or not all_stages
            seen.add((result.verdict, result.stages))
    assert {("good", 1), ("defective", 1)} <= seen


@pytest.mark.parametrize("side", [384, 768, 1000])
def test_boxes_and_heatmap_are_in_source_pixels(inspector, new_frames, side):
    marked = cv2.circle(new_frames[0].copy(), (270, 190), 6, (40, 40, 40), cv2.FILLED)
    result = inspector.inspect(cv2.resize(marked, (side, side), interpolation=cv2.INTER_CUBIC))
    centre = np.array([270, 190]) * side / 384
    x, y, width, height = result.regions[0].box
    assert (x + width / 2, y + height / 2) == pytest.approx(centre, abs=side / 40)
    assert result.heatmap().shape == (side, side)
    assert cv2.minMaxLoc(result.heatmap())[3] == pytest.approx(centre, abs=side / 40)
    assert result.score == pytest.approx(inspector.inspect(marked).score, rel=0.1)  # resampling sharpens the mark


def test_the_threshold_moves_the_verdict_and_the_exits(model, inspector, new_frames, bad_frames):
    with Inspector(model, threshold=0.3) as strict, Inspector(model, threshold=50) as lax:
        assert all(strict.inspect(frame).defective for frame in new_frames)
        result = lax.inspect(bad_frames["chip"])
        assert (result.defective, result.stages, result.regions) == (False, 1, [])
        assert result.score == inspector.inspect(bad_frames["chip"]).score
        assert lax.inspect(np.zeros((384, 384), np.uint8)).defective
    for threshold in (0, -1, float("nan"), float("inf")):
        with pytest.raises(InputError):
            Inspector(model, threshold=threshold)


def test_views_give_the_same_result_and_stay_unchanged(inspector, bad_frames):
    frame = bad_frames["scratch"]
    views = [
        np.pad(frame, ((3, 3), (5, 5), (0, 0)))[3:-3, 5:-5],
        np.repeat(frame, 2, axis=1)[:, ::2],
        frame[::-1, :, ::-1].copy()[::-1, :, ::-1],
        np.asfortranarray(frame),
        (frame.astype(np.uint16) << 8).astype(">u2"),
    ]
    for view in views:
        before = view.copy()
        view.flags.writeable = False
        result = inspector.inspect(view)
        assert result.score == inspector.inspect(frame).score
        assert draw_overlay(view, result).shape == frame.shape
        np.testing.assert_array_equal(view, before)
    assert inspector.inspect(frame[..., :1]).score == inspector.inspect(frame[..., 0].copy()).score


@pytest.mark.parametrize(
    ("frame", "cause"),
    [
        (None, "NumPy array"),
        (np.zeros((384, 384, 3), np.float32), "float32"),
        (np.zeros((384, 384), np.int16), "int16"),
        (np.zeros((3, 384, 384), np.uint8), "channels"),
        (np.zeros((0, 0, 3), np.uint8), "empty"),
        (np.zeros((384, 512), np.uint8), "512 x 384, a shape unlike"),
        (np.zeros((16, 16), np.uint8), "too small"),
        (np.broadcast_to(np.uint8(0), (20000, 20000)), "100 megapixels"),
    ],
)
def test_a_wrong_frame_is_an_error_and_the_next_is_judged(inspector, bad_frames, frame, cause):
    with pytest.raises(FrameError, match=cause):
        inspector.inspect(frame)
    assert inspector.inspect(bad_frames["chip"]).defective


def spoil(monkeypatch, graph, tensor, place, value):
    run = SessionBackend.run

    def spoiled(backend, name):
        if name == graph:
            backend.read(tensor).reshape(-1)[place] = value
        run(backend, name)

    monkeypatch.setattr(SessionBackend, "run", spoiled)


@pytest.mark.parametrize(("low", "high"), [(0, 0), (255, 255), (0, 8), (120, 220)])
def test_a_blank_frame_is_never_good_whatever_the_cascade_says(inspector, monkeypatch, low, high):
    spoil(monkeypatch, "verdict", "scores", ..., 0)
    light = np.linspace(low, high, 384) + np.random.default_rng(0).normal(0, 2 * (low < high), (384, 384))
    result = inspector.inspect(light.clip(0, 255).astype(np.uint8))
    assert (result.defective, result.reason, result.regions[0].box) == (True, "blank", (0, 0, 384, 384))
    assert result.score > 1


@pytest.mark.parametrize("place", [0, 1, 1000, -1])
@pytest.mark.parametrize(("graph", "tensor"), [("verdict", "scores"), ("stage2", "map1")])
def test_a_score_that_is_not_finite_is_an_error(inspector, new_frames, monkeypatch, graph, tensor, place):
    spoil(monkeypatch, graph, tensor, place, np.nan)
    with pytest.raises(BackendError, match="not finite"):
        inspector.inspect(new_frames[0], all_stages=True)


@pytest.mark.parametrize(
    ("tensor", "place"), [("measures", 0), ("measures", 3), ("pose", 0), ("pose", 3), ("tints", 9)]
)
def test_a_measure_that_is_not_finite_passes_no_part(inspector, new_frames, monkeypatch, tensor, place):
    assert not inspector.inspect(new_frames[0]).defective
    spoil(monkeypatch, "verdict", tensor, place, np.nan)
    with suppress(BackendError):
        assert inspector.inspect(new_frames[0]).defective


def test_the_verdict_turns_exactly_at_the_threshold(model, new_frames):
    score = Inspector(model).inspect(new_frames[0], all_stages=True).score
    for threshold, is_bad in ((score, False), (np.nextafter(score, 0), True), (1e300, False), (1e-300, True)):
        assert Inspector(model, threshold=threshold).inspect(new_frames[0], all_stages=True).defective == is_bad
    assert Inspector(model, threshold=7.3).inspect(0 * new_frames[0]).score >= 2 * 7.3


def test_a_named_backend_is_never_replaced_and_a_closed_one_judges_nothing(model, new_frames):
    with pytest.raises(BackendError, match="'opencl' is not available"):
        Inspector(model, backend="opencl")
    with pytest.raises(BackendError):  # Where there is a GPU, there are no engines.
        Inspector(model, backend="tensorrt")
    with Inspector(model, backend="cpu") as closed:
        pass
    with pytest.raises(BackendError, match="closed"):
        closed.inspect(new_frames[0])


@pytest.mark.parametrize("shared", [False, True])
def test_threads_give_the_results_of_one(model, inspector, new_frames, bad_frames, shared):
    frames = [*new_frames[:6], *bad_frames.values()]

    def heatmaps(own):
        results = [own.inspect(frame) for frame in frames]
        return [result.heatmap() for result in results]

    expected = [inspector.inspect(frame).heatmap() for frame in frames]
    with ThreadPoolExecutor(3) as pool:
        for found in pool.map(lambda _: heatmaps(inspector if shared else Inspector(model, threads=1)), range(3)):
            np.testing.assert_allclose(found, expected, rtol=1e-4)


def test_inspecting_loads_only_the_runtime_and_reports_to_no_one(model_path, tmp_path):
    program = (
        "import sys, numpy; sys.addaudithook(lambda event, _: event.startswith('socket.') and sys.exit(event));"
        "from edge_ad import Inspector;"
        "Inspector(sys.argv[1]).inspect(numpy.zeros((384, 384), 'uint8')); print(*sys.modules)"
    )
    settings = {"HOME": str(tmp_path), "PATH": os.environ["PATH"], "PYTHONPATH": os.environ.get("PYTHONPATH", "")}
    loaded = set(subprocess.check_output([sys.executable, "-c", program, model_path], text=True, env=settings).split())
    assert not any(tmp_path.iterdir())  # ONNX Runtime's telemetry would keep a device's identifier and its queue there.
    assert "onnxruntime" in loaded
    assert not loaded & {"edge_ad_export", "huggingface_hub", "onnx", "safetensors", "scipy", "torch", "tqdm", "jinja2"}


def test_a_setting_cannot_be_assigned_in_vain(model_path):
    with Inspector(model_path, threshold=1.5) as inspector:
        for name, value in {"threshold": 0.1, "backend": "cuda", "threads": 1}.items():
            with pytest.raises(AttributeError, match=f"open another.*{name}="):
                setattr(inspector, name, value)
        assert inspector.threshold == 1.5
