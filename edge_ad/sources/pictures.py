"""What every reader of video gives."""

from collections.abc import Generator, Iterator
from typing import NamedTuple

from edge_ad_runtime.aliases import Array

from .inbox import Capture


class Picture(NamedTuple):
    frame: Array | None = None
    error: str | None = None
    seconds: float | None = None  # as a recording states it
    is_predicted: bool = False  # coded as a change to other frames, so on a still scene it may equal them
    is_gap: bool = False  # an error that stands for no one frame

    def capture(self, source: str, numbers: Iterator[int]) -> Capture:
        if self.is_gap:
            return Capture(source, error=self.error)
        return Capture(source, self.frame, self.error, next(numbers), self.seconds)


class Opened(NamedTuple):
    """A source has answered. It comes before the pictures."""

    is_recording: bool = False


class SourceError(Exception):
    """A source does not open or has broken off. Another try may work."""


class HopelessError(SourceError):
    """No other try will work."""


Pictures = Generator[Picture, None, None]
Connection = Generator[Opened | Picture, None, None]

DAMAGED = "the frame is cut off or damaged"
NO_ANSWER = "cannot open the source: check that it is on and free, and its address and login"
