"""Models of another checkout, there and here after `upgrade`: scores, verdicts, and time in Python and C++.

python benchmarks/migration.py OTHER_CHECKOUT DATA MODEL... [--builds OTHER_BUILD BUILD]

A model's name starts with that of its data set, as in screw.ead or screw-roi.ead.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path
from time import perf_counter

import cv2
import numpy as np

import edge_ad
from c_api import NativeInspector

TIMED_FRAMES = 20
CLOSE = 0.02


def serve(model, folder, threads, build):
    """In a process of its own, on either checkout: answer each line with scores, or with the time of a pass."""
    cv2.setNumThreads(int(threads))
    inspector = NativeInspector(build, model, int(threads)) if build else edge_ad.Inspector(model, "cpu", int(threads))
    good = [edge_ad.read_image(path) for path in sorted(Path(folder).glob("good/*"))[:TIMED_FRAMES]]
    for request in sys.stdin:
        if request == "scores\n":
            frames = map(edge_ad.read_image, sorted(Path(folder).glob("*/*")))
            answer = [inspector.inspect(frame, all_stages).score for frame in frames for all_stages in (False, True)]
        else:
            inspector.inspect(good[-1])
            start = perf_counter()
            for frame in good:
                inspector.inspect(frame)
            answer = 1000 * (perf_counter() - start) / len(good)
        print(json.dumps(answer), flush=True)


def start(stack, checkout, *arguments):
    path = os.pathsep.join(str(checkout.resolve() / part) for part in (".", "export", "runtime"))
    environment = os.environ | {"PYTHONPATH": path, "OPENCV_FOR_THREADS_NUM": str(arguments[2])}
    command = [sys.executable, __file__, "serve", *map(str, arguments)]
    process = stack.enter_context(subprocess.Popen(command, stdin=-1, stdout=-1, text=True, env=environment))

    def ask(request):
        print(request, file=process.stdin, flush=True)
        return json.loads(process.stdout.readline())

    return ask


def compare(options, model, upgraded):
    folder, here = options.data / model.stem.partition("-")[0] / "test", Path(__file__).parents[1]
    edge_ad.load(options.refitted / model.name if options.refitted else model).save(upgraded)
    cells = []
    for builds in filter(None, [("", ""), options.builds]):
        with ExitStack() as stack:
            pairs = zip((options.other, here), (model, upgraded), builds, strict=True)
            sides = [start(stack, checkout, file, folder, options.threads, build) for checkout, file, build in pairs]
            if not cells and not options.time_only:
                theirs, ours = (np.array(ask("scores")) for ask in sides)
                moves, other_verdicts = np.abs(ours / theirs - 1), (ours > 1) != (theirs > 1)
                beyond = np.sum(other_verdicts & (np.abs(theirs - 1) > CLOSE))
                cells += [f"{np.mean(moves <= CLOSE):.1%}", f"{other_verdicts.sum()}, {beyond}"]
            theirs, ours = np.transpose([[ask("time") for ask in sides] for _ in range(options.rounds)])
            cells.append(f"{np.median(ours):.1f} ms, {np.median(ours / theirs):.2f}")
    return f"| {model.stem} | {' | '.join(cells)} |"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("other", type=Path)
    parser.add_argument("data", type=Path)
    parser.add_argument("models", type=Path, nargs="+")
    parser.add_argument("--builds", nargs=2, help="the folders of libedge_ad.so, the other's first")
    parser.add_argument("--refitted", type=Path, help="a folder of models of the same names, to run here instead")
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--rounds", type=int, default=15)
    parser.add_argument("--time-only", action="store_true")
    options = parser.parse_args()
    print("Scores within 2%; verdicts that differ, and of those not within 2% of 1; a good frame's time, and its ratio")
    with tempfile.TemporaryDirectory() as scratch:
        for model in options.models:
            print(compare(options, model, Path(scratch, model.name)), flush=True)


if __name__ == "__main__":
    serve(*sys.argv[2:]) if sys.argv[1:2] == ["serve"] else main()
