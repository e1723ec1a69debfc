"""Read a stream's address: RTSP, Motion JPEG over HTTP, and whatever else FFmpeg speaks."""

import queue
import threading
from collections.abc import Iterator
from contextlib import closing, suppress
from typing import Any, NamedTuple, TypeAlias

import av
from av.container import InputContainer

from .decoder import LiveDecoder
from .ffmpeg import listening, open_video, take, tells_of_damage, video_of
from .pictures import NO_ANSWER, Connection, HopelessError, Opened, SourceError
from .recordings import read_recording

LIVE_OPTIONS = {
    "fflags": "noparse+nofillin",  # FFmpeg would hold each frame back until the next one begins.
    "rtsp_flags": "prefer_tcp",
    "allowed_media_types": "video",
    "reorder_queue_size": "500",  # Without a queue, it does not tell of lost packets.
}
RTP = ("rtsp", "rtp", "sdp")
BYTE_STREAMS = ("mpegts", "mpeg", "h264", "hevc", "m4v", "mpegvideo", "mjpeg", "jpeg_pipe")
PARSED_OVER_RTP = ("h264", "hevc", "mpeg4", "mpeg2video", "mpeg1video")
MOST_PIECES = 4096
# Senders fill every piece of a frame but its last, so silence after a short piece ends a frame sooner.
QUIET_AFTER_SHORT, QUIET_AFTER_FULL = 0.05, 0.5  # seconds
HEADER_BYTES = 16  # by which full pieces differ

Frames: TypeAlias = "Iterator[tuple[av.Packet[Any], bool]]"  # each with whether it lost a piece


class Piece(NamedTuple):
    content: bytes
    is_damaged: bool


def read_stream(address: str, patience: float) -> Connection:
    with listening() as log:
        try:
            container = open_video(address, patience, **LIVE_OPTIONS)
        except av.error.ProtocolNotFoundError as error:
            raise HopelessError("cannot open the source: its address starts with an unknown protocol") from error
        except av.FFmpegError as error:
            raise SourceError(f"{NO_ANSWER} ({error.strerror})") from error
        if _is_recording(address, container):
            container.close()
            yield Opened(is_recording=True)
            yield from read_recording(address, patience)
            return
        take(log)
        video, kind = video_of(container), container.format.name
        decoder, codec = LiveDecoder(video.codec_context, log), video.codec_context.name
        is_piecemeal = kind in BYTE_STREAMS or (kind in RTP and codec in PARSED_OVER_RTP)
        with closing(_Receiver(container, video)) as receiver:
            yield Opened()
            for packet, is_damaged in _joined(receiver, codec) if is_piecemeal else _whole(receiver):
                take(log)  # The parser's doubts are the decoder's too.
                yield from decoder.decode(packet, is_damaged)
            yield from decoder.finish()


def _is_recording(address: str, container: InputContainer) -> bool:
    if not address.lower().startswith(("http", "file")) or container.format.name == "mpjpeg":
        return address.lower().startswith("file")
    return bool(container.duration) or (container.format.name != "hls" and (container.size or 0) > 0)


class _Receiver:
    """Reads in a thread of its own, so that silence can be timed. That thread closes the container."""

    def __init__(self, container: InputContainer, video: av.VideoStream) -> None:
        self._pieces: queue.Queue[Piece | None] = queue.Queue(MOST_PIECES)
        self._is_closed = False
        threading.Thread(target=self._receive, args=(container, video), daemon=True).start()

    def next(self, seconds: float | None = None) -> Piece | None:
        """None at the end. Raises queue.Empty after so many seconds of silence."""
        return self._pieces.get(timeout=seconds)

    def close(self) -> None:
        self._is_closed = True
        with suppress(queue.Empty):
            while True:  # makes room, in case the thread waits for it
                self._pieces.get_nowait()

    def _receive(self, container: InputContainer, video: av.VideoStream) -> None:
        is_multipart = container.format.name == "mpjpeg"  # It marks its last part, however whole.
        try:
            with listening() as log, suppress(av.FFmpegError), container:
                for packet in container.demux(video):
                    if self._is_closed or not packet.buffer_ptr:  # An empty part has a buffer, and the end has none.
                        break
                    is_damaged = tells_of_damage(take(log)) or (packet.is_corrupt and not is_multipart)
                    self._pieces.put(Piece(bytes(packet), is_damaged))
        finally:
            self._pieces.put(None)


def _whole(receiver: _Receiver) -> Frames:
    for piece in iter(receiver.next, None):
        yield av.Packet(piece.content), piece.is_damaged


def _joined(receiver: _Receiver, codec: str) -> Frames:
    """A frame ends where the next begins, or with silence."""
    parser, longest, is_damaged = av.CodecContext.create(codec, "r"), 0, False
    quiet: float | None = None
    while True:
        try:
            piece = receiver.next(quiet)
        except queue.Empty:
            yield from ((packet, is_damaged) for packet in parser.parse())
            parser, quiet, is_damaged = av.CodecContext.create(codec, "r"), None, False
            continue
        if piece is None:
            yield from ((packet, is_damaged) for packet in parser.parse())
            return
        longest = max(longest, len(piece.content))
        quiet = QUIET_AFTER_SHORT if len(piece.content) < longest - HEADER_BYTES else QUIET_AFTER_FULL
        is_damaged |= piece.is_damaged
        for packet in parser.parse(piece.content) if piece.content else ():
            yield packet, is_damaged
            is_damaged = piece.is_damaged  # What was lost before this piece may belong to either frame.
