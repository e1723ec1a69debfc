"""The template core, which pip builds if it finds a compiler. All else works without it."""

from typing import TYPE_CHECKING, Any

from ..errors import BackendError

CURE = (
    "install a C++ compiler and Python's headers (on Debian or Ubuntu: sudo apt install g++ python3-dev), and then "
    "edge-ad again with pip's options --force-reinstall --no-deps --no-cache-dir -v"
)


class _Missing:
    def __init__(self, cause: ImportError) -> None:
        self._cause = str(cause)

    def __getattr__(self, name: str) -> Any:
        raise BackendError(f"templates need edge-ad's compiled core ({self._cause}); {CURE}")


if TYPE_CHECKING:
    from . import _core as core
else:
    try:
        import edge_ad_runtime.templates._core as core
    except ImportError as error:
        core = _Missing(error)

IS_BUILT = not isinstance(core, _Missing)

__all__ = ["CURE", "IS_BUILT", "core"]
