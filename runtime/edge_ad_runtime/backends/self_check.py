"""The self-check: run a model's probe frames through every step, and compare each graph's answer."""

from collections.abc import Iterator

import cv2
import numpy as np

from ..aliases import Array
from ..driver import Driver
from ..pixels import resize
from ..program import Cascade, Limits, Step
from . import Backend

GRID = 4
ANSWER_SIZE = 1 + GRID**2


def answers(backend: Backend, cascade: Cascade, picture: Array, limits: Limits) -> Iterator[tuple[Step, str, Array]]:
    """Each checked output's step and name, and its values or, for a map, its peak and its means on a coarse grid."""
    driver = Driver(cascade.program, backend, cascade.frames.roi)
    driver.load_limits(limits)
    driver.load("scaled", cascade.frames.shrink(_in_blocks(picture, cascade.program.tensors["scaled"])))
    for step in cascade.program.steps:
        if step.kind == "warp":  # A grid's last digit would move some pixels by a level, which the stages magnify.
            driver.load(
                step.outputs[0], _in_blocks(driver.pictures[step.inputs[0]], cascade.program.tensors[step.outputs[0]])
            )
        else:
            driver.run_step(step)
        for name in step.checked:
            values = backend.read(name)
            if values.ndim > 1:
                values = np.append(values.max(), resize(values.reshape(-1, values.shape[-1]), (GRID, GRID)))
            yield step, name, np.resize(values, ANSWER_SIZE)


def step_differences(backend: Backend, cascade: Cascade) -> dict[str, float]:
    """Each checked step's largest relative difference. A value that is not finite counts as infinitely far off."""
    worst: dict[str, float] = {}
    for probe in cascade.probe_frames:
        found = answers(backend, cascade, probe.picture, probe.limits)
        for (step, name, values), expected, scales in zip(found, probe.expected, probe.scales, strict=True):
            differences = np.where(np.isfinite(values), np.abs(values - expected) / scales, np.inf)
            worst[step.name] = max(worst.get(step.name, 0), float(differences.max()))
            if len(shape := cascade.program.tensors[name]) == 1 and step.kind != "stage":
                backend.load(name, np.resize(expected, shape))  # A pose's rounding is not held against later steps.
    return worst


def _in_blocks(picture: Array, shape: tuple[int, ...]) -> Array:
    return cv2.resize(picture, (shape[1], shape[0]), interpolation=cv2.INTER_NEAREST)
