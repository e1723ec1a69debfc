"""V4L2 cameras, on an emulated driver, and what OpenCV reads, on a stand-in."""

import re
import shutil
import subprocess
import sys
import time
from pathlib import Path

import cv2
import numpy as np
import pytest

from edge_ad.sources import opencv
from edge_ad.sources.pictures import Opened, SourceError
from edge_ad.sources.settings import Mode

HAS_GSTREAMER = re.search(r"GStreamer:\s+YES", cv2.getBuildInformation())


@pytest.fixture(scope="module")
def emulator(tmp_path_factory):
    if not (sys.platform == "linux" and shutil.which("g++")):
        pytest.skip("the emulator needs Linux and g++")
    library, source = tmp_path_factory.mktemp("v4l2") / "emulator.so", Path(__file__).with_name("v4l2_emulator.cpp")
    subprocess.run(
        ["g++", "-std=c++17", "-U_FORTIFY_SOURCE", "-shared", "-fPIC", source, "-o", library, "-ldl"], check=True
    )
    return library


@pytest.fixture
def camera(emulator, inspecting, tmp_path):
    def start(modes, *options):
        (tmp_path / "modes").write_text("\n".join(modes))
        return inspecting("0", *options, LD_PRELOAD=str(emulator), CAMERA=str(tmp_path))

    return start


@pytest.fixture
def expose(tmp_path):
    def write(content):
        (tmp_path / "next").write_bytes(content)
        (tmp_path / "next").rename(tmp_path / "frame")

    return write


def jpeg(frame):
    return cv2.imencode(".jpg", frame, [cv2.IMWRITE_JPEG_QUALITY, 98])[1].tobytes()


@pytest.mark.parametrize(
    ("modes", "options", "chosen", "warning"),
    [
        (["BGR3 640 480", "BGR3 384 384"], [], "BGR3 384 384 30", ""),
        (["BGR3 320 240", "MJPG 384 384"], [], "MJPG 384 384 30", ""),
        (["BGR3 768 768"], ["--fps", "90"], "BGR3 768 768 30", "768 x 768, more than.*\n.*30 frames a second, not 90"),
        (
            ["BGR3 384 384", "MJPG 512 512"],
            ["--size", "512x512", "--fps", "5", "--pixel-format", "MJPG"],
            "MJPG 512 512 5",
            "",
        ),
    ],
)
def test_a_camera_is_asked_for_the_fitted_size(
    camera, expose, wait_for, bad_frames, tmp_path, modes, options, chosen, warning
):
    process = camera(modes, "--timeout", "60", *options)
    wait_for(lambda: (tmp_path / "streaming").exists() and (tmp_path / "streaming").read_text() == chosen)
    time.sleep(0.5)
    frame = cv2.resize(bad_frames["chip"], [int(chosen.split()[1])] * 2)
    expose(jpeg(frame) if "MJPG" in chosen else frame.tobytes())
    row = process.row()
    assert (row["frame"], row["verdict"], row["reason"]) == (0, "defective", "anomaly")
    process.terminate()
    assert process.wait() == 1
    assert re.search(warning or "^$", process.stderr.read())


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ([], "gives 320 x 320, not 384 x 384"),
        (["--size", "200x200"], "--size 320x320"),
        (["--pixel-format", "GREY"], "no pixel format"),
        (["--pixel-format", "nonsense"], "no pixel format"),
    ],
)
def test_what_a_camera_gives_is_read_back(camera, options, cause):
    process = camera(["YUYV 320 320"], "--no-reconnect", *options)
    assert cause in process.row()["error"] and process.wait() == 2


@pytest.mark.parametrize("kind", ["BGR3", "MJPG"])
def test_short_frames_are_errors_and_an_unplugged_camera_comes_back(camera, expose, new_frames, tmp_path, kind):
    contents = [jpeg(frame) if kind == "MJPG" else frame.tobytes() for frame in new_frames[1:4]]
    process, verdicts = camera([f"{kind} 384 384"], "--timeout", "60", "--pixel-format", kind), []
    for content in (contents[0], contents[1][:5000], b"", contents[1]):
        expose(content)
        verdicts.append(process.row()["verdict"])
    assert verdicts == ["good", "error", "error", "good"]
    (tmp_path / "modes").rename(tmp_path / "unplugged")
    assert "lost" in process.row()["error"] and "cannot open" in process.row()["error"]
    expose(contents[2])
    (tmp_path / "unplugged").rename(tmp_path / "modes")
    assert next(row for row in iter(process.row, None) if row["verdict"] == "good")["frame"] == 4


def test_a_silent_camera_stalls_is_lost_and_is_opened_again(camera, expose, new_frames):
    process = camera(["BGR3 384 384"], "--timeout", "0.4")
    assert [process.row()["error"][11:18] for _ in range(3)] == ["has sta", "is lost", "has sta"]
    expose(new_frames[1].tobytes())
    assert next(row for row in iter(process.row, None) if "frame" in row)["verdict"] == "good"


def test_a_cameras_options_need_a_camera(run, model_path):
    status, _, errors = run("inspect", model_path, "a.png", "--size", "640x480")
    assert status == 2 and "need a camera" in errors


@pytest.fixture
def capture(monkeypatch):
    """OpenCV's reader, with a largest side of 500 and four equal frames. Returns its settings."""
    settings = {}

    class Capture:
        def __init__(self, *arguments):
            self.frames = [(False, None), *[(True, np.zeros((8, 8), np.uint8))] * 4]
            self.read, self.isOpened, self.release = self.frames.pop, lambda: True, lambda: None

        def set(self, name, value):
            settings[name] = min(value, 500)

        def get(self, name):
            return settings.get(name, -1)

    monkeypatch.setattr(cv2, "VideoCapture", Capture)
    monkeypatch.setattr(cv2, "getBuildInformation", lambda: "GStreamer: YES")
    return settings


def test_without_v4l2_the_size_is_set_and_read_back_too(capture):
    assert next(opencv.read_numbered_camera("0", Mode((400, 300), fps=9))) == Opened()
    assert capture == {cv2.CAP_PROP_FRAME_WIDTH: 400, cv2.CAP_PROP_FRAME_HEIGHT: 300, cv2.CAP_PROP_FPS: 9}
    with pytest.raises(SourceError, match="500 x 300, not 900 x 300"):
        next(opencv.read_numbered_camera("0", Mode((900, 300))))


@pytest.mark.parametrize(
    ("pipeline", "errors"), [("v4l2src ! appsink", 3), ("udpsrc ! avdec_h264 ! appsink", 1), ("filesrc ! appsink", 0)]
)
def test_equal_frames_from_a_pipeline_are_frozen_unless_it_decodes_video(capture, read, pipeline, errors):
    assert sum(bool(each.error) for each in read(pipeline)) == errors


def test_a_pipeline_without_gstreamer_says_so_and_ends(run, model_path, monkeypatch):
    monkeypatch.setattr(cv2, "getBuildInformation", lambda: "GStreamer: NO")
    status, output, _ = run("inspect", model_path, "videotestsrc ! appsink")
    assert status == 2 and "without GStreamer" in output


@pytest.mark.skipif(not HAS_GSTREAMER, reason="needs the system's OpenCV")
def test_a_real_pipeline(follow):
    take = follow("videotestsrc pattern=snow is-live=1 ! video/x-raw,width=64,height=48,format=BGR ! appsink")
    assert [take().frame.shape for _ in range(3)] == [(48, 64, 3)] * 3
