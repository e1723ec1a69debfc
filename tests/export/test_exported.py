"""What `export` writes: for ONNX Runtime, for TensorRT's parser, and for a host that has only the description."""

import json
from dataclasses import replace

import cv2
import numpy as np
import onnx
import pytest

import edge_ad
from edge_ad_export.engine_builder import build_engine
from edge_ad_export.precision import for_hosts
from edge_ad_runtime.backends import cpu
from emulated_half import literal_session, rounded
from planted import example

GRAPHS = ["stage1.onnx", "stage2.onnx", "stage3.onnx", "stage4.onnx", "whole.onnx"]
# Supported by docs/operators.md of onnx-tensorrt's 8.5-GA release. TensorRT-RTX accepts many more.
TENSORRT_8_5 = {"Add", "Cast", "Clip", "Conv", "Gather", "Identity", "MatMul", "Mul", "ReduceMax", "ReduceSum", "Relu"}
TENSORRT_8_5 |= {"HardSigmoid", "Reshape", "Sqrt", "Sub", "Transpose"}


@pytest.fixture(scope="module")
def unaligned(fit_once, good_frames):
    return fit_once(good_frames[:20], align="off", min_defect=5)


@pytest.fixture(params=["model", "unaligned"])
def each_model(request):
    return request.getfixturevalue(request.param)


def run_whole(folder, tile):
    planes = tile.transpose(2, 0, 1)[None].astype(np.float32)
    return cpu.open_session((folder / "whole.onnx").read_bytes(), 2).run(["score", "map"], {"frame": planes})


@pytest.mark.parametrize("precision", ["fp32", "fp16"])
def test_every_graph_is_valid_and_tensorrt_builds_it(each_model, precision, tmp_path):
    tensorrt = pytest.importorskip("tensorrt_rtx")
    each_model.export(tmp_path / "typed", precision=precision)
    each_model.export(tmp_path / "plain")
    for name in GRAPHS:
        graph = onnx.load(tmp_path / "typed" / name)
        onnx.checker.check_model(graph, full_check=True)
        assert (graph.ir_version, graph.opset_import[0].version) == (7, 13)
        assert {node.op_type for node in graph.graph.node} <= TENSORRT_8_5
        source = (tmp_path / "plain" / name).read_bytes()
        assert for_hosts(source, precision) == graph.SerializeToString()
        assert onnx.TensorProto.INT8 not in {constant.data_type for constant in graph.graph.initializer}
        assert len(build_engine(tensorrt, source, precision)) > 100_000


def test_tensorrt_says_why_it_cannot_read_a_graph(model):
    graph = onnx.load_from_string(model.cascade.graphs[0])
    graph.graph.node[3].op_type = "NoSuchOperator"
    with pytest.raises(edge_ad.BackendError, match=r"cannot read the model's graph .*NoSuchOperator"):
        build_engine(pytest.importorskip("tensorrt_rtx"), graph.SerializeToString(), "fp32")


def test_only_the_backbone_is_fp16(model):
    for serialized in model.cascade.graphs:
        graph = onnx.shape_inference.infer_shapes(onnx.load_from_string(for_hosts(serialized, "fp16"))).graph
        halves = {each.name for each in graph.value_info if each.type.tensor_type.elem_type == onnx.TensorProto.FLOAT16}
        assert {node.op_type for node in graph.node if node.output[0] in halves} - {"Add", "HardSigmoid"} == {
            "Cast",
            "Clip",
            "Conv",
        }
        assert all(node.output[0] in halves for node in graph.node if node.op_type == "Conv")


def test_emulated_fp16_moves_scores_a_little(model, inspector, new_frames, bad_frames, monkeypatch):
    monkeypatch.setattr(cpu, "open_session", literal_session)
    half = replace(model, cascade=replace(model.cascade, graphs=tuple(map(rounded, model.cascade.graphs))))
    with edge_ad.Inspector(half, "cpu") as halved:
        frames = [*new_frames[:4], *bad_frames.values()]
        moves = [abs(halved.inspect(each, True).score / inspector.inspect(each, True).score - 1) for each in frames]
    assert 1e-5 < max(moves) < 0.02


def test_a_host_that_follows_the_description_gets_the_inspectors_score(unaligned, new_frames, bad_frames, tmp_path):
    unaligned.export(tmp_path)
    described = json.loads((tmp_path / "model.json").read_text())
    scaled_wh, tile_wh = (described["preparation"][name] for name in ("scaled_wh", "tile_wh"))
    (left, top), (right, bottom) = (np.subtract(tile_wh, scaled_wh) + odd >> 1 for odd in (0, 1))
    assert scaled_wh != tile_wh and "BORDER_REFLECT_101" in described["prepare"][-1]
    with edge_ad.Inspector(unaligned, "cpu") as inspector:
        for frame in (new_frames[0], bad_frames["scratch"]):
            scaled = cv2.resize(frame, scaled_wh, interpolation=cv2.INTER_AREA)
            score, scores = run_whole(
                tmp_path, cv2.copyMakeBorder(scaled, top, bottom, left, right, cv2.BORDER_REFLECT_101)
            )
            assert score.item() == scores.max() == pytest.approx(inspector.inspect(frame, True).score, rel=1e-4)


def test_the_whole_graph_of_an_aligned_model_scores_a_prepared_frame(model, inspector, bad_frames, tmp_path):
    left_out = model.export(tmp_path).left_out
    preparation, frame = model.cascade.preparation, bad_frames["scratch"]
    scaled = preparation.scale(frame)
    score, _ = run_whole(tmp_path, preparation.view(scaled, preparation.locate(scaled)).tile)
    assert score.item() == pytest.approx(inspector.inspect(frame, True).score, rel=1e-4)
    assert preparation.alignment and "--align off" in left_out[0]


def test_the_command_says_what_is_left_out_and_what_it_cannot_do(run, model_path, tmp_path):
    status, output, _ = run("export", model_path, "--format", "onnx", "-o", "new/out")
    assert status == 0 and all(word in output for word in (*GRAPHS, "model.json", "Alignment", "Templates", "blank"))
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


def test_a_damaged_model_is_not_exported(model, tmp_path):
    graphs = model.cascade.graphs
    for last in (b"", graphs[3].replace(b"Sqrt", b"Tanh")):
        with pytest.raises(edge_ad.ModelError, match="damaged"):
            replace(model, cascade=replace(model.cascade, graphs=(*graphs[:3], last))).export(tmp_path)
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
