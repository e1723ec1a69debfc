"""Follow a folder, and read each image once its writer has finished."""

import os
import signal
import sys
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from edge_ad_runtime.errors import FrameError, InputError
from edge_ad_runtime.images import read_image

from ..folders import list_images
from .inbox import Capture, Inbox
from .video import LOST_AFTER_TIMEOUTS

POLL_SECONDS = 0.1
SETTLE_SECONDS = 0.3

Version = tuple[int, int, int]  # a file's identity, size and time of change


@dataclass
class _Pending:
    version: Version
    since: float  # when this version was first seen
    waiting_since: float  # when the file was first seen unjudged


class FolderWatch:
    """Polls, since change notices do not cross network shares. A file is judged again whenever it changes."""

    def __init__(self, folder: str, inbox: Inbox, timeout: float) -> None:
        self._folder, self._inbox, self._timeout = folder, inbox, timeout
        self._judged: dict[str, Version] = {}
        self._pending: dict[str, _Pending] = {}

    def read(self) -> None:
        while True:
            start = time.monotonic()
            try:
                versions = self._scan()
            except InputError as error:
                if not os.access(self._folder, os.R_OK) or not Path(self._folder).is_dir():
                    self._inbox.put(Capture(self._folder, error=f"the source is lost: {error}"))
                    return
                versions = None  # A subfolder was removed as it was listed.
            pause = max(POLL_SECONDS, time.monotonic() - start)  # A huge folder gets no more than half a core.
            if versions is not None:
                self._advance(versions)
            if self._inbox.closed.wait(pause):
                return

    def _scan(self) -> dict[str, Version]:
        versions = {}
        for path in list_images(self._folder, recursive=True):
            with suppress(FileNotFoundError):
                versions[path] = _version(path)
        return versions

    def _advance(self, versions: dict[str, Version]) -> None:
        now = time.monotonic()
        self._judged = {path: version for path, version in self._judged.items() if versions.get(path) == version}
        for path in sorted(self._pending.keys() - versions.keys()):
            identity = self._pending.pop(path).version[0]
            if not any(version[0] == identity for version in versions.values()):  # or it was only renamed
                self._inbox.put(Capture(path, error="the file was removed before it could be inspected"))
        for path in sorted(versions.keys() - self._judged.keys(), key=lambda path: (versions[path][2], path)):
            pending = self._pending.setdefault(path, _Pending(versions[path], now, now))
            if pending.version != versions[path]:
                pending.version, pending.since = versions[path], now
            if capture := self._capture(path, pending, now - pending.since):
                self._judged[path] = self._pending.pop(path).version
                self._inbox.put(capture)
            elif pending.since - pending.waiting_since > LOST_AFTER_TIMEOUTS * self._timeout:
                pending.waiting_since = now
                self._inbox.put(Capture(path, error="the file keeps changing; write each frame under a new name"))

    def _capture(self, path: str, pending: _Pending, quiet: float) -> Capture | None:
        """None while the file may be unfinished."""
        if quiet < SETTLE_SECONDS or (quiet < LOST_AFTER_TIMEOUTS * self._timeout and _is_open_for_writing(path)):
            return None
        try:
            frame = read_image(path)
            return Capture(path, frame) if _version(path) == pending.version else None
        except (FrameError, OSError) as error:
            return Capture(path, error=str(error)) if quiet > self._timeout else None


def _version(path: str) -> Version:
    status = Path(path).stat()
    return status.st_ino, status.st_size, status.st_mtime_ns


def _is_open_for_writing(path: str) -> bool:
    """Linux refuses a read lease on such a file. This catches a writer that reserves the whole size, then pauses."""
    if sys.platform != "linux" or not Path(path).is_file():
        return False
    import fcntl

    try:
        with Path(path).open("rb") as file:
            # A writer that arrives during the lease sends us a signal, and the usual one would end the process.
            fcntl.fcntl(file, fcntl.F_SETSIG, signal.SIGURG)
            fcntl.fcntl(file, fcntl.F_SETLEASE, fcntl.F_RDLCK)
    except OSError as error:
        return isinstance(error, BlockingIOError)  # Any other refusal, as for another user's file, says nothing.
    return False
