"""The log of `inspect --csv`. It only grows."""

import csv
import io
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from edge_ad_runtime.errors import InputError
from edge_ad_runtime.files import replacing

from ..sources.folders import has_image_name
from ..sources.kinds import is_video_file
from .records import Record, box_text, report_unwritten

COLUMNS = ["source", "verdict", "reason", "score", "stages", "backend", "ms", "regions", "error"]
FIRST_COLUMNS = len(COLUMNS)  # Every release has kept the earlier ones' columns, and added its own at the end.
COLUMNS += ["frame", "time", "pose_x", "pose_y", "pose_angle", "labels", "timestamp", "model", "file_id"]
MOST_HEADER_BYTES = 1000


class CsvLog:
    def __init__(self, path: Path, inputs: list[str]) -> None:
        # A forgotten name, as in `--csv *.png`, must not cost the user an image.
        is_input = path.resolve() in {Path(item).resolve() for item in inputs}
        if is_input or has_image_name(path.name) or is_video_file(path.name) or path.suffix.lower() == ".ead":
            raise InputError(f"expected a CSV file after --csv, got the image, video or model {path}")
        self._path = path
        self._has_rows = path.is_file() and path.stat().st_size > 0
        if self._has_rows and self._header() != COLUMNS:
            self._add_columns()
        path.parent.mkdir(parents=True, exist_ok=True)
        self._file = path.open("ab", buffering=0)  # One write a row keeps the rows of two runs apart.
        self._unwritten = self._missing_end() if self._has_rows else _encoded([COLUMNS])
        self.failed = False
        self._append(b"")

    def file_ids(self) -> set[str]:
        """Those of the files that have a row."""
        if not self._has_rows:
            return set()
        with self._rows() as rows:
            return {row[-1] for row in rows if len(row) == len(COLUMNS)}

    def write(self, record: Record, file_id: str | None) -> None:
        row = {**record, "regions": " ".join(f"[{box_text(region)}]" for region in record.get("regions", []))}
        row |= {"labels": "; ".join(region["label"] for region in record.get("regions", [])), "file_id": file_id}
        row.update((f"pose_{name}", value) for name, value in record.get("pose", {}).items())
        self._append(_encoded([[_as_text(row.get(column)) for column in COLUMNS]]))

    def close(self) -> None:
        self._file.close()

    def _append(self, line: bytes) -> None:
        """A full disk is reported, and does not stop the verdicts. A line that was begun is finished first."""
        rest = self._unwritten + line
        try:
            while rest:
                rest = rest[self._file.write(rest) :]
        except OSError as error:
            if not self.failed:
                report_unwritten(self._path, error)
            self.failed = True
        self._unwritten = rest if len(rest) < len(line) else rest[: len(rest) - len(line)]

    def _header(self) -> list[str]:
        with self._path.open("rb") as file:
            first = file.read(MOST_HEADER_BYTES).decode("utf-8-sig", "replace").splitlines() or [""]
        header = next(csv.reader([first[0].replace("\0", "?")]))
        if len(header) < FIRST_COLUMNS or header != COLUMNS[: len(header)]:
            raise InputError(
                f"{self._path} is not an edge-ad log, or was saved with other columns, separators or encoding; "
                "it is left as it is, so give --csv another name"
            )
        return header

    @contextmanager
    def _rows(self) -> Iterator[Iterator[list[str]]]:
        with self._path.open(newline="", encoding="utf-8-sig", errors="surrogateescape") as file:
            try:
                yield csv.reader(line.replace("\0", "") for line in file)  # as a power cut leaves them
            except csv.Error as error:
                raise InputError(f"the log {self._path} is damaged ({error}); give --csv another name") from error

    def _add_columns(self) -> None:
        if not os.access(self._path, os.W_OK):
            raise InputError(f"the log {self._path} is read-only")
        with replacing(self._path.resolve()) as file, self._rows() as rows:
            next(rows)
            file.write(_encoded([COLUMNS]))
            for row in rows:
                file.write(_encoded([row + [""] * (len(COLUMNS) - len(row))], "surrogateescape"))

    def _missing_end(self) -> bytes:
        """What closes a row that a power cut left open. It would swallow the rows after it."""
        with self._path.open("rb") as file:
            file.seek(-1, os.SEEK_END)
            if file.read() == b"\n":
                return b""
            file.seek(0)
            return b'"' * (sum(line.count(b'"') for line in file) % 2) + b"\r\n"


def _encoded(rows: Iterable[Iterable[object]], errors: str = "backslashreplace") -> bytes:
    text = io.StringIO()
    csv.writer(text).writerows(rows)
    return text.getvalue().encode(errors=errors)


def _as_text(value: object) -> object:
    """Keep a spreadsheet from running a file name as a formula."""
    is_formula = isinstance(value, str) and (
        value.lstrip().startswith(tuple("=+-@")) or value.startswith(tuple("\t\r"))
    )
    return f"'{value}" if is_formula else value
