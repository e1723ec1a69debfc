"""What holds for every live source, on a stand-in for its reader."""

import threading

import numpy as np
import pytest

from edge_ad.sources import live
from edge_ad.sources.feed import Feed
from edge_ad.sources.inbox import MOST_LIVE_FRAMES, Inbox
from edge_ad.sources.pictures import Opened, Picture, SourceError
from edge_ad.sources.settings import Settings

ADDRESS = "rtsp://127.0.0.1/never-opened"


@pytest.fixture
def camera(monkeypatch):
    """Each connection sends one of these series, or fails on None. Returns an event that is set when one runs out."""

    def install(*series):
        series, done = iter(series), threading.Event()

        def connect(*_):
            if (frames := next(series, None)) is None:
                raise SourceError("cannot open the source")
            yield Opened()
            yield from (frame if isinstance(frame, Picture) else Picture(frame) for frame in frames)
            done.set()

        monkeypatch.setattr(live, "read_stream", connect)
        return done

    return install


def numbered(count):
    return (np.full((4, 4), number, np.uint8) for number in range(count))


def test_each_frame_of_a_camera_that_outruns_us_is_judged_or_an_error(camera):
    done = camera(numbered(200))
    captures = []
    for capture in Feed([ADDRESS], Settings(reconnects=False)):
        done.wait()
        captures.append(capture)
    assert [capture.number for capture in captures] == [*range(200), None]
    assert all("dropped" in capture.error for capture in captures[1 : 200 - MOST_LIVE_FRAMES])
    assert [capture.frame[0, 0] for capture in captures[-1 - MOST_LIVE_FRAMES : -1]] == list(range(168, 200))
    assert "lost" in captures[-1].error


@pytest.mark.parametrize(
    ("sent", "frozen"),
    [
        ("00001", "..xx."),
        ("01010123", "...xxx.."),
        ("0123012304", ".....xxxx."),
        ("00112233", "........"),
        ("0123456012", ".........."),
    ],
)
def test_a_frozen_camera_gives_errors_until_it_thaws(camera, read, sent, frozen):
    frames = list(numbered(10))
    camera([frames[int(digit)] for digit in sent])
    assert "".join("x" if "frozen" in (each.error or "") else "." for each in read(ADDRESS)[:-1]) == frozen


def test_a_camera_may_recover_from_a_stall_and_is_given_up_if_it_does_not(camera):
    resume = threading.Semaphore(0)

    def frames():
        for frame in numbered(2):
            yield frame
            resume.acquire()

    camera(frames())
    seen = []
    for capture in Feed([ADDRESS], Settings(timeout=0.5, reconnects=False)):
        seen.append((capture.error or "frame").partition(":")[0])
        if len(seen) in (2, 5):
            resume.release()
    assert seen == ["frame", "the source has stalled", "frame", "the source has stalled", "the source is lost"]


def test_a_reader_that_fails_is_an_error_row(camera, read):
    camera(1 / 0 for _ in range(1))
    assert [capture.error for capture in read(ADDRESS)] == ["reading failed: division by zero"]


def test_tries_grow_rarer_until_one_gives_frames(camera, monkeypatch):
    camera(numbered(2), *[None] * 6, numbered(2))
    inbox, pauses = Inbox(), []
    monkeypatch.setattr(inbox.closed, "wait", lambda seconds: pauses.append(seconds) or len(pauses) == 9)
    live.LiveSource(ADDRESS, inbox, Settings()).read()
    captures = list(iter(lambda: inbox.take(0), None))
    assert pauses == [0.5, 1, 2, 4, 8, 8, 8, 0.5, 1]
    assert [capture.number for capture in captures] == [0, 1, *[None] * 7, 2, 3, None, None]


def test_connecting_again_does_not_thaw_a_frozen_camera(camera, follow):
    frame = next(numbered(1))
    camera([frame] * 3, [frame])
    take = follow(ADDRESS)
    assert [(take().error or "")[14:18] for _ in range(5)] == ["", "", "froz", "lost", "froz"]


def test_a_stream_that_stays_damaged_is_opened_anew(camera, follow):
    def damaged():
        while not threading.Event().wait(0.05):
            yield Picture(error="damaged")

    camera(damaged(), numbered(1))
    take = follow(ADDRESS, timeout=0.2)
    assert "no whole frame" in list(iter(lambda: take().error, None))[-1]
