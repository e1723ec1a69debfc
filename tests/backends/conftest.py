import sys
from functools import partial

import numpy as np
import onnxruntime
import pytest

import edge_ad
from edge_ad.fitting.pca import group_cells
from edge_ad_export.cascade import Look, build_cascade
from edge_ad_export.graphs.backbone import TAPS, Backbone, Convolution
from edge_ad_export.graphs.heads import Head, Subspace, round_directions
from edge_ad_export.graphs.stages import Fusion, add_stages
from edge_ad_export.preparation import Preparation
from edge_ad_export.weights import _layers
from edge_ad_runtime.backends import choice, cuda, sessions
from edge_ad_runtime.driver import Driver
from edge_ad_runtime.frames import FrameFormat
from edge_ad_runtime.gpu.discovery import Gpu
from edge_ad_runtime.program import Exits

TILE_WH = (96, 64)


@pytest.fixture(scope="session")
def noisy_frames():
    """Ever noisier, so that they leave the small model at different stages."""
    random = np.random.default_rng(0)
    shape = (*TILE_WH[::-1], 3)
    return [random.normal(120, noise, shape).clip(0, 255).astype(np.uint8) for noise in (2, 10, 20, 30, 40, 55, 120)]


@pytest.fixture(scope="session")
def small_model(noisy_frames):
    """A cascade of random weights. It takes no download and no fitting."""
    random = np.random.default_rng(0)

    def normal(deviation, shape):
        return random.normal(0, deviation, shape).astype(np.float32)

    layers = {
        layer.name: Convolution(
            normal(1.2 / np.sqrt(np.prod(layer.shape[1:])), layer.shape), normal(0.01, layer.shape[0])
        )
        for layer in _layers()
    }
    heads = []
    for tap in TAPS:
        groups = group_cells(tap.grid_hw(TILE_WH), 2)
        bases = np.array([np.linalg.qr(normal(1, (tap.channels, 8)))[0] for _ in groups])
        means = normal(0.01, (groups.max() + 1, tap.channels))
        heads.append(Head(Subspace(groups, means, groups, round_directions(bases))))
    stages = partial(add_stages, backbone=Backbone(layers), heads=heads, fusion=Fusion(averages=True))
    preparation = Preparation(FrameFormat(TILE_WH, (1.0, 2.0), 0, 8, TILE_WH), TILE_WH, blank_contrast=0.1)
    cascade = build_cascade([Look(preparation, stages, *[(Exits(1, 1, 1),) * 4] * 2)])
    driver = Driver(cascade.program, sessions.SessionBackend(cascade.program, 1))
    driver.load("scaled", noisy_frames[3])
    driver.run()
    peaks = [float(driver.backend.read(f"map{number}").max()) for number in range(1, 5)]
    exits = tuple(Exits(1.08 * peak, 1 / by, by) for peak, by in zip(peaks, (1.6, 1.3, 1.15, 1.0), strict=True))
    return edge_ad.Model(build_cascade([Look(preparation, stages, exits, exits)]))


@pytest.fixture
def small_path(small_model, tmp_path):
    small_model.save(tmp_path / "small.ead")
    return tmp_path / "small.ead"


@pytest.fixture(autouse=True)
def no_engines_yet(tmp_path, monkeypatch):
    monkeypatch.setenv("EDGE_AD_CACHE", str(tmp_path / "cache"))


@pytest.fixture
def same_as_cpu(small_model, noisy_frames):
    def compare(inspector, tolerance):
        with edge_ad.Inspector(small_model, "cpu") as on_cpu:
            expected = [on_cpu.inspect(frame) for frame in noisy_frames]
        assert len({result.stages for result in expected}) > 2 and len({result.verdict for result in expected}) == 2
        results = [inspector.inspect(frame) for frame in noisy_frames]
        for result, reference in zip(results, expected, strict=True):
            assert (result.verdict, result.stages) == (reference.verdict, reference.stages)
            assert result.backend == inspector.backend
            assert result.score == pytest.approx(reference.score, rel=tolerance)
            np.testing.assert_allclose(result.heatmap(), reference.heatmap(), atol=tolerance * reference.score)

    return compare


@pytest.fixture
def install_tensorrt(gpu, monkeypatch):
    """Puts the double of a version in TensorRT's place, and returns its record."""
    from tensorrt_double import make_tensorrt

    records = []

    def install(version="10.3.0"):
        module, record = make_tensorrt(version)
        monkeypatch.setitem(sys.modules, "tensorrt", module)
        records.append(record)
        return record

    monkeypatch.setattr(onnxruntime, "get_available_providers", lambda: ["CPUExecutionProvider"])
    yield install
    assert not any(record["misuses"] for record in records)


@pytest.fixture
def some_gpu(monkeypatch):
    monkeypatch.setattr(choice, "find_gpu", lambda: Gpu("GeForce GTX 1650", 75, (12, 4)))
    monkeypatch.setitem(sys.modules, "tensorrt", None)


@pytest.fixture
def cpu_as_cuda(some_gpu, monkeypatch):
    """The cuda backend's own code, on the one provider that runs anywhere."""
    for module in (choice, cuda):
        monkeypatch.setattr(module, "CUDA_PROVIDER", "CPUExecutionProvider")
    monkeypatch.setattr(sessions, "GPU_MEMORY", "cpu")
