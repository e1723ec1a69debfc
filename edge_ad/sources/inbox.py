"""The queue between the threads that decode frames and the one that judges them."""

import threading
from collections import deque
from dataclasses import dataclass

from edge_ad_runtime.aliases import Array

# A source that can wait is read in runs. Woken for every frame, its thread costs a tenth of the frame rate.
READ_AHEAD, REFILL_AT = 10, 1  # frames
MOST_READ_AHEAD_BYTES = 64_000_000
MOST_LIVE_FRAMES = 32  # enough for the burst that a stream sends as it opens, and under a second of delay
MOST_LIVE_BYTES = 256_000_000


@dataclass(eq=False)
class Capture:
    """A frame, or the reason why there is none."""

    source: str  # safe to print
    frame: Array | None = None
    error: str | None = None
    number: int | None = None  # in a video or a stream, from 0
    seconds: float | None = None
    file_id: str | None = None  # of an image file, as it was when it was read


class Closed(Exception):
    """Nobody takes captures any more, so the reader should end."""


class Inbox:
    """Captures leave in the order in which they came, dropped ones too."""

    def __init__(self) -> None:
        self._captures: deque[Capture] = deque()
        self._live: deque[Capture] = deque()  # those among them that may be dropped
        self._changed = threading.Condition()
        self.closed = threading.Event()

    def put(self, capture: Capture) -> None:
        """Add a capture when there is room."""
        room = READ_AHEAD if capture.frame is None else min(READ_AHEAD, MOST_READ_AHEAD_BYTES // capture.frame.nbytes)
        with self._changed:
            if self._undroppable >= room:
                self._changed.wait_for(lambda: self._undroppable <= REFILL_AT or self.closed.is_set())
            self._add(capture)

    def offer(self, capture: Capture) -> None:
        """Add a capture at once. If too many frames wait, the oldest becomes an error."""
        with self._changed:
            self._add(capture)
            if capture.frame is None:
                return
            self._live.append(capture)
            if len(self._live) > max(min(MOST_LIVE_FRAMES, MOST_LIVE_BYTES // capture.frame.nbytes), 1):
                oldest = self._live.popleft()
                oldest.frame, oldest.error = None, "dropped: frames came faster than they could be inspected"

    def take(self, seconds: float) -> Capture | None:
        with self._changed:
            if not self._changed.wait_for(lambda: self._captures, seconds):
                return None
            capture = self._captures.popleft()
            if self._live and self._live[0] is capture:
                self._live.popleft()
            if self._undroppable <= REFILL_AT:
                self._changed.notify_all()
            return capture

    def close(self) -> None:
        """Refuse new captures. Those that wait can still be taken."""
        with self._changed:
            self.closed.set()
            self._changed.notify_all()

    @property
    def _undroppable(self) -> int:
        return len(self._captures) - len(self._live)

    def _add(self, capture: Capture) -> None:
        if self.closed.is_set():
            raise Closed
        self._captures.append(capture)
        self._changed.notify_all()
