"""Check that exported graphs score the same in two versions of ONNX Runtime: `write` in one, `compare` in another."""

import argparse
from pathlib import Path

import cv2
import numpy as np
import onnxruntime

import edge_ad
from edge_ad.cli import main as command
from edge_ad.sources.sample_parts import DEFECTS, draw_part
from whole_graph import WholeGraph

TOLERANCE = 3e-3  # A pose's last digit may move a sampling place by 1/32 of a pixel.


def whole_scores(folder):
    whole = WholeGraph(folder)
    return [whole.judge(frame)[0] for frame in np.load(folder / "frames.npy")]


def scores(folder):
    """From the frame on, so that OpenCV's part counts too."""
    with edge_ad.Inspector(folder / "part.ead", "cpu") as inspector:
        return [inspector.inspect(frame, all_stages=True).score for frame in np.load(folder / "frames.npy")]


def write(folder):
    random = np.random.default_rng(0)
    model = edge_ad.fit([draw_part(random) for _ in range(30)])
    model.save(folder / "part.ead")
    model.export(folder)
    np.save(folder / "frames.npy", [draw_part(random, defect) for defect in [None, *DEFECTS] * 5])
    np.savez(
        folder / "expected.npz", whole=whole_scores(folder), scores=scores(folder), version=onnxruntime.__version__
    )


def compare(folder):
    expected = np.load(folder / "expected.npz")
    most = np.abs(whole_scores(folder) / expected["whole"] - 1).max()
    print(f"ONNX Runtime {onnxruntime.__version__} and {expected['version']}: whole.onnx's scores differ by {most:.1e}")
    moved = np.abs(scores(folder) / expected["scores"] - 1).max()
    print(f"With OpenCV {cv2.__version__}, an Inspector's scores differ by {moved:.1e}")
    raise SystemExit(command(["verify", str(folder / "part.ead")]) or not (max(most, moved) <= TOLERANCE))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("step", choices=["write", "compare"])
    parser.add_argument("folder", type=Path)
    options = parser.parse_args()
    {"write": write, "compare": compare}[options.step](options.folder)
