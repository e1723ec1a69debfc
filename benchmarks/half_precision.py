"""How far FP16, emulated on the CPU, moves a model's scores on a data set.

python benchmarks/half_precision.py DATA_DIR bottle capsule screw cookie cubes commutator weave
"""

import argparse
import logging
from pathlib import Path
from unittest.mock import patch

import numpy as np

import edge_ad
from accuracy import print_columns
from edge_ad.evaluation.verification import verify
from edge_ad_runtime.backends import sessions
from emulated_half import halved, literal_session


def measure(model, folder):
    half = halved(model)
    exact = [edge_ad.evaluate(model, folder, all_stages=every, backend="cpu") for every in (True, False)]
    with patch.object(sessions, "open_session", literal_session):
        rounded = [edge_ad.evaluate(half, folder, all_stages=every, backend="cpu") for every in (True, False)]
        (probes,) = verify(half, "cpu", 2)
    before, after = (np.array([image.score for image in run[0].images]) for run in (exact, rounded))
    moves = np.abs(after / before - 1)
    pairs = list(zip(exact[1].images, rounded[1].images, strict=True))
    return {
        "Scores move, median": f"{np.median(moves):.2%}",
        "Scores move, most": f"{moves.max():.2%}",
        "AUROC moves, all stages": f"{100 * (rounded[0].image_auroc - exact[0].image_auroc):+.2f}",
        "AUROC moves, early exit": f"{100 * (rounded[1].image_auroc - exact[1].image_auroc):+.2f}",
        "Verdicts that change, early exit": f"{sum(a.verdict != b.verdict for a, b in pairs)} of {len(pairs)}",
        "Frames that leave at another stage": str(sum(a.stages != b.stages for a, b in pairs)),
        "Probe frames move, most": f"{max(probes.differences):.2%}",
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a folder of data sets in the MVTec layout")
    parser.add_argument("sets", nargs="+")
    parser.add_argument("--models", type=Path, help="a folder of SET.ead, to save fitting them")
    options = parser.parse_args()
    logging.getLogger("edge_ad").setLevel(logging.ERROR)
    columns = []
    for name in options.sets:
        folder = options.data / name
        if options.models:
            model = edge_ad.load(options.models / f"{name}.ead")
        else:
            model = edge_ad.fit(folder / "train" / "good", progress=None)
        columns.append(measure(model, folder))
    print_columns(options.sets, columns)


if __name__ == "__main__":
    main()
