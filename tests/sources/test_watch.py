"""Videos, cameras, streams and watched folders. Every server and camera here is the test's own."""

import csv
import http.server
import json
import signal
import socket
import subprocess
import sys
import threading
import time
from pathlib import Path

import cv2
import numpy as np
import pytest

from edge_ad.addresses import without_secrets
from edge_ad.sources import Feed
from edge_ad.sources.inbox import MOST_LIVE_FRAMES, READ_AHEAD

COMMAND = [sys.executable, "-m", "edge_ad"]


def rows(output):
    return [json.loads(line) for line in output.splitlines()]


@pytest.fixture
def video(tmp_path, new_frames, bad_frames):
    writer = cv2.VideoWriter(str(tmp_path / "line.avi"), cv2.VideoWriter.fourcc(*"FFV1"), 10, (384, 384))
    for frame in [*[new_frames[1]] * 4, bad_frames["chip"], new_frames[1]]:
        writer.write(frame)
    writer.release()
    return tmp_path / "line.avi"


@pytest.fixture
def camera(monkeypatch):
    """Puts a camera that sends these frames behind OpenCV. Returns an event that is set when they run out."""

    def install(frames):
        frames, done = iter(frames), threading.Event()

        class Camera:
            def __init__(self, *arguments):
                pass

            def isOpened(self):
                return True

            def get(self, name):
                return -1

            def read(self):
                frame = next(frames, None)
                return frame is not None, frame

            def release(self):
                done.set()

        monkeypatch.setattr(cv2, "VideoCapture", Camera)
        return done

    return install


def numbered(count):
    return (np.full((4, 4), number, np.uint8) for number in range(count))


def test_every_frame_of_a_video_is_judged(run, model_path, video):
    status, output, _ = run("inspect", model_path, video, "--json", "--csv", "log.csv", "--save", "out")
    assert status == 1
    assert [row["verdict"] for row in rows(output)] == [*["good"] * 4, "defective", "good"]
    assert [(row["frame"], row["time"]) for row in rows(output)] == [(number, number / 10) for number in range(6)]
    with Path("log.csv").open(newline="") as file:
        assert [row["frame"] for row in csv.DictReader(file)] == list("012345")
    assert rows(output)[4]["overlay"] == str(Path("out/line-000004.overlay.png"))


@pytest.mark.parametrize(("share", "cause"), [(0.5, "of its 6 frames can be read"), (0, "cannot decode the video")])
def test_a_cut_video_ends_in_an_error(run, model_path, video, share, cause):
    video.write_bytes(video.read_bytes()[: int(share * video.stat().st_size)])
    status, output, _ = run("inspect", model_path, video, "--json")
    assert status == 2
    assert cause in rows(output)[-1]["error"]


def test_a_hole_in_a_video_that_states_only_its_duration_is_an_error(tmp_path, new_frames):
    path = tmp_path / "line.mkv"
    writer = cv2.VideoWriter(str(path), cv2.VideoWriter.fourcc(*"MJPG"), 25, (384, 384))
    for frame in new_frames * 3:
        writer.write(frame)
    writer.release()
    assert not any(capture.error for capture in Feed([str(path)], watch=False, timeout=5))
    whole = np.fromfile(path, np.uint8)
    whole[len(whole) // 3 : len(whole) // 2] = 0
    whole.tofile(path)
    assert "of its 60 frames" in list(Feed([str(path)], watch=False, timeout=5))[-1].error


def test_a_file_is_decoded_ahead_but_not_without_bound(camera, video):
    read = []
    camera(read.append(0) or frame for frame in numbered(50))
    captures = iter(Feed([str(video)], watch=False, timeout=5))
    next(captures)
    while len(read) < 2 + READ_AHEAD:  # while the first is being judged
        time.sleep(0.01)
    time.sleep(0.1)
    assert len(read) == 2 + READ_AHEAD
    assert [capture.error for capture in captures] == [None] * 49


def test_each_frame_of_a_camera_that_outruns_us_is_judged_or_an_error(camera):
    done = camera(numbered(200))
    captures = []
    for capture in Feed(["0"], watch=False, timeout=5):
        done.wait()
        captures.append(capture)
    assert [capture.number for capture in captures] == [*range(200), None]
    assert all("dropped" in capture.error for capture in captures[1 : 200 - MOST_LIVE_FRAMES])
    assert [capture.frame[0, 0] for capture in captures[-1 - MOST_LIVE_FRAMES : -1]] == list(range(168, 200))
    assert "lost" in captures[-1].error


def test_a_frozen_camera_gives_errors_until_it_thaws(camera):
    first, second = numbered(2)
    camera([first, first, first, first, second])
    errors = [capture.error or "" for capture in Feed(["0"], watch=False, timeout=5)]
    assert ["frozen" in error for error in errors] == [False, False, True, True, False, False]


def test_a_camera_may_recover_from_a_stall_and_is_given_up_if_it_does_not(camera):
    resume = threading.Semaphore(0)

    def frames():
        for frame in numbered(2):
            yield frame
            resume.acquire()

    camera(frames())
    seen = []
    for capture in Feed(["0"], watch=False, timeout=0.5):
        seen.append((capture.error or "frame").partition(":")[0])
        if len(seen) in (2, 5):
            resume.release()
    assert seen == ["frame", "the source has stalled", "frame", "the source has stalled", "the source is lost"]


def test_a_reader_that_fails_is_an_error_row(camera):
    camera(1 / 0 for _ in range(1))
    assert [capture.error for capture in Feed(["0"], watch=False, timeout=5)] == ["reading failed: division by zero"]


@pytest.fixture
def server(new_frames, video):
    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(403 if "refuse" in self.path else 200)
            if "line.avi" in self.path:
                self.send_header("Content-Length", str(video.stat().st_size))
                self.end_headers()
                self.wfile.write(video.read_bytes())
                return
            self.send_header("Content-Type", "multipart/x-mixed-replace; boundary=frame")
            self.end_headers()
            for number, frame in enumerate([] if "refuse" in self.path else new_frames[:8]):
                picture = cv2.imencode(".jpg", frame)[1].tobytes()
                picture = picture[: len(picture) // 3] if "cut" in self.path and number == 5 else picture
                self.wfile.write(b"--frame\r\nContent-Type: image/jpeg\r\nContent-Length: %d\r\n\r\n" % len(picture))
                self.wfile.write(picture + b"\r\n")

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as running:
        threading.Thread(target=running.serve_forever, daemon=True).start()
        yield f"127.0.0.1:{running.server_port}"
        running.shutdown()


@pytest.mark.parametrize(
    ("path", "frames", "error"), [("live", 8, "lost"), ("refuse", 0, "open"), ("line.avi", 6, None)]
)
def test_a_stream_is_judged_and_its_password_is_never_shown(model_path, server, tmp_path, path, frames, error):
    outputs = ["--json", "--csv", tmp_path / "out/log.csv", "--save", tmp_path / "out"]
    address = f"http://line:hunter2@{server}/{path}?token=hunter2"
    done = subprocess.run([*COMMAND, "inspect", model_path, address, *outputs], capture_output=True, text=True)
    assert [row["frame"] for row in rows(done.stdout) if row["verdict"] != "error"] == list(range(frames))
    assert done.returncode == (2 if error else 1)
    assert not error or error in rows(done.stdout)[-1]["error"]
    written = (tmp_path / "out/log.csv").read_text() + str(list((tmp_path / "out").iterdir()))
    assert "hunter2" not in done.stdout + done.stderr + written


@pytest.mark.parametrize(
    "source",
    [
        "rtsp://admin:hunter2@camera:554/one",
        "RTSP://admin:hun@t/er2 hunter2@camera/one",
        "rtsp://admin:pass=hunter2@camera/one",
        "rtsp://admin:hunter2?a=b@camera",
        "rtsp:/admin:hunter2@camera/one",
        "admin:hunter2@camera/one",
        "http://camera/video?user=admin&pwd=hunter2&size=2",
        "http://camera/video?user=admin&password=a@hunter2",
        "http://camera/video.cgi?loginuse=admin&loginpas=hunter2",
        "http://camera/video?u=admin&p=a&hunter2",
        "rtsp://camera/user=admin_password=hunter2_channel=1",
        'rtspsrc location=rtsp://camera/one user-id=admin user-pw="a hunter2" ! decodebin ! appsink',
        "rtspsrc location=rtsp://camera/one user-pw=a@hunter2 ! decodebin ! appsink",
        "rtspsrc location=rtsp://camera/one user-pw=a&hunter2 ! decodebin ! appsink",
        "rtspsrc location=rtsp://admin:hunter2@camera/one ! decodebin ! appsink",
    ],
)
def test_passwords_are_hidden_in_every_form(source):
    assert "hunter2" not in without_secrets(source)


def test_a_cut_off_frame_of_a_stream_is_an_error(server):
    captures = list(Feed([f"http://{server}/cut"], watch=False, timeout=5))
    assert [capture.number for capture in captures if capture.error] == [5, None]
    assert captures[6].frame.shape == (384, 384, 3)


def test_a_stream_that_never_answers_ends_with_status_2(model_path):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        address = f"http://127.0.0.1:{silent.getsockname()[1]}/"
        done = subprocess.run([*COMMAND, "inspect", model_path, address, "--timeout", "0.3"], capture_output=True)
    assert (done.returncode, done.stdout.count(b"error"), done.stderr) == (2, 1, b"Backend: cpu\n")


def test_a_mistyped_command_does_not_show_the_password(run, capsys):
    address = "rtsp://admin:hunter2@camera/one"
    assert "rtsp://***@camera/one" in run("inspect", address, "part.ead")[2]
    with pytest.raises(SystemExit):
        run("info", "part.ead", address)
    assert "rtsp://***@camera/one" in capsys.readouterr().err


def test_a_pipeline_without_gstreamer_says_so(monkeypatch):
    monkeypatch.setattr(cv2, "getBuildInformation", lambda: "GStreamer: NO")
    (capture,) = Feed(["videotestsrc ! appsink"], watch=False, timeout=5)
    assert "without GStreamer" in capture.error


@pytest.fixture
def watch(tmp_path):
    """Captures from a watched folder, as they come."""
    feed, captures = Feed([str(tmp_path)], watch=True, timeout=2), []
    thread = threading.Thread(target=lambda: [captures.append(capture) for capture in feed])
    thread.start()

    def after(count):
        deadline = time.monotonic() + 30
        while len(captures) < count and time.monotonic() < deadline:
            time.sleep(0.02)
        return captures

    yield after
    feed.stop()
    thread.join()


@pytest.mark.parametrize("suffix", [".png", ".jpg", ".bmp"])
def test_a_file_still_being_written_is_not_judged_early(watch, tmp_path, new_frames, suffix):
    encoded = cv2.imencode(suffix, new_frames[0])[1]
    for half in np.array_split(encoded, 2):
        assert not watch(0)
        with (tmp_path / f"a{suffix}").open("ab") as file:
            file.write(half.tobytes())
        time.sleep(0.7)
    (capture,) = watch(1)
    np.testing.assert_array_equal(capture.frame, cv2.imdecode(encoded, cv2.IMREAD_COLOR))


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux tells that a file is open")
def test_nor_is_one_whose_size_was_reserved(watch, tmp_path, new_frames):
    encoded = cv2.imencode(".bmp", new_frames[0])[1].tobytes()
    with (tmp_path / "a.bmp").open("wb", buffering=0) as file:
        file.truncate(len(encoded))
        file.write(encoded[:5000])
        time.sleep(0.8)
        file.write(encoded[5000:])
    np.testing.assert_array_equal(watch(1)[0].frame, new_frames[0])


def test_a_rewritten_file_is_judged_again_and_a_broken_one_is_an_error(watch, write_image, tmp_path, new_frames):
    for count in (1, 2):
        write_image("today/a.png", new_frames[count])
        np.testing.assert_array_equal(watch(count)[-1].frame, new_frames[count])
    (tmp_path / "b.png").write_bytes(b"never finished")
    assert "cannot decode" in watch(3)[2].error
    assert len(watch(3)) == 3


def test_a_file_that_goes_before_its_turn_is_an_error_unless_it_was_renamed(watch, tmp_path, new_frames):
    encoded = cv2.imencode(".png", new_frames[0])[1].tobytes()
    for name in ("removed", "replaced", "renamed"):
        (tmp_path / f"{name}.png").write_bytes(encoded[:9000])
    time.sleep(0.8)
    (tmp_path / "removed.png").unlink()
    (tmp_path / "new.tmp").write_bytes(encoded)
    (tmp_path / "new.tmp").replace(tmp_path / "replaced.png")
    (tmp_path / "renamed.png").rename(tmp_path / "other.png")
    outcomes = {(Path(capture.source).stem, (capture.error or "frame")[:13]) for capture in watch(4)}
    gone = "the file was "
    assert outcomes == {("removed", gone), ("replaced", gone), ("replaced", "frame"), ("other", "cannot decode")}


def test_stopping_a_watch_with_files_waiting_is_reported(write_image, new_frames, tmp_path):
    for number in range(10):
        write_image(f"{number}.png", new_frames[0])
    feed = Feed([str(tmp_path)], watch=True, timeout=5)
    assert len([feed.stop() for _ in feed]) < 10
    assert feed.cut_short


@pytest.mark.parametrize(
    ("watching", "sent", "status"), [(True, "SIGINT", 1), (True, "SIGTERM", 1), (False, "SIGINT", 2)]
)
def test_an_interrupt_leaves_whole_output(model_path, write_image, bad_frames, tmp_path, watching, sent, status):
    image = write_image("in/a.png", bad_frames["chip"])
    sources = ["--watch", image.parent] if watching else [image] * 2000
    outputs = ["--json", "--csv", tmp_path / "log.csv", "--save", tmp_path / "out"]
    with subprocess.Popen([*COMMAND, "inspect", model_path, *sources, *outputs], stdout=subprocess.PIPE) as process:
        output = process.stdout.readline()
        process.send_signal(getattr(signal, sent))
        output += process.stdout.read()
    assert process.returncode == status
    with (tmp_path / "log.csv").open(newline="") as file:
        assert [float(row["score"]) for row in csv.DictReader(file)] == [row["score"] for row in rows(output)]
    assert all(cv2.imread(row["overlay"]).shape == (384, 384, 3) for row in rows(output))
