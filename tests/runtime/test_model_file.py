import json
import zipfile

import cv2
import numpy as np
import onnx
import pytest

import edge_ad
from edge_ad import ModelError


@pytest.fixture
def rewrite(model_path, tmp_path):
    def changed(edit_manifest=lambda manifest: None, **replaced):
        with zipfile.ZipFile(model_path) as archive:
            entries = {name: archive.read(name) for name in archive.namelist()}
        manifest = json.loads(entries["manifest.json"])
        edit_manifest(manifest)
        entries["manifest.json"] = json.dumps(manifest)
        entries.update({f"{name}.onnx": content for name, content in replaced.items()})
        with zipfile.ZipFile(tmp_path / "changed.ead", "w") as archive:
            for name, content in entries.items():
                if content is not None:
                    archive.writestr(name, content)
        return tmp_path / "changed.ead"

    return changed


@pytest.mark.parametrize(
    ("edit", "cause"),
    [
        (lambda manifest: manifest.update(version=5), "newer"),
        (lambda manifest: manifest.update(format="other"), "not an edge-ad model"),
        (lambda manifest: manifest.update(summary="x" * 9_000_000), "too large"),
        (lambda manifest: manifest.pop("stages"), "stages is missing"),
        (lambda manifest: manifest["stages"].pop(), "expected 4 stages"),
        (lambda manifest: manifest["stages"][3].update(threshold=float("inf")), "threshold"),
        (lambda manifest: manifest["stages"][3].update(threshold=float("nan")), "threshold"),
        (lambda manifest: manifest["stages"][0].update(accept_below=1.2), "either side of 1"),
        (lambda manifest: manifest["preparation"].update(tile_wh=[10**6, 10**6]), "tile_wh"),
        (lambda manifest: manifest["preparation"].update(tile_wh=[128, 128]), "canvas"),
        (lambda manifest: manifest["preparation"].update(scaled_wh=[30000, 30000]), "area of scaled_wh"),
        (lambda manifest: manifest["preparation"].update(crop=[0.5, 0, 0.5, 1]), "crop is empty"),
        (lambda manifest: manifest["preparation"].update(roi=[1, 1]), "roi.bin is missing"),
        (lambda manifest: manifest["preparation"]["alignment"].update(reference=[32, 32]), "values in reference.bin"),
        (lambda manifest: manifest["preparation"]["alignment"].update(x_range=[0, float("nan")]), "x_range"),
        (lambda manifest: manifest["preparation"]["appearance"].update(least_presence=None), "least_presence"),
    ],
)
def test_a_wrong_manifest_is_refused_with_the_cause(rewrite, edit, cause):
    with pytest.raises(ModelError, match=cause):
        edge_ad.Inspector(rewrite(edit))


@pytest.mark.parametrize(("content", "cause"), [(None, "stage2.onnx is missing"), (b"junk", "graphs do not load")])
def test_a_wrong_graph_is_refused(rewrite, content, cause):
    with pytest.raises(ModelError, match=cause):
        edge_ad.Inspector(rewrite(stage2=content))


def test_a_flipped_bit_or_a_cut_is_refused_or_harmless(model, model_path, tmp_path):
    random = np.random.default_rng(0)
    whole = model_path.read_bytes()
    refused = 0
    for place in [*random.integers(0, len(whole), 10), *range(0, 120, 9), *range(len(whole) - 300, len(whole), 13)]:
        flipped = bytearray(whole)
        flipped[place] ^= 1 << int(random.integers(8))
        for damaged in (flipped, whole[:place]):
            (tmp_path / "damaged.ead").write_bytes(damaged)
            try:
                opened = edge_ad.load(tmp_path / "damaged.ead")
            except ModelError:
                refused += 1
            else:
                assert opened.entries() == model.entries()
    assert refused > 60


def test_an_oversized_file_or_content_is_refused(tmp_path):
    with (tmp_path / "large.ead").open("wb") as file:
        file.truncate(300_000_000)
    with zipfile.ZipFile(tmp_path / "bomb.ead", "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr("stage1.onnx", bytes(300_000_000))
    for name in ("large.ead", "bomb.ead"):
        with pytest.raises(ModelError, match="too large"):
            edge_ad.load(tmp_path / name)


def test_a_saved_model_is_the_fitted_one(model, model_path, bad_frames):
    assert edge_ad.load(model_path).entries() == model.entries()
    fitted, saved = (edge_ad.Inspector(each).inspect(bad_frames["chip"]) for each in (model, model_path))
    assert (saved.score, saved.regions, saved.pose) == (fitted.score, fitted.regions, fitted.pose)


@pytest.mark.parametrize("version", [2, 3])
def test_a_file_of_format_2_or_3_keeps_its_area_resize_and_stays_readable(model, rewrite, new_frames, version):
    def age(manifest):
        del manifest["preparation"]["quick_resize"]
        manifest["version"] = version

    old, frame = edge_ad.load(rewrite(age)), cv2.resize(new_frames[0], (900, 900))
    expected = cv2.resize(frame, old.cascade.preparation.scaled_wh, interpolation=cv2.INTER_AREA)
    np.testing.assert_array_equal(old.cascade.preparation.scale(frame), expected)
    assert not np.array_equal(model.cascade.preparation.scale(frame), expected)
    assert (old.manifest()["version"], model.manifest()["version"]) == (2, 4)


def test_a_file_of_format_1_opens_whole(quick_fit, good_frames, new_frames, bad_frames, tmp_path, run):
    """Format 1 has these keys alone, no arrays, and graphs with no mask input."""
    model = quick_fit(good_frames[:12], align="off")
    added = ("min_defect", "align", "align_trial", "visible_defect", "visible_defect_anywhere")
    manifest = {
        "format": "edge-ad",
        "version": 1,
        "preparation": {
            "frame_wh": [384, 384],
            "aspect_range": [0.97, 1.03],
            "bits": 16,
            "scaled_wh": [256, 256],
            "tile_wh": [256, 256],
            "blank_contrast": model.cascade.preparation.blank_contrast,
        },
        "stages": model.manifest()["stages"],
        "summary": {key: value for key, value in model.summary.items() if key not in added},
    }
    with zipfile.ZipFile(tmp_path / "old.ead", "w") as archive:
        archive.writestr("manifest.json", json.dumps(manifest))
        for number, graph in enumerate(map(onnx.load_from_string, model.cascade.graphs), 1):
            graph.graph.input.remove(next(tensor for tensor in graph.graph.input if tensor.name == "mask"))
            graph.graph.initializer.append(onnx.numpy_helper.from_array(np.ones((), np.float32), "mask"))
            archive.writestr(f"stage{number}.onnx", graph.SerializeToString())
    edge_ad.load(tmp_path / "old.ead").save(tmp_path / "saved-again.ead")

    for name in ("old.ead", "saved-again.ead"):
        assert "Alignment: off" in run("info", name)[1]
        for frame in (new_frames[0], bad_frames["chip"]):
            old, new = (edge_ad.Inspector(each).inspect(frame) for each in (name, model))
            assert (old.verdict, old.stages, old.pose) == (new.verdict, new.stages, None)
            np.testing.assert_allclose(old.heatmap(), new.heatmap(), rtol=1e-5)
