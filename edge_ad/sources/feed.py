"""Frames from files, folders, videos and live sources, decoded while the last frame is judged."""

import os
import sys
import threading
from collections.abc import Callable, Iterator, Set
from contextlib import closing, suppress
from functools import partial
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING

from edge_ad_runtime.errors import FrameError, InputError
from edge_ad_runtime.images import read_image

from .addresses import scrubbed, without_secrets
from .folders import expand_sources, is_clutter
from .inbox import Capture, Closed, Inbox
from .kinds import is_live, is_video_file
from .settings import Settings
from .watch import FolderWatch, file_id

if TYPE_CHECKING:
    from .live import LiveSource

WAKE_SECONDS = 0.02
PARTING_SECONDS = 1.0  # for a reader to release its camera


class Feed:
    """Files and videos are read in the order given. Each live source and watched folder runs beside them."""

    def __init__(
        self, sources: list[str], settings: Settings, watch: bool = False, logged: Set[str] | None = None
    ) -> None:
        """With a log, files get ids, and a watched folder passes over those that are `logged`."""
        self._has_log = logged is not None
        self._sources = sources
        self._inbox = Inbox()
        self._stopping = self._files_done = False
        self._live = [_live_source(source, self._inbox, settings) for source in sources if is_live(source)]
        stored = [source for source in sources if not is_live(source) and not is_clutter(source)]
        watched = [source for source in stored if watch and Path(source).is_dir()]
        if watch and not watched:
            raise InputError("--watch needs a folder that exists among the sources")
        if not (stored or self._live):
            raise InputError("there are no images among the sources")
        files = [source for source in stored if source not in watched]
        self._live_readers = [self._reader(source.name, source.read) for source in self._live]
        self._watches = [FolderWatch(folder, self._inbox, settings, logged or set()) for folder in watched]
        self._readers = [self._reader(watch.folder, watch.read) for watch in self._watches]
        self._readers.append(self._reader("the files", partial(self._read_files, files)))

    @property
    def cut_short(self) -> bool:
        """Whether it was stopped with files or recorded frames unread, or before a source had answered."""
        sources: list[LiveSource | FolderWatch] = [*self._live, *self._watches]
        return not self._files_done or any(source.is_unfinished for source in sources)

    def stop(self) -> None:
        """End after the frames that are already decoded. A signal handler may call this."""
        self._stopping = True

    def __iter__(self) -> Iterator[Capture]:
        for reader in (*self._readers, *self._live_readers):
            reader.start()
        try:
            while not self._stopping and self._is_reading():
                if capture := self._inbox.take(WAKE_SECONDS):
                    yield capture
            self._inbox.close()
            while capture := self._inbox.take(0):
                yield capture
        finally:
            self._inbox.close()
            for reader in (*self._readers, *self._live_readers):
                reader.join(PARTING_SECONDS)

    def _is_reading(self) -> bool:
        running = [source for source, reader in zip(self._live, self._live_readers, strict=True) if reader.is_alive()]
        for source in running:
            source.check()
        return any(not source.is_given_up for source in running) or any(reader.is_alive() for reader in self._readers)

    def _reader(self, name: str, read: Callable[[], None]) -> threading.Thread:
        def guarded() -> None:
            with suppress(Closed):
                try:
                    read()
                except Closed:
                    raise
                except Exception as error:  # A reader that dies in silence would pass for one that finished.
                    self._inbox.offer(Capture(name, error=scrubbed(f"reading failed: {error}", self._sources)))

        return threading.Thread(target=guarded, daemon=True)

    def _read_files(self, sources: list[str]) -> None:
        if sys.platform == "linux":
            with suppress(OSError):  # On waking, this thread then does not push one of the detector's off its core.
                os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))
        for path, problem in expand_sources(sources) if sources else ():
            if not problem and is_video_file(path):
                self._read_video(path)
                continue
            capture = Capture(without_secrets(path), error=problem and scrubbed(problem, [path]))
            with suppress(OSError):  # Reading it gives the cause.
                capture.file_id = file_id(path) if self._has_log else None
            try:
                capture.frame = None if problem else read_image(path)
            except FrameError as error:
                capture.error, capture.file_id = str(error), None
            self._inbox.put(capture)
        self._files_done = True

    def _read_video(self, path: str) -> None:
        from .recordings import read_video_file  # A run on images need not wait for FFmpeg to load.

        name, numbers = without_secrets(path), count()
        with closing(read_video_file(path)) as pictures:
            for picture in pictures:
                self._inbox.put(picture.capture(name, numbers))


def _live_source(source: str, inbox: Inbox, settings: Settings) -> "LiveSource":
    from .live import LiveSource

    return LiveSource(source, inbox, settings)
