"""What only OpenCV reads: GStreamer pipelines, and cameras on systems without V4L2."""

import math
import re
import time

import cv2

from .cameras import check_mode
from .pictures import NO_ANSWER, Connection, HopelessError, Opened, Picture, SourceError
from .settings import Mode, Settings

HAS_TIMEOUTS = (cv2.getVersionMajor(), cv2.getVersionMinor()) >= (4, 7)  # Older ones wait for ever.
PREDICTING = re.compile(r"26[45]|vp[89]|av1|mpeg|decodebin|rtspsrc", re.IGNORECASE)


def read_pipeline(pipeline: str, settings: Settings) -> Connection:
    if not re.search(r"GStreamer:\s+YES", cv2.getBuildInformation()):
        raise HopelessError("this OpenCV was built without GStreamer, as pip's are; use the system's for pipelines")
    ms = min(round(1000 * settings.patience), 2**31 - 1)
    limits = [cv2.CAP_PROP_OPEN_TIMEOUT_MSEC, ms, cv2.CAP_PROP_READ_TIMEOUT_MSEC, ms] if HAS_TIMEOUTS else []
    video = cv2.VideoCapture(pipeline, cv2.CAP_GSTREAMER, limits)
    try:
        reads_file = bool(re.search(r"filesrc\b|file://", pipeline))
        if not video.isOpened():
            raise (HopelessError if reads_file else SourceError)(NO_ANSWER)
        is_recording = reads_file or 0 < video.get(cv2.CAP_PROP_FRAME_COUNT) < 2**31
        yield Opened(is_recording)
        # A pipeline does not tell its key frames, so one frame in each timeout stands for them.
        key_seconds, last_key = settings.timeout if PREDICTING.search(pipeline) else 0, -math.inf
        while (read := video.read())[0]:
            is_predicted = time.monotonic() - last_key < key_seconds
            last_key = last_key if is_predicted else time.monotonic()
            yield Picture(read[1], seconds=video.get(cv2.CAP_PROP_POS_MSEC) / 1000, is_predicted=is_predicted)
        if last_key == -math.inf and is_recording:
            raise HopelessError("the pipeline gave no frame")
        if "num-buffers" in pipeline and not is_recording:
            raise HopelessError("the source is lost: the pipeline ended")
    finally:
        video.release()


def read_numbered_camera(source: str, mode: Mode) -> Connection:
    video = cv2.VideoCapture(int(source))
    try:
        if not video.isOpened():
            raise SourceError(NO_ANSWER)
        if mode.pixel_format:
            video.set(cv2.CAP_PROP_FOURCC, cv2.VideoWriter.fourcc(*mode.pixel_format.upper().ljust(4)[:4]))
        sides = cv2.CAP_PROP_FRAME_WIDTH, cv2.CAP_PROP_FRAME_HEIGHT
        for name, value in zip((*sides, cv2.CAP_PROP_FPS), (*(mode.size_wh or (None, None)), mode.fps), strict=True):
            if value:
                video.set(name, value)
        check_mode(source, mode, (int(video.get(sides[0])), int(video.get(sides[1]))), video.get(cv2.CAP_PROP_FPS))
        yield Opened()
        while (read := video.read())[0]:
            yield Picture(read[1])
    finally:
        video.release()
