import json
from argparse import Namespace
from pathlib import Path
from typing import Any

import numpy as np

from edge_ad_export.graphs.program import LOOK_MARK
from edge_ad_runtime.errors import ModelError
from edge_ad_runtime.model_file import FORMAT_VERSION, ModelContents, read_model
from edge_ad_runtime.program import Cascade
from edge_ad_runtime.templates.family import Template


def run(options: Namespace) -> int:
    model = read_model(options.model)
    size = Path(options.model).stat().st_size
    if options.json:
        print(json.dumps({**model.manifest(), "bytes": size}))
        return 0
    lines = [f"{options.model}: {size / 1e6:.1f} MB", f"Model id: {model.id}"]
    if model.stored_version < FORMAT_VERSION:
        lines.append(f"Format {model.stored_version}, which is migrated on every opening. Run edge-ad upgrade on it.")
    if model.cascade:
        frames, program = model.cascade.frames, model.cascade.program
        tiles = [name for step in program.steps if step.kind == "stage" for name in step.inputs if "tile" in name]
        sizes = [f"{program.tensors[name][1] // 3} x {program.tensors[name][0]}" for name in tiles]
        lines += [
            "Frames: {} x {}, or the same view at another size".format(*frames.frame_wh),
            f"16-bit frames: white is {2**frames.bits - 1}",
            f"Network input: {', '.join(sizes)}",
            *describe_model(model),
            "Stage  Good below  Defective above",
        ]
        for number, exits in enumerate(model.exits, 1):
            lines.append(f"{number:5}  {exits.accept_below:10.2f}  {exits.reject_above:15.2f}")
    else:
        lines.append("No cascade: frames may have any size, and only the defects of its templates are found")
    print(*lines, *(f"Template {describe_template(template)}" for template in model.templates), sep="\n")
    return 0


def template_record(template: Template) -> dict[str, Any]:
    taus = np.tanh(np.concatenate([template.limits(tier) for tier in template.tiers]))
    angles = [angle for tier in template.tiers for angle in tier.angles]
    return {
        "name": template.name,
        "size": list(template.box_wh),
        "channels": template.channels,
        "variants": template.variants,
        "scales": sorted({tier.scale for tier in template.tiers}),
        "angles": [min(angles), max(angles)],
        "alpha": template.alpha,
        "tau": [round(float(taus.min()), 3), round(float(taus.max()), 3)],
        "good_images": template.calibration.images if template.calibration else 0,
        "view": template.view.size_wh and list(template.view.size_wh),
    }


def describe_template(template: Template) -> str:
    record = template_record(template)
    source = f"from {record['good_images']} good images" if record["good_images"] else "not calibrated"
    source += "; for a view of {} x {}".format(*record["view"]) if record["view"] else ""
    return (
        "{name}: {size[0]} x {size[1]} in {shown}; {variants} variants, scales {scales[0]:g} to {largest:g}, "
        "angles {angles[0]:g} to {angles[1]:g}; tau {tau[0]:.2f} to {tau[1]:.2f}, {source}"
    ).format(**record, shown=" and ".join(template.channels), largest=record["scales"][-1], source=source)


def describe_model(model: ModelContents) -> list[str]:
    assert model.cascade
    try:
        return [*_view_lines(model.cascade, model.summary), *_summary_lines(model.summary)]
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        raise ModelError(f"the model's summary is damaged ({error})") from error


def _view_lines(cascade: Cascade, summary: dict[str, Any]) -> list[str]:
    frames, looks = cascade.frames, summary.get("looks", [summary])
    lines = [f"Looks: {len(looks)}"]
    if len(looks) == 1:
        lines += _alignment_lines(cascade, summary, "")
    for number, look in enumerate(looks if len(looks) > 1 else [], 1):
        lines += [f"Look {number}: {look['images']} images"]
        lines += [f"  {line}" for line in _alignment_lines(cascade, look, f"{LOOK_MARK}{number}")]
    if frames.has_roi:
        lines.append(f"Region of interest: {frames.source_roi(frames.frame_wh).mean():.0%} of the frame")
    on_part, anywhere = summary["visible_defect"], summary["visible_defect_anywhere"]
    if on_part is None:
        return [*lines, "Smallest visible defect: plain squares were not caught reliably at any size"]
    elsewhere = f" on the part, and {f'{anywhere} px' if anywhere else 'only gross ones'} on the background"
    return [*lines, f"Smallest visible defect: about {on_part} px{elsewhere * (not anywhere or anywhere > on_part)}"]


def _alignment_lines(cascade: Cascade, look: dict[str, Any], suffix: str) -> list[str]:
    frames, limits = cascade.frames, cascade.limits
    tried = ", ".join(f"{name} {score:.2f}" for name, score in look.get("align_trial", {}).items())
    chosen = f" (chosen by held-out scores, lower is better: {tried})" if tried else ""
    lines = [f"Alignment: {look.get('align', 'off')}{chosen}"]
    if reach := limits.get(f"pose_reach{suffix}"):
        zoom = frames.crop_box(frames.frame_wh)[2] / cascade.program.tensors[f"guide{suffix}"][1]
        *shifts, (least, most) = np.transpose([limits[f"pose_middle{suffix}"]]) + np.outer(reach, (-1, 1))
        x, y = (f"{zoom * first:.0f} to {zoom * last:.0f} px" for first, last in shifts)
        angle = "at any angle" if most - least >= 360 else f"turned {least:.0f} to {most:.0f} degrees"
        angle = angle if look["measures_angle"] else "angle not measured"
        lines.append(f"Tolerated pose: {x} across, {y} down, {angle}")
    return lines


def _summary_lines(summary: dict[str, Any]) -> list[str]:
    by_kind = ", ".join(f"{kind} {caught}" for kind, caught in summary["planted_caught_by_kind"].items())
    parts = f" of {summary['parts']} distinct parts" if "parts" in summary else ""
    rates = summary.get("expected_false_rejects")
    expected = "expect {:.1%} to {:.1%}; ".format(*rates) if rates else ""
    lines = [
        f"Good images: {summary['images']}{parts}, after leaving out {summary['outliers']} that looked defective",
        f"Settings: preset {summary['preset']}, seed {summary['seed']}, weights {summary['weights']}",
        f"False rejects: {100 * summary['false_reject_rate']:g}% asked for; {expected}"
        f"{summary['held_out_rejects']} of {summary['images']} held-out images rejected",
        f"Held-out images leaving at stage 1, 2, 3, 4: {', '.join(map(str, summary['held_out_exits']))}",
        f"Planted synthetic defects caught: {summary['planted_caught']} of {summary['planted_defects']} ({by_kind})",
    ]
    if summary["known_defects"]:
        lines.append(f"Known defects caught: {summary['known_caught']} of {summary['known_defects']}")
    return lines
