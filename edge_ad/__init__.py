"""Visual inspection learned from pictures of good parts.

edge_ad.fit("good/").save("part.ead")
with edge_ad.Inspector("part.ead") as inspector:
    result = inspector.inspect(frame)
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from edge_ad_runtime.errors import BackendError, EdgeAdError, FrameError, InputError, ModelError
    from edge_ad_runtime.images import read_image
    from edge_ad_runtime.inspector import Inspector
    from edge_ad_runtime.result import Pose, Region, Result

    from .evaluation.overlay import draw_overlay
    from .evaluation.results import Evaluation
    from .evaluation.scoring import evaluate
    from .fitting.pipeline import fit
    from .model import Model, load

__all__ = [
    "BackendError",
    "EdgeAdError",
    "Evaluation",
    "FrameError",
    "InputError",
    "Inspector",
    "Model",
    "ModelError",
    "Pose",
    "Region",
    "Result",
    "draw_overlay",
    "evaluate",
    "fit",
    "load",
    "read_image",
]

# Names load on first use, so that a line controller never imports what fitting needs.
_HOMES = {
    **dict.fromkeys(
        ["BackendError", "EdgeAdError", "FrameError", "InputError", "ModelError"], "edge_ad_runtime.errors"
    ),
    "read_image": "edge_ad_runtime.images",
    "Inspector": "edge_ad_runtime.inspector",
    **dict.fromkeys(["Pose", "Region", "Result"], "edge_ad_runtime.result"),
    "Evaluation": "edge_ad.evaluation.results",
    "evaluate": "edge_ad.evaluation.scoring",
    "fit": "edge_ad.fitting.pipeline",
    "Model": "edge_ad.model",
    "load": "edge_ad.model",
    "draw_overlay": "edge_ad.evaluation.overlay",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name not in _HOMES:
            raise AttributeError(f"module 'edge_ad' has no attribute {name!r}")
        return getattr(import_module(_HOMES[name]), name)

    def __dir__() -> list[str]:
        return __all__
