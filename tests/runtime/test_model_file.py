import json
import random
import zipfile

import numpy as np
import pytest

import edge_ad
from cpp_fuzz import damaged
from edge_ad import ModelError
from edge_ad_export.model_writer import model_entries
from edge_ad_runtime.manifest import SCHEMA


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
        (lambda manifest: manifest.update(version=6), "newer"),
        (lambda manifest: manifest.update(version=4), "preparation is missing"),
        (lambda manifest: manifest.update(format="other"), "not an edge-ad model"),
        (lambda manifest: manifest.update(summary="x" * 9_000_000), "too large"),
        (lambda manifest: manifest.pop("cascade"), "cascade is missing"),
        (lambda manifest: manifest["cascade"]["exits"].pop(), "number of stages"),
        (lambda manifest: manifest["cascade"]["exits"][3].update(threshold=float("inf")), "exits/3/threshold"),
        (lambda manifest: manifest["cascade"]["exits"][3].update(threshold=float("nan")), "exits/3/threshold"),
        (lambda manifest: manifest["cascade"]["exits"][0].update(accept_below=1.2), "accept_below"),
        (lambda manifest: manifest["cascade"]["frames"].update(scaled_wh=[30000, 30000]), "scaled frame"),
        (lambda manifest: manifest["cascade"]["frames"].update(crop=[0.5, 0, 0.5, 1]), "crop"),
        (lambda manifest: manifest["cascade"]["frames"].update(roi=[1, 1]), "roi.bin is missing"),
        (lambda manifest: manifest["cascade"]["canvas"][0].update(tile=[9, 3]), "canvas"),
        (lambda manifest: manifest["cascade"]["canvas"][0].update(tile=[0, 1e-9], canvas=[0, 1e-9]), "canvas"),
        (lambda manifest: manifest["cascade"]["limits"].update(least_presence=None), "least_presence"),
        (lambda manifest: manifest["cascade"]["limits"].update(pose_reach=[1]), "limit's size"),
        (lambda manifest: manifest["cascade"]["limits"].pop("blank_contrast"), "limit's size"),
        (lambda manifest: manifest["cascade"]["program"]["tensors"].update(tile=[30000, 30000]), "tensors' size"),
        (lambda manifest: manifest["cascade"]["program"]["tensors"].update(tile=[64, 64]), "do not load"),
        (lambda manifest: manifest["cascade"]["program"]["steps"].reverse(), "order"),
        (lambda manifest: manifest["cascade"]["program"]["steps"][0].update(name="../up"), "the step"),
    ],
)
def test_a_wrong_manifest_is_refused_with_the_cause(rewrite, edit, cause):
    with pytest.raises(ModelError, match=cause):
        edge_ad.Inspector(rewrite(edit))


def test_a_reason_without_a_name_still_rejects(rewrite, bad_frames):
    nameless = rewrite(lambda manifest: manifest["cascade"].update(reasons=[""] * 5))
    assert edge_ad.Inspector(nameless).inspect(bad_frames["chip"]).defective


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
        for content in (flipped, whole[:place]):
            (tmp_path / "damaged.ead").write_bytes(content)
            try:
                opened = edge_ad.load(tmp_path / "damaged.ead")
            except ModelError:
                refused += 1
            else:
                assert model_entries(opened) == model_entries(model)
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
    assert model_entries(edge_ad.load(model_path)) == model_entries(model)
    fitted, saved = (edge_ad.Inspector(each).inspect(bad_frames["chip"]) for each in (model, model_path))
    assert (saved.score, saved.regions, saved.pose) == (fitted.score, fitted.regions, fitted.pose)


def test_the_manifest_and_its_schema_hold_up_under_a_full_validator(model):
    jsonschema = pytest.importorskip("jsonschema")
    jsonschema.Draft202012Validator.check_schema(SCHEMA)
    jsonschema.validate(json.loads(json.dumps(model.manifest())), SCHEMA)


def test_any_wrong_value_in_a_manifest_is_refused_or_gives_a_verdict(released, tmp_path, new_frames):
    entries, chance, refused = model_entries(edge_ad.load(released / "32e3dc1-roi.ead")), random.Random(0), 0
    for _ in range(150):
        (tmp_path / "case.ead").write_bytes(damaged(entries, chance))
        try:
            assert np.isfinite(
                edge_ad.Inspector(tmp_path / "case.ead", "cpu", 1).inspect(new_frames[0]).heatmap()
            ).all()
        except edge_ad.EdgeAdError:
            refused += 1
    assert 50 < refused < 150
