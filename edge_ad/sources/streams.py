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
from .frame_ends import SLICE_STARTS, FrameEnds
from .pictures import NO_ANSWER, Connection, HopelessError, Opened, SourceError
from .recordings import read_recording

LIVE_OPTIONS = {
    "fflags": "noparse+nofillin",  # FFmpeg would hold each frame back until the next one begins.
    "rtsp_flags": "prefer_tcp",
    "allowed_media_types": "video",
    "reorder_queue_size": "500",  # Without a queue, it does not tell of lost packets.
    "max_packet_size": "20000000",  # MPEG-TS would be handed over in the middle of a large frame.
    "frame_size": "1024",  # the pieces of bare JPEGs
}
RTP = ("rtsp", "rtp", "sdp")
BYTE_STREAMS = ("mpegts", "mpeg", "h264", "hevc", "m4v", "mpegvideo", "mjpeg")
PARSED_OVER_RTP = ("h264", "hevc", "mpeg4", "mpeg2video", "mpeg1video")
MOST_PIECES = 4096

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
        is_piecemeal = kind in BYTE_STREAMS or kind.endswith("_pipe") or (kind in RTP and codec in PARSED_OVER_RTP)
        with closing(_Receiver(container, video)) as receiver:
            yield Opened()
            for packet, is_damaged in (
                _joined(receiver, codec, "rtp" if kind in RTP else kind) if is_piecemeal else _whole(receiver)
            ):
                take(log)  # The parser's doubts are the decoder's too.
                yield from decoder.decode(packet, is_damaged)
            yield from decoder.finish()


def _is_recording(address: str, container: InputContainer) -> bool:
    if not address.lower().startswith(("http", "file")) or container.format.name in ("mpjpeg", "jpeg_pipe", "image2"):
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


def _joined(receiver: _Receiver, codec: str, transport: str) -> Frames:
    parser, ends, is_damaged = av.CodecContext.create(codec, "r"), FrameEnds(codec, transport), False
    quiet: float | None = None
    while True:
        try:
            piece = receiver.next(quiet)
        except queue.Empty:
            piece, packets = Piece(b"", False), parser.parse()
            parser, ends_slice = av.CodecContext.create(codec, "r"), False
        else:
            if piece is None:
                break
            packets = parser.parse(piece.content) if piece.content else []
            ends_slice = ends.note_piece(piece.content)
        is_damaged |= piece.is_damaged
        for packet in packets:
            ends.note_frame(bytes(packet))
            yield packet, is_damaged
            is_damaged = piece.is_damaged  # What was lost before this piece may belong to either frame.
        quiet = ends.quiet if ends_slice else None
    broke_off = transport == "rtp" and codec in SLICE_STARTS and quiet is None
    yield from ((packet, is_damaged or broke_off) for packet in parser.parse())
