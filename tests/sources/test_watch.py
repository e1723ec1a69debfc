import csv
import json
import os
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

import cv2
import numpy as np
import pytest

from edge_ad.sources.feed import Feed
from edge_ad.sources.settings import Settings

COMMAND = [sys.executable, "-m", "edge_ad"]


def rows(output):
    return [json.loads(line) for line in output.splitlines()]


@pytest.fixture
def watch(tmp_path):
    """Captures from a watched folder, as they come."""
    feed, captures = Feed([str(tmp_path)], Settings(timeout=2), watch=True), []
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
    for number in range(30):
        write_image(f"{number}.png", new_frames[0])
    feed = Feed([str(tmp_path)], Settings(), watch=True)
    assert len([feed.stop() for _ in feed]) < 30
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


def test_a_restarted_watch_tries_again_what_the_model_could_not_judge(inspecting, write_image, new_frames, tmp_path):
    write_image("in/narrow.png", new_frames[1][:100])
    (tmp_path / "in/broken.png").write_bytes(b"no picture")
    for expected in (["narrow", "broken"], ["narrow"]):
        process = inspecting("--watch", "in", "--csv", "log.csv", "--timeout", "0.4")
        assert [Path(process.row()["source"]).stem for _ in expected] == expected
        time.sleep(0.6)
        process.terminate()
        process.wait()
    assert len((tmp_path / "log.csv").read_text().splitlines()) == 4


def test_a_restarted_watch_judges_only_what_its_log_lacks(inspecting, write_image, new_frames, bad_frames, tmp_path):
    def judged(folder, count):
        process = inspecting("--watch", folder, "--csv", "log.csv")
        names = {Path(process.row()["source"]).name for _ in range(count)}
        time.sleep(0.5)
        process.terminate()
        process.wait()
        return names

    same, swapped = (write_image(f"in/{name}.bmp", new_frames[1]) for name in ("=same", "swapped"))
    assert judged("in", 2) == {"=same.bmp", "swapped.bmp"}
    # Each is as large and as old as a file that has its row, as after a copy that keeps dates.
    for path in (write_image("in/swapped.bmp", bad_frames["chip"]), write_image("in/b/=same.bmp", bad_frames["chip"])):
        os.utime(path, ns=(0, same.stat().st_mtime_ns - (path == swapped)))
    assert judged(tmp_path / "in", 2) == {"swapped.bmp", "=same.bmp"}
    with (tmp_path / "log.csv").open(newline="") as file:
        assert [row["verdict"] for row in csv.DictReader(file)] == ["good", "good", "defective", "defective"]
