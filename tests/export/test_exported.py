"""What `export` writes: for ONNX Runtime, for TensorRT's parser, and for a host that has only the description."""

import json
from dataclasses import astuple

import cv2
import numpy as np
import onnx
import pytest
from onnx import TensorProto

import edge_ad
from edge_ad_export.engine_builder import build_engine
from edge_ad_export.precision import for_hosts
from edge_ad_runtime.backends import sessions
from edge_ad_runtime.driver import Driver
from edge_ad_runtime.manifest import SCHEMA, parse
from edge_ad_runtime.program import Exits, stage_limits
from emulated_half import halved, literal_session
from planted import example
from whole_graph import WholeGraph

# Supported by docs/operators.md of onnx-tensorrt's 8.5-GA release. TensorRT-RTX accepts many more.
TENSORRT_8_5 = {"Abs", "Add", "And", "ArgMax", "Cast", "Clip", "Concat", "Conv", "Cos", "Div", "Floor"}
TENSORRT_8_5 |= {
    "Gather",
    "GlobalAveragePool",
    "Greater",
    "GreaterOrEqual",
    "GridSample",
    "HardSigmoid",
    "Identity",
    "Less",
    "LessOrEqual",
    "Log",
    "MatMul",
    "Max",
}
TENSORRT_8_5 |= {"Min", "Mul", "Neg", "Not", "Or", "Pad", "ReduceMax", "ReduceSum", "Relu", "Reshape", "Resize"}
TENSORRT_8_5 |= {"Sigmoid", "Sin", "Slice", "Sqrt", "Sub", "TopK", "Transpose", "Where"}
SHAPES_ONLY = {"Reshape", "Slice", "ReduceSum", "Pad", "TopK", "Cast"}  # The only nodes that may read an int64.


@pytest.fixture(scope="module")
def unaligned(fit_once, good_frames):
    return fit_once(good_frames[:20], align="off", min_defect=5)


@pytest.fixture(scope="module")
def with_roi(fit_once, good_frames):
    mask = cv2.ellipse(np.zeros((384, 384), np.uint8), (192, 192), (170, 125), 0, 0, 360, 255, cv2.FILLED)
    turned = [np.rot90(frame, index).copy() for index, frame in enumerate(good_frames[:20])]
    return fit_once(turned, align="rotate", roi=mask)


@pytest.fixture(params=["model", "unaligned", "with_roi", "two_looks"])
def each_model(request):
    return request.getfixturevalue(request.param)


def test_every_graph_is_static_and_within_tensorrt_8_5(each_model, tmp_path):
    for path in (file for file in each_model.export(tmp_path).files if file.suffix == ".onnx"):
        model = onnx.load(path)
        onnx.checker.check_model(model, full_check=True)
        graph = onnx.shape_inference.infer_shapes(model).graph
        assert (model.ir_version, model.opset_import[0].version) in ((7, 13), (8, 16))
        assert {node.op_type for node in graph.node} <= TENSORRT_8_5
        tensors = [each.type.tensor_type for each in (*graph.input, *graph.value_info, *graph.output)]
        assert all(each.shape.dim and all(side.dim_value for side in each.shape.dim) for each in tensors)
        types = {each.name: each.type.tensor_type.elem_type for each in (*graph.input, *graph.value_info)}
        types |= {each.name: each.data_type for each in graph.initializer}
        assert not set(types.values()) & {TensorProto.INT8, TensorProto.DOUBLE}
        for node in graph.node:
            read = set(map(types.get, node.input))
            assert TensorProto.INT64 not in read or node.op_type in SHAPES_ONLY
            assert TensorProto.UINT8 not in read or node.op_type == "Cast"


@pytest.mark.parametrize(("name", "precision"), [("model", "fp16"), ("unaligned", "fp32"), ("with_roi", "fp32")])
def test_tensorrt_builds_every_graph(request, name, precision, tmp_path):
    tensorrt, model = pytest.importorskip("tensorrt_rtx"), request.getfixturevalue(name)
    model.export(tmp_path / "typed", precision=precision)
    for path in (file for file in model.export(tmp_path / "plain").files if file.suffix == ".onnx"):
        assert for_hosts(path.read_bytes(), precision) == (tmp_path / "typed" / path.name).read_bytes()
        assert len(build_engine(tensorrt, path.read_bytes(), precision)) > 1000


def test_tensorrt_says_why_it_cannot_read_a_graph(model):
    graph = onnx.load_from_string(model.cascade.program.graphs["stage1"])
    graph.graph.node[3].op_type = "NoSuchOperator"
    with pytest.raises(edge_ad.BackendError, match=r"cannot read the model's graph .*NoSuchOperator"):
        build_engine(pytest.importorskip("tensorrt_rtx"), graph.SerializeToString(), "fp32")


def test_only_the_backbone_is_fp16(model):
    for name, serialized in model.cascade.program.graphs.items():
        if not name.startswith("stage"):
            assert for_hosts(serialized, "fp16") == for_hosts(serialized, "fp32")
            continue
        graph = onnx.shape_inference.infer_shapes(onnx.load_from_string(for_hosts(serialized, "fp16"))).graph
        halves = {each.name for each in graph.value_info if each.type.tensor_type.elem_type == onnx.TensorProto.FLOAT16}
        assert {node.op_type for node in graph.node if node.output[0] in halves} - {"Add", "HardSigmoid"} == {
            "Cast",
            "Clip",
            "Conv",
        }
        assert all(node.output[0] in halves for node in graph.node if node.op_type == "Conv")


def test_emulated_fp16_moves_scores_a_little(model, inspector, new_frames, bad_frames, monkeypatch):
    monkeypatch.setattr(sessions, "open_session", literal_session)
    with edge_ad.Inspector(halved(model), "cpu") as half:
        frames = [*new_frames[:4], *bad_frames.values()]
        moves = [abs(half.inspect(each, True).score / inspector.inspect(each, True).score - 1) for each in frames]
    assert 1e-5 < max(moves) < 0.02


def test_the_whole_graph_alone_judges_as_an_inspector(each_model, new_frames, bad_frames, move, tmp_path):
    each_model.export(tmp_path)
    good, reasons = new_frames[0], set()
    odd = [0 * good, 0 * good + good[2, 2], move(good, x=70), move(good, angle=70), move(bad_frames["chip"], 9, -6, 3)]
    with edge_ad.Inspector(each_model, "cpu") as inspector:
        whole = WholeGraph(tmp_path)
        for frame in (good, (good * (0.6, 1, 1)).astype(np.uint8), *bad_frames.values(), *odd):
            expected, (score, scores, reason, pose) = inspector.inspect(frame, all_stages=True), whole.judge(frame)
            assert (reason, score) == (expected.reason, pytest.approx(expected.score, rel=5e-3))
            assert pose == pytest.approx(astuple(expected.pose) if expected.pose else (0, 0, 0), abs=0.1)
            heatmap = cv2.resize(expected.heatmap(), scores.shape[::-1], interpolation=cv2.INTER_AREA)
            assert np.abs(scores - heatmap).mean() < 0.02 * score
            assert np.quantile(scores, 0.999) == pytest.approx(np.quantile(heatmap, 0.999), rel=0.05)
            reasons.add(reason)
    assert reasons >= {None, "anomaly", "blank"}


def test_the_description_is_enough_to_drive_the_step_graphs(with_roi, bad_frames, tmp_path):
    with_roi.export(tmp_path)
    described, frame = json.loads((tmp_path / "model.json").read_text()), bad_frames["chip"]
    program = parse(described["program"], SCHEMA["$defs"]["Program"], "", lambda name: (tmp_path / name).read_bytes())
    roi = np.fromfile(tmp_path / "roi.bin", np.uint8).reshape(described["frames"]["roi"])
    driver = Driver(program, sessions.SessionBackend(program, 1), roi)
    driver.load_limits(described["limits"] | stage_limits([Exits(**each) for each in described["stages"]], 1))
    driver.load("scaled", with_roi.cascade.frames.scale(frame))
    driver.run()
    expected = edge_ad.Inspector(with_roi).inspect(frame, all_stages=True)
    assert driver.backend.read("verdict")[0] == pytest.approx(expected.score, rel=1e-4)


def test_the_command_says_what_is_left_out_and_what_it_cannot_do(run, model_path, tmp_path):
    status, output, _ = run("export", model_path, "--format", "onnx", "-o", "new/out")
    assert status == 0 and all(
        word in output for word in ("search.onnx", "stage4.onnx", "whole.onnx", "model.json", "Templates")
    )
    (tmp_path / "file").write_text("mine")
    edge_ad.Model().add_template(*example(np.random.default_rng(0), "pit", 24), "pit", scales=(1, 1)).save("pit.ead")
    for arguments, cause in [
        ((model_path,), "-o DIR"),
        ((model_path, "-o", ""), "-o DIR"),
        ((model_path, "-o", "file"), "cannot make the folder file"),
        (("pit.ead", "-o", "pit"), "no cascade"),
    ]:
        status, _, error = run("export", *arguments)
        assert status == 2 and cause in error
    assert (tmp_path / "file").read_text() == "mine"
    with pytest.raises(edge_ad.InputError, match="'int8'"):
        edge_ad.load(model_path).export("out", precision="int8")


def test_a_damaged_model_is_not_exported(model, with_graph, tmp_path):
    for edit in (lambda _: b"", lambda graph: graph.replace(b"Sqrt", b"Tanh")):
        with pytest.raises(edge_ad.ModelError, match="damaged"):
            with_graph(model, "stage4", edit).export(tmp_path)
    assert not any(tmp_path.iterdir())


def test_a_folder_never_mixes_two_models_or_loses_a_strangers_file(model, unaligned, tmp_path):
    (tmp_path / "model.json").write_text('{"mine": 1}')
    with pytest.raises(edge_ad.InputError, match="not from edge-ad"):
        model.export(tmp_path)
    (tmp_path / "model.json").unlink()
    unaligned.export(tmp_path)
    model.export(tmp_path)
    (tmp_path / "stage1.engine").write_bytes(b"built from it")
    model.export(tmp_path, precision="fp16")
    with pytest.raises(edge_ad.InputError, match=r"another model's \.engine files"):
        unaligned.export(tmp_path)
