"""The tensorrt backend and `export`, on a strict double of each style of the API."""

import json
import shutil
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import astuple, replace

import numpy as np
import pytest

import edge_ad
from edge_ad_export.engine_builder import build_engine
from edge_ad_export.precision import for_hosts
from edge_ad_runtime.backends import tensorrt as backend
from edge_ad_runtime.gpu.device import Device
from planted import example

pytestmark = pytest.mark.gpu


def export(model, precision="fp32"):
    return model.export(format="tensorrt", precision=precision, progress=None).engine_store


@pytest.mark.parametrize("version", ["8.6.1", "10.3.0", "11.4.0.106"])
@pytest.mark.parametrize(
    ("precision", "halved", "tolerance"), [("fp32", "", 1e-4), ("fp16", "Conv Clip HardSigmoid Add", 0.01)]
)
def test_engines_judge_as_the_cpu_does(
    install_tensorrt, small_model, same_as_cpu, version, precision, halved, tolerance
):
    record = install_tensorrt(version)
    export(small_model, precision)
    by_graph = [set(), *[set(halved.split())] * 3, set(halved.split()) - {"HardSigmoid"}, set()]
    assert record["built"] == [{"halved": each, "tf32": False, "streams": 0} for each in by_graph]
    with edge_ad.Inspector(small_model) as inspector:
        assert (inspector.backend, inspector.precision, len(record["built"])) == ("tensorrt", precision, 6)
        same_as_cpu(inspector, tolerance)


def test_a_stage_is_one_launch_and_later_stages_do_not_run(install_tensorrt, small_model, noisy_frames, monkeypatch):
    record = install_tensorrt()
    export(small_model)
    calls, call = [], Device._call
    monkeypatch.setattr(Device, "_call", lambda *arguments: (calls.append(arguments[1:]), call(*arguments))[1])
    with edge_ad.Inspector(small_model, "tensorrt") as inspector:
        for all_stages, stages in ((False, 1), (True, 4)):
            calls.clear(), record["ran"].clear()
            assert inspector.inspect(noisy_frames[0], all_stages).stages == stages
            work = Counter(each[0] for each in calls)
            assert (work["cuGraphLaunch"], work["cuMemcpyHtoDAsync"]) == (stages + 2, 1)
            fetched = [each[3] for each in calls if each[0] == "cuMemcpyDtoHAsync"]
            assert fetched == [4] * (not all_stages) + [4 * 14, 4 * 16 * 24]  # done, the verdict, the map
            assert record["ran"] == ["view", *(f"stage{stage + 1}" for stage in range(stages)), "verdict"]


def test_an_aligned_model_is_located_by_its_engines(install_tensorrt, model, inspector, bad_frames, move):
    record = install_tensorrt()
    export(model)
    with edge_ad.Inspector(model, "tensorrt") as on_gpu:
        for frame in (bad_frames["chip"], move(bad_frames["chip"], angle=70)):
            record["ran"].clear()
            found, expected = on_gpu.inspect(frame), inspector.inspect(frame)
            assert (found.reason, found.score) == (expected.reason, pytest.approx(expected.score, rel=2e-3))
            assert astuple(found.pose) == pytest.approx(astuple(expected.pose), abs=0.02)
            assert ("turn" in record["ran"]) == (found.reason == "pose")


def test_moving_a_limit_or_an_exit_leaves_the_engines_valid(install_tensorrt, small_model, noisy_frames):
    install_tensorrt()
    export(small_model)
    cascade = small_model.cascade
    stricter = tuple(replace(each, threshold=each.threshold / 100) for each in cascade.exits)
    for moved, reason in (
        ({}, None),
        ({"exits": stricter}, "anomaly"),
        ({"limits": {"blank_contrast": (99,)}}, "blank"),
    ):
        with edge_ad.Inspector(replace(small_model, cascade=replace(cascade, **moved)), "tensorrt") as inspector:
            assert inspector.inspect(noisy_frames[0]).reason == reason


def test_without_engines_the_name_fails_and_auto_warns(install_tensorrt, small_model, caplog):
    record = install_tensorrt()
    with pytest.raises(edge_ad.BackendError, match=r"no engines.*edge-ad export MODEL --format tensorrt"):
        edge_ad.Inspector(small_model, "tensorrt")
    assert edge_ad.Inspector(small_model).backend == "cpu" and "edge-ad export" in caplog.text
    assert not record["built"]


@pytest.mark.parametrize(
    "change", ["version", "gpu", "graph", "cut", "bit", "missing", "swapped", "precision", "choice"]
)
def test_a_stale_or_damaged_engine_is_never_run(install_tensorrt, gpu, small_model, with_graph, monkeypatch, change):
    record, model = install_tensorrt(), small_model
    export(model, "fp16")
    store = export(model)
    engine = store / "stage2-fp32.bin"
    content = engine.read_bytes()
    if change == "version":
        record = install_tensorrt("10.4.0")
    elif change == "gpu":
        monkeypatch.setattr(backend, "find_gpu", lambda: gpu._replace(name="Another"))
    elif change == "graph":
        model = with_graph(model, "stage4", lambda graph: for_hosts(graph, "fp16"))
    else:
        {
            "cut": lambda: engine.write_bytes(content[:-1]),
            "bit": lambda: engine.write_bytes(content[:5000] + bytes([content[5000] ^ 1]) + content[5001:]),
            "missing": engine.unlink,
            "swapped": lambda: shutil.copy(store / "stage3-fp32.bin", engine),
            "precision": lambda: shutil.copy(store / "stage2-fp16.bin", engine),
            "choice": lambda: (store / "precision").write_bytes(b"\xff"),
        }[change]()
    record["ran"].clear()
    with pytest.raises(edge_ad.BackendError, match="run edge-ad export MODEL --format tensorrt"):
        edge_ad.Inspector(model, "tensorrt")
    assert not record["ran"]
    if change != "gpu":
        export(model)
        edge_ad.Inspector(model, "tensorrt").close()


def test_the_precision_exported_last_is_used_and_neither_is_built_twice(install_tensorrt, small_model):
    record = install_tensorrt()
    for precision in ("fp16", "fp32", "fp16"):
        export(small_model, precision)
        with edge_ad.Inspector(small_model, "tensorrt") as inspector:
            assert inspector.precision == precision
    assert len(record["built"]) == 12


@pytest.mark.parametrize("gain", [0.99, 1.01, np.nan])
def test_engines_that_score_wrongly_are_neither_stored_nor_used(install_tensorrt, small_model, small_path, run, gain):
    record = install_tensorrt()
    store = export(small_model)
    record["gain"] = gain
    with pytest.raises(edge_ad.BackendError, match="answers the probe frames"):
        edge_ad.Inspector(small_model, "tensorrt")
    assert edge_ad.Inspector(small_model).backend == "cpu"
    status, output, _ = run("verify", small_path, "--json")
    assert (status, [check["status"] for check in json.loads(output)["checks"]]) == (2, ["failed", "absent", "passed"])
    shutil.rmtree(store)
    status, _, error = run("export", small_path, "--format", "tensorrt")
    assert status == 2 and "probe frames" in error and not any(store.iterdir())


def test_a_stage_that_does_not_run_is_an_error(install_tensorrt, small_model, noisy_frames, monkeypatch):
    install_tensorrt()
    export(small_model)
    with edge_ad.Inspector(small_model, "tensorrt") as inspector:
        assert not inspector.inspect(noisy_frames[0]).defective
        monkeypatch.setattr(Device, "replay", lambda *_: None)
        with pytest.raises(edge_ad.BackendError, match="not finite"):
            inspector.inspect(noisy_frames[-1])


def test_the_commands_with_a_cascade_and_a_template(install_tensorrt, small_path, noisy_frames, run, write_image):
    install_tensorrt()
    image, box = example(np.random.default_rng(0), "pit", 24)
    model = edge_ad.load(small_path)
    model.add_template(image[: image.shape[1] * 2 // 3], box, "pit", scales=(1, 1), tilt=0, progress=None).save(
        small_path
    )
    status, output, error = run("export", small_path, "--format", "tensorrt", "--precision", "fp16", "-o", "out")
    assert status == 0 and "Preparing the engines took" in error and "stage4.engine" in output and "pit" in output
    status, output, _ = run("verify", small_path)
    assert status == 0 and "tensorrt fp16  passed" in output and "templates cuda           passed" in output
    frame = write_image("frame.png", noisy_frames[0])
    record = json.loads(run("inspect", small_path, frame, "--json", "--backend", "tensorrt")[1])
    assert (record["backend"], record["template_backend"]) == ("tensorrt", "cuda")
    assert "Backend: tensorrt in fp16; templates: cuda" in run("inspect", small_path, frame)[2]


def test_inspectors_work_from_any_thread_and_free_all_that_they_take(
    install_tensorrt, small_model, same_as_cpu, monkeypatch
):
    from cuda.bindings import driver

    install_tensorrt()
    export(small_model)
    calls = []
    pairs = {"cuMemAlloc": "cuMemFree", "cuMemAllocHost": "cuMemFreeHost", "cuGraphInstantiate": "cuGraphExecDestroy"}
    for name in (*pairs, *pairs.values()):
        real = getattr(driver, name)
        monkeypatch.setattr(driver, name, lambda *given, name=name, real=real: calls.append(name) or real(*given))
    with edge_ad.Inspector(small_model, "tensorrt") as inspector, ThreadPoolExecutor(2) as pool:
        list(pool.map(same_as_cpu, [inspector] * 2, [1e-4] * 2))
    assert all(calls.count(take) == calls.count(free) > 0 for take, free in pairs.items())


def test_tensorrts_own_cause_reaches_the_user(install_tensorrt, small_model):
    install_tensorrt("11.4.0.106")
    with Device().current():
        engine = build_engine(sys.modules["tensorrt"], small_model.cascade.program.graphs["view"], "fp32")
        with pytest.raises(edge_ad.BackendError, match="cannot read the model's graph"):
            build_engine(sys.modules["tensorrt"], b"not a graph", "fp32")
    install_tensorrt("10.3.0")
    with pytest.raises(edge_ad.BackendError, match=r"not compatible with this version.*edge-ad export"):
        backend.TensorRtBackend(sys.modules["tensorrt"], {"view": engine}, "fp32", small_model.cascade.program)
    install_tensorrt("8.5.2")
    with pytest.raises(edge_ad.BackendError, match=r"older than 8\.6"):
        edge_ad.Inspector(small_model, "tensorrt")
