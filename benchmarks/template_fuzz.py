"""Add templates from random boxes, masks and options. Each must be refused clearly, or save, open and search."""

import argparse
import logging
import tempfile
from collections import Counter
from pathlib import Path
from time import perf_counter

import cv2
import numpy as np

import edge_ad

OPTIONS = {
    "scales": [(1, 1), (0.25, 1), (0.9, 1.1), (3, 8), (0.05, 20)],
    "scale_step": [1.1, 2, 20],
    "angles": [(0, 0), (30, 60), (-360, 360), (170, 190), (-360, -350)],
    "angle_step": [5, 90, 360],
    "tilt": [0, 1, 60],
    "alpha": [0.1, 1],
    "contrast_floor": [0, 1],
    "channel": ["grey", "saturation", "red-green", "blue-yellow"],
}


def random_case(random, paths):
    frame = edge_ad.read_image(paths[random.integers(len(paths))])
    size = np.array(frame.shape[1::-1])
    sides = np.exp(random.uniform(np.log(4), np.log(size))).astype(int)
    options = {name: values[random.integers(len(values))] for name, values in OPTIONS.items() if random.random() < 0.25}
    if random.random() < 0.25:
        blobs = cv2.resize(random.random((4, 4)), sides.tolist(), interpolation=cv2.INTER_CUBIC)
        options["mask"] = blobs > random.uniform(0.2, 0.8)
    return frame, (*random.integers(0, size - sides + 1).tolist(), *sides.tolist()), options


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("images", metavar="DIR", help="searched with its subfolders for JPEG files")
    parser.add_argument("--seconds", type=float, default=120)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    logging.disable()
    random, paths = np.random.default_rng(options.seed), sorted(Path(options.images).rglob("*.jpg"))
    outcomes, slowest, end = Counter(), (0, ""), perf_counter() + options.seconds
    with tempfile.TemporaryDirectory() as folder:
        while (start := perf_counter()) < end:
            frame, box, settings = random_case(random, paths)
            case = f"{frame.shape} {box} { {name: value for name, value in settings.items() if name != 'mask'} }"
            try:
                model = edge_ad.Model().add_template(frame, box, "defect", progress=None, **settings)
            except edge_ad.InputError:
                outcomes["refused"] += 1
                continue
            model.save(Path(folder) / "fuzz.ead")
            result = edge_ad.Inspector(Path(folder) / "fuzz.ead", "cpu").inspect(frame)
            was_warned = any("does not find its own example" in note for note in model.notes)
            assert np.isfinite(result.heatmap()).all() and (result.defective or was_warned), case
            outcomes["found its example" if result.defective else "missed it, with a warning"] += 1
            slowest = max(slowest, (perf_counter() - start, case))
    print(dict(outcomes), "slowest: {:.0f} s, {}".format(*slowest))


if __name__ == "__main__":
    main()
