"""Between a model's parts and its manifest. manifest.schema.json says what is valid, for the C++ driver too."""

import json
import math
from collections.abc import Callable
from dataclasses import fields, is_dataclass
from pathlib import Path
from typing import Any

import numpy as np

from .frames import FrameFormat
from .placement import Axis, Boxing
from .program import Cascade, Exits, ProbeFrame, Program, Step
from .templates.family import Bank, Calibration, ProbeMatch, Tail, Template, Tier, View

Read = Callable[[str], bytes]
SCHEMA = json.loads(Path(__file__).with_name("manifest.schema.json").read_bytes())
LARGEST = 1e30  # of any number
_CASCADE_PARTS = Axis, Boxing, Cascade, Exits, FrameFormat, ProbeFrame, Program, Step
_TEMPLATE_PARTS = Bank, Calibration, ProbeMatch, Tail, Template, Tier, View
_CLASSES = {kind.__name__: kind for kind in (*_CASCADE_PARTS, *_TEMPLATE_PARTS)}
_TYPES = {dict: "object", list: "array", str: "string", bool: "boolean", int: "integer", float: "number"}


def describe(value: Any, path: str, entries: dict[str, bytes]) -> Any:
    """The manifest's form of a value. An array stands as its shape and a graph as its size; both go into `entries`."""
    if is_dataclass(value):
        value = {field.name: getattr(value, field.name) for field in fields(value)}
    if isinstance(value, dict):
        return {key: describe(part, f"{path}/{key}", entries) for key, part in value.items()}
    if isinstance(value, tuple):
        return [describe(part, f"{path}/{index}", entries) for index, part in enumerate(value)]
    if isinstance(value, np.ndarray):
        entries[f"{path}.bin"] = value.astype(value.dtype.newbyteorder("<")).tobytes()
        return list(value.shape)
    if isinstance(value, bytes):
        entries[f"{Path(path).name}.onnx"] = value
        return len(value)
    return value


def parse(value: Any, schema: dict[str, Any], path: str, read: Read) -> Any:
    """Check a value against its part of the schema, and undo `describe`."""
    schema = SCHEMA["$defs"].get(Path(schema.get("$ref", "")).name, {}) | schema
    _check(value, schema, path)
    if isinstance(value, dict) and "properties" in schema:
        parts = {key: parse(value[key], each, f"{path}/{key}", read) for key, each in schema["properties"].items()}
        return _CLASSES.get(schema.get("title", ""), dict)(**parts)
    if isinstance(value, dict) and (each := schema.get("additionalProperties")):
        return {key: parse(part, each, f"{path}/{key}", read) for key, part in value.items()}
    if not isinstance(value, list):
        return read(f"{Path(path).name}.onnx") if "x-graph" in schema else value
    items = tuple(parse(item, schema["items"], f"{path}/{index}", read) for index, item in enumerate(value))
    if "x-array" not in schema:
        return items
    array = np.frombuffer(read(f"{path[1:]}.bin"), schema["x-array"])
    if array.size != math.prod(items) or not np.isfinite(array).all():
        raise ValueError(f"expected {math.prod(items)} finite values in {path[1:]}.bin")
    return array.reshape(items)


def _check(value: Any, schema: dict[str, Any], path: str) -> None:
    kind, allowed = _TYPES.get(type(value), "null"), schema["type"]
    has_type = kind in allowed or (kind == "integer" and "number" in allowed)
    if not has_type or value not in schema.get("enum", [value]):
        raise ValueError(f"expected {schema.get('enum', allowed)} at {path}, got {str(value)[:40]}")
    if kind in ("integer", "number", "array"):
        size, keys = (len(value), ("minItems", "maxItems")) if kind == "array" else (value, ("minimum", "maximum"))
        least, most = schema.get(keys[0], -LARGEST), schema.get(keys[1], LARGEST)
        if not least <= size <= most:
            raise ValueError(f"expected {least:g} to {most:g}{' items' * (kind == 'array')} at {path}, got {size}")
