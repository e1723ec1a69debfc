"""Turn packets into pictures. A damaged frame is an error, and so is each that is predicted from it."""

from collections.abc import Iterator
from typing import Any

import av
import numpy as np
from av.video.reformatter import VideoReformatter

from edge_ad_runtime.aliases import Array
from edge_ad_runtime.damage import read_jpeg
from edge_ad_runtime.errors import FrameError
from edge_ad_runtime.images import decode_image
from edge_ad_runtime.limits import MAX_FRAME_PIXELS

from .ffmpeg import Log, take, tells_of_damage
from .pictures import DAMAGED, Picture

MOST_REORDERED = 48  # packets: H.264's 16 frames as two fields each, and as many decoding threads
ZEROS = bytes(32)
BUILT_ON_DAMAGE = "the frame is built on a damaged or missing one, and so are all up to the next key frame"


class Decoder:
    """Packets are numbered in the order of decoding, which is the order in which damage spreads."""

    def __init__(self, context: av.VideoCodecContext, log: Log, is_live: bool, threads: int = 1) -> None:
        """With `threads` other than 1, frames come late, and damage is noticed but not placed."""
        self._context, self._log, self._is_live = context, log, is_live
        context.thread_count, context.thread_type = threads, "AUTO"
        context.options = {"max_pixels": str(MAX_FRAME_PIXELS), "err_detect": "crccheck+explode"}
        if context.name == "h264":
            # It marks what it conceals, and `explode` would stop at a camera's odd metadata. Unless it is strict, it
            # loses a frame in finding out that frames are reordered.
            context.options |= {"err_detect": "crccheck", "strict": "0" if is_live else "1"}
        self._is_prompt = threads == 1
        self._reformatter = VideoReformatter()
        self._sent = 0
        self._waiting: dict[int, float | None] = {}  # the time of each packet whose frame is still to come
        self._damaged: set[int] = set()  # since the last whole key frame
        self._has_begun = context.codec.intra_only
        self._start: float | None = None  # the time of the first key frame, while earlier frames may follow it
        self.met_damage = False

    def decode(
        self, packet: "av.Packet[Any]", seconds: float | None = None, is_damaged: bool = False
    ) -> Iterator[Picture]:
        if self._start is not None and seconds is not None and seconds < self._start:
            return  # It leans on what was trimmed away, and was never meant to be shown.
        self._start = None
        if packet.is_keyframe and not self._has_begun:
            self._has_begun, self._start = True, seconds
            self._context.flush_buffers()  # so that it knows to skip what leans on earlier frames
        packet.pts = number = self._sent
        self._sent += 1
        # An empty packet would tell the decoder that the stream has ended.
        frames = self._frames(packet, number) if packet.size else []
        self._has_begun |= any(frame.key_frame for frame in frames)
        if not self._has_begun:  # A stream is joined at any point, but a recording has lost its start.
            self._damaged.clear()
            if not (self._is_live or packet.is_discard):
                yield Picture(error=BUILT_ON_DAMAGE, seconds=seconds)
            return
        if is_damaged or not packet.size or (self._context.name == "mjpeg" and _is_zeroed_jpeg(bytes(packet))):
            self._note_damage(number)
        if not packet.is_discard:
            self._waiting[number] = seconds
        for frame in frames:
            yield from self._shown(frame)
        may_come = 0 if self._is_prompt and not self._context.has_b_frames else MOST_REORDERED
        yield from self._missing([each for each in self._waiting if each <= number - may_come])

    def note_gap(self) -> None:
        """Packets were lost before the next one."""
        self._note_damage(self._sent)
        self._sent += 1

    def finish(self) -> Iterator[Picture]:
        for frame in self._frames(None, self._sent - 1):
            yield from self._shown(frame)
        yield from self._missing(list(self._waiting))

    def _frames(self, packet: "av.Packet[Any] | None", number: int) -> list[av.VideoFrame]:
        try:
            frames, has_failed = self._context.decode(packet), False
        except av.FFmpegError:
            frames, has_failed = [], True
        said = take(self._log)
        holds_no_frame = any("no frame!" in message for _, _, message in said)
        if tells_of_damage(said) or (has_failed and not holds_no_frame):
            self._note_damage(number)
        return frames

    def _shown(self, frame: av.VideoFrame) -> Iterator[Picture]:
        number = self._sent - 1 if frame.pts is None else frame.pts
        if frame.is_corrupt:
            self._note_damage(number)
        if number not in self._waiting and self._error(number):
            return  # It has had its row.
        seconds = self._waiting.pop(number, None)
        yield from self._missing([each for each in self._waiting if self._is_overdue(each, number, seconds, frame)])
        if frame.key_frame and number not in self._damaged:
            self._damaged = {each for each in self._damaged if each > number}
        error = self._error(number)
        yield Picture(None if error else self._pixels(frame), error, seconds, is_predicted=not frame.key_frame)

    def _is_overdue(self, waiting: int, shown: int, seconds: float | None, frame: av.VideoFrame) -> bool:
        due = self._waiting[waiting]
        is_earlier = due is not None and seconds is not None and due < seconds
        return bool(self._error(waiting)) and (is_earlier or (frame.key_frame and waiting < shown))

    def _missing(self, numbers: list[int]) -> Iterator[Picture]:
        """Without damage, a packet that gives no frame is the second field of one, or is not meant to be shown."""
        for number in sorted(numbers, key=lambda number: self._waiting[number] or 0):
            seconds = self._waiting.pop(number)
            if error := self._error(number):
                yield Picture(error=error, seconds=seconds)

    def _note_damage(self, number: int) -> None:
        self._damaged.add(number)
        self.met_damage = True

    def _error(self, number: int) -> str | None:
        if number in self._damaged:
            return DAMAGED
        return BUILT_ON_DAMAGE if any(each < number for each in self._damaged) else None

    def _pixels(self, frame: av.VideoFrame) -> Array:
        # Cameras put 10 or 12 bits into 16, and only the model knows how many.
        kind = "gray16le" if frame.format.name.startswith("gray16") else "bgr24"
        pixels = self._reformatter.reformat(frame, format=kind, interpolation="BICUBIC", threads=1).to_ndarray()
        return np.ascontiguousarray(np.rot90(pixels, round(frame.rotation / 90)))


def _is_zeroed_jpeg(jpeg: bytes) -> bool:
    """FFmpeg decodes zeros as if they were the picture. A flat picture has them too, and libjpeg knows which it is."""
    try:
        if ZEROS in jpeg:
            read_jpeg(jpeg)
    except FrameError:
        return True
    return False


class LiveDecoder:
    """For the whole frames of a camera or a stream, as bytes."""

    def __init__(self, given: av.VideoCodecContext, log: Log) -> None:
        self._decoder = None if given.name == "mjpeg" else Decoder(given, log, is_live=True)

    def decode(self, packet: "av.Packet[Any]", is_damaged: bool = False) -> Iterator[Picture]:
        if self._decoder:
            yield from self._decoder.decode(packet, is_damaged=is_damaged)
            return
        try:  # as a JPEG file is, so that it gets the pixels that the training images got
            yield Picture(error=DAMAGED) if is_damaged else Picture(decode_image(bytes(packet)))
        except FrameError:
            yield Picture(error=DAMAGED)

    def finish(self) -> Iterator[Picture]:
        yield from self._decoder.finish() if self._decoder else ()
