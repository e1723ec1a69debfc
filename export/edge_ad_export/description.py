"""What a host must know to run exported graphs: thresholds, frame preparation, and what the graphs leave out."""

import json

from edge_ad_runtime.manifest import describe
from edge_ad_runtime.model_file import Cascade, ModelContents
from edge_ad_runtime.pixels import MOST_QUICK_RATIO
from edge_ad_runtime.preparation import WHOLE_FRAME, Preparation

DESCRIPTION = "model.json"


def description_files(model: ModelContents, cascade: Cascade) -> dict[str, bytes]:
    """The thresholds are those of the cascade alone, since no templates run beside a bare graph."""
    arrays: dict[str, bytes] = {}
    description = {
        "left_out": left_out(model, cascade),
        "prepare": _steps(cascade.preparation),
        "whole": {
            "input": "frame: float32, 1 x 3 x height x width; the planes blue, green and red, from 0 to 255",
            "outputs": "score: 1 x 1; map: 1 x 1 x height/4 x width/4",
            "defective_above": 1.0,
        },
        "stage_graphs": "tile: uint8, 1 x height x width x 3, BGR; docs/model-file.md has the rest, and the arrays",
        "stages": describe(cascade.exits, "", arrays),
        "preparation": describe(cascade.preparation, "", arrays),
    }
    return {**arrays, DESCRIPTION: json.dumps(description, indent=2).encode() + b"\n"}


def left_out(model: ModelContents, cascade: Cascade) -> list[str]:
    preparation = cascade.preparation
    names = ", ".join(dict.fromkeys(template.name for template in model.templates))
    parts = [
        "Alignment: this model needs each part found and warped onto the input, or its scores mean nothing. "
        "For a host that only resizes, fit with --align off."
        if preparation.alignment
        else "Alignment: this model uses none.",
        f"Templates: the defects {names} are not searched for." if names else "Templates: this model has none.",
        "The checks for a blank frame, a missing or misplaced part, and colour: such a frame may score as good.",
        "Regions, and the heatmap in the frame's own pixels.",
    ]
    if preparation.roi is not None:
        parts.append("The region of interest: the host must paint over what lies outside it, as 'prepare' says.")
    return parts


def _steps(preparation: Preparation) -> list[str]:
    scaled, tile = ("{} x {}".format(*size) for size in (preparation.scaled_wh, preparation.tile_wh))
    steps = [f"Take 8-bit BGR; shift a 16-bit frame right by {preparation.bits - 8}, and saturate."]
    if preparation.crop != WHOLE_FRAME:
        box = "{2} x {3} at {0}, {1}".format(*preparation.crop_box(preparation.frame_wh))
        steps.append("Crop to preparation.crop, which is {} in a frame of {} x {}.".format(box, *preparation.frame_wh))
    steps.append(f"Halve with INTER_AREA while both sides are even and at least three times {scaled}.")
    if preparation.quick_resize:
        steps.append(
            f"If both sides were at least twice {scaled} before that, and neither is now over {MOST_QUICK_RATIO} times "
            "it, resize to twice that size with INTER_LINEAR."
        )
    steps.append(
        f"Resize to {scaled} with INTER_AREA, or INTER_CUBIC if both sides grow. "
        "Any other way moves scores by several percent."
    )
    if preparation.alignment:
        steps.append(f"Find the part's pose, and warp it onto {tile} by preparation.alignment.")
    elif preparation.scaled_wh != preparation.tile_wh:
        border = "mirroring it as BORDER_REFLECT_101 does" if preparation.mirrored else "cropping or padding with black"
        steps.append(f"Centre it on {tile}, with the offset rounded down, {border}.")
    if preparation.roi is not None or preparation.alignment:
        steps.append(
            "Fill what lies outside the frame, or where roi.bin (uint8) is 0, from backdrop.bin (uint8 BGR), the mean "
            "good tile at a quarter of its size: enlarge it, and scale its brightness to the frame's."
        )
    return steps
