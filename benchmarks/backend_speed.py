"""Time every backend that works here side by side, and compare its verdicts with the CPU's.

python benchmarks/backend_speed.py part.ead FRAMES_DIR
"""

import argparse
import logging
import os
import tempfile
from pathlib import Path
from time import perf_counter

import numpy as np

import edge_ad
from edge_ad.sources.folders import expand_sources


def open_all(model):
    inspectors = {}
    for backend, precision in (("cpu", "fp32"), ("cuda", "fp32"), ("tensorrt", "fp32"), ("tensorrt", "fp16")):
        try:
            if backend == "tensorrt":
                model.export(format="tensorrt", precision=precision)
            inspectors[f"{backend} {precision}"] = edge_ad.Inspector(model, backend)
        except edge_ad.BackendError as error:
            print(f"{backend} {precision} is left out: {error}")
    return inspectors


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path)
    parser.add_argument("frames", nargs="+")
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    logging.disable()
    frames = [edge_ad.read_image(path) for path, _ in expand_sources(options.frames)]
    with tempfile.TemporaryDirectory() as cache:
        os.environ["EDGE_AD_CACHE"] = cache  # or the last export would change this machine's precision
        inspectors = open_all(edge_ad.load(options.model))
    runs = {(name, every): [] for name in inspectors for every in (False, True)}
    for _ in range(options.rounds):
        for (name, every), timed in runs.items():
            for frame in frames:
                start = perf_counter()
                result = inspectors[name].inspect(frame, every)
                timed.append((result, (perf_counter() - start) * 1000))
    print(f"{len(frames)} frames")
    print("| Backend | Four stages, ms | Frame, all stages | Frame, early exit | Scores move, most | Verdicts change |")
    print("|---" * 6 + "|")
    for name in inspectors:
        (lazy, lazy_ms), (full, full_ms) = (zip(*runs[name, every], strict=True) for every in (False, True))
        network = np.median([sum(ms for step, ms in each.step_ms.items() if "stage" in step) for each in full])
        move = max(abs(a.score / b.score - 1) for a, (b, _) in zip(full, runs["cpu fp32", True], strict=True))
        changed = sum(a.verdict != b.verdict for a, (b, _) in zip(lazy, runs["cpu fp32", False], strict=True))
        times = f"{network:.2f} | {np.mean(full_ms):.2f} | {np.mean(lazy_ms):.2f}"
        print(f"| {name} | {times} | {move:.4%} | {changed // options.rounds} |")


if __name__ == "__main__":
    main()
