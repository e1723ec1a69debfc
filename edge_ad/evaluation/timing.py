"""Time an Inspector from the decoded frame to the verdict."""

from collections.abc import Sequence
from dataclasses import dataclass
from time import perf_counter

import numpy as np

from edge_ad_runtime.aliases import Array
from edge_ad_runtime.inspector import Inspector

WARM_UP_FRAMES = 5


@dataclass(frozen=True)
class Timing:
    fps: float
    mean_ms: float
    p50_ms: float
    p99_ms: float
    step_ms: dict[str, float]  # each step's mean over all frames, so the steps add up to a frame


def time_modes(inspector: Inspector, frames: Sequence[Array], count: int) -> tuple[Timing, Timing]:
    """Lazy and all-stages timings. The two alternate, so that both meet the same load."""
    runs: dict[bool, list[dict[str, float]]] = {False: [], True: []}
    for index in range(-WARM_UP_FRAMES, count):
        for all_stages, mode_runs in runs.items():
            # Each mode takes another frame, lest the second find it in the cache.
            run = _time_frame(inspector, frames[(index + all_stages * (len(frames) // 2)) % len(frames)], all_stages)
            if index >= 0:
                mode_runs.append(run)
    return _summarise(runs[False]), _summarise(runs[True])


def estimate_modes(
    inspector: Inspector, frame_wh: tuple[int, int], exits: list[int], count: int
) -> tuple[Timing, Timing]:
    """The same without real frames: time all stages on noise, then cut runs short as good parts left in fitting."""
    frame = np.random.default_rng(0).integers(0, 256, (frame_wh[1], frame_wh[0], 3), np.uint8)
    runs = [_time_frame(inspector, frame, True) for _ in range(WARM_UP_FRAMES + count)][WARM_UP_FRAMES:]
    last_stages = np.searchsorted(np.cumsum(exits) / sum(exits), (np.arange(count) + 0.5) / count) + 1
    lazy = [
        {step: ms for step, ms in run.items() if not step.startswith("stage") or int(step[-1]) <= last}
        for run, last in zip(runs, last_stages, strict=True)
    ]
    return _summarise(lazy), _summarise(runs)


def _time_frame(inspector: Inspector, frame: Array, all_stages: bool) -> dict[str, float]:
    start = perf_counter()
    result = inspector.inspect(frame, all_stages)
    return {**result.step_ms, "other": (perf_counter() - start) * 1000 - result.ms}


def _summarise(runs: list[dict[str, float]]) -> Timing:
    totals = np.array([sum(run.values()) for run in runs])
    steps = {step: sum(run.get(step, 0) for run in runs) / len(runs) for step in max(runs, key=len)}
    p50, p99 = np.percentile(totals, [50, 99]).tolist()
    return Timing(1000 / float(totals.mean()), float(totals.mean()), p50, p99, steps)
