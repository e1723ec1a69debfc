"""whole.onnx alone beside an Inspector with all stages: verdicts, scores, and two frames that must be rejected.

python benchmarks/whole_graph.py part.ead TEST_DIR [MODEL TEST_DIR]...
"""

import argparse
import json
import logging
import tempfile
from pathlib import Path

import numpy as np
import onnxruntime

import edge_ad
from edge_ad.sources.folders import list_images
from edge_ad_runtime.pixels import resize, to_bgr


class WholeGraph:
    """A host that has only an exported folder."""

    def __init__(self, folder):
        self._described = json.loads((folder / "model.json").read_text())
        self._session = onnxruntime.InferenceSession(folder / "whole.onnx", providers=["CPUExecutionProvider"])

    def judge(self, frame):
        """The score, the map, the reason, and the pose in the frame's own pixels."""
        whole = self._described["whole"]
        resized = resize(to_bgr(frame), tuple(whole["input_wh"]), self._described["frames"]["linear_up_to"])
        feed = {"frame": resized.transpose(2, 0, 1)[None].astype(np.float32)}
        score, scores, reason, pose = self._session.run(["score", "map", "reason", "pose"], feed)
        zoom = *np.divide(frame.shape[1::-1], whole["input_wh"]), 1
        return score.item(), scores[0, 0], whole["reasons"][int(reason.item())], tuple(pose[0] * zoom)


def compare(path, folder):
    with tempfile.TemporaryDirectory() as scratch:
        edge_ad.load(path).export(scratch)
        whole = WholeGraph(Path(scratch))
    frames = list(map(edge_ad.read_image, list_images(folder, recursive=True)))
    with edge_ad.Inspector(path, "cpu") as inspector:
        pairs = [(inspector.inspect(frame, all_stages=True), whole.judge(frame)) for frame in frames]
    same = sum(expected.reason == reason for expected, (_, _, reason, _) in pairs)
    moved = max(abs(score / expected.score - 1) for expected, (score, *_) in pairs)
    belt = np.random.default_rng(0).normal(np.median(frames[0][:8], axis=(0, 1)), 1, frames[0].shape)
    reasons = " | ".join(str(whole.judge(frame)[2]) for frame in (0 * frames[0], belt.clip(0, 255).astype(np.uint8)))
    return f"| {Path(path).stem} | {same} of {len(pairs)} | {moved:.2%} | {reasons} |"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pairs", nargs="+")
    options = parser.parse_args()
    logging.disable()
    print("| Model | Same verdict and reason | Scores differ, most | Black frame | Empty belt |")
    print("|---" * 5 + "|")
    for model, folder in zip(options.pairs[::2], options.pairs[1::2], strict=True):
        print(compare(model, folder), flush=True)


if __name__ == "__main__":
    main()
