import csv
import http.server
import os
import queue
import shutil
import socket
import subprocess
import sys
import threading
import time
from contextlib import ExitStack, suppress
from pathlib import Path

import av
import cv2
import numpy as np
import pytest

from videos import FORMS, LIVE_H264, write_video

COMMAND = [sys.executable, "-m", "edge_ad"]
MEDIAMTX = shutil.which("mediamtx", path=f"{Path(__file__).parents[2]}/.deps/mediamtx/bin{os.pathsep}{os.defpath}")
MULTIPART = {"Content-Type": "multipart/x-mixed-replace; boundary=frame"}
CAMERA_H264 = "libx264", "yuv420p", LIVE_H264 | {"sc_threshold": "0"}


def jpeg(frame):
    return cv2.imencode(".jpg", frame)[1].tobytes()


def part(content, has_length=True):
    length = b"Content-Length: %d\r\n" % len(content) if has_length else b""
    return b"--frame\r\nContent-Type: image/jpeg\r\n%s\r\n%s\r\n" % (length, content)


def marks(captures):
    return "".join("x" if capture.error else "." for capture in captures)


@pytest.fixture
def serve():
    """Answers each request with the pieces that a function gives, and returns the address."""
    with ExitStack() as stack:

        def start(pieces, headers=MULTIPART, status=200):
            class Handler(http.server.BaseHTTPRequestHandler):
                def do_GET(self):
                    self.send_response(status)
                    for name, value in headers.items():
                        self.send_header(name, str(value))
                    self.end_headers()
                    with suppress(ConnectionError):
                        for piece in pieces():
                            self.wfile.write(piece)

            server = stack.enter_context(http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler))
            threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
            stack.callback(server.shutdown)
            return f"http://127.0.0.1:{server.server_port}/video"

        yield start


@pytest.mark.parametrize(("kind", "frames", "error"), [("live", 8, "lost"), ("refused", 0, "open"), ("file", 6, None)])
def test_a_stream_is_judged_and_its_password_is_never_shown(
    model_path, serve, new_frames, tmp_path, kind, frames, error
):
    video = write_video(tmp_path / "ffv1.mkv", new_frames[1:7]).read_bytes()
    address = {
        "live": lambda: serve(lambda: [part(jpeg(frame)) for frame in new_frames[:8]]),
        "refused": lambda: serve(list, status=403),
        "file": lambda: serve(lambda: [video], {"Content-Length": len(video)}),
    }[kind]().replace("//", "//line:hunter2@") + "?token=hunter2"
    options = [
        "--json",
        "--csv",
        tmp_path / "out/log.csv",
        "--save",
        tmp_path / "out",
        *["--no-reconnect"] * bool(error),
    ]
    done = subprocess.run([*COMMAND, "inspect", model_path, address, *options], capture_output=True, text=True)
    log = (tmp_path / "out/log.csv").read_text()
    rows = list(csv.DictReader(log.splitlines()))
    assert [int(row["frame"]) for row in rows if row["verdict"] != "error"] == list(range(frames))
    assert (done.returncode == 2) == bool(error)
    assert not error or error in rows[-1]["error"]
    assert "hunter2" not in done.stdout + done.stderr + log + str(list((tmp_path / "out").iterdir()))


@pytest.mark.parametrize("has_length", [True, False])
def test_a_cut_or_empty_part_is_an_error_and_the_stream_goes_on(serve, read, moving, has_length):
    contents = list(map(jpeg, moving[:8]))
    contents[0], contents[3], contents[4], contents[6] = b"", contents[3][:3000], b"", contents[6][:3000] + b"\xff\xd9"
    captures = read(serve(lambda: [*(part(content, has_length) for content in contents), b"--frame--\r\n"]))
    assert marks(captures) == "x..xx.x.x" and "lost" in captures[-1].error
    np.testing.assert_array_equal(
        captures[7].frame, cv2.imdecode(np.frombuffer(contents[7], np.uint8), cv2.IMREAD_COLOR)
    )


@pytest.mark.parametrize("name", ["bare.mjpeg", "bare.h264", "h265.ts"])
def test_pauses_within_frames_do_not_cut_them(serve, read, moving, tmp_path, name):
    path = write_video(tmp_path / name, moving[:6])
    content = np.frombuffer(b"".join(map(jpeg, moving[:6])) if "jpeg" in name else path.read_bytes(), np.uint8)
    *captures, end = read(
        serve(lambda: (time.sleep(0.1) or piece.tobytes() for piece in np.array_split(content, 9)), {})
    )
    assert marks(captures) == "." * 6 and "lost" in end.error
    assert all(cv2.absdiff(each.frame, frame).mean() < 4 for each, frame in zip(captures, moving, strict=False))


def test_a_download_of_no_stated_length_is_whole_unless_it_ends_early(serve, read, moving, tmp_path):
    content = write_video(tmp_path / "mjpeg.mkv", moving).read_bytes()
    assert marks(read(serve(lambda: [content], {}))) == "." * 24
    assert "cut off" in read(serve(lambda: [content[: len(content) // 2]], {}))[-1].error


def test_a_snapshot_is_a_live_source_that_ends(serve, read, moving):
    frame, end = read(serve(lambda: [jpeg(moving[0])], {"Content-Length": len(jpeg(moving[0]))}) + ".jpg")
    assert frame.frame.shape == moving[0].shape and "lost" in end.error


@pytest.mark.parametrize("name", ["open-gop.mkv", "h265.ts"])
def test_joining_a_stream_with_reordered_frames_gives_no_error(serve, read, moving, tmp_path, name):
    def after_the_start(number, content):
        return content if number > 2 else None

    content = write_video(tmp_path / "a.ts", moving, FORMS[name], change=after_the_start).read_bytes()
    assert marks(read(serve(lambda: [content], {}))) == "." * 16 + "x"


def test_a_triggered_camera_may_be_silent_and_each_part_gets_its_row_at_once(serve, follow, moving):
    parts = queue.Queue()
    take = follow(serve(lambda: iter(parts.get, None)), timeout=60)
    for number in range(2):
        time.sleep(1)
        parts.put(part(jpeg(moving[number])))
        capture = take()
        assert (capture.number, capture.error) == (number, None)
    parts.put(None)


def test_a_stream_that_never_answers_is_lost(model_path):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        arguments = [f"http://127.0.0.1:{silent.getsockname()[1]}/", "--timeout", "0.3", "--no-reconnect"]
        done = subprocess.run([*COMMAND, "inspect", model_path, *arguments], capture_output=True)
    assert (done.returncode, done.stdout.count(b"error"), done.stderr) == (2, 1, b"Backend: cpu\n")


def test_a_lost_stream_comes_back_beside_a_second_source(serve, inspecting, new_frames, tmp_path):
    (tmp_path / "in").mkdir()
    process = inspecting(serve(lambda: [part(jpeg(frame)) for frame in new_frames[1:3]]), "--watch", "in")
    assert [process.row().get("frame") for _ in range(5)] == [0, 1, None, 2, 3]
    process.terminate()
    assert process.wait() == 2


def test_what_can_never_open_is_not_tried_again(run, model_path):
    status, output, _ = run("inspect", model_path, "rtps://127.0.0.1/camera")
    assert status == 2 and "unknown protocol" in output


@pytest.mark.parametrize(
    ("scene", "is_frozen"), [("still", False), ("stuck", True), ("alternating", True), ("looped", False)]
)
def test_an_h264_camera_is_frozen_only_if_its_key_frames_repeat(serve, read, moving, tmp_path, scene, is_frozen):
    random = np.random.default_rng(0)
    frames = {
        "still": [cv2.add(moving[0], random.integers(0, 3, moving[0].shape, np.uint8)) for _ in range(80)],
        "stuck": [moving[0]] * 80,
        "alternating": [moving[0], moving[9]] * 40,
        "looped": moving[::3] * 10,
    }[scene]
    form = *CAMERA_H264[:2], CAMERA_H264[2] | {"qp": "34"}
    content = write_video(tmp_path / "a.ts", frames, form, key_interval=16).read_bytes()

    def paced():
        for start in range(0, len(content), step := 188 * (len(content) // 188 // 40)):
            time.sleep(0.01)
            yield content[start : start + step]

    *captures, _ = read(serve(paced, {}))
    assert marks(captures) == ("." * 32 + "x" * 48 if is_frozen else "." * 80)
    if scene == "still":
        assert any(all(np.array_equal(captures[n].frame, captures[n + k].frame) for k in (1, 2)) for n in range(78))


class RtspServer:
    def __init__(self, folder, wait_for):
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.port = free.getsockname()[1]
        self.address, self._folder, self._wait_for = f"rtsp://127.0.0.1:{self.port}/line", folder, wait_for
        off = "".join(f"{name}: no\n" for name in ("rtmp", "hls", "webrtc", "srt"))
        (folder / "mediamtx.yml").write_text(
            f"{off}rtspTransports: [tcp]\nrtspAddress: 127.0.0.1:{self.port}\npaths:\n  line:\n"
        )

    def start(self, video):
        """Returns a function for each of the video's packets, which sends it."""
        with (self._folder / "log").open("w") as log:
            self._process = subprocess.Popen([MEDIAMTX, "mediamtx.yml"], cwd=self._folder, stdout=log)
        self.wait_until("listener opened")
        self._video = av.open(str(video))
        self._camera = av.open(self.address, "w", format="rtsp", options={"rtsp_transport": "tcp"})
        stream = self._camera.add_stream_from_template(self._video.streams.video[0])
        self._camera.start_encoding()

        def send(packet):
            packet.stream = stream
            self._camera.mux(packet)

        return [lambda packet=packet: send(packet) for packet in self._video.demux() if packet.size]

    def wait_until(self, words):
        self._wait_for(lambda: words in (self._folder / "log").read_text())

    def stop(self):
        self._process.kill()
        self._process.wait()
        self._video.close()
        with suppress(av.FFmpegError):
            self._camera.close()


@pytest.fixture
def rtsp(tmp_path, wait_for):
    if not MEDIAMTX:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("needs mediamtx; docs/development.md has the command")
    server = RtspServer(tmp_path, wait_for)
    yield server
    server.stop()


@pytest.mark.parametrize(
    "form",
    [
        CAMERA_H264,
        ("libx264", "yuv420p", LIVE_H264 | {"slices": "4"}),
        ("libx265", "yuv420p", FORMS["h265.mp4"][2] | {"tune": "zerolatency"}),
        ("mjpeg", "yuvj420p", {"threads": "1", "huffman": "default", "force_duplicated_matrix": "1"}),
    ],
    ids=["h264", "h264 in slices", "h265", "mjpeg"],
)
def test_over_rtsp_no_frame_waits_for_the_next(rtsp, follow, moving, tmp_path, form):
    sends = rtsp.start(write_video(tmp_path / "a.mkv", moving[:10], form))
    take = follow(rtsp.address, timeout=60)
    rtsp.wait_until("is reading")
    for number, send in enumerate(sends):
        send()
        capture = take()
        assert (capture.number, capture.error) == (number, None)
        assert cv2.absdiff(capture.frame, moving[number]).mean() < 4


def test_an_rtsp_camera_is_joined_midway_damaged_lost_and_found_again(rtsp, follow, moving, tmp_path):
    def cut(number, content):
        return content[: len(content) // 2] if number == 13 else content

    video = write_video(tmp_path / "a.mkv", moving, (*CAMERA_H264[:2], CAMERA_H264[2] | {"threads": "1"}), change=cut)
    sends = rtsp.start(video)
    take = follow(rtsp.address, timeout=60)
    rtsp.wait_until("is reading")
    for send in sends[3:]:
        send()
    assert marks(take() for _ in range(16)) == ".....xxx........"
    rtsp.stop()
    assert "lost" in take().error and "cannot open" in take().error
    sends = rtsp.start(video)
    rtsp.wait_until("is reading")
    sends[0]()
    assert next(capture for capture in iter(take, None) if not capture.error).number == 16
