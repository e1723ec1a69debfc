"""Read video files, cameras, stream addresses and GStreamer pipelines through OpenCV."""

import itertools
import os
import re
import time
from array import array
from pathlib import Path

import cv2
import numpy as np

from edge_ad_runtime.errors import FrameError
from edge_ad_runtime.images import decode_image

from ..addresses import is_address, is_pipeline, without_secrets
from .inbox import Capture, Inbox

VIDEO_SUFFIXES = {
    *(".avi", ".mp4", ".m4v", ".mov", ".mkv", ".webm", ".mpg", ".mpeg", ".ts", ".mts", ".m2ts", ".wmv", ".asf"),
    *(".flv", ".3gp", ".ogv", ".mjpeg", ".mjpg", ".h264", ".264", ".h265", ".hevc", ".y4m"),
}
COUNTED_SUFFIXES = {".avi", ".mp4", ".m4v", ".mov"}  # The others give a frame count worked out from their duration ...
DURATION_SLACK = 0.1  # ... which their sound may lengthen by this many seconds.
LOST_AFTER_TIMEOUTS = 3
FROZEN_FROM = 3  # identical frames in a row; a converter of frame rates may repeat one once


def is_video_file(source: str) -> bool:
    return Path(source).suffix.lower() in VIDEO_SUFFIXES and not Path(source).is_dir()


def is_live(source: str) -> bool:
    if is_address(source) or source.startswith(("/dev/video", "/dev/v4l/")):
        return True
    return (_is_camera_number(source) or is_pipeline(source)) and not os.path.lexists(source)


def read_video_file(path: str, inbox: Inbox) -> None:
    name = without_secrets(path)
    if not Path(path).is_file():
        inbox.put(Capture(name, error="cannot read the file: it does not exist or is not a regular file"))
        return
    video = cv2.VideoCapture(str(Path(path).resolve()))  # FFmpeg would take `a:b.avi` for an address.
    try:
        _read_recording(video, name, inbox, Path(path).suffix.lower() in COUNTED_SUFFIXES)
    finally:
        video.release()


class LiveSource:
    """`read` runs in a thread of its own. OpenCV may block it for ever, so another thread calls `check`."""

    def __init__(self, source: str, inbox: Inbox, timeout: float) -> None:
        self.name = without_secrets(source)
        self.lost = False
        self._is_recording = False  # an address or a pipeline that turned out to be a file
        self._source, self._inbox, self._timeout = source, inbox, timeout
        self._heard = time.monotonic()
        self._opened = self._stalled = self._read_whole = False

    @property
    def is_unfinished(self) -> bool:
        """Whether stopping now would leave a recording half read, or a source that has not yet answered."""
        return not (self._opened or self._read_whole or self.lost)

    def read(self) -> None:
        pipeline = is_pipeline(self._source)
        if pipeline and not re.search(r"GStreamer:\s+YES", cv2.getBuildInformation()):
            self._lose("this OpenCV was built without GStreamer, as pip's are; use the system's OpenCV for pipelines")
            return
        video = self._open(pipeline)
        try:
            may_end = pipeline or self._source.lower().startswith(("http", "file"))
            if not video.isOpened():
                self._lose("cannot open the source: check that it is on and free, and its address and login")
            elif may_end and 0 < video.get(cv2.CAP_PROP_FRAME_COUNT) < 2**31:
                self._is_recording = True
                _read_recording(video, self.name, self._inbox, is_counted=False)
                self._read_whole = True
            else:
                self._follow(video)
        finally:
            video.release()

    def check(self) -> None:
        """Report a source that has fallen silent, and give it up if it stays so."""
        silence = time.monotonic() - self._heard
        if self.lost or self._is_recording:
            return
        if silence > LOST_AFTER_TIMEOUTS * self._timeout:
            self._lose(f"the source is lost: no frame for {LOST_AFTER_TIMEOUTS * self._timeout:g} seconds")
        elif silence > self._timeout and self._opened and not self._stalled:
            self._stalled = True
            self._inbox.offer(
                Capture(self.name, error=f"the source has stalled: no frame for {self._timeout:g} seconds")
            )

    def _open(self, pipeline: bool) -> cv2.VideoCapture:
        if pipeline:
            return cv2.VideoCapture(self._source, cv2.CAP_GSTREAMER)
        if is_address(self._source):
            # FFmpeg must not give up before we do. Naming it also keeps other backends from printing the address.
            patience = min(round(1000 * (LOST_AFTER_TIMEOUTS * self._timeout + 0.2)), 2**31 - 1)
            limits = [cv2.CAP_PROP_OPEN_TIMEOUT_MSEC, patience, cv2.CAP_PROP_READ_TIMEOUT_MSEC, patience]
            return cv2.VideoCapture(self._source, cv2.CAP_FFMPEG, limits)
        if _is_camera_number(self._source):
            return cv2.VideoCapture(int(self._source))
        return cv2.VideoCapture(self._source, cv2.CAP_V4L2)

    def _follow(self, video: cv2.VideoCapture) -> None:
        start = self._heard = time.monotonic()
        self._opened = True
        # FFmpeg completes a cut-off JPEG from the frame before it, without a word. So take the JPEGs undecoded.
        codec = (int(video.get(cv2.CAP_PROP_FOURCC)) & 0xFFFFFFFF).to_bytes(4, "little").lower()
        undecoded = is_address(self._source) and codec.startswith(b"mjp") and video.set(cv2.CAP_PROP_FORMAT, -1)
        previous, in_a_row = None, 0
        for number in itertools.count():
            delivered, frame = video.read()
            if self.lost or not delivered:
                self._lose("the source is lost: it ended or broke off")
                return
            self._heard, self._stalled = time.monotonic(), False
            in_a_row = in_a_row + 1 if previous is not None and np.array_equal(frame, previous) else 1
            previous = frame
            capture = Capture(self.name, frame, number=number, seconds=self._heard - start)
            if in_a_row >= FROZEN_FROM:
                capture.frame, capture.error = None, "the source is frozen: it keeps sending the identical frame"
            elif undecoded:
                try:
                    capture.frame = decode_image(frame.tobytes())
                except FrameError:
                    capture.frame, capture.error = None, "the frame is cut off or damaged"
            self._inbox.offer(capture)

    def _lose(self, cause: str) -> None:
        if not self.lost:
            self._inbox.offer(Capture(self.name, error=cause))
        self.lost = True


def _read_recording(video: cv2.VideoCapture, name: str, inbox: Inbox, is_counted: bool) -> None:
    """Every frame, however long judging takes; then an error if the recording should have held more."""
    stated, rate = video.get(cv2.CAP_PROP_FRAME_COUNT), video.get(cv2.CAP_PROP_FPS)
    times = array("d")
    while (read := video.read())[0]:
        times.append(video.get(cv2.CAP_PROP_POS_MSEC) / 1000)
        inbox.put(Capture(name, read[1], number=len(times) - 1, seconds=times[-1]))
    if not times:
        inbox.put(Capture(name, error="cannot decode the video: it is empty, cut off, damaged or in an unknown format"))
        return
    # Where the frame rate varies, a count worked out from the duration means nothing, and only the end can be checked.
    is_steady = len(times) < 2 or abs(np.median(np.diff(times)) * rate - 1) < 0.1
    reached = len(times) if is_steady or is_counted else (2 * times[-1] - times[-2]) * rate
    if stated - reached > (0 if is_counted else DURATION_SLACK * rate):
        error = f"the video is cut off or damaged: only {len(times)} of its {stated:.0f} frames can be read"
        inbox.put(Capture(name, error=error))


def _is_camera_number(source: str) -> bool:
    return bool(re.fullmatch(r"[0-9]{1,2}", source))
