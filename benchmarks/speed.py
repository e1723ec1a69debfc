"""Time inspection beside its floor: one area resize of a 1024 x 1024 frame, plus the bare backbone at 256 x 256.

python benchmarks/speed.py DATA_DIR/capsule
python benchmarks/speed.py DATA_DIR/screw
"""

import argparse
import logging
import time
from collections import defaultdict
from pathlib import Path

import cv2
import numpy as np
import onnx
import onnxruntime

import edge_ad
from edge_ad.folders import list_images
from edge_ad_export.stages import feature_graph
from edge_ad_export.weights import load_backbone

ROUNDS = 20


def bare_backbone(threads):
    """The convolutions alone, from normalised floats to the last tap, under ONNX Runtime's default settings."""
    whole = onnx.shape_inference.infer_shapes(onnx.load_from_string(feature_graph(load_backbone(), (256, 256))))
    convolutions = [node for node in whole.graph.node if node.op_type == "Conv"]
    source = convolutions[0].input[0]
    bare = onnx.utils.Extractor(whole).extract_model([source], [convolutions[-1].output[0]])
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    session = onnxruntime.InferenceSession(bare.SerializeToString(), options, providers=["CPUExecutionProvider"])
    feed = {source: np.random.default_rng(0).standard_normal((1, 3, 256, 256), np.float32)}
    return lambda _: session.run(None, feed)


def measure(model, frames, threads):
    cv2.setNumThreads(threads)
    times = defaultdict(list)
    with edge_ad.Inspector(model, threads=threads) as inspector:
        contenders = {
            "Resize": lambda frame: cv2.resize(frame, (256, 256), interpolation=cv2.INTER_AREA),
            "Bare backbone": bare_backbone(threads),
            "All stages": lambda frame: inspector.inspect(frame, all_stages=True),
            "Early exit": inspector.inspect,
        }
        for _ in range(ROUNDS):
            for name, run in contenders.items():
                time.sleep(0.1)  # The last contender's workers stop spinning.
                run(frames[-1])
                for frame in frames:
                    start = time.perf_counter()
                    outcome = run(frame)
                    times[name].append((time.perf_counter() - start) * 1000)
                    for step, ms in outcome.step_ms.items() if name == "All stages" else ():
                        times[f"All stages: {step}"].append(ms)
    mean = {name: np.mean(runs) for name, runs in times.items()}
    floor = mean["Resize"] + mean["Bare backbone"]
    return {
        **{f"{name}, mean ms": f"{mean[name]:.2f}" for name in [*contenders, *sorted(mean.keys() - contenders.keys())]},
        "All stages, p50 and p99 ms": "{:.1f}, {:.1f}".format(*np.percentile(times["All stages"], [50, 99])),
        "All stages over the floor": f"{mean['All stages'] / floor:.2f}",
        "Locating the part over the floor": f"{mean.get('All stages: locate', 0) / floor:.2f}",
        "Early exit over the floor": f"{mean['Early exit'] / floor:.2f}",
        "Time saved by early exit": f"{1 - mean['Early exit'] / mean['All stages']:.0%}",
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dataset", type=Path, help="a data set of square frames in the MVTec layout")
    dataset = parser.parse_args().dataset
    logging.getLogger("edge_ad").setLevel(logging.ERROR)
    model = edge_ad.fit(dataset / "train" / "good", progress=None)
    paths = list_images(str(dataset / "test" / "good"), recursive=False)
    frames = [cv2.resize(edge_ad.read_image(path), (1024, 1024), interpolation=cv2.INTER_CUBIC) for path in paths]
    one, two = (measure(model, frames, threads) for threads in (1, 2))
    print("| | 1 thread | 2 threads |\n|---|---|---|")
    for row in one:
        print(f"| {row} | {one[row]} | {two[row]} |")


if __name__ == "__main__":
    main()
