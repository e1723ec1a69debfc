"""The C++ runtime beside Python's: scores, verdicts, boxes and speed, on the same frames and the same ONNX Runtime.

python benchmarks/cpp_parity.py build part.ead FRAMES_DIR [MODEL FRAMES_DIR]...
"""

import argparse
import logging
from contextlib import closing
from pathlib import Path
from time import perf_counter

import numpy as np

import edge_ad
from c_api import PYTHONS_ONNXRUNTIME, NativeInspector
from edge_ad.sources.folders import expand_sources


def compare(build, model, folder, threads, engine):
    frames = [edge_ad.read_image(path) for path, _ in expand_sources([folder])]
    moves, other_verdicts, other_boxes, seconds = [], 0, 0, np.zeros(2)
    with (
        edge_ad.Inspector(model, "cpu", threads) as python,
        closing(NativeInspector(build, model, threads, engine)) as native,
    ):
        for all_stages in (True, False):
            for number, frame in enumerate(frames):
                results = {}
                for side in (number % 2, 1 - number % 2):  # The second finds the frame in the cache.
                    start = perf_counter()
                    results[side] = (python, native)[side].inspect(frame, all_stages)
                    seconds[side] += 0 if all_stages else perf_counter() - start
                expected, found = results[0], results[1]
                regions = [found.regions[index].contents for index in range(found.region_count)]
                boxes = [(each.x, each.y, each.width, each.height) for each in regions]
                moves.append(abs(found.score - expected.score) / max(expected.score, 1e-9))
                other_verdicts += bool(found.defective) != expected.defective
                other_boxes += boxes != [region.box for region in expected.regions]
    python_ms, native_ms = 1000 * seconds / len(frames)
    counts = f"{len(frames)} | {max(moves):.3%} | {other_verdicts} | {other_boxes}"
    return f"| {Path(model).stem} | {counts} | {python_ms:.1f} | {native_ms:.1f} | {python_ms / native_ms:.2f} |"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", help="the folder of libedge_ad.so")
    parser.add_argument("pairs", nargs="+")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--onnxruntime", type=Path, default=PYTHONS_ONNXRUNTIME, help="another library for C++")
    options = parser.parse_args()
    logging.disable()
    print("| Model | Frames | Scores differ, most | Other verdicts | Other boxes | Python, ms | C++, ms | Speed |")
    print("|---" * 8 + "|")
    for model, folder in zip(options.pairs[::2], options.pairs[1::2], strict=True):
        print(compare(options.build, model, folder, options.threads, options.onnxruntime), flush=True)


if __name__ == "__main__":
    main()
