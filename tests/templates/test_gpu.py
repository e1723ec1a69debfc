"""What only the CUDA path has."""

import ctypes
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest

import edge_ad
from edge_ad_runtime.gpu.discovery import Gpu
from edge_ad_runtime.templates import compiler
from planted import example, plant, shape, surface


@pytest.fixture
def pit_model(add, random):
    return add(*example(random, "pit", 32), tilt=0)


def test_kernels_compile_for_orin_once_and_again_if_the_cache_is_damaged(tmp_path, monkeypatch):
    pytest.importorskip("cuda.bindings")
    monkeypatch.setenv("EDGE_AD_CACHE", str(tmp_path))
    image = compiler.compiled_kernels(Gpu("Orin", 87, (13, 0)))
    assert image.startswith(b"\x7fELF") and b"dense_ncc" in image
    (cached,) = tmp_path.glob("*")
    with monkeypatch.context() as patch:
        patch.setattr(compiler, "_compile", None)
        assert compiler.compiled_kernels(Gpu("Orin", 87, (13, 0))) == image
    cached.write_bytes(cached.read_bytes()[:-100])
    assert compiler.compiled_kernels(Gpu("Orin", 87, (13, 0))) == image
    assert b".entry dense_ncc" in compiler.compiled_kernels(Gpu("newer", 990, (13, 0)))
    with pytest.raises(edge_ad.BackendError, match="sm_72 or later"):
        compiler.compiled_kernels(Gpu("older", 61, (13, 0)))
    with pytest.raises(edge_ad.BackendError, match="the driver of CUDA 11"):
        compiler.compiled_kernels(Gpu("Orin", 87, (11, 4)))


def test_without_a_gpu_auto_takes_the_cpu_and_cuda_is_refused(pit_model, monkeypatch, caplog):
    monkeypatch.setitem(sys.modules, "cuda.bindings", None)
    assert edge_ad.Inspector(pit_model).template_backend == "cpu" and not caplog.text
    with pytest.raises(edge_ad.BackendError, match=r"needs cuda-bindings|NVIDIA's driver"):
        edge_ad.Inspector(pit_model, "cuda")


@pytest.mark.gpu
@pytest.mark.parametrize("exhaustive", [False, True])
def test_cpu_and_gpu_give_the_same_results(gpu, add, hook, random, exhaustive):
    model = add(np.dstack([hook[0], hook[0] // 2, hook[0] // 8]), hook[1], angles=(0, 60), angle_step=30, tilt=0)
    assert len(model.templates[0].channels) == 2
    with edge_ad.Inspector(model, "cpu") as on_cpu, edge_ad.Inspector(model) as on_gpu:
        for number in range(2 if exhaustive else 6):
            grey = surface(random, (91 + 10 * number, 77))
            if number % 2:
                grey = plant(grey, shape("hook", 48), random.uniform(30, 50, 2), random.uniform(0, 60), 0.8)
            frame = np.dstack([grey, grey // 2, grey // 8])
            expected, result = (each.inspect(frame, exhaustive=exhaustive) for each in (on_cpu, on_gpu))
            assert (result.backend, result.template_backend, result.defective) == ("cuda", "cuda", bool(number % 2))
            assert result.score == expected.score
            assert [(r.box, r.angle, r.scale) for r in result.regions] == [
                (r.box, r.angle, r.scale) for r in expected.regions
            ]
        assert on_gpu.inspect(np.full((60, 60, 3), 90, np.uint8)).reason == "blank"


@pytest.fixture
def counts(gpu):
    """The emulator's waits, bytes up, bytes down and allocations so far."""
    driver = ctypes.CDLL("libcuda.so.1")
    if not hasattr(driver, "emulator_counts"):
        pytest.skip("only the emulated driver counts its calls")

    def count():
        driver.emulator_counts(counted := (ctypes.c_long * 4)())
        return np.array(counted)

    return count


@pytest.mark.gpu
def test_the_frame_goes_up_once_the_host_waits_once_and_closing_frees_all(counts, pit_model, random):
    frame, at_first = surface(random, (320, 240)), counts()
    with edge_ad.Inspector(pit_model, "cuda") as inspector:
        inspector.inspect(frame)
        before = counts()
        inspector.inspect(frame)
        waits, up, down, allocations = counts() - before
    assert (waits, allocations) == (1, 0) and frame.nbytes <= up < 1.05 * frame.nbytes and down < 100
    assert counts()[3] == at_first[3] < before[3]


@pytest.mark.gpu
def test_a_gpu_that_misses_the_probe_is_not_used(gpu, pit_model, caplog):
    (template,) = pit_model.templates
    pit_model.templates = (replace(template, probe_frame=replace(template.probe_frame, similarity=0.5)),)
    with pytest.raises(edge_ad.BackendError, match="not found in its probe frame"):
        edge_ad.Inspector(pit_model, "cuda")
    assert edge_ad.Inspector(pit_model).template_backend == "cpu" and "is not used" in caplog.text


@pytest.mark.gpu
def test_it_works_from_any_thread_and_leaves_the_callers_context_as_it_was(gpu, pit_model, random):
    from cuda.bindings import driver

    frame = surface(random, (96, 64))
    _, context = driver.cuDevicePrimaryCtxRetain(0)
    driver.cuCtxPushCurrent(context)
    with edge_ad.Inspector(pit_model, "cuda") as inspector, ThreadPoolExecutor(2) as pool:
        assert len({result.score for result in pool.map(inspector.inspect, [frame] * 4)}) == 1
        assert int(driver.cuCtxGetCurrent()[1]) == int(context)
    driver.cuCtxPopCurrent()
    driver.cuDevicePrimaryCtxRelease(0)
    with pytest.raises(edge_ad.BackendError, match="closed"):
        inspector.inspect(frame)
