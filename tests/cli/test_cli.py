import csv
import fcntl
import json
import os
import re
import signal
import struct
import subprocess
import sys
import termios
from pathlib import Path

import cv2
import numpy as np
import pytest

import edge_ad

COMMAND = [sys.executable, "-m", "edge_ad"]


@pytest.fixture
def parts(write_image, new_frames, bad_frames):
    write_image("parts/good/a.png", new_frames[1])
    write_image("parts/bad/a.png", bad_frames["chip"])


def test_json_lines_and_exit_status(run, parts, model_path):
    assert run("inspect", model_path, "parts/good")[0] == 0
    assert run("inspect", model_path, "parts")[0] == 1
    Path("empty.png").touch()
    Path("nothing").mkdir()
    Path("Thumbs.db").touch()
    status, output, _ = run("inspect", model_path, "empty.png", "./parts", "Thumbs.db", "nothing", "--json")
    empty, bad, good, nothing = map(json.loads, output.splitlines())
    assert status == 2
    assert list(empty.values())[:3] == ["empty.png", "error", "the file is empty"]
    assert list(empty)[3:] == list(bad)[9:] == ["model", "timestamp"]
    assert list(bad)[:9] == ["source", "verdict", "reason", "score", "stages", "backend", "ms", "regions", "pose"]
    assert (bad["source"], bad["verdict"], bad["regions"][0]["label"]) == ("./parts/bad/a.png", "defective", "anomaly")
    assert (good["verdict"], good["regions"], nothing["verdict"]) == ("good", [], "error")


@pytest.mark.parametrize("command", ["inspect", "bench"])
def test_sources_that_hold_no_image_are_an_error(run, model_path, command):
    status, _, errors = run(command, model_path, "Thumbs.db")
    assert (status, errors) == (2, "edge-ad: error: there are no images among the sources\n")


def test_file_names_stay_text_in_csv(run, write_image, new_frames, model_path):
    names = ["=1+1.png", "@SUM(A1).png", "+1.png", 'a,"b"\n部品.png', os.fsdecode(b"latin\xe4.png")]
    for name in names:
        write_image(name, new_frames[1])
    assert run("inspect", model_path, *names, "--csv", "out/log.csv")[0] == 0
    with Path("out/log.csv").open(newline="", encoding="utf-8") as file:
        sources = [row["source"] for row in csv.DictReader(file)]
    assert sources == ["'=1+1.png", "'@SUM(A1).png", "'+1.png", names[3], "latin\\udce4.png"]


def test_options_may_stand_among_the_sources_and_other_files_are_mentioned(run, parts, model_path, caplog):
    Path("parts/good/frame3").touch()
    status, output, _ = run("inspect", model_path, "parts/good", "--json", "parts/bad")
    assert (status, len(output.splitlines())) == (1, 2)
    assert "frame3" in caplog.text


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs Linux")
def test_a_full_disk_does_not_stop_the_verdicts(run, parts, model_path):
    status, output, errors = run("inspect", model_path, "parts", "--csv", "/dev/full")
    assert (status, len(output.splitlines()), errors.count("cannot write /dev/full")) == (2, 2, 1)


def test_outputs_never_replace_inputs(run, parts, model_path):
    before = Path("parts/good/a.png").read_bytes()
    assert run("inspect", model_path, "parts/bad", "--csv", "parts/good/a.png")[0] == 2
    assert run("inspect", model_path, "parts/bad", "--csv", model_path)[0] == 2
    assert run("fit", "parts/bad", "-o", "parts/good/a.png")[0] == 2
    for _ in range(2):
        assert run("inspect", model_path, "parts", "--save", "parts/good")[0] == 1
    assert Path("parts/good/a.png").read_bytes() == before
    assert len(list(Path("parts/good").glob("*.overlay.png"))) == 4


def test_a_good_overlay_is_calm_and_a_bad_one_is_not(run, parts, model_path):
    for record in map(json.loads, run("inspect", model_path, "parts", "--save", "out", "--json")[1].splitlines()):
        below_caption = cv2.absdiff(cv2.imread(record["overlay"]), cv2.imread(record["source"]))[40:]
        assert (below_caption.max() > 30) == (record["verdict"] == "defective")


def test_a_huge_image_is_refused_from_its_header(write_image, model_path):
    path = write_image("huge.bmp", np.zeros((8, 8), np.uint8))
    header = bytearray(path.read_bytes())
    header[18:26] = np.array([20000, 20000], "<i4").tobytes()
    path.write_bytes(header)
    done = subprocess.run([*COMMAND, "inspect", model_path, path], capture_output=True, text=True)
    assert done.returncode == 2
    assert "100 megapixels" in done.stdout


def test_eval_bench_and_info(run, parts, model_path):
    assert json.loads(run("eval", model_path, "parts", "--json")[1])["image_auroc"] == 1
    assert "Recall: 100.0% (1 of 1 bad)" in run("eval", model_path, "parts")[1]
    for words in ("Planted synthetic defects caught", "Alignment: shift", "Tolerated pose", "Smallest visible defect"):
        assert words in run("info", model_path)[1]
    assert json.loads(run("info", model_path, "--json")[1])["version"] == 5
    assert "Lazy is an estimate" in run("bench", model_path, "--frames", 3)[1]
    timing = json.loads(run("bench", model_path, "parts/bad", "--frames", 3, "--json")[1])
    assert "stage 4" in timing["all_stages"]["step_ms"].keys() - timing["lazy"]["step_ms"].keys()
    assert sum(timing["lazy"]["step_ms"].values()) == pytest.approx(1000 / timing["lazy"]["fps"])


@pytest.mark.parametrize("arguments", [["info"], ["bench"], ["eval", "."], ["inspect", "a.png"]])
def test_a_missing_model_is_one_clear_line(run, arguments):
    status, output, errors = run(arguments[0], "none.ead", *arguments[1:])
    assert (status, output, errors.count("\n")) == (2, "", 1)


def test_fit(run, quick_fit, write_image, good_frames):
    for index, frame in enumerate(good_frames[:6]):
        write_image(f"good/{index}.jpg", frame)
    status, output, errors = run("fit", "good", "-o", "part.ead", "--false-reject-rate", "5%", "--seed", 3)
    assert status == 0
    assert "Planted synthetic defects caught" in output
    assert errors.count("Fitting took") == 1 and "Extracting" not in errors
    summary = edge_ad.load("part.ead").summary
    assert (summary["false_reject_rate"], summary["seed"]) == (0.05, 3)


def test_a_fit_shows_a_bar_and_when_interrupted_leaves_the_old_model(write_image, good_frames, tmp_path):
    paths = [write_image(f"{index}.png", frame) for index, frame in enumerate(good_frames[:6])]
    (tmp_path / "part.ead").write_bytes(b"the old model")
    screen, terminal = os.openpty()
    fcntl.ioctl(terminal, termios.TIOCSWINSZ, struct.pack("4H", 24, 100, 0, 0))
    with subprocess.Popen(
        [*COMMAND, "fit", *paths, "-o", tmp_path / "part.ead"],
        stderr=terminal,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # a background job inherits SIG_IGN
    ) as process:
        os.close(terminal)
        shown = b""
        while not re.search(rb"Extracting features: +\d+%", shown):
            shown += os.read(screen, 4096)
        process.send_signal(signal.SIGINT)
        while b"edge-ad: interrupted" not in shown:
            shown += os.read(screen, 4096)
    os.close(screen)
    assert b"Traceback" not in shown
    assert process.returncode == 2
    assert (tmp_path / "part.ead").read_bytes() == b"the old model"


def test_demo(run, quick_fit):
    status, output, _ = run("demo")
    assert status == 0
    assert "12 of 12 new parts judged right" in output
    assert cv2.imread("edge-ad-demo/demo-results.png").shape == (3 * 384, 4 * 384, 3)
