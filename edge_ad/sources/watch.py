"""Follow a folder, and read each image once its writer has finished."""

import hashlib
import logging
import os
import re
import signal
import sys
import time
from collections.abc import Set
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from edge_ad_runtime.errors import FrameError, InputError
from edge_ad_runtime.images import read_image

from .folders import has_image_name, list_files
from .inbox import Capture, Inbox
from .settings import Settings

POLL_SECONDS = 0.1
SETTLE_SECONDS = 0.3
MOST_WARNINGS = 5

_log = logging.getLogger("edge_ad")

Version = tuple[int, int, int]  # a file's identity, size and time of change


@dataclass
class _Pending:
    version: Version
    since: float  # when this version was first seen
    waiting_since: float  # when the file was first seen unjudged


class FolderWatch:
    """Polls, since change notices do not cross network shares. A file is judged again whenever it changes."""

    def __init__(self, folder: str, inbox: Inbox, settings: Settings, logged: Set[str]) -> None:
        """`logged` holds the ids of the files that an earlier run judged."""
        self.folder, self._inbox, self._settings, self._logged = folder, inbox, settings, logged
        self._judged: dict[str, Version] = {}
        self._pending: dict[str, _Pending] = {}
        self._other_suffixes: set[str] = set()
        self._asks_writers = _has_leases(folder)

    @property
    def is_unfinished(self) -> bool:
        return bool(self._pending)

    def read(self) -> None:
        while True:
            start = time.monotonic()
            try:
                self._note(self._scan())
            except InputError as error:
                only_a_subfolder_went = isinstance(error.__cause__, FileNotFoundError) and Path(self.folder).is_dir()
                if not only_a_subfolder_went:
                    self._inbox.put(Capture(self.folder, error=f"the source is lost: {error}"))
                    return
            pause = max(POLL_SECONDS, time.monotonic() - start)  # A huge folder gets no more than half a core.
            if self._inbox.closed.wait(0 if self._judge_for(pause) else pause):
                return

    def _scan(self) -> dict[str, Version]:
        versions = {}
        for path in list_files(self.folder, recursive=True):
            if has_image_name(path):
                with suppress(FileNotFoundError):
                    versions[path] = _version(path)
            elif (suffix := Path(path).suffix) not in self._other_suffixes and len(
                self._other_suffixes
            ) < MOST_WARNINGS:
                self._other_suffixes.add(suffix)
                _log.warning("Not inspected, having no image extension: files such as %s.", path)
        return versions

    def _note(self, versions: dict[str, Version]) -> None:
        """Bring the pending files up to date, and report those that went before their turn."""
        now, present = time.monotonic(), set(versions.values())
        self._judged = {path: version for path, version in self._judged.items() if versions.get(path) == version}
        for path, pending in list(self._pending.items()):
            new = versions.get(path)
            if new is None or new[0] != pending.version[0] or new[1] < pending.version[1]:
                if pending.version not in present and pending.version[1]:  # not just renamed, nor an empty stand-in
                    self._inbox.put(Capture(path, error="the file was removed or replaced before it was inspected"))
                del self._pending[path]
            elif new != pending.version:
                pending.version, pending.since = new, now
                if now - pending.waiting_since > self._settings.patience:
                    pending.waiting_since = now
                    self._inbox.put(Capture(path, error="the file keeps changing; write each frame under a new name"))
        for path in sorted(versions.keys() - self._judged.keys(), key=lambda path: (versions[path][2], path)):
            if path not in self._pending and self._logged and file_id(path, versions[path]) in self._logged:
                self._judged[path] = versions[path]
            else:
                self._pending.setdefault(path, _Pending(versions[path], now, now))

    def _judge_for(self, seconds: float) -> bool:
        """Hand on finished files, but not for so long that a brief one goes unnoticed. True if time ran out."""
        start = time.monotonic()
        for path, pending in list(self._pending.items()):
            if capture := self._capture(path, pending, start - pending.since):
                self._inbox.put(capture)
                self._judged[path] = self._pending.pop(path).version
                if time.monotonic() - start > seconds:
                    return True
        return False

    def _capture(self, path: str, pending: _Pending, quiet: float) -> Capture | None:
        """None while the file may be unfinished."""
        if quiet < SETTLE_SECONDS:
            return None
        if self._asks_writers and quiet < self._settings.patience and _is_open_for_writing(path):
            return None
        try:
            frame = read_image(path)
            is_unchanged = _version(path) == pending.version
            return Capture(path, frame, file_id=file_id(path, pending.version)) if is_unchanged else None
        except (FrameError, OSError) as error:
            if quiet <= self._settings.timeout:
                return None
            may_pass = isinstance(error, OSError) or isinstance(error.__cause__, OSError)  # so a restart tries again
            return Capture(path, error=str(error), file_id=None if may_pass else file_id(path, pending.version))


def file_id(path: str, version: Version | None = None) -> str:
    """Tells this state of this file from any other, across restarts. Inodes do not last on shares and memory cards."""
    _, size, changed = version or _version(path)
    return hashlib.sha256(b"%d %d %s" % (size, changed, os.fsencode(os.path.realpath(path)))).hexdigest()[:16]


def _version(path: str) -> Version:
    status = Path(path).stat()
    return status.st_ino, status.st_size, status.st_mtime_ns


def _has_leases(folder: str) -> bool:
    """A network file system may refuse a lease on any file, so there a refusal means nothing."""
    if sys.platform != "linux":
        return False
    device = Path(folder).stat().st_dev
    mounts = Path("/proc/self/mountinfo").read_text(errors="replace")
    return not re.search(rf"^\d+ \d+ {os.major(device)}:{os.minor(device)} .* - (nfs|cifs|smb)", mounts, re.MULTILINE)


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
