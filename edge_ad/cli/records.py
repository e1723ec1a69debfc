"""One frame's outcome as JSON and as a line of text."""

import math
import sys
from dataclasses import asdict
from typing import Any, TypeAlias

from edge_ad_runtime.inspector import Inspector
from edge_ad_runtime.result import Region, Result, utc_now

Record: TypeAlias = dict[str, Any]
MOST_BOXES_IN_TEXT = 3


def result_record(source: str, result: Result) -> Record:
    record: Record = {
        "source": source,
        "verdict": result.verdict,
        "reason": result.reason,
        "score": _round_up(result.score),
        "stages": result.stages,
        "backend": result.backend,
        "ms": round(result.ms, 2),
        "regions": [_region_record(region) for region in result.regions],
    }
    if result.template_backend:
        record["template_backend"] = result.template_backend
    if result.pose:
        record["pose"] = {name: round(value, 2) + 0.0 for name, value in asdict(result.pose).items()}  # no -0.0
    return record | {"model": result.model, "timestamp": result.timestamp}


def _region_record(region: Region) -> Record:
    record = {"box": list(region.box), "score": _round_up(region.score), "label": region.label}
    return record if region.scale is None else record | {"angle": region.angle, "scale": region.scale}


def error_record(source: str, error: str, model_id: str) -> Record:
    return {"source": source, "verdict": "error", "error": error} | stamp(model_id)


def stamp(model_id: str) -> Record:
    return {"model": model_id, "timestamp": utc_now()}


def _round_up(score: float) -> float:
    """A score just above the threshold must not print as equal to it."""
    return math.ceil(score * 1e6) / 1e6


def describe_backends(inspector: Inspector) -> str:
    precision = f" in {inspector.precision}" if inspector.backend == "tensorrt" else ""
    searched = f"; templates: {inspector.template_backend}" if inspector.template_backend else ""
    return inspector.backend + precision + searched


def describe(record: Record) -> str:
    source = f"{record['source']} frame {record['frame']}" if "frame" in record else record["source"]
    if record["verdict"] == "error":
        return f"error            {source}: {record['error']}"
    boxes = [f"{region['label']} at {box_text(region)}" for region in record["regions"]]
    if len(boxes) > MOST_BOXES_IN_TEXT:
        boxes[MOST_BOXES_IN_TEXT:] = [f"{len(boxes) - MOST_BOXES_IN_TEXT} more"]
    if record["reason"] == "pose":
        pose = "moved {x:.0f}, {y:.0f} px and turned {angle:.0f} degrees".format(**record["pose"])
        boxes[0] = f"pose: {pose}, too far or partly out of view"
    stages = [f"stage {record['stages']}"] if record["stages"] else []
    details = "; ".join([*stages, f"{record['ms']:.1f} ms", *boxes])
    return f"{record['verdict']:9} {record['score']:5.2f}  {source} ({details})"


def box_text(region: Record) -> str:
    return ",".join(map(str, region["box"]))


def report_unwritten(path: object, error: OSError) -> None:
    print(f"edge-ad: error: cannot write {path}: {error.strerror}", file=sys.stderr)
