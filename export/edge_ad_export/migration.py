"""Read model formats 1 to 4 as the current one. Nothing else knows of them.

Their stage graphs are kept as they are, so they score as they did. The graphs around them are built from the
`preparation`, which the drivers of that time interpreted.

Format 1 has no crop, ROI, alignment or appearance. Format 3 added templates and `shared_stages`. Probe frames are
optional, and format 4 added `quick_resize`. Templates had no view, and go on searching frames of any size.
"""

import math
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from edge_ad_runtime.aliases import Array
from edge_ad_runtime.frames import WHOLE_FRAME
from edge_ad_runtime.manifest import SCHEMA, Read, parse
from edge_ad_runtime.program import Cascade
from edge_ad_runtime.templates.family import Template, View
from edge_ad_runtime.templates.native import IS_BUILT, core

from .cascade import Look, build_cascade
from .geometry import LEAST_SIDE, MAP_STRIDE, Canvas
from .graphs.program import ProgramBuilder
from .graphs.serialization import inline
from .graphs.stages import add_stage
from .preparation import (
    BLOCK_SIDE,
    MAX_TILE_PIXELS,
    MAX_TILE_SIDE,
    MOST_LINEAR_RATIO,
    Alignment,
    Appearance,
    Preparation,
)
from .template_probes import ground_level, make_probe_match, own_bank

STAGES = 4
SAMPLED_CONTRAST = 1.15  # what the graph measures on real frames, over what the drivers did from every pixel
MOST_SCALED_PER_TILE = 24  # in area
# Templates without good images had no blank level. It is now a share of their ground's light, up to a limit.
BLANK_SHARE, MOST_BLANK_MEAN, BLANK_DEVIATION = 0.25, 20.0, 1.0


def migrate(manifest: dict[str, Any], read: Read) -> dict[str, Any]:
    """What parsing a current manifest gives."""
    templates = _templates(manifest["templates"] if manifest["version"] >= 3 else [], read)
    cascade, search_width, summary = None, None, dict(manifest["summary"])
    if manifest["preparation"] is not None:
        preparation = _preparation(manifest["preparation"], read)
        cascade, summary = _cascade(manifest, preparation, read), summary | preparation.summary()
        if templates:
            search_width = parse(manifest["search_width"], SCHEMA["properties"]["search_width"], "search_width", read)
    return {"cascade": cascade, "templates": templates, "search_width": search_width, "summary": summary}


def _cascade(manifest: dict[str, Any], preparation: Preparation, read: Read) -> Cascade:
    schema = SCHEMA["$defs"]["Cascade"]["properties"]["exits"] | {"minItems": STAGES, "maxItems": STAGES}
    exits, shared_exits = (
        parse(manifest.get(key, manifest["stages"]), schema, key, read) for key in ("stages", "shared_stages")
    )
    return build_cascade([Look(preparation, partial(_add_stages, read), exits, shared_exits)])


def _add_stages(read: Read, program: ProgramBuilder) -> None:
    for number in range(1, STAGES + 1):
        names = "tile", "mask", f"carried{number - 1}", f"map{number - 1}"
        outputs = inline(read(f"stage{number}.onnx"), {name: program[name] for name in names if name in program})
        running = outputs[f"map{number}"].reshape(*program["mask"].shape)
        add_stage(program, number, running, outputs.get(f"carried{number}"))


def _templates(given: list[dict[str, Any]], read: Read) -> tuple[Template, ...]:
    schema = SCHEMA["$defs"]["Template"]
    optional = {"$ref": "#/$defs/ProbeMatch", "type": ["object", "null"]}
    properties = {key: each for key, each in schema["properties"].items() if key != "view"} | {"probe_frame": optional}
    schema = schema | {"properties": properties}
    templates = [parse({"probe_frame": None} | each, schema, f"/templates/{at}", read) for at, each in enumerate(given)]
    if IS_BUILT:
        core.check_templates(templates)
    return tuple(map(_completed, templates))


def _completed(template: Template) -> Template:
    bank = own_bank(template)
    dark = min(BLANK_SHARE * ground_level(bank), MOST_BLANK_MEAN) if bank.channel == "grey" else 0.0
    return replace(
        template,
        blank_light=template.blank_light if template.calibration else (dark, BLANK_DEVIATION),
        view=View(least_wh=template.least_frame_wh),
        probe_frame=template.probe_frame or make_probe_match(template),
    )


def _preparation(given: dict[str, Any], read: Read) -> Preparation:
    width, height = tile_wh = tuple(given["tile_wh"])
    fits = max(tile_wh) <= MAX_TILE_SIDE and width * height <= MAX_TILE_PIXELS
    if not (fits and all(type(side) is int and side > 0 and side % BLOCK_SIDE == 0 for side in tile_wh)):
        raise ValueError("tile_wh is not valid")
    linear_up_to = MOST_LINEAR_RATIO if given.get("quick_resize") else 0
    filled_in = {"crop": list(WHOLE_FRAME), "roi": None, **given, "least_width": 0, "linear_up_to": linear_up_to}
    frames = parse(filled_in, {"$ref": "#/$defs/FrameFormat"}, "", read)
    if math.prod(frames.scaled_wh) > MOST_SCALED_PER_TILE * width * height:
        raise ValueError("scaled_wh is not valid")
    alignment, appearance = given.get("alignment"), given.get("appearance")
    return Preparation(
        frames,
        (width, height),
        SAMPLED_CONTRAST * _numbers([given["blank_contrast"]], 0, 255)[0],
        bool(given.get("mirrored")),
        None if alignment is None else _alignment(alignment, (height, width), read),
        None if appearance is None else _appearance(appearance, (height, width), read),
    )


def _alignment(given: dict[str, Any], tile_hw: tuple[int, int], read: Read) -> Alignment:
    reference = _array(read, "reference", "<f4", given["reference"])
    canvas = Canvas(*(parse(given["canvas"][name], {"$ref": "#/$defs/Axis"}, name, read) for name in Canvas._fields))
    if canvas.tile_wh != tile_hw[::-1] or min(reference.shape) < LEAST_SIDE or reference.size > math.prod(tile_hw):
        raise ValueError("the canvas or the reference is not valid")
    pairs = {name: _numbers(given[name], -1e5, 1e5) for name in ("pivot_xy", "x_range", "y_range", "angle_range")}
    usual, least = _numbers([given["usual_likeness"], given["least_likeness"]], -1, 1)
    return Alignment(
        reference,
        turns=bool(given["turns"]),
        canvas_angle=_numbers([given["canvas_angle"]], -360, 360)[0],
        canvas=canvas,
        known=_array(read, "known", "u1", tile_hw),
        usual_likeness=usual,
        least_likeness=least,
        **pairs,
    )


def _appearance(given: dict[str, Any], tile_hw: tuple[int, int], read: Read) -> Appearance:
    backdrop = _array(read, "backdrop", "u1", (*(side // MAP_STRIDE for side in tile_hw), 3))
    tint_limits = _array(read, "tint_limits", "<f4", (*(side // BLOCK_SIDE for side in tile_hw), 3))
    _numbers([float(tint_limits.min())], 1e-30, math.inf)
    gain_range, (least_presence,) = (
        _numbers(given["gain_range"], 1e-30, 255),
        _numbers([given["least_presence"]], -1, 1),
    )
    return Appearance(backdrop, gain_range, least_presence, tint_limits)


def _array(read: Read, name: str, dtype: str, shape: Any) -> Array:
    return np.asarray(
        parse(list(shape), {"type": "array", "items": {"type": "integer"}, "x-array": dtype}, f"/{name}", read)
    )


def _numbers(values: Any, least: float, most: float) -> Any:
    if not all(least <= value <= most for value in values):
        raise ValueError(f"expected numbers from {least:g} to {most:g}, got {values!r}")
    return tuple(map(float, values))
