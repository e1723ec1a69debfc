import csv
import json
import time
from pathlib import Path

import av
import cv2
import numpy as np
import pytest

from edge_ad.sources import recordings
from edge_ad.sources.feed import Feed
from edge_ad.sources.inbox import READ_AHEAD
from edge_ad.sources.pictures import Picture
from edge_ad.sources.settings import Settings
from videos import FORMS, H264, write_video


def marks(captures):
    return "".join("x" if capture.error else "." for capture in captures)


def remux(source, target, shift=0, first=0, sound_seconds=0, rotation=None):
    """A copy that starts at a packet, is `shift` frames earlier, has sound, or is to be shown turned."""
    with av.open(str(source)) as given, av.open(str(target), "w") as written:
        video = written.add_stream_from_template(given.streams.video[0])
        sound = written.add_stream("mp3", 44100, layout="mono") if sound_seconds else None
        if rotation:
            video.set_display_rotation(rotation)
        for packet in [each for each in given.demux() if each.size][first:]:
            ticks = round(shift / 25 / packet.time_base)
            packet.pts, packet.dts, packet.stream = packet.pts - ticks, packet.dts - ticks, video
            written.mux(packet)
        if sound:
            silence = av.AudioFrame.from_ndarray(np.zeros((1, 44100 * sound_seconds), np.int16), layout="mono")
            silence.sample_rate, silence.pts = 44100, 0
            written.mux([*sound.encode(silence), *sound.encode()])
    return target


def test_every_frame_of_a_video_is_judged(run, model_path, new_frames, bad_frames, tmp_path):
    write_video(tmp_path / "line.avi", [*[new_frames[1]] * 4, bad_frames["chip"], new_frames[1]], FORMS["ffv1.mkv"])
    status, output, _ = run("inspect", model_path, "line.avi", "--json", "--csv", "log.csv", "--save", "out")
    rows = list(map(json.loads, output.splitlines()))
    assert status == 1
    assert [row["verdict"] for row in rows] == [*["good"] * 4, "defective", "good"]
    assert [(row["frame"], row["time"]) for row in rows] == [(number, number / 25) for number in range(6)]
    with Path("log.csv").open(newline="") as file:
        assert [row["frame"] for row in csv.DictReader(file)] == list("012345")
    assert rows[4]["overlay"] == str(Path("out/line-000004.overlay.png"))


@pytest.mark.parametrize("name", FORMS)
def test_a_whole_video_has_no_error_and_a_cut_one_ends_in_one(read, moving, tmp_path, name):
    path = write_video(tmp_path / name, moving)
    whole, content = read(path), path.read_bytes()
    assert marks(whole) == "." * 24
    assert [capture.seconds for capture in whole] == pytest.approx(np.arange(24) / 25)
    assert all(cv2.absdiff(capture.frame, frame).mean() < 4 for capture, frame in zip(whole, moving, strict=True))
    for share in (0, 0.35, 0.7):
        path.write_bytes(content[: int(share * len(content))])
        cut = read(path)
        assert "x" in marks(cut)
        assert all(any(np.array_equal(each.frame, sound.frame) for sound in whole) for each in cut if not each.error)


@pytest.mark.parametrize("name", ["mjpeg.avi", "mjpeg.mkv", "mjpeg.mov", "bare.mjpeg"])
@pytest.mark.parametrize("ending", [b"", b"\xff\xd9", bytes(20_000)], ids=["bare", "marked", "zeroed"])
def test_each_cut_jpeg_is_an_error_in_its_place(read, moving, tmp_path, name, ending):
    def cut(number, content):
        return content[: len(content) // 2] + ending if number % 3 == 1 else content

    captures = read(write_video(tmp_path / name, moving[:9], change=cut))
    assert marks(captures) == ".x." * 3
    assert [capture.number for capture in captures] == list(range(9))


@pytest.mark.parametrize("name", ["h264.mp4", "h264.ts", "open-gop.mkv", "h265.mp4", "mpeg4.avi"])
@pytest.mark.parametrize("victim", [0, 1, 8])
def test_damage_spreads_up_to_the_next_key_frame(read, moving, tmp_path, monkeypatch, name, victim):
    if name != "h264.ts":  # as large frames are read
        monkeypatch.setattr(recordings, "MOST_PIXELS_FOR_ONE_THREAD", 0)
    noisy = [
        cv2.add(frame, np.random.default_rng(seed).integers(0, 40, frame.shape, np.uint8))
        for seed, frame in enumerate(moving)
    ]
    whole = read(write_video(tmp_path / name, noisy))
    captures = read(
        write_video(tmp_path / name, noisy, change=lambda n, old: old[: len(old) // (3 if n == victim else 1)])
    )
    assert len(captures) == 24 and "x" in marks(captures) and marks(captures).endswith("." * 7)
    assert all(
        each.error or np.array_equal(each.frame, sound.frame) for each, sound in zip(captures, whole, strict=True)
    )


@pytest.mark.parametrize("name", ["mjpeg.mkv", "mjpeg.avi", "bare.mjpeg", "multipart.mjpg", "h264.mkv", "h264.ts"])
def test_a_hole_is_an_error(read, moving, tmp_path, name):
    path = write_video(tmp_path / name, moving)
    content = np.fromfile(path, np.uint8)
    content[len(content) // 3 : len(content) // 2] = 0
    content.tofile(path)
    assert "x" in marks(read(path))


@pytest.mark.parametrize("name", ["h264.mp4", "mjpeg.avi", "h264.mkv"])
def test_a_file_that_ends_between_two_frames_is_cut_off(read, moving, tmp_path, name):
    path = write_video(tmp_path / name, moving)
    if name == "h264.mp4":  # With its index at the end, it would not open at all.
        with (
            av.open(str(path)) as given,
            av.open(str(path := tmp_path / "a.mp4"), "w", options={"movflags": "faststart"}) as written,
        ):
            video = written.add_stream_from_template(given.streams.video[0])
            for packet in [each for each in given.demux() if each.size]:
                packet.stream = video
                written.mux(packet)
    with av.open(str(path)) as container:
        end = [packet.pos for packet in container.demux() if packet.size][-1]
    path.write_bytes(path.read_bytes()[:end])
    assert "cut off" in read(path)[-1].error


@pytest.mark.parametrize("name", ["h264.mp4", "h264.mkv", "h264.ts", "h264.flv", "mjpeg.avi", "wmv2.wmv"])
def test_a_paused_video_is_whole(read, moving, tmp_path, name):
    captures = read(write_video(tmp_path / name, moving, times=[*range(12), *range(75, 87)]))
    assert marks(captures) == "." * 24
    assert captures[12].seconds == pytest.approx(3)


@pytest.mark.parametrize("name", ["wmv2.wmv", "h264.flv"])
def test_so_is_a_slow_one(read, moving, tmp_path, name):
    assert marks(read(write_video(tmp_path / name, moving[:6], times=range(0, 150, 25)))) == "." * 6


def test_so_is_one_that_is_trimmed_or_has_longer_sound(read, moving, tmp_path):
    source = write_video(tmp_path / "h264.mp4", moving)
    assert marks(read(remux(source, tmp_path / "trimmed.mp4", shift=5))) == "." * 19
    for name in ("sound.mkv", "sound.mp4", "sound.ts", "sound.flv"):
        assert marks(read(remux(source, tmp_path / name, sound_seconds=3))) == "." * 24
    source = write_video(tmp_path / "open.mp4", moving, FORMS["open-gop.mkv"])
    with av.open(str(source)) as container:
        second_key = [number for number, packet in enumerate(container.demux()) if packet.is_keyframe][1]
    assert marks(read(remux(source, tmp_path / "open.mkv", first=second_key))) == "." * 16


def test_frames_before_the_first_key_frame_are_errors(read, moving, tmp_path):
    source = write_video(tmp_path / "a.mp4", moving, ("libx264", "yuv420p", H264 | {"bf": "0", "sc_threshold": "0"}))
    assert marks(read(remux(source, tmp_path / "late.mkv", first=5))) == "xxx" + "." * 16


def test_a_turned_video_is_upright_and_16_bits_are_kept(read, moving, tmp_path):
    source = write_video(tmp_path / "h264.mp4", [frame[:320] for frame in moving[:2]])
    turned = read(remux(source, tmp_path / "turned.mp4", rotation=90))
    np.testing.assert_array_equal(turned[0].frame, np.rot90(read(source)[0].frame))
    deep = moving[0][..., 0].astype(np.uint16) << 4
    np.testing.assert_array_equal(
        read(write_video(tmp_path / "a.mkv", [deep], ("ffv1", "gray16le", {})))[0].frame, deep
    )


def test_a_file_is_decoded_ahead_but_not_without_bound(monkeypatch, wait_for):
    decoded = []
    monkeypatch.setattr(recordings, "read_video_file", lambda _: (decoded.append(0) or Picture() for _ in range(50)))
    captures = iter(Feed(["line.avi"], Settings()))
    next(captures)
    wait_for(lambda: len(decoded) > READ_AHEAD)  # while the first is being judged
    time.sleep(0.1)
    assert len(decoded) <= 2 + READ_AHEAD
    assert [capture.error for capture in captures] == [None] * 49


def test_a_title_that_is_not_utf_8_does_no_harm(read, moving, tmp_path):
    path = tmp_path / "titled.avi"
    with av.open(path, "w") as container:
        container.metadata["title"] = "Pr?fung"
        stream = container.add_stream("mjpeg", 25, width=384, height=384, pix_fmt="yuvj420p")
        for frame in [*(av.VideoFrame.from_ndarray(each, "bgr24") for each in moving[:3]), None]:
            container.mux(stream.encode(frame))
    path.write_bytes(path.read_bytes().replace(b"Pr?fung", "Prüfung".encode("cp1252")))
    assert [capture.frame.shape for capture in read(path)] == [(384, 384, 3)] * 3
