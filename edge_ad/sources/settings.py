"""How sources are read."""

from dataclasses import dataclass

from edge_ad_runtime.aliases import Size

LOST_AFTER_TIMEOUTS = 3


@dataclass(frozen=True)
class Mode:
    """What a camera is asked for. None leaves the choice to it."""

    size_wh: Size | None = None
    may_be_larger: bool = False  # A cascade takes its view at any higher resolution.
    fps: float | None = None
    pixel_format: str | None = None


@dataclass(frozen=True)
class Settings:
    timeout: float = 5.0  # seconds of silence that make a stall
    reconnects: bool = True
    mode: Mode = Mode()

    @property
    def patience(self) -> float:
        """The seconds of silence after which a source is lost."""
        return LOST_AFTER_TIMEOUTS * self.timeout
