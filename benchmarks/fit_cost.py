"""Time `edge-ad fit` and read its peak memory, on 200 and 2,000 images made from a folder of good ones. Linux only.

python benchmarks/fit_cost.py DATA_DIR/capsule/train/good
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import cv2
import numpy as np

import edge_ad
from edge_ad.sources.folders import list_images


def write_images(paths, count, folder):
    """Repeats get a little noise, since `fit` skips exact copies."""
    random = np.random.default_rng(0)
    for index in range(count):
        frame = edge_ad.read_image(paths[index % len(paths)])
        if index >= len(paths):
            frame = cv2.add(frame, random.integers(0, 2, frame.shape, frame.dtype))
        cv2.imwrite(str(folder / f"{index:04}.png"), frame)


def timed_fit(folder, model, *options):
    """The seconds and the peak gigabytes of one `edge-ad fit`."""
    start = time.perf_counter()
    command = [sys.executable, "-m", "edge_ad", "fit", folder, "-o", model, "--threads", "2", *options]
    _, status, usage = os.wait4(subprocess.Popen(command, stdout=sys.stderr).pid, 0)
    if status:
        raise SystemExit("fit failed")
    return time.perf_counter() - start, usage.ru_maxrss * 1024 / 1e9


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("good")
    paths = list_images(parser.parse_args().good, recursive=False)
    print("| Images | Seconds | Peak memory, GB | Model, MB |\n|---|---|---|---|")
    for count in (200, 2000):
        with tempfile.TemporaryDirectory() as folder:
            write_images(paths, count, Path(folder))
            model = Path(folder) / "part.ead"
            seconds, gigabytes = timed_fit(folder, model)
            print(f"| {count} | {seconds:.0f} | {gigabytes:.2f} | {model.stat().st_size / 1e6:.1f} |")


if __name__ == "__main__":
    main()
