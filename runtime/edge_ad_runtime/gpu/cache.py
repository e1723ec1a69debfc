"""Files that are made on the device and can be made again: compiled kernels and TensorRT's engines."""

import hashlib
import os
from pathlib import Path

from ..files import write_file

SEAL_BYTES = 32


def cache_folder() -> Path:
    home = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")  # noqa: PTH111, never raises
    return Path(os.environ.get("EDGE_AD_CACHE") or Path(home, "edge-ad"))


def write_sealed(path: Path, key: str, content: bytes) -> None:
    write_file(path, _seal(key, content) + content)


def read_sealed(path: Path, key: str) -> bytes | None:
    """What was written under this key, if it is all still there. The GPU would run a damaged file as it is."""
    try:
        stored = path.read_bytes()
    except OSError:
        return None
    content = stored[SEAL_BYTES:]
    return content if stored[:SEAL_BYTES] == _seal(key, content) else None


def _seal(key: str, content: bytes) -> bytes:
    return hashlib.sha256(key.encode() + content).digest()
