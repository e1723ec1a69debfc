"""The cuda backend and the choice among backends, as far as they can be tested without a GPU."""

import sys
from dataclasses import replace

import numpy as np
import onnxruntime
import pytest

import edge_ad
from edge_ad_runtime.backends import cuda
from edge_ad_runtime.backends.sessions import SessionBackend
from edge_ad_runtime.gpu import discovery
from planted import example


def test_bound_tensors_give_the_cpus_results(cpu_as_cuda, small_model, same_as_cpu):
    with edge_ad.Inspector(small_model) as inspector:
        assert inspector.backend == "cuda"
        same_as_cpu(inspector, 1e-5)


def test_the_cpu_package_is_named_as_the_cause(some_gpu, small_model, monkeypatch, caplog):
    monkeypatch.setattr(onnxruntime, "get_available_providers", lambda: ["CPUExecutionProvider"])
    with pytest.raises(edge_ad.BackendError, match=r"CPU alone; pip uninstall .*onnxruntime-gpu\[cuda,cudnn\]<1.27"):
        edge_ad.Inspector(small_model, "cuda")
    assert edge_ad.Inspector(small_model).backend == "cpu" and not caplog.text


def test_on_a_plain_install_auto_leaves_the_driver_alone(small_model, monkeypatch):
    image, box = example(np.random.default_rng(0), "pit", 24)
    model = replace(small_model).add_template(image[:213], box, "pit", scales=(1, 1), tilt=0, progress=None)
    monkeypatch.setattr(onnxruntime, "get_available_providers", lambda: ["CPUExecutionProvider"])
    for package in ("tensorrt", "cuda.bindings"):
        monkeypatch.setitem(sys.modules, package, None)
    monkeypatch.setattr(discovery, "ctypes", None)
    inspector = edge_ad.Inspector(model)
    assert (inspector.backend, inspector.template_backend) == ("cpu", "cpu")


def test_a_silent_fall_to_the_cpu_does_not_get_through(some_gpu, small_model, monkeypatch, caplog, capsys):
    session = onnxruntime.InferenceSession
    monkeypatch.setattr(onnxruntime, "get_available_providers", lambda: [cuda.CUDA_PROVIDER, "CPUExecutionProvider"])
    monkeypatch.setattr(onnxruntime, "preload_dlls", lambda: print("Failed to load libcudnn.so.9"), raising=False)
    monkeypatch.setattr(
        onnxruntime, "InferenceSession", lambda *given, **_: session(*given, providers=["CPUExecutionProvider"])
    )
    with pytest.raises(edge_ad.BackendError, match=r"cannot use the GPU \(Failed to load libcudnn.so.9\); pip"):
        edge_ad.Inspector(small_model, "cuda")
    assert edge_ad.Inspector(small_model).backend == "cpu" and "libcudnn" in caplog.text
    assert not capsys.readouterr().out


def test_an_aligned_model_is_located_on_the_cpu(cpu_as_cuda, model, inspector, bad_frames, monkeypatch):
    on_gpu, open_on_gpu = [], cuda.open_cuda_session
    monkeypatch.setattr(cuda, "open_cuda_session", lambda graph, gpu: on_gpu.append(graph) or open_on_gpu(graph, gpu))
    found, expected = (each.inspect(bad_frames["chip"]) for each in (edge_ad.Inspector(model, "cuda"), inspector))
    assert (found.pose, found.score) == (expected.pose, pytest.approx(expected.score, rel=1e-5))
    assert on_gpu == [model.cascade.program.graphs[f"stage{number}"] for number in range(1, 5)]


@pytest.mark.parametrize("fault", ["mirrored map", "stale frame"])
def test_a_gpu_that_disagrees_is_refused(cpu_as_cuda, small_model, monkeypatch, fault):
    model, load, read, first = small_model, SessionBackend.load, SessionBackend.read, {}
    edge_ad.Inspector(model, "cuda").close()
    faults = {
        "mirrored map": (
            "read",
            lambda self, name: np.flip(read(self, name), -1) if name == "map2" else read(self, name),
        ),
        "stale frame": ("load", lambda self, name, values: load(self, name, first.setdefault(name, values))),
    }
    monkeypatch.setattr(SessionBackend, *faults[fault])
    with pytest.raises(edge_ad.BackendError, match="probe frames"):
        edge_ad.Inspector(model, "cuda")
    assert edge_ad.Inspector(model).backend == "cpu"


@pytest.mark.gpu
def test_tensorrt_needs_no_onnx_runtime(install_tensorrt, small_model, noisy_frames, monkeypatch):
    install_tensorrt()
    for name in ("onnxruntime", "edge_ad_runtime.backends.sessions"):
        monkeypatch.setitem(sys.modules, name, None)
    small_model.export(format="tensorrt", progress=None)
    with edge_ad.Inspector(small_model) as inspector:
        assert inspector.inspect(noisy_frames[-1]).defective
    with pytest.raises(edge_ad.BackendError, match="pip install onnxruntime"):
        edge_ad.Inspector(small_model, "cpu")
