"""Find data sets in the MVTec layout, or in VisA's."""

import csv
import tempfile
from contextlib import contextmanager
from pathlib import Path

import cv2

import edge_ad
from edge_ad.sources.folders import list_images

VISA_SPLIT = Path("split_csv", "1cls.csv")
FRAME_SIDE = 1024


@contextmanager
def open_sets(data, names=()):
    """The folder of each set, by name and in the MVTec layout. Without names, all of them."""
    with tempfile.TemporaryDirectory() as scratch:
        root = _link_visa(data, Path(scratch)) if (data / VISA_SPLIT).exists() else data
        found = {good.parents[1].name: good.parents[1] for good in sorted(root.glob("*/train/good"))}
        if not found:
            raise SystemExit(f"expected SET/train/good, or VisA's {VISA_SPLIT}, in {data}")
        if unknown := [name for name in names if name not in found]:
            raise SystemExit(f"there is no {unknown[0]} in {data}; it has {', '.join(found)}")
        yield {name: found[name] for name in names or found}


def _link_visa(data, root):
    """Links that follow VisA's one-class split, so that no image is copied."""
    with (data / VISA_SPLIT).open(encoding="utf-8-sig", newline="") as file:
        for row in csv.DictReader(file):
            label, image = "good" if row["label"] == "normal" else "bad", Path(row["image"])
            links = {Path(row["split"], label, image.name): image}
            if row["mask"]:
                links[Path("ground_truth", label, f"{image.stem}_mask{Path(row['mask']).suffix}")] = row["mask"]
            for link, target in links.items():
                (root / row["object"] / link).parent.mkdir(parents=True, exist_ok=True)
                (root / row["object"] / link).symlink_to((data / target).resolve())
    return root


def good_test_frames(folder):
    """Scaled so that the longer side is FRAME_SIDE, as from a camera of that size."""
    frames = map(edge_ad.read_image, list_images(str(folder / "test" / "good"), recursive=False))
    return [
        cv2.resize(frame, None, fx=(zoom := FRAME_SIDE / max(frame.shape[:2])), fy=zoom, interpolation=cv2.INTER_CUBIC)
        for frame in frames
    ]
