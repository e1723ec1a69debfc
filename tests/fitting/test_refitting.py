"""Writing over a model loses none of what its user put into it."""

import subprocess
import sys
import threading
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import pytest

import edge_ad
from edge_ad.fitting.settings import given_settings
from edge_ad_export.model_writer import locked

MASK = cv2.ellipse(np.zeros((384, 384), np.uint8), (192, 192), (170, 125), 0, 0, 360, 255, cv2.FILLED)
QUICK = {"scales": (1, 1), "tilt": 0, "progress": None}
BOX = 150, 150, 40, 40


@pytest.fixture
def refit(run, tiny_fit, write_image, good_frames):
    """Runs `fit`, and returns the model and what was said."""
    for number, frame in enumerate(good_frames[:5]):
        write_image(f"good/{number}.png", frame)

    def fit(*options):
        status, _, errors = run("fit", "good", "-o", "part.ead", *options)
        assert status == 0, errors
        return edge_ad.load("part.ead"), errors

    return fit


def test_fit_keeps_what_it_was_given_until_told_otherwise(refit, write_image, caplog):
    first, _ = refit(
        "--roi", write_image("mask.png", MASK), "--min-defect", 9, "--align", "off", "--false-reject-rate", "5%"
    )
    Path("mask.png").unlink()
    second, said = refit()
    assert second.id == first.id and "was fitted with" not in caplog.text
    assert "a region of interest, --min-defect 9, --align off, --false-reject-rate 0.05" in said
    third, said = refit("--roi", "40,60,300,250", "--false-reject-rate", "1%")
    assert third.cascade.frames.crop_box((384, 384)) == (40, 60, 300, 250)
    assert list(given_settings(third)) == ["roi", "min_defect", "align"] and "region" not in said
    fresh, said = refit("--fresh")
    assert not given_settings(fresh) and "Keeping" not in said


def test_python_warns_and_a_file_without_its_mask_still_gives_its_region(refit, tiny_fit, good_frames, model, caplog):
    masked = tiny_fit(good_frames[:5], roi=MASK, align="off", progress=None)
    replace(masked, given_roi=None).save("part.ead")  # as earlier releases wrote it
    before, after = (each.cascade.frames.source_roi((384, 384)) for each in (masked, refit()[0]))
    assert not (after & (MASK == 0)).any() and after.sum() > 0.97 * before.sum()
    model.save("part.ead")
    assert "part.ead was fitted with a region of interest, --align off, and" in caplog.text


def test_templates_that_are_added_at_once_are_all_kept(write_image, bad_frames, tmp_path):
    path, image = tmp_path / "models/part.ead", write_image("bad.png", bad_frames["chip"])
    command = [sys.executable, "-m", "edge_ad", "template", "add", path, image, "--box", "150,150,40,40", "--tilt", "0"]
    with locked(path):
        processes = [subprocess.Popen([*command, "--name", name], stderr=subprocess.PIPE, text=True) for name in "abc"]
        assert all("Waiting for another program" in process.stderr.readline() for process in processes)
    assert [process.communicate() and process.returncode for process in processes] == [0] * 3
    assert sorted(template.name for template in edge_ad.load(path).templates) == ["a", "b", "c"]
    assert list(path.parent.iterdir()) == [path]


def test_the_lock_lets_one_in_at_a_time(tmp_path):
    count = tmp_path / "count"
    count.write_text("0")

    def add():
        for _ in range(50):
            with locked(tmp_path / "part.ead"):
                count.write_text(str(int(count.read_text()) + 1))

    threads = [threading.Thread(target=add) for _ in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert count.read_text() == "200"


def test_a_stale_copy_is_not_saved_over_newer_work(bad_frames, tmp_path, caplog):
    path, frame = tmp_path / "part.ead", bad_frames["chip"]
    edge_ad.Model().add_template(frame, BOX, "a", **QUICK).save(path)
    first, second, backup = (edge_ad.load(path) for _ in range(3))
    for name in "bc":
        first.add_template(frame, BOX, name, **QUICK).save(path)
    with pytest.raises(edge_ad.ModelError, match="changed since it was loaded"):
        second.add_template(frame, BOX, "d", **QUICK).save(path)
    assert [template.name for template in edge_ad.load(path).templates] == ["a", "b", "c"]
    backup.save(path)
    assert edge_ad.load(path).id == backup.id and "Later changes are undone" in caplog.text


def test_a_read_only_model_is_left_alone(run, model, write_image, bad_frames):
    replace(model).add_template(bad_frames["chip"], BOX, "a", **QUICK).save(path := Path("part.ead"))
    path.chmod(0o444)
    before, image = path.read_bytes(), write_image("bad.png", bad_frames["chip"])
    adding = ["template", "add", path, image, "--box", "150,150,40,40", "--name", "b"]
    for command in (adding, ["template", "remove", path, "a"], ["fit", "none", "-o", path]):
        status, _, errors = run(*command)
        assert status == 2 and "read-only" in errors
    with pytest.raises(edge_ad.ModelError, match="read-only"):
        model.save(path)
    assert path.read_bytes() == before
