"""The paper's comparison of one template, a family and fusion; and the default on other examples of the same sets."""

import argparse
import logging
from pathlib import Path

import cv2
import numpy as np

import edge_ad
from edge_ad.evaluation.metrics import auroc
from planted import cells

EXAMPLES = {
    "tile": ("test/blowhole/exp1_num_4727.jpg", (12, 253, 28, 28)),
    "cubes": ("test/anomaly/input_20230210134059.jpg", (271, 246, 64, 64)),
}
WAYS = {
    "one template": {"scales": (1, 1), "angles": (0, 0), "tilt": 0, "alpha": 1},
    "family": {"alpha": 1},
    "fused (the default)": {},
    "fused, without good images": {"good": None},
}
OTHER_EXAMPLES = 12


def read_set(root):
    """Training, good and defective frames, the last by path."""
    train, good = (
        [edge_ad.read_image(path) for path in sorted(root.glob(f"{part}/good/*"))] for part in ("train", "test")
    )
    return (
        train,
        good,
        {path: edge_ad.read_image(path) for path in sorted(root.glob("test/*/*")) if path.parent.name != "good"},
    )


def measure(examples, train, good, bad, settings):
    """AUROC, recall, false positives and F1 in percent. An example's own frame is not counted."""
    model, any_size = edge_ad.Model(), len({frame.shape for frame in train}) > 1
    settings = {"good": train, "progress": None, **settings}
    for number, (image, box) in enumerate(examples):
        model.add_template(image, box, f"defect {number}", any_size=any_size and not settings["good"], **settings)
    bad = [frame for frame in bad if not any(frame is image for image, _ in examples)]
    with edge_ad.Inspector(model, "cpu") as inspector:
        passed, flawed = (np.array([inspector.inspect(frame).score for frame in frames]) for frames in (good, bad))
    caught, alarms = (flawed > 1).sum(), (passed > 1).sum()
    f1 = 2 * caught / (caught + alarms + len(flawed))
    return 100 * np.array([auroc(passed, flawed), caught / len(flawed), alarms / len(passed), f1])


def other_boxes(root, bad, first):
    """Boxes half as wide again as the defect: from the masks, or else where the first example matches."""
    with edge_ad.Inspector(
        edge_ad.Model().add_template(*first, "first", any_size=True, progress=None), "cpu", threshold=0.5
    ) as inspector:
        for path in list(bad)[1 :: len(bad) // OTHER_EXAMPLES][:OTHER_EXAMPLES]:
            mask = root / "ground_truth" / path.parent.name / f"{path.stem}_mask.png"
            if not mask.exists():
                yield bad[path], inspector.inspect(bad[path]).regions[0].box
                continue
            areas = cv2.connectedComponentsWithStats((edge_ad.read_image(mask) > 127).view(np.uint8))[2][1:]
            x, y, width, height, _ = areas[areas[:, 4].argmax()].tolist()
            margin, (rows, columns) = max(max(width, height) // 4, 4), bad[path].shape[:2]
            left, top = max(x - margin, 0), max(y - margin, 0)
            yield bad[path], (left, top, min(x + width + margin, columns) - left, min(y + height + margin, rows) - top)


def print_ways(title, *data):
    for way, settings in WAYS.items():
        print(f"| {title} | {way} |", " | ".join(f"{value:.1f}" for value in measure(*data, settings)), "|", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", nargs="?", help="the folder that holds tile/ and cubes/")
    options = parser.parse_args()
    logging.disable()
    sets = {name: read_set(Path(options.data) / name) for name in (EXAMPLES if options.data else ())}
    firsts = {name: (sets[name][2][Path(options.data) / name / EXAMPLES[name][0]], EXAMPLES[name][1]) for name in sets}
    print("| Set | Search | AUROC | Recall | False positives | F1 |\n|---|---|---|---|---|---|")
    for name, (train, good, bad) in sets.items():
        print_ways(name, [firsts[name]], train, good, bad.values())
    random = np.random.default_rng(0)
    examples = [
        (cells(random, kind, (96, 96)), box)
        for kind, box in (("debris", (108, 108, 24, 24)), ("break", (102, 134, 36, 20)))
    ]
    train, good = ([cells(random) for _ in range(count)] for count in (60, 100))
    print_ways("cells (generated)", examples, train, good, [cells(random, kind) for kind in ("debris", "break") * 50])
    for name, (train, good, bad) in sets.items():
        boxes = list(other_boxes(Path(options.data) / name, bad, firsts[name]))
        for title, settings in (("with", {}), ("without", {"good": None})):
            rows = np.array([measure([each], train, good, bad.values(), settings) for each in boxes])
            print(f"{name}, {len(rows)} other examples, {title} good images: AUROC", *np.sort(rows[:, 0]).round(1))
            means = "  mean AUROC {:.1f}, recall {:.1f}, false positives {:.1f}, F1 {:.1f}".format(*rows.mean(axis=0))
            print(f"{means}; most false positives {rows[:, 2].max():.1f}", flush=True)


if __name__ == "__main__":
    main()
