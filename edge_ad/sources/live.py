"""Follow a camera, a stream or a pipeline: time its silences, and connect again when it is lost."""

import sys
import threading
import time
from contextlib import closing
from itertools import count

from .addresses import is_address, scrubbed, without_secrets
from .cameras import read_camera
from .frozen import FreezeCheck
from .inbox import Capture, Closed, Inbox
from .kinds import is_camera
from .opencv import read_numbered_camera, read_pipeline
from .pictures import Connection, HopelessError, Opened, Picture, SourceError
from .settings import Settings
from .streams import read_stream

FIRST_PAUSE, LONGEST_PAUSE = 0.5, 8.0  # seconds between tries; parts pass unseen meanwhile
GRACE = 0.2  # seconds by which a reader outlasts our patience, so that the row names the silence


class LiveSource:
    """`read` runs in a thread of its own. A library may block it for ever, so another thread calls `check`."""

    def __init__(self, source: str, inbox: Inbox, settings: Settings) -> None:
        self.name = without_secrets(source)
        self._source, self._inbox, self._settings = source, inbox, settings
        self._numbers, self._freeze = count(), FreezeCheck()
        self._start: float | None = None
        self._pause = FIRST_PAUSE
        self._heard = time.monotonic()
        self._has_answered = self._is_open = self._is_recording = self._is_stalled = self._is_lost = False
        self._losing = threading.Lock()

    @property
    def is_given_up(self) -> bool:
        return self._is_lost and not self._settings.reconnects

    @property
    def is_unfinished(self) -> bool:
        """Whether stopping now would leave a recording half read, or a source that has not yet answered."""
        return self._is_recording or not self._has_answered

    def read(self) -> None:
        while True:
            self._heard = time.monotonic()
            self._is_open = self._is_stalled = self._is_lost = False
            try:
                with closing(self._connect()) as connection:
                    self._follow(connection)
                if self._is_recording:
                    self._is_recording = False
                    return
                raise SourceError("the source is lost: it ended or broke off")
            except Closed:
                raise
            except Exception as error:  # Whatever ended one connection, the next may do better.
                self._lose(str(error) if isinstance(error, SourceError) else f"reading failed: {error}")
                if isinstance(error, HopelessError) or self._is_recording:
                    return
            if self.is_given_up or self._inbox.closed.wait(self._pause):
                return
            self._pause = min(2 * self._pause, LONGEST_PAUSE)
            self._freeze = self._freeze if self._freeze.is_frozen else FreezeCheck()

    def check(self) -> None:
        """Report a source that has fallen silent."""
        if self._is_lost or self._is_recording:
            return
        silence, timeout = time.monotonic() - self._heard, self._settings.timeout
        if silence > self._settings.patience:
            self._lose(f"the source is lost: no frame for {self._settings.patience:g} seconds")
        elif silence > timeout and self._is_open and not self._is_stalled:
            self._is_stalled = True
            self._inbox.offer(Capture(self.name, error=f"the source has stalled: no frame for {timeout:g} seconds"))

    def _connect(self) -> Connection:
        source, settings = self._source, self._settings
        if is_address(source):
            return read_stream(source, settings.patience + GRACE)
        if not is_camera(source):
            return read_pipeline(source, settings)
        if sys.platform == "linux":
            return read_camera(source, settings.mode, settings.patience + GRACE)
        return read_numbered_camera(source, settings.mode)

    def _follow(self, connection: Connection) -> None:
        damaged_since = None
        for event in connection:
            if self.is_given_up:
                return
            self._heard = now = time.monotonic()
            self._is_stalled = self._is_lost = False
            self._start = now if self._start is None else self._start
            if isinstance(event, Opened):
                self._is_recording, self._is_open, self._has_answered = event.is_recording, True, True
            elif self._is_recording:
                self._inbox.put(event.capture(self.name, self._numbers))
            else:
                self._inbox.offer(
                    self._checked(event)._replace(seconds=now - self._start).capture(self.name, self._numbers)
                )
                damaged_since = (damaged_since or now) if event.error else None
                # A stream without key frames heals only with a new decoder.
                if damaged_since and now - damaged_since > self._settings.patience:
                    raise SourceError(f"the source is lost: no whole frame for {self._settings.patience:g} seconds")

    def _checked(self, picture: Picture) -> Picture:
        if picture.frame is None:
            return picture
        self._pause = FIRST_PAUSE
        self._freeze.see(picture.frame, picture.is_predicted)
        return Picture(error="the source is frozen: it keeps sending old frames") if self._freeze.is_frozen else picture

    def _lose(self, cause: str) -> None:
        with self._losing:
            if not self._is_lost:
                self._inbox.offer(Capture(self.name, error=scrubbed(cause, [self._source])))
            self._is_lost = self._has_answered = True
