"""How much of what the exhaustive search finds does the search from coarse to fine find, on planted defects?"""

import argparse
import logging
from pathlib import Path

import cv2
import numpy as np

import edge_ad
from planted import SHAPES, example, plant, shape, surface

SIZE_WH = 384, 384
CELL = 128


def holds(regions, centre_xy):
    return any(x <= centre_xy[0] <= x + w and y <= centre_xy[1] <= y + h for x, y, w, h in (r.box for r in regions))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--backgrounds", metavar="DIR", help="real good images, in place of generated surfaces")
    parser.add_argument("--frames", type=int, default=6, help="for each row; a frame holds nine defects")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    logging.disable()
    random = np.random.default_rng(options.seed)
    real = sorted(Path(options.backgrounds).iterdir()) if options.backgrounds else []

    def background():
        if not real:
            return surface(random, SIZE_WH, random.uniform(1, 4), random.uniform(4, 12))
        return cv2.resize(cv2.imread(str(real[random.integers(len(real))]), cv2.IMREAD_GRAYSCALE), SIZE_WH)

    print("| Shape | Side | Calibrated | Planted | Exhaustive found | Coarse to fine too |\n|---|---|---|---|---|---|")
    totals = np.zeros(3, int)
    for name in SHAPES:
        for side, is_calibrated in ((28, True), (48, False), (64, True)):
            good = [background() for _ in range(24)] if is_calibrated else None
            model = edge_ad.Model().add_template(
                *example(random, name, side), name, good=good, any_size=True, progress=None
            )
            least = model.templates[0].tiers[0].scale
            counts = np.zeros(3, int)
            with edge_ad.Inspector(model, "cpu") as inspector:
                for _ in range(options.frames):
                    frame = background()
                    centres = (np.mgrid[:3, :3].reshape(2, -1).T + 0.5) * CELL + random.uniform(-12, 12, (9, 2))
                    for centre in centres:
                        pose = random.uniform(0, 360), np.exp(random.uniform(np.log(least), np.log(2)))
                        tilt_xy = random.permutation([random.uniform(-35, 35), 0])
                        frame = plant(frame, shape(name, side), centre, *pose, random.uniform(0.3, 0.7), tilt_xy)
                    every, quick = (inspector.inspect(frame, exhaustive=mode).regions for mode in (True, False))
                    found = [centre for centre in centres if holds(every, centre)]
                    counts += len(centres), len(found), sum(holds(quick, centre) for centre in found)
            print(
                f"| {name} | {side} | {'yes' if is_calibrated else 'no'} |",
                " | ".join(map(str, counts)),
                "|",
                flush=True,
            )
            totals += counts
    print(f"{totals[2]} of {totals[1]} ({totals[2] / totals[1]:.1%}), from {totals[0]} planted")


if __name__ == "__main__":
    main()
