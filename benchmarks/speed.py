"""Time inspection beside its floor: one area resize of a 1024 x 1024 frame, plus the bare backbone at 256 x 256.

python benchmarks/speed.py DATA_DIR/capsule
"""

import argparse
import logging
from pathlib import Path

import cv2
import numpy as np
import onnxruntime

import edge_ad
from accuracy import print_columns
from data_sets import good_test_frames
from edge_ad_export.graphs.backbone import TAPS
from edge_ad_export.graphs.serialization import serialize
from edge_ad_export.graphs.tensor import Tensor, graph_input
from edge_ad_export.weights import load_backbone
from racing import race


def bare_backbone(threads):
    """The convolutions alone, from normalised planes to the last tap, under ONNX Runtime's default settings."""
    backbone = load_backbone()
    stem = graph_input("planes", (1, 3, 256, 256)), *backbone.layers["stem"]
    tensor = Tensor("Conv", stem, (1, 32, 128, 128), strides=[2, 2], pads=[1] * 4).clip(0, 6)
    for stage in range(len(TAPS)):
        tap, tensor = backbone.stage(stage, tensor)
    graph = serialize("bare", {"tap": tap})
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    session = onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])
    feed = {"planes": np.random.default_rng(0).standard_normal((1, 3, 256, 256), np.float32)}
    return lambda _: session.run(None, feed)[0].shape


def measure(model, frames, threads, rounds):
    cv2.setNumThreads(threads)
    with edge_ad.Inspector(model, "cpu", threads) as inspector:
        contenders = {
            "Resize": lambda frame: cv2.resize(frame, (256, 256), interpolation=cv2.INTER_AREA).shape,
            "Bare backbone": bare_backbone(threads),
            "All stages": lambda frame: inspector.inspect(frame, all_stages=True).step_ms,
            "Early exit": lambda frame: inspector.inspect(frame).step_ms,
        }
        times, outcomes = race(contenders, frames, rounds)
    mean = {name: np.mean(runs) for name, runs in times.items()}
    steps = {step: np.mean([run[step] for run in outcomes["All stages"]]) for step in outcomes["All stages"][0]}
    floor, median = mean["Resize"] + mean["Bare backbone"], np.median(times["All stages"])
    return {
        **{f"{name}, mean ms": f"{ms:.2f}" for name, ms in mean.items()},
        **{f"All stages: {step}, mean ms": f"{ms:.2f}" for step, ms in steps.items()},
        "All stages over the floor": f"{mean['All stages'] / floor:.2f}",
        "Early exit over the floor": f"{mean['Early exit'] / floor:.2f}",
        "Locating the part over the floor": f"{steps.get('locate', 0) / floor:.2f}",
        "Time saved by early exit": f"{1 - mean['Early exit'] / mean['All stages']:.0%}",
        "p99 with early exit, over the all-stages p50": f"{np.percentile(times['Early exit'], 99) / median:.2f}",
        "p99 with all stages, over that p50": f"{np.percentile(times['All stages'], 99) / median:.2f}",
        "The bare backbone's p99 over its p50": "{:.2f}".format(
            np.divide(*np.percentile(times["Bare backbone"], [99, 50]))
        ),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("dataset", type=Path, help="a data set of square frames in the MVTec layout")
    parser.add_argument("--model", type=Path, help="its model, to save fitting one")
    parser.add_argument("--rounds", type=int, default=40)
    options = parser.parse_args()
    logging.getLogger("edge_ad").setLevel(logging.ERROR)
    model = options.model or edge_ad.fit(options.dataset / "train" / "good", progress=None)
    frames = good_test_frames(options.dataset)
    print_columns(["1 thread", "2 threads"], [measure(model, frames, threads, options.rounds) for threads in (1, 2)])


if __name__ == "__main__":
    main()
