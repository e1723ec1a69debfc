"""Fit on a dozen generated 4096 x 3000 frames of cloth, then plant a 12-pixel defect all over a new one. Linux only.

python benchmarks/large_frames.py
"""

import argparse
import tempfile
from pathlib import Path

import cv2
import numpy as np

import edge_ad
from fit_cost import timed_fit

WIDTH, HEIGHT = 4096, 3000
DEFECT_SIDE = 12
TRAINING_FRAMES = 12
GOOD_FRAMES = 12
CONTRASTS = (-100, -60, 60, 100)  # grey levels, on cloth whose deviation is about 18


def draw_cloth(random):
    """Threads of uneven thickness at a new phase, with fibre noise, under light that falls off to the sides."""

    def threads(length):
        wander = cv2.GaussianBlur(random.normal(0, 4, (length, 1)), (0, 0), 20).ravel()
        thickness = cv2.GaussianBlur(random.normal(1, 0.4, (length, 1)), (0, 0), 5).ravel()
        return thickness * np.sin(2 * np.pi * np.arange(length) / 14 + random.uniform(0, 7) + wander)

    fibres = cv2.GaussianBlur(random.standard_normal((HEIGHT, WIDTH), np.float32), (0, 0), 1.5)
    cloth = 128 + 16 * threads(WIDTH) + 16 * threads(HEIGHT)[:, None] + 40 * fibres
    return (
        (cloth * random.uniform(0.95, 1.05) * (1 - 0.1 * np.linspace(-1, 1, WIDTH) ** 2)).clip(0, 255).astype(np.uint8)
    )


def places(random):
    """Top left corners. A tiled design would have its seams at multiples of 256 or 768 pixels, or at the halves."""
    right, bottom = WIDTH - DEFECT_SIDE, HEIGHT - DEFECT_SIDE
    return {
        "Corners": [(x, y) for x in (0, right) for y in (0, bottom)],
        "Edges": [
            (0, 1111),
            (right, 1777),
            (1333, 0),
            (2888, bottom),
            (0, 2500),
            (right, 300),
            (3500, 0),
            (500, bottom),
        ],
        "Round coordinates": [(x - 6, y - 6) for x in (768, 1024, 2048, 3072) for y in (768, 1500)],
        "Anywhere": random.integers(0, (right, bottom), (12, 2)).tolist(),
    }


def is_found(inspector, cloth, x, y, contrast):
    frame = cloth.copy()
    patch = frame[y : y + DEFECT_SIDE, x : x + DEFECT_SIDE]
    patch[:] = np.clip(128 + contrast, 0, 255)
    boxes = [region.box for region in inspector.inspect(frame).regions]
    return any(left <= x + 6 <= left + width and top <= y + 6 <= top + height for left, top, width, height in boxes)


def main():
    argparse.ArgumentParser(description=__doc__).parse_args()
    random = np.random.default_rng(0)
    with tempfile.TemporaryDirectory() as folder:
        for index in range(TRAINING_FRAMES):
            cv2.imwrite(f"{folder}/{index}.png", draw_cloth(random))
        model = Path(folder) / "cloth.ead"
        seconds, gigabytes = timed_fit(folder, model, "--min-defect", str(DEFECT_SIDE))
        print(f"Fitted in {seconds:.0f} s and {gigabytes:.1f} GB; the model is {model.stat().st_size / 1e6:.0f} MB.")
        inspector = edge_ad.Inspector(model)
    good = [inspector.inspect(draw_cloth(random)) for _ in range(GOOD_FRAMES)]
    rejected, ms = sum(result.defective for result in good), np.mean([result.ms for result in good])
    print(f"{rejected} of {GOOD_FRAMES} new good frames rejected, at {ms:.0f} ms a frame.\n")
    print("| Found and boxed, at a contrast of | " + " | ".join(map(str, CONTRASTS)) + " |")
    print("|---" * (len(CONTRASTS) + 1) + "|")
    for name, corners in places(random).items():
        cloth = draw_cloth(random)
        found = [sum(is_found(inspector, cloth, x, y, contrast) for x, y in corners) for contrast in CONTRASTS]
        print(f"| {name} | " + " | ".join(f"{count} of {len(corners)}" for count in found) + " |")


if __name__ == "__main__":
    main()
