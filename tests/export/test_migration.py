"""Files that the released commits really wrote open whole, and judge as they did."""

import json
import os
import shutil
import subprocess
import sys
import zipfile
from dataclasses import asdict

import numpy as np
import pytest

import edge_ad
from cpp_fuzz import places, zipped
from edge_ad.cli import upgrade
from edge_ad.fitting.settings import given_settings
from edge_ad_export.model_writer import model_entries

VERSIONS = {"75c321c-plain": 1, "32e3dc1-roi": 2, "32e3dc1-fine": 2, "3a8dc76-both": 3, "3a8dc76-templates": 3}
VERSIONS |= {"028a41c-shift": 4, "028a41c-roi": 4}


def entries_of(path):
    with zipfile.ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def holds_centre(box, other):
    return all(box[axis] <= other[axis] + other[axis + 2] / 2 <= box[axis] + box[axis + 2] for axis in (0, 1))


@pytest.mark.parametrize("name", VERSIONS)
def test_a_released_model_judges_as_it_did_before_and_after_upgrading(released, run, name):
    old = released / f"{name}.ead"
    model, stored = edge_ad.load(old), json.loads(entries_of(old)["manifest.json"])
    assert model.stored_version == VERSIONS[name] and model.summary.items() >= stored["summary"].items()
    assert "edge-ad upgrade" in run("info", old)[1] and run("upgrade", old, "-o", "new.ead")[0] == 0
    assert model_entries(edge_ad.load("new.ead")) == model_entries(model)
    assert "upgrade" not in run("info", "new.ead")[1] and run("verify", "new.ead")[0] == 0
    inspector = edge_ad.Inspector("new.ead")
    for frame, expected in zip(
        np.load(released / "frames.npy"), json.loads(old.with_suffix(".json").read_text()), strict=True
    ):
        result = inspector.inspect(frame, all_stages=True)
        assert (result.reason, result.score) == (expected["reason"], pytest.approx(expected["score"], rel=0.02))
        assert (result.pose and asdict(result.pose)) == (expected["pose"] and pytest.approx(expected["pose"], abs=0.3))
        assert bool(result.regions) == bool(expected["boxes"])
        for region, box in zip(result.regions[:1], expected["boxes"], strict=False):  # Boxes are drawn by today's rule.
            assert holds_centre(region.box, box) and holds_centre(box, region.box)


def test_upgrading_replaces_only_what_it_was_asked_to(released, run, tmp_path):
    old = shutil.copy(released / "3a8dc76-both.ead", tmp_path / "part.ead")
    before = old.read_bytes()
    (tmp_path / "other.ead").write_bytes(b"mine")
    status, _, error = run("upgrade", old, "-o", "other.ead")
    assert status == 2 and "exists" in error and (tmp_path / "other.ead").read_bytes() == b"mine"
    edge_ad.Inspector(old).close()
    assert old.read_bytes() == before
    assert "from format 3" in run("upgrade", old)[1] and "already" in run("upgrade", old)[1]
    assert [template.name for template in edge_ad.load(old).templates] == ["mark"]
    status, _, error = run("upgrade", "other.ead")
    assert status == 2 and "damaged" in error and (tmp_path / "other.ead").read_bytes() == b"mine"


@pytest.mark.skipif(os.geteuid(), reason="only root can give a file away")
def test_upgrading_as_root_leaves_the_file_its_owners(released, run, tmp_path):
    os.chown(old := shutil.copy(released / "3a8dc76-templates.ead", tmp_path / "part.ead"), 1234, 4321)
    assert run("upgrade", old)[0] == 0 and (old.stat().st_uid, old.stat().st_gid) == (1234, 4321)


def test_upgrading_keeps_what_another_writer_saved_meanwhile(released, run, tmp_path, monkeypatch):
    old, locked = shutil.copy(released / "3a8dc76-both.ead", tmp_path / "part.ead"), upgrade.locked
    monkeypatch.setattr(
        upgrade, "locked", lambda path: edge_ad.load(old).remove_template("mark").save(old) or locked(path)
    )
    assert run("upgrade", old)[0] == 0 and not edge_ad.load(old).templates


def test_a_fit_over_an_old_model_keeps_its_settings_and_templates(released, model, tmp_path):
    assert given_settings(edge_ad.load(released / "028a41c-shift.ead")) == {"align": "shift", "false_reject_rate": 0.05}
    assert given_settings(edge_ad.load(released / "32e3dc1-roi.ead")).keys() == {"align", "roi"}
    assert not given_settings(edge_ad.load(released / "75c321c-plain.ead"))
    model.save(path := shutil.copy(released / "3a8dc76-both.ead", tmp_path / "part.ead"))
    assert [template.name for template in edge_ad.load(path).templates] == ["mark"]


@pytest.mark.parametrize("missing", ["onnxruntime", "onnx"])
def test_a_machine_that_cannot_migrate_names_the_command(released, missing):
    program = f"import sys, edge_ad; sys.modules[{missing!r}] = None; edge_ad.Inspector(sys.argv[1])"
    done = subprocess.run([sys.executable, "-c", program, released / "028a41c-roi.ead"], capture_output=True, text=True)
    last = done.stderr.splitlines()[-1]
    assert "ModelError" in last and "edge-ad upgrade" in last and "damaged" not in last


def test_a_template_without_a_probe_frame_gains_one(released, tmp_path):
    entries = entries_of(released / "3a8dc76-templates.ead")
    manifest = json.loads(entries["manifest.json"])
    expected = manifest["templates"][0].pop("probe_frame")["similarity"]
    (tmp_path / "old.ead").write_bytes(zipped(entries | {"manifest.json": json.dumps(manifest)}))
    assert edge_ad.load(tmp_path / "old.ead").templates[0].probe_frame.similarity == pytest.approx(expected, abs=1e-3)


def test_no_number_in_an_old_preparation_can_be_lost_unnoticed(released, tmp_path):
    entries = entries_of(released / "32e3dc1-roi.ead")
    manifest = json.loads(entries["manifest.json"])
    unread = [manifest["preparation"]["appearance"][name] for name in ("backdrop", "tint_limits")]
    unread.append(manifest["preparation"]["alignment"]["known"])  # These shapes follow from the tile's.
    for holder, key in list(places(manifest["preparation"])):
        if type(value := holder[key]) in (int, float) and not any(holder is each for each in unread):
            holder[key] = float("nan")
            (tmp_path / "old.ead").write_bytes(zipped(entries | {"manifest.json": json.dumps(manifest)}))
            with pytest.raises(edge_ad.ModelError, match="damaged"):
                edge_ad.load(tmp_path / "old.ead")
            holder[key] = value
