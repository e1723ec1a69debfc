"""The folder of `inspect --save`."""

import itertools
import re
from pathlib import Path

import cv2

from edge_ad_export.folders import write_new_file
from edge_ad_runtime.aliases import Array
from edge_ad_runtime.errors import InputError

from ..sources.folders import OVERLAY_ENDING
from .records import report_unwritten

MOST_STEM = 50  # characters


class OverlayFolder:
    def __init__(self, folder: Path) -> None:
        if folder.is_file():
            raise InputError(f"expected a folder after --save, got the file {folder}")
        folder.mkdir(parents=True, exist_ok=True)
        self._folder = folder
        self.failed = False

    def save(self, source: str, frame: int | None, picture: Array) -> str | None:
        """Write under a name not yet taken. A full disk is reported, and does not stop the verdicts."""
        stem = Path(source).stem
        if frame is not None:  # The source may be an address or a pipeline.
            stem = "{}-{:06}".format(re.sub(r"[^\w-]+", "_", stem)[:MOST_STEM], frame)
        names = (f"{stem}{f'-{number}' if number > 1 else ''}{OVERLAY_ENDING}" for number in itertools.count(1))
        try:
            return str(write_new_file(self._folder, names, cv2.imencode(".png", picture)[1].tobytes()))
        except OSError as error:
            report_unwritten(self._folder / f"{stem}{OVERLAY_ENDING}", error)
            self.failed = True
            return None
