import json
import zipfile

import numpy as np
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
        (lambda manifest: manifest.update(version=2), "newer"),
        (lambda manifest: manifest.update(format="other"), "not an edge-ad model"),
        (lambda manifest: manifest.update(summary="x" * 2_000_000), "too large"),
        (lambda manifest: manifest.pop("stages"), "stages is missing"),
        (lambda manifest: manifest["stages"].pop(), "expected 4 stages"),
        (lambda manifest: manifest["stages"][3].update(threshold=float("inf")), "threshold"),
        (lambda manifest: manifest["stages"][3].update(threshold=float("nan")), "threshold"),
        (lambda manifest: manifest["stages"][0].update(accept_below=1.2), "either side of 1"),
        (lambda manifest: manifest["preparation"].update(tile_wh=[10**6, 10**6]), "tile_wh"),
        (lambda manifest: manifest["preparation"].update(tile_wh=[128, 128]), "graphs do not load"),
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
                assert (opened.graphs, opened.manifest()) == (model.graphs, model.manifest())
    assert refused > 60


def test_an_oversized_file_or_content_is_refused(tmp_path):
    with (tmp_path / "large.ead").open("wb") as file:
        file.truncate(300_000_000)
    with zipfile.ZipFile(tmp_path / "bomb.ead", "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr("stage1.onnx", bytes(300_000_000))
    for name in ("large.ead", "bomb.ead"):
        with pytest.raises(ModelError, match="too large"):
            edge_ad.load(tmp_path / name)
