"""Move the test frames and let them drift, then spoil good ones in ways that tolerance must not hide.

python benchmarks/robustness.py DATA_DIR bottle capsule screw cubes
"""

import argparse
import logging
from collections import Counter
from pathlib import Path

import cv2
import numpy as np

import edge_ad
from edge_ad.evaluation.scoring import read_layout
from edge_ad.sources.folders import list_images


def moved(frame, share, degrees, index):
    """Frames take turns at eight directions, and at both senses of the turn."""
    height, width = frame.shape[:2]
    motion = cv2.getRotationMatrix2D(((width - 1) / 2, (height - 1) / 2), degrees * (-1) ** index, 1)
    direction = [(1, 0), (1, 1), (0, 1), (-1, 1), (-1, 0), (-1, -1), (0, -1), (1, -1)][index % 8]
    motion[:, 2] += share * np.multiply(direction, (width, height))
    return cv2.warpAffine(frame, motion, (width, height), borderMode=cv2.BORDER_REPLICATE)


def tinted(frame, gains_bgr):
    return (np.atleast_3d(frame) * gains_bgr).clip(0, 255).astype(np.uint8)


def zoomed(frame, zoom):
    height, width = frame.shape[:2]
    motion = cv2.getRotationMatrix2D(((width - 1) / 2, (height - 1) / 2), 0, zoom)
    return cv2.warpAffine(frame, motion, (width, height), borderMode=cv2.BORDER_REPLICATE)


def with_gamma(frame, gamma):
    return cv2.LUT(frame, np.rint(255 * np.linspace(0, 1, 256) ** gamma).astype(np.uint8))


def noisy(frame, deviation, index):
    return np.rint(frame + np.random.default_rng(index).normal(0, deviation, frame.shape)).clip(0, 255).astype(np.uint8)


def compressed(frame, quality):
    return cv2.imdecode(cv2.imencode(".jpg", frame, [cv2.IMWRITE_JPEG_QUALITY, quality])[1], cv2.IMREAD_UNCHANGED)


def barred(frame):
    """Moved to the right, with a black bar in the strip that came into view."""
    frame, (height, width) = moved(frame, 0.04, 0, 0), frame.shape[:2]
    frame[height // 10 : height // 3, : width * 3 // 100] = 0
    return frame


def emptied(frame):
    """The frame's corner, mirrored until it fills the frame."""
    height, width = frame.shape[:2]
    corner = frame[-height // 10 :, : width // 10]
    return cv2.copyMakeBorder(corner, 0, height - len(corner), 0, width - corner.shape[1], cv2.BORDER_REFLECT)


TOLERATED = {
    "As they are": lambda frame, index: frame,
    "Moved by 3%": lambda frame, index: moved(frame, 0.03, 0, index),
    "Turned by 4°": lambda frame, index: moved(frame, 0, 4, index),
    "20% dimmer": lambda frame, index: cv2.convertScaleAbs(frame, alpha=0.8),
    "10% brighter": lambda frame, index: cv2.convertScaleAbs(frame, alpha=1.1),
    "Moved, turned and dimmer": lambda frame, index: cv2.convertScaleAbs(moved(frame, 0.03, 4, index), alpha=0.8),
    "Noise of deviation 5": lambda frame, index: noisy(frame, 5, index),
    "Gamma 0.8 or 1.2": lambda frame, index: with_gamma(frame, (0.8, 1.2)[index % 2]),
    "White balance off by 5%": lambda frame, index: tinted(frame, ((0.95, 1, 1.05), (1.05, 1, 0.95))[index % 2]),
    "JPEG at quality 60": lambda frame, index: compressed(frame, 60),
    "3% larger or smaller": lambda frame, index: zoomed(frame, (0.97, 1.03)[index % 2]),
}
SPOILED = {
    "Moved by 20%": lambda frame, index: moved(frame, 0.2, 0, index),
    "Turned by 30°": lambda frame, index: moved(frame, 0, 30, index),
    "Moved by 4%, a bar in the strip": lambda frame, index: barred(frame),
    "Blurred, sigma 1.5": lambda frame, index: cv2.GaussianBlur(frame, (0, 0), 1.5),
    "Blurred, sigma 3": lambda frame, index: cv2.GaussianBlur(frame, (0, 0), 3),
    "Background only": lambda frame, index: emptied(frame),
    "25% less blue": lambda frame, index: tinted(frame, (0.75, 1, 1)),
    "25% less red": lambda frame, index: tinted(frame, (1, 1, 0.75)),
    "Half the light": lambda frame, index: tinted(frame, (0.5, 0.5, 0.5)),
}


def measure(folder, inset):
    """For each change, the reasons given to the good frames and to the bad ones."""
    labelled = read_layout(folder)
    good, bad = ([edge_ad.read_image(item.path) for item in labelled if item.bad == label] for label in (False, True))

    def window(frame):
        top, left = (round(inset * side) for side in frame.shape[:2])
        return frame[top : frame.shape[0] - top, left : frame.shape[1] - left]

    training = [window(edge_ad.read_image(path)) for path in list_images(str(folder / "train" / "good"), False)]
    with edge_ad.Inspector(edge_ad.fit(training, progress=None)) as inspector:

        def reasons(change, frames):
            return [inspector.inspect(window(change(frame, index))).reason for index, frame in enumerate(frames)]

        return {
            name: (reasons(change, good), reasons(change, bad if name in TOLERATED else []))
            for name, change in (TOLERATED | SPOILED).items()
        }


def rejected(reasons):
    return sum(reason is not None for reason in reasons)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a folder of data sets in the MVTec layout")
    parser.add_argument("sets", nargs="+")
    parser.add_argument(
        "--inset", type=float, default=0, help="cut this share off each side, so that a move shows real scenery"
    )
    options = parser.parse_args()
    logging.getLogger("edge_ad").setLevel(logging.ERROR)
    runs = [measure(options.data / name, options.inset) for name in options.sets]
    names = " | ".join(options.sets)

    print(f"| Good rejected, bad caught | {names} | False rejects, % | Recall, % |\n" + "|---" * (len(runs) + 3) + "|")
    for name in TOLERATED:
        cells = [f"{rejected(run[name][0])}, {rejected(run[name][1])}" for run in runs]
        pooled = ([reason for run in runs for reason in run[name][side]] for side in (0, 1))
        print("|", " | ".join([name, *cells, *(f"{100 * rejected(side) / len(side):.1f}" for side in pooled)]), "|")
    print(f"\n| Good frames, spoiled | {names} |\n" + "|---" * (len(runs) + 1) + "|")
    for name in SPOILED:
        counts = (Counter(reason or "passed" for reason in run[name][0]).most_common() for run in runs)
        print("|", " | ".join([name, *(", ".join(f"{n} {reason}" for reason, n in each) for each in counts)]), "|")


if __name__ == "__main__":
    main()
