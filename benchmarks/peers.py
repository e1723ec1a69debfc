"""Time edge-ad beside anomalib's PaDiM, PatchCore and EfficientAD-S on every backend present, and plot the result.

python benchmarks/peers.py DATA_DIR capsule

The first set gives the frames that are timed. Accuracy is the mean over all the sets named.
"""

import argparse
import logging
import os
import subprocess
import sys
import time
import venv
import zlib
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

import edge_ad
from accuracy import print_columns
from contenders import open_contender, peer_input
from data_sets import good_test_frames, open_sets
from edge_ad.evaluation.metrics import auroc
from edge_ad.evaluation.scoring import read_layout
from edge_ad.sources.folders import list_images
from edge_ad_runtime.backends import BACKENDS
from peer_plot import Point, draw
from racing import race

HERE = Path(__file__).parent
PACKAGES = ["anomalib==2.9.0", "onnx", "onnxscript"]
STARTS = 5


class Contender(NamedTuple):
    file: str
    all_stages: bool = False
    is_trained: bool = True


OURS = "edge-ad"
CONTENDERS = {
    OURS: Contender("part.ead"),
    "edge-ad, all stages": Contender("part.ead", all_stages=True),
    "PaDiM": Contender("padim.onnx"),
    "PatchCore": Contender("patchcore.onnx"),
    "EfficientAD-S, untrained": Contender("efficientad.onnx", is_trained=False),
}


def peers_python(environment):
    python = environment / "bin" / "python"
    if not python.exists():
        venv.create(environment, with_pip=True)
    subprocess.run([python, "-m", "pip", "install", "-q", *PACKAGES], check=True)
    return python


def make_models(dataset, work, python, is_timed):
    """Return their folder. Ours is fitted every time. A peer's takes minutes, and is kept for the same images."""
    paths = list_images(str(dataset / "train" / "good"), recursive=False)
    inputs = np.concatenate([peer_input(edge_ad.read_image(path)) for path in paths])
    folder = work / f"{dataset.name}-{zlib.crc32(inputs, zlib.crc32(PACKAGES[0].encode())):08x}"
    edge_ad.fit(paths, progress=None).save(folder / CONTENDERS[OURS].file)
    tiles, unfinished = folder / "tiles.npy", folder / "unfinished.onnx"
    np.save(tiles, inputs)
    for contender in CONTENDERS.values():
        target = folder / contender.file
        if not target.exists() and (contender.is_trained or is_timed):
            command = [python, HERE / "peer_models.py", target.stem, tiles, unfinished]
            subprocess.run(command, check=True, stdout=sys.stderr)
            unfinished.rename(target)
    tiles.unlink()
    return folder


def image_auroc(contender, dataset, folder, threads):
    judge, labelled = (
        open_contender(folder / contender.file, "cpu", threads, contender.all_stages),
        read_layout(dataset),
    )
    scores = np.array([judge(edge_ad.read_image(image.path)) for image in labelled])
    is_bad = np.array([image.bad for image in labelled])
    return auroc(scores[~is_bad], scores[is_bad])


def open_all(folder, backend, threads):
    """The contenders that run on this backend. Without ours there is nothing to compare."""
    judges = {}
    for name, contender in CONTENDERS.items():
        try:
            if (name, backend) == (OURS, "tensorrt"):
                edge_ad.load(folder / contender.file).export(format="tensorrt")
            judges[name] = open_contender(folder / contender.file, backend, threads, contender.all_stages)
        except edge_ad.BackendError as error:
            print(f"\n{name} does not run on {backend}: {error}")
            if name == OURS:
                break
    return judges


def cold_start(contender, folder, backend, threads, image):
    """A new process's seconds to its first verdict, and its peak MB."""
    start = time.perf_counter()
    command = [sys.executable, HERE / "contenders.py", folder / contender.file, backend, str(threads), image]
    command += ["--all-stages"] * contender.all_stages
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        float(process.stdout.readline())
        return time.perf_counter() - start, float(process.stdout.readline())


def measure(judges, folder, frames, backend, threads, rounds):
    """Print one backend's table, and return each contender's mean milliseconds."""
    cv2.setNumThreads(threads)
    times, _ = race(judges, frames, rounds)
    cv2.imwrite(str(image := folder / "frame.png"), frames[0])
    starts = [
        {name: cold_start(CONTENDERS[name], folder, backend, threads, image) for name in judges} for _ in range(STARTS)
    ]
    columns = []
    for name, runs in times.items():
        file = CONTENDERS[name].file
        seconds, megabytes = np.median([start[name] for start in starts], axis=0)
        columns.append(
            {
                "Mean ms": f"{np.mean(runs):.1f}",
                "p50 ms": f"{np.median(runs):.1f}",
                "p99 ms": f"{np.percentile(runs, 99):.1f}",
                "Frames a second": f"{1000 / np.mean(runs):.1f}",
                "Mean over edge-ad's": f"{np.mean(runs) / np.mean(times[OURS]):.1f}",
                "Frames timed": str(len(runs)),
                "Model, MB": f"{(folder / file).stat().st_size / 1e6:.1f}",
                "Peak memory, MB": f"{megabytes:.0f}",
                "Start to first verdict, s": f"{seconds:.2f}",
            }
        )
    print(f"\nBackend {backend}, threads {threads}:\n")
    print_columns(times, columns)
    return {name: float(np.mean(runs)) for name, runs in times.items()}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path, help="a folder of data sets in the MVTec layout, or VisA's folder")
    parser.add_argument("sets", nargs="+")
    parser.add_argument("--work", type=Path, default=Path("build-peers"), help="for the models and the plots")
    parser.add_argument("--environment", type=Path, default=Path(".venv-peers"), help="anomalib's; made if missing")
    parser.add_argument("--threads", type=int, nargs="+", default=[1, 2])
    parser.add_argument("--rounds", type=int, default=30)
    options = parser.parse_args()
    logging.getLogger("edge_ad").setLevel(logging.ERROR)
    os.environ["EDGE_AD_CACHE"] = str(options.work / "cache")  # or exporting would change this machine's engines
    trained = {name: contender for name, contender in CONTENDERS.items() if contender.is_trained}
    threads, by_set, folders = max(options.threads), {}, {}
    with open_sets(options.data, options.sets) as sets:
        python = peers_python(options.environment)
        for name, dataset in sets.items():
            folder = folders[name] = make_models(dataset, options.work, python, is_timed=name == options.sets[0])
            by_set[name] = {who: image_auroc(each, dataset, folder, threads) for who, each in trained.items()}
        frames = good_test_frames(sets[options.sets[0]])
    mean = {who: np.mean([areas[who] for areas in by_set.values()]) for who in trained}
    print("Image AUROC:\n")
    print_columns(
        [*by_set, "Mean"], [{who: f"{100 * areas[who]:.1f}" for who in trained} for areas in [*by_set.values(), mean]]
    )

    folder, size = folders[options.sets[0]], "{1} x {0}".format(*frames[0].shape)
    for backend in reversed(BACKENDS):
        for count in options.threads if backend == "cpu" else [threads]:
            if judges := open_all(folder, backend, count):
                ms = measure(judges, folder, frames, backend, count, options.rounds)
                points = [Point(name, ms[name], mean.get(name), name.startswith(OURS)) for name in ms]
                plot = options.work / f"{backend}-{count}.png"
                draw(points, f"{size}, {backend}, {count} thread{'s' * (count > 1)}", list(by_set), plot)
                print(f"\nPlot: {plot}", flush=True)


if __name__ == "__main__":
    main()
