"""Run `edge-ad inspect` from this checkout and another, in turns, on test images as files and as videos."""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import cv2

import edge_ad
from data_sets import open_sets
from edge_ad.sources.folders import list_images
from videos import FORMS, write_video

LEAST_FRAMES = 200


def inspect(checkout, model, sources, scratch):
    """The rows, and the frames a second from the first row to the last."""
    path = os.pathsep.join(str(checkout.resolve() / part) for part in (".", "export", "runtime"))
    command = [sys.executable, "-m", "edge_ad", "inspect", model, *sources, "--json"]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, cwd=scratch, env=os.environ | {"PYTHONPATH": path}
    ) as process:
        times, lines = zip(*((time.perf_counter(), line) for line in process.stdout), strict=True)
    return list(map(json.loads, lines)), (len(lines) - 1) / (times[-1] - times[0])


def compare(other, model, sources, scratch, rounds):
    """The frame rate here, its ratio to the other's, and how many verdicts and scores differ."""
    checkouts, pairs = [Path(__file__).parents[1], other], []
    for turn in range(rounds):
        order = 1 if turn % 2 else -1  # Each goes first as often.
        pairs.append([inspect(each, model, sources, scratch) for each in checkouts[::order]][::order])
    rows = list(zip(pairs[0][0][0], pairs[0][1][0], strict=True))
    verdicts, scores = (sum(ours.get(key) != theirs.get(key) for ours, theirs in rows) for key in ("verdict", "score"))
    rate = statistics.median(ours[1] for ours, _ in pairs)
    return f"{rate:.0f}, {statistics.median(ours[1] / theirs[1] for ours, theirs in pairs):.2f}, {verdicts}, {scores}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("other", type=Path, help="another checkout")
    parser.add_argument("data", type=Path)
    parser.add_argument("names", nargs="*")
    parser.add_argument("--models", type=Path, help="a folder of NAME.ead, to save fitting")
    parser.add_argument("--rounds", type=int, default=4)
    options = parser.parse_args()
    print("Frames a second; that over the other's; verdicts that differ; scores that differ")
    print("| Set | Files | H.264 | Motion JPEG |")
    with open_sets(options.data.resolve(), options.names) as sets, tempfile.TemporaryDirectory() as scratch:
        for name, folder in sets.items():
            model = (options.models or Path(scratch)).resolve() / f"{name}.ead"
            if not model.exists():
                edge_ad.fit(folder / "train/good", progress=None).save(model)
            files = list_images(str(folder / "test"), recursive=True)
            files *= -(-LEAST_FRAMES // len(files))
            size_wh = [side // 2 * 2 for side in cv2.imread(files[0]).shape[1::-1]]
            frames = [cv2.resize(cv2.imread(file), size_wh) for file in files]
            videos = [[write_video(Path(scratch, kind), frames, FORMS[kind])] for kind in ("h264.mp4", "mjpeg.avi")]
            cells = [compare(options.other, model, each, scratch, options.rounds) for each in (files, *videos)]
            print(f"| {name} | " + " | ".join(cells) + " |", flush=True)


if __name__ == "__main__":
    main()
