"""Tell when a silence ends a frame of H.264 or H.265, and when it is only a pause of the network.

FFmpeg's parser ends a frame where the next begins, which for a triggered camera is the next part. RTP marks a frame's
last packet, but FFmpeg does not pass that on. A decoder may take half a frame without complaint, so in doubt we wait.
"""

import re
from collections import deque

START = b"\0\0\1"
SLICE_STARTS = {
    "h264": re.compile(rb"\0\0\x01[\x01\x21\x41\x61\x25\x45\x65]"),
    "hevc": re.compile(rb"\0\0\x01[\0-\x2b]"),
}
HEADER_BYTES = 7  # that FFmpeg adds to a slice's first packet, at most
LEAST_FULL = {"rtp": 1000, "mpegts": 60_000}  # bytes: no sender splits a slice into smaller pieces, until it shows so
QUIET, FIRST_QUIET = 0.05, 1.0  # seconds


class FrameEnds:
    """A frame is complete if its last slice is, and it has as many slices as those before it."""

    def __init__(self, codec: str, transport: str) -> None:
        self._slice_start = SLICE_STARTS.get(codec) if transport in LEAST_FULL else None
        self._full = LEAST_FULL.get(transport, 0)
        self._last = b""
        self._slices = 0
        self._usual_slices: deque[int] = deque(maxlen=2)

    def note_frame(self, frame: bytes) -> None:
        if self._slice_start and (slices := len(self._slice_start.findall(frame))):
            self._usual_slices.append(slices)
            self._slices = max(self._slices - slices, 0)

    def note_piece(self, piece: bytes) -> bool:
        """Return whether it ends a slice. A sender fills every piece of a slice but the last."""
        if not self._slice_start:
            return False
        self._slices += len(self._slice_start.findall(piece))
        if START not in piece[:4] and self._last:
            self._full = len(self._last) - HEADER_BYTES * (START in self._last[:4])
        self._last = piece
        return len(piece) < self._full - 1

    @property
    def quiet(self) -> float | None:
        """The silence that ends the frame after a whole slice, or None if more must come."""
        if not self._usual_slices:
            return FIRST_QUIET if self._slices else None
        return QUIET if set(self._usual_slices) == {self._slices} else None
