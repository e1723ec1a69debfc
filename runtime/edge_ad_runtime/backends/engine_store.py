"""Where `export` keeps TensorRT's engines and an Inspector finds them: by graphs, version, GPU and precision."""

import hashlib
import re
from collections.abc import Mapping
from pathlib import Path

from ..errors import BackendError
from ..files import write_file
from ..gpu.cache import cache_folder, read_sealed, write_sealed
from ..gpu.discovery import Gpu
from . import PRECISIONS


class NoEnginesError(BackendError):
    """This model was never exported here."""


class EngineStore:
    """The engines of one model for one TensorRT and GPU. Of two precisions, the one exported last is in use."""

    def __init__(self, graphs: Mapping[str, bytes], version: str, gpu: Gpu) -> None:
        self._digests = {name: hashlib.sha256(graph).hexdigest() for name, graph in graphs.items()}
        self._setting = f"TensorRT {version} on {gpu.name}"
        model = hashlib.sha256("".join(sorted(self._digests.values())).encode()).hexdigest()[:16]
        setting = re.sub(r"[^\w.]+", "-", f"{version}-{gpu.name}-sm{gpu.architecture}")
        self.folder = cache_folder() / "engines" / model / setting

    def precision(self) -> str:
        try:
            precision = (self.folder / "precision").read_text("ascii", "replace").strip()
        except FileNotFoundError as error:
            if others := sorted(self.folder.parent.glob("*/precision")):
                settings = " and ".join(path.parent.name for path in others)
                was_half = all(any(path.parent.glob("stage1*-fp16.bin")) for path in others)
                cure = export_command("fp16" if was_half else "fp32")
                raise BackendError(f"the model's engines are for {settings}, not {self._setting}; {cure}") from error
            raise NoEnginesError(f"the model has no engines in {cache_folder()}; {export_command()}") from error
        except OSError as error:
            raise BackendError(f"cannot read {self.folder}: {error.strerror}; {export_command()}") from error
        if precision not in PRECISIONS:
            raise BackendError(f"the engines in {self.folder} are damaged; {export_command()}")
        return precision

    def read(self, precision: str) -> dict[str, bytes]:
        engines = {}
        for name in self._digests:
            path, key = self._file(name, precision)
            if (engine := read_sealed(path, key)) is None:
                raise BackendError(f"the engine {path} is missing, unreadable or damaged; {export_command(precision)}")
            engines[name] = engine
        return engines

    def write(self, precision: str, engines: Mapping[str, bytes]) -> None:
        for name, engine in engines.items():
            write_sealed(*self._file(name, precision), engine)
        write_file(self.folder / "precision", precision.encode())

    def _file(self, name: str, precision: str) -> tuple[Path, str]:
        """The key is sealed in, so an engine that was copied into another's place is not taken for it."""
        return self.folder / f"{name}-{precision}.bin", f"{self._digests[name]} {self.folder.name} {precision}"


def export_command(precision: str = "fp32") -> str:
    option = "" if precision == "fp32" else f" --precision {precision}"
    return f"on this machine, run edge-ad export MODEL --format tensorrt{option}"
