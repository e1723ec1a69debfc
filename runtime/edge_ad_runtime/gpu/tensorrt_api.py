"""Import TensorRT, and hear what it has to say: its calls only return None or False, and log the cause."""

from functools import cache
from typing import Any

from ..errors import BackendError, UnavailableError
from .discovery import Gpu
from .installing import install_dla_library, install_tensorrt

LEAST_VERSION = (8, 6)

_heard: dict[str, str] = {}  # the first error since the last check; the builder logs from threads of its own


def import_tensorrt(gpu: Gpu) -> Any:
    try:
        import tensorrt
    except (ImportError, OSError) as error:
        if isinstance(error, ModuleNotFoundError) and error.name == "tensorrt":
            raise UnavailableError(f"TensorRT is not installed; {install_tensorrt(gpu)}") from error
        cure = install_dla_library(str(error)) or install_tensorrt(gpu)
        raise BackendError(f"TensorRT does not load ({error}); {cure}") from error
    if tuple(map(int, tensorrt.__version__.split(".")[:2])) < LEAST_VERSION:
        raise BackendError(f"TensorRT {tensorrt.__version__} is older than 8.6; {install_tensorrt(gpu)}")
    return tensorrt


@cache
def logger(tensorrt: Any) -> Any:
    """TensorRT keeps the first logger that a process gives it, so that one must live on."""

    class Listener(tensorrt.ILogger):  # type: ignore[misc]
        def __init__(self) -> None:
            tensorrt.ILogger.__init__(self)

        def log(self, severity: Any, message: str) -> None:
            if int(severity) <= int(tensorrt.ILogger.Severity.ERROR):
                _heard.setdefault("error", message.strip())

    return Listener()


def checked(result: Any, action: str) -> Any:
    """The result of a call, unless it failed."""
    cause = _heard.pop("error", "it gave no cause")
    if result is None or result is False:
        raise BackendError(f"TensorRT cannot {action} ({cause})")
    return result


def created(kind: Any, tensorrt: Any) -> Any:
    """A Runtime or a Builder."""
    try:
        return kind(logger(tensorrt))
    except TypeError:  # how their constructors fail
        return checked(None, "start")
