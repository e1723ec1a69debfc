"""Time template search on the CPU beside a loop of OpenCV's masked matchTemplate, frame by frame in turn.

The generated frames are searched over a full turn at three scales.
"""

import argparse
import itertools
import logging
from pathlib import Path
from time import perf_counter

import cv2
import numpy as np

import edge_ad
from planted import example, plant, scratched, shape, surface
from template_accuracy import EXAMPLES

PAPER_POSES = [(scale, angle) for scale in (1, 0.5, 0.25) for angle in (0, 45, 90)] * 2


def opencv_family(frame, box, poses):
    """A turned and scaled copy of the box, and its mask, for each scale and angle."""
    x, y, width, height = box
    patch, family = grey(frame)[y : y + height, x : x + width], []
    for scale, angle in poses:
        matrix = cv2.getRotationMatrix2D(((width - 1) / 2, (height - 1) / 2), angle, scale)
        size = np.ceil(np.abs(matrix[:, :2]) @ (width, height) - 1e-6).astype(int)
        matrix[:, 2] += (size - (width, height)) / 2
        family.append([cv2.warpAffine(each, matrix, size.tolist()) for each in (patch, np.ones_like(patch))])
    return family


def grey(frame):
    return frame if frame.ndim == 2 else cv2.cvtColor(frame, cv2.COLOR_BGR2GRAY)


def compare(title, model, family, frames):
    ours, theirs = [], []
    with edge_ad.Inspector(model, "cpu") as inspector:
        inspector.inspect(frames[0])
        for frame in frames:
            start = perf_counter()
            inspector.inspect(frame)
            middle = perf_counter()
            plane = grey(frame)
            for pattern, mask in family:
                cv2.minMaxLoc(cv2.matchTemplate(plane, pattern, cv2.TM_CCOEFF_NORMED, mask=mask))
            ours.append(middle - start)
            theirs.append(perf_counter() - middle)
    template, ms, loop_ms = model.templates[0], 1000 * np.mean(ours), 1000 * np.mean(theirs)
    searched = f"{template.variants} in {' and '.join(template.channels)}"
    print(f"| {title} | {searched} | {ms:.1f} | {len(family)} | {loop_ms:.0f} | {loop_ms / ms:.1f} |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", nargs="?", help="the folder that holds cubes/; without it, only generated frames")
    options = parser.parse_args()
    logging.disable()
    print("| Frames | Our variants | ms | OpenCV's variants | ms | Ratio |\n|---|---|---|---|---|---|")
    if options.data:
        root = Path(options.data) / "cubes"
        image, box = edge_ad.read_image(root / EXAMPLES["cubes"][0]), EXAMPLES["cubes"][1]
        family = opencv_family(image, box, PAPER_POSES)
        frames = [edge_ad.read_image(path) for path in sorted(root.glob("test/*/*"))[::2]]
        for title, good in (("cubes, calibrated", root / "train/good"), ("cubes, not calibrated", None)):
            compare(title, edge_ad.Model().add_template(image, box, "mark", good=good, progress=None), family, frames)
    random = np.random.default_rng(0)
    image, box = scratched(random, (640, 480), 0, 150), (240, 231, 160, 18)
    model = edge_ad.Model().add_template(image, box, "scratch", progress=None)
    frames = [
        each
        for _ in range(4)
        for each in (surface(random, (640, 480)), scratched(random, (640, 480), random.uniform(0, 180), 150))
    ]
    compare("a scratch in a box of 160 x 18", model, opencv_family(image, box, PAPER_POSES), frames)
    good = [surface(random, (1280, 1024)) for _ in range(12)]
    for name, calibration in itertools.product(("pit", "hook", "scratch"), ("not calibrated", "calibrated")):
        image, box = example(random, name, 64)
        settings = {"scales": (2**-0.5, 2**0.5), "scale_step": 2**0.5, "tilt": 0, "progress": None}
        model = edge_ad.Model().add_template(
            image, box, name, any_size=True, good=good if calibration == "calibrated" else None, **settings
        )
        poses = [(tier.scale, angle) for tier in model.templates[0].tiers for angle in tier.angles]
        frames = [surface(random, (1280, 1024)) for _ in range(4)]
        frames[::2] = [plant(frame, shape(name, 64), (700, 400), random.uniform(0, 360)) for frame in frames[::2]]
        compare(f"1280 x 1024, {name}, {calibration}", model, opencv_family(image, box, poses), frames)


if __name__ == "__main__":
    main()
