"""The C++ runtime gives what Python's does."""

import re
import subprocess
import sys
from contextlib import closing

import cv2
import numpy as np
import pytest

import edge_ad
from c_api import PYTHONS_ONNXRUNTIME, NativeInspector

MODELS = ["aligned", "roi", "everything", "templates", "looks"]


@pytest.fixture
def files(frames, write_image):
    larger, mono = cv2.resize(frames[3], (1400, 1400)), cv2.cvtColor(frames[3], cv2.COLOR_BGR2GRAY)
    others = [larger, mono, frames[4].astype(np.uint16), mono.astype(np.uint16) << 4, frames[0][:100]]
    others += [cv2.GaussianBlur(frames[0], (0, 0), 8), cv2.resize(frames[0], (8, 8))]
    for number, frame in enumerate([*frames, *others]):
        write_image(f"frames/{'inner/' * (number % 2)}{number}.png", frame)
    return "frames"


@pytest.mark.parametrize("name", MODELS)
def test_the_program_prints_what_the_command_does(native, run, same_rows, paths, files, name):
    options = {"roi": ["--all-stages"], "aligned": ["--threshold", "1.1"]}.get(name, [])
    arguments = paths[name], files, "--json", "--backend", "cpu", *options
    rows = same_rows(native(*arguments), run("inspect", *arguments))
    expected = {
        "aligned": {"anomaly", "blank", "missing", "pose"},
        "roi": {"anomaly"},
        "looks": {"anomaly", "pose"},
        "everything": {"template", "blank"},
    }.get(name, {"template", "blank", "blurred"})
    assert {row.get("reason") for row in rows} >= expected and {"good", "error"} <= {row["verdict"] for row in rows}


@pytest.mark.parametrize("name", MODELS)
def test_heatmaps_agree_on_pythons_own_onnx_runtime(built, paths, frames, name):
    assert PYTHONS_ONNXRUNTIME
    with edge_ad.Inspector(paths[name], "cpu") as python, closing(NativeInspector(built / "build", paths[name])) as cpp:
        for number, frame in enumerate(frames):
            frame = frame + np.uint8([0, 1, 2]) if name == "templates" else frame  # Grey ones would be refused.
            expected = python.inspect(frame, exhaustive=number == 6)
            assert cpp.inspect(frame, exhaustive=number == 6).score == pytest.approx(expected.score, rel=2e-3, abs=1e-5)
            assert np.abs(cpp.heatmap() - expected.heatmap()).mean() < 2e-3 * max(expected.score, 1)


def test_text_and_exit_status(native, run, paths, frames, write_image):
    names = [write_image(f"{number}.png", frames[number]) for number in (0, 3, 6, 10)]
    for chosen, status in ((names[:1], 0), (names, 1)):
        arguments = paths["everything"], *chosen, "--backend", "cpu"
        found, expected = (
            re.sub(r"[\d.]+ ms", "", each[1]) for each in (native(*arguments), run("inspect", *arguments))
        )
        assert (native(*arguments)[0], found) == (status, expected)
    for wrong in (["--what"], [], [names[0], "--threshold", "1,5"], [names[0], "--backend", "cuda"]):
        status, output, error = native(paths["aligned"], *wrong)
        assert (status, output) == (2, "") and error


def test_files_that_cannot_be_judged_are_errors_and_the_batch_goes_on(native, run, same_rows, paths, frames, tmp_path):
    jpeg = cv2.imencode(".jpg", frames[0])[1].tobytes()
    huge = bytearray(cv2.imencode(".bmp", frames[0])[1].tobytes())
    huge[18:26] = np.int32([30_000, 30_000]).tobytes()
    contents = {"cut.jpg": jpeg[:-2000], "empty.png": b"", "text.png": b"text", "huge.bmp": huge, 'a "é".jpg': jpeg}
    tiff = cv2.imencode(".tif", frames[0])[1].tobytes()
    hole = tiff[:50_000] + bytes(20_000) + tiff[70_000:]
    contents = {"marked.jpg": jpeg[:-2000] + jpeg[-2:], "hole.tif": hole, **contents}
    contents |= {"padded.jpg": jpeg[:-2] + bytes(30) + jpeg[-2:], "whole.tif": tiff}
    for name, content in contents.items():
        (tmp_path / name).write_bytes(content)
    cv2.imwritemulti(str(tmp_path / "pages.tif"), frames[:2])
    cv2.imwrite(str(tmp_path / "float.tif"), frames[0][..., 0].astype(np.float32))
    (tmp_path / "nothing").mkdir()
    arguments = (
        paths["aligned"],
        "missing.png",
        "pages.tif",
        "float.tif",
        "nothing",
        *contents,
        "--json",
        "--backend",
        "cpu",
    )
    rows = same_rows(native(*arguments), run("inspect", *arguments))
    assert [row["verdict"] for row in rows] == ["error"] * 10 + ["good"] * 3 and "too large" in rows[-4]["error"]


def test_an_older_model_names_the_command_that_makes_it_open(native, run, same_rows, released, frames, write_image):
    arguments = write_image("frame.png", frames[3]), "--json", "--backend", "cpu"
    for old in ("75c321c-plain", "32e3dc1-roi", "3a8dc76-both", "028a41c-shift"):
        status, output, error = native(released / f"{old}.ead", *arguments)
        assert (status, output) == (2, "") and "edge-ad upgrade" in error
        assert run("upgrade", released / f"{old}.ead", "-o", old)[0] == 0
        assert same_rows(native(old, *arguments), run("inspect", old, *arguments)) and native(old, "--verify")[0] == 0


@pytest.mark.parametrize("language", ["C++", "Python"])
def test_the_line_controllers_pass_only_what_was_judged_good(built, paths, frames, write_image, language):
    python = [sys.executable, built / "runtime/cpp/examples/line_controller.py"]
    names = write_image("good.png", frames[0]), write_image("bad.png", frames[3]), "missing.png"
    command = [*(python if language == "Python" else [built / "build/line_controller"]), paths["aligned"], *names]
    lines = subprocess.run(command, capture_output=True, text=True, check=True).stdout.splitlines()
    assert [line.partition(",")[0] for line in lines] == ["part 0: pass", "part 1: reject", "part 2: reject"]
