"""The self-check: run a model's probe frames through every step, and compare each graph's answer."""

from collections.abc import Iterator

import cv2
import numpy as np

from .aliases import Array
from .backends import Backend
from .driver import Driver
from .pixels import resize
from .program import Cascade, Limits

GRID = 4
ANSWER_SIZE = 1 + GRID**2


def answers(backend: Backend, cascade: Cascade, picture: Array, limits: Limits) -> Iterator[tuple[str, Array]]:
    """Each checked tensor's name, and its values or, for a map, its peak and its means on a coarse grid."""
    driver = Driver(cascade.program, backend, cascade.frames.roi)
    driver.load_limits(limits)
    enlarged = cv2.resize(picture, cascade.frames.scaled_wh, interpolation=cv2.INTER_NEAREST)
    driver.load("scaled", cascade.frames.shrink(enlarged))
    for step in cascade.program.steps:
        driver.run_step(step)
        if step.checked:
            values = backend.read(step.checked)
            if values.ndim > 1:
                values = np.append(values.max(), resize(values.reshape(-1, values.shape[-1]), (GRID, GRID)))
            yield step.checked, np.resize(values, ANSWER_SIZE)


def step_differences(backend: Backend, cascade: Cascade) -> dict[str, float]:
    """Each checked step's largest relative difference. A value that is not finite counts as infinitely far off."""
    differences = []
    for probe in cascade.probe_frames:
        found = answers(backend, cascade, probe.picture, probe.limits)
        for (name, values), expected, scales in zip(found, probe.expected, probe.scales, strict=True):
            differences.append(np.where(np.isfinite(values), np.abs(values - expected) / scales, np.inf).max())
            if len(shape := cascade.program.tensors[name]) == 1:
                backend.load(name, np.resize(expected, shape))  # A pose's rounding is not held against later steps.
    worst = np.reshape(differences, (len(cascade.probe_frames), -1)).max(axis=0).tolist()
    return dict(zip((step.name for step in cascade.program.steps if step.checked), worst, strict=True))
