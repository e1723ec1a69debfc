"""What a host must know to run exported graphs: how to prepare a frame, the steps, and what the graphs leave out."""

import json

from edge_ad_runtime.frames import FrameFormat
from edge_ad_runtime.manifest import describe
from edge_ad_runtime.model_file import ModelContents
from edge_ad_runtime.program import Cascade

from .graphs.whole import input_wh

DESCRIPTION = "model.json"


def description_files(model: ModelContents, cascade: Cascade) -> dict[str, bytes]:
    """The exits are those of the cascade alone, since no templates run beside a bare graph."""
    width, height = input_wh(cascade.frames)
    entries: dict[str, bytes] = {}
    description = {
        "left_out": left_out(model),
        "prepare": _steps(cascade.frames),
        "whole": {
            "input": f"frame: float32, 1 x 3 x {height} x {width}; the planes blue, green and red, from 0 to 255",
            "outputs": "score: 1 x 1; map: 1 x 1 x height/4 x width/4; reason: 1 x 1; pose: 1 x 3",
            "input_wh": [width, height],
            "defective_above": 1.0,
            "reasons": [None, *cascade.reasons],
        },
        "step_graphs": "docs/model-file.md says how to drive them by the fields below",
        "stages": describe(cascade.exits, "", entries),
        **{key: describe(getattr(cascade, key), "", entries) for key in ("limits", "canvas", "boxing", "program")},
        "frames": {key: describe(value, key, entries) for key, value in vars(cascade.frames).items()},
    }
    arrays = {name: content for name, content in entries.items() if name.endswith(".bin")}
    return {**arrays, DESCRIPTION: json.dumps(description, indent=2).encode() + b"\n"}


def left_out(model: ModelContents) -> list[str]:
    names = ", ".join(dict.fromkeys(template.name for template in model.templates))
    return [
        f"Templates: the defects {names} are not searched for." if names else "Templates: this model has none.",
        "Regions, and the refusal of a frame of another shape or with too few pixels.",
    ]


def _steps(frames: FrameFormat) -> list[str]:
    """From a frame to the input of whole.onnx."""
    size = "{} x {}".format(*input_wh(frames))
    steps = [
        f"Take 8-bit BGR; shift a 16-bit frame right by {frames.bits - 8}, and saturate.",
        f"Halve with INTER_AREA while both sides are even and at least three times {size}.",
    ]
    if frames.linear_up_to:
        steps.append(
            f"If both sides were at least twice {size} before that, and neither is now over {frames.linear_up_to} "
            "times it, resize to twice that size with INTER_LINEAR."
        )
    last = f"Resize to {size} with INTER_AREA, or INTER_CUBIC if both sides grow."
    return [*steps, f"{last} Any other way moves scores by several percent."]
