import json
from argparse import Namespace
from collections.abc import Sequence
from dataclasses import asdict, replace

from edge_ad_runtime.aliases import Array, Size
from edge_ad_runtime.errors import FrameError, InputError
from edge_ad_runtime.images import read_image
from edge_ad_runtime.inspector import Inspector
from edge_ad_runtime.model_file import read_model
from edge_ad_runtime.templates.family import Template
from edge_ad_runtime.templates.framing import Framing

from ..evaluation.timing import estimate_modes, time_modes
from ..sources.folders import expand_sources
from .records import describe_backends, stamp

MOST_FRAME_BYTES = 500_000_000  # held decoded


def run(options: Namespace) -> int:
    model = read_model(options.model)
    cascade, model_id = model.cascade, model.id
    if not options.sources and cascade:
        # Noise stands in for good frames, so it must not set off the search that only odd ones get.
        lenient = {name: (-2.0,) for name in cascade.limits if name.startswith("usual_likeness")}
        model.cascade = replace(cascade, limits=cascade.limits | lenient)
    with Inspector(model, options.backend, options.threads) as inspector:
        if options.sources:
            frames = _read_frames(options.sources, options.frames, model.framing)
            lazy, full = time_modes(inspector, frames, options.frames)
        else:
            frame_wh = cascade.frames.frame_wh if cascade else _usual_size(model.templates)
            exits = model.summary["held_out_exits"] if cascade else [1]
            lazy, full = estimate_modes(inspector, frame_wh, exits, options.frames)
    if options.json:
        setting = {"backend": inspector.backend, "threads": inspector.threads, "frames": options.frames}
        setting |= {"template_backend": inspector.template_backend} if model.templates else {}
        setting |= {"precision": inspector.precision} if cascade else {}
        modes = {"lazy": asdict(lazy), "all_stages": asdict(full)}
        print(json.dumps({**setting, "lazy_is_estimated": not options.sources, **modes, **stamp(model_id)}))
        return 0
    rows = [
        ("fps", lazy.fps, full.fps),
        ("p50 ms", lazy.p50_ms, full.p50_ms),
        ("p99 ms", lazy.p99_ms, full.p99_ms),
        ("mean ms", lazy.mean_ms, full.mean_ms),
        *((f"  {step}", lazy.step_ms.get(step, 0), ms) for step, ms in full.step_ms.items()),
    ]
    print(f"{options.frames} frames; backend: {describe_backends(inspector)}; threads: {inspector.threads}")
    print(f"{'':12}{'lazy':>9}{'all stages':>12}")
    for name, lazy_value, full_value in rows:
        print(f"{name:12}{lazy_value:9.2f}{full_value:12.2f}")
    if not options.sources and cascade:
        print("Lazy is an estimate, from where good parts left in fitting. Name real frames to measure it.")
    if not options.sources and model.templates:
        print("Templates were timed on noise. Their time depends on the picture, so name real frames.")
    return 0


def _usual_size(templates: Sequence[Template]) -> Size:
    return next((each.view.size_wh for each in templates if each.view.size_wh), templates[0].frame_wh)


def _read_frames(sources: list[str], most: int, framing: Framing) -> list[Array]:
    frames, held_bytes = [], 0
    for source, problem in expand_sources(sources):
        try:
            if problem:
                raise FrameError(problem)
            frames.append(read_image(source))
            framing.picture(frames[-1])
        except FrameError as error:
            raise InputError(f"{source}: {error}") from error
        held_bytes += frames[-1].nbytes
        if len(frames) == most or held_bytes > MOST_FRAME_BYTES:
            break
    return frames
