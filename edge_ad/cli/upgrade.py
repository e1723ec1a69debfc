from argparse import Namespace
from contextlib import suppress
from pathlib import Path

from edge_ad_export.model_writer import locked, write_model
from edge_ad_runtime.errors import InputError
from edge_ad_runtime.model_file import FORMAT_VERSION, read_model


def run(options: Namespace) -> int:
    target = options.model if options.output is None else options.output
    in_place = Path(target).resolve() == Path(options.model).resolve()
    state, model = _state(options.model), read_model(options.model)
    if in_place and model.stored_version == FORMAT_VERSION:
        print(f"{options.model} already has format {FORMAT_VERSION}.")
        return 0
    with locked(target) as path:
        if in_place and _state(options.model) != state:  # Another writer had its turn.
            model = read_model(path)
        elif not in_place and path.exists():
            raise InputError(f"{target} exists; remove it, or choose another name")
        write_model(model, path)
    print(f"Wrote {target} in format {FORMAT_VERSION}, from format {model.stored_version}. Model id: {model.id}")
    if model.cascade and model.stored_version < FORMAT_VERSION:
        print("If it runs on TensorRT, build its engines again.")
    return 0


def _state(path: str) -> tuple[int, int] | None:
    """It changes when the file does. Reading again to find out would migrate the model twice."""
    with suppress(OSError):  # `read_model` names the cause.
        status = Path(path).stat()
        return status.st_ino, status.st_ctime_ns
    return None
