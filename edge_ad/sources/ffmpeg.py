"""Open things with FFmpeg, and hear what it has to say: of much damage it tells only in its log."""

import logging
import re
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import av
from av.container import InputContainer

UNSIZED_END = f"should be {2**64 - 1}"
# Sound videos set these off: makers' own metadata, a start within a sequence, parameters sent ahead of their frame,
# and the end of an HTTP answer that stated no length.
HARMLESS = re.compile(rf"SEI|VUI|APP|EXIF|[Tt]imestamp|timecode|mmco|exceeds max|no frame!|{UNSIZED_END}")
# These are logged as less than errors.
TELLING = re.compile(r"concealing|RTP: missed|Error parsing NAL|undecodable NALU|freeing incomplete packet")
# Before version 19, a title that is not UTF-8 keeps a video from opening. Python 3.10 gets no later one.
ANY_METADATA: dict[str, Any] = {"metadata_errors": "replace"} if int(av.__version__.split(".")[0]) < 19 else {}

Log = list[tuple[int, str, str]]  # the level, the speaker and the message

warnings.filterwarnings("ignore", "The demuxer did not use")  # One set of options serves every kind of stream.
av.logging.set_level(av.logging.INFO)
av.logging.set_skip_repeated(False)
logging.getLogger("libav").propagate = False  # Its messages may quote an address, password and all.
logging.getLogger("libav").addHandler(logging.NullHandler())


@contextmanager
def listening(to_workers: bool = False) -> Iterator[Log]:
    """The log of this thread or, for one listener at a time, of all threads that have no listener of their own."""
    with av.logging.Capture(local=not to_workers) as log:
        yield log


def take(log: Log) -> Log:
    """Remove and return what was said. A decoder's workers may be adding to it."""
    said = log[:]
    del log[: len(said)]
    return said


def tells_of_damage(said: Iterable[tuple[int, str, str]]) -> bool:
    return any(
        TELLING.search(message) or (level <= av.logging.ERROR and not HARMLESS.search(message))
        for level, _, message in said
    )


def open_video(address: str, timeout: float | None = None, **options: str) -> InputContainer:
    """Read as little ahead as finds the video. More would delay a stream, and tell of damage before its place."""
    for probing in ({"probesize": "32", "skip_estimate_duration_from_pts": "1"}, {}):
        container: InputContainer = av.open(
            address, container_options=options | probing, timeout=timeout, **ANY_METADATA
        )
        may_hide_sound = probing and not options and container.format.name == "flv"  # which counts in its duration
        if any(stream.codec_context for stream in container.streams.video) and not may_hide_sound:
            return container
        container.close()
    raise av.error.DecoderNotFoundError(0, "no video that can be decoded")


def video_of(container: InputContainer) -> av.VideoStream:
    """The first, passing over cover art."""
    videos = [stream for stream in container.streams.video if stream.codec_context]
    return min(videos, key=lambda stream: bool(stream.disposition & av.stream.Disposition.attached_pic))
