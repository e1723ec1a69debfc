import json
from argparse import Namespace
from dataclasses import asdict, replace

from edge_ad_runtime.aliases import Array
from edge_ad_runtime.errors import FrameError, InputError
from edge_ad_runtime.images import read_image
from edge_ad_runtime.inspector import Inspector
from edge_ad_runtime.model_file import read_model
from edge_ad_runtime.preparation import Preparation

from ..folders import expand_sources
from ..timing import estimate_modes, time_modes

MOST_FRAME_BYTES = 500_000_000  # held decoded


def run(options: Namespace) -> int:
    model = read_model(options.model)
    if not options.sources and (alignment := model.preparation.alignment):
        # Noise stands in for good frames, so it must not set off the search that only odd ones get.
        alignment = replace(alignment, usual_likeness=-1)
        model = replace(model, preparation=replace(model.preparation, alignment=alignment))
    with Inspector(model, options.backend, options.threads) as inspector:
        if options.sources:
            frames = _read_frames(options.sources, options.frames, model.preparation)
            lazy, full = time_modes(inspector, frames, options.frames)
        else:
            exits = model.summary["held_out_exits"]
            lazy, full = estimate_modes(inspector, model.preparation.frame_wh, exits, options.frames)
    if options.json:
        setting = {"backend": inspector.backend, "threads": inspector.threads, "frames": options.frames}
        modes = {"lazy": asdict(lazy), "all_stages": asdict(full)}
        print(json.dumps({**setting, "lazy_is_estimated": not options.sources, **modes}))
        return 0
    rows = [
        ("fps", lazy.fps, full.fps),
        ("p50 ms", lazy.p50_ms, full.p50_ms),
        ("p99 ms", lazy.p99_ms, full.p99_ms),
        ("mean ms", lazy.mean_ms, full.mean_ms),
        *((f"  {step}", lazy.step_ms.get(step, 0), ms) for step, ms in full.step_ms.items()),
    ]
    print(f"{options.frames} frames; backend: {inspector.backend}; threads: {inspector.threads}")
    print(f"{'':10}{'lazy':>9}{'all stages':>12}")
    for name, lazy_value, full_value in rows:
        print(f"{name:10}{lazy_value:9.2f}{full_value:12.2f}")
    if not options.sources:
        print("Lazy is an estimate, from where good parts left in fitting. Name real frames to measure it.")
    return 0


def _read_frames(sources: list[str], most: int, preparation: Preparation) -> list[Array]:
    frames, held_bytes = [], 0
    for source, problem in expand_sources(sources):
        try:
            if problem:
                raise FrameError(problem)
            frames.append(read_image(source))
            preparation.scale(frames[-1])
        except FrameError as error:
            raise InputError(f"{source}: {error}") from error
        held_bytes += frames[-1].nbytes
        if len(frames) == most or held_bytes > MOST_FRAME_BYTES:
            break
    return frames
