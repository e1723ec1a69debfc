"""How far a video file has been read, and whether that is all. FFmpeg does not always tell when one ends early."""

from typing import Any

import av
from av.container import InputContainer

from .ffmpeg import UNSIZED_END, Log

BARE = ("mjpeg", "jpeg_pipe", "h264", "hevc")  # They have no clock.
UNTIMED = ("avi", "mpeg")  # They do not state when each of their reordered frames is shown.
MOST_BOUNDARY_BYTES = 200
TS_PACKET_BYTES = (188, 192, 204)
DURATION_SLACK = 0.25  # seconds


class Position:
    def __init__(self, container: InputContainer, video: av.VideoStream) -> None:
        self._container, self._video = container, video
        self._start = None if container.format.name == "avi" else video.start_time
        self._frames = self._bytes = 0
        self._seconds = self._interval = 0.0
        # To FFmpeg, the end of a multipart file or of a download of no stated length is an error.
        self.ends_roughly = container.format.name == "mpjpeg"

    def heard(self, said: Log) -> Log:
        """What is left of it, after such an end."""
        self.ends_roughly |= any(UNSIZED_END in message for _, _, message in said)
        return [] if self.ends_roughly else said

    def note(self, packet: "av.Packet[Any]") -> float | None:
        """Return a video packet's time from the start."""
        if packet.pts is not None:
            reached = float((packet.pts + (packet.duration or 0)) * packet.time_base)
            if reached > self._seconds:
                self._seconds, self._interval = reached, reached - self._seconds
        if packet.stream_index != self._video.index:
            return None
        self._frames, self._bytes = (packet.dts or 0) + 1, (packet.pos or 0) + packet.size
        kind = self._container.format.name
        if kind in BARE or (kind in UNTIMED and self._video.codec_context.has_b_frames):
            return None
        self._start = packet.pts if self._start is None else self._start
        return None if packet.pts is None else float((packet.pts - (self._start or 0)) * packet.time_base)

    @property
    def is_short(self) -> bool:
        size, stated = self._container.size or 0, (self._container.duration or 0) / av.time_base
        # The last packet may not state how long it lasts.
        is_early = self._seconds + self._interval + DURATION_SLACK < stated
        match self._container.format.name:
            case "mpjpeg":
                return self._bytes + MOST_BOUNDARY_BYTES < size
            case _ if self.ends_roughly:
                return is_early
            case "avi":  # Its clock counts frames, those of a pause too.
                return self._frames < self._video.frames
            case "asf" | "flv":
                return is_early
            case "mov,mp4,m4a,3gp,3g2,mj2" if size and (index := self._video.index_entries):
                return bool(index[len(index) - 1].pos >= size)
            case "mpegts":
                return all(size % packet_bytes for packet_bytes in TS_PACKET_BYTES)
            case "yuv4mpegpipe":
                return self._bytes < size
        return False
