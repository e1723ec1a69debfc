"""Check that exported graphs score the same in two versions of ONNX Runtime: `write` in one, `compare` in another."""

import argparse
from pathlib import Path

import cv2
import numpy as np
import onnxruntime

import edge_ad
from edge_ad.cli import main as command
from edge_ad.sources.sample_parts import DEFECTS, draw_part
from edge_ad_runtime.backends.cpu import CpuBackend, open_session

TOLERANCE = 1e-4


def maps(folder):
    """For each tile, the maps of the four stages and of the whole graph."""
    preparation = edge_ad.load(folder / "part.ead").cascade.preparation
    stages = CpuBackend([(folder / f"stage{number}.onnx").read_bytes() for number in range(1, 5)], preparation, 2)
    whole, rows = open_session((folder / "whole.onnx").read_bytes(), 2), []
    for tile in np.load(folder / "tiles.npy"):
        stages.load(tile, np.ones(preparation.map_hw, np.float32))
        rows.append([(stages.run_stage(stage), stages.read_map().copy())[1] for stage in range(4)])
        rows[-1].append(whole.run(["map"], {"frame": tile.transpose(2, 0, 1)[None].astype(np.float32)})[0][0, 0])
    return np.array(rows)


def scores(folder):
    """From the frame on, so that OpenCV's part counts too."""
    with edge_ad.Inspector(folder / "part.ead", "cpu") as inspector:
        return [inspector.inspect(frame, all_stages=True).score for frame in np.load(folder / "frames.npy")]


def write(folder):
    random = np.random.default_rng(0)
    model = edge_ad.fit([draw_part(random) for _ in range(30)])
    model.save(folder / "part.ead")
    model.export(folder)
    preparation = model.cascade.preparation
    np.save(folder / "frames.npy", [draw_part(random, defect) for defect in [None, *DEFECTS] * 5])
    frames = map(preparation.scale, np.load(folder / "frames.npy"))
    np.save(folder / "tiles.npy", [preparation.view(frame, preparation.locate(frame)).tile for frame in frames])
    np.savez(folder / "expected.npz", maps=maps(folder), scores=scores(folder), version=onnxruntime.__version__)


def compare(folder):
    expected, found = np.load(folder / "expected.npz"), maps(folder)
    most = (np.abs(found - expected["maps"]).max(axis=(2, 3)) / expected["maps"].max(axis=(2, 3))).max()
    print(f"ONNX Runtime {onnxruntime.__version__} and {expected['version']}: maps differ by {most:.1e} of their peak")
    moved = np.abs(scores(folder) / expected["scores"] - 1).max()
    print(f"With OpenCV {cv2.__version__}, an Inspector's scores differ by {moved:.1e}")
    raise SystemExit(
        command(["verify", str(folder / "part.ead")]) or not (most <= TOLERANCE and moved <= 10 * TOLERANCE)
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("step", choices=["write", "compare"])
    parser.add_argument("folder", type=Path)
    options = parser.parse_args()
    {"write": write, "compare": compare}[options.step](options.folder)
