from argparse import Namespace
from pathlib import Path

import cv2
import numpy as np

from edge_ad_runtime.aliases import Array
from edge_ad_runtime.inspector import Inspector

from ..evaluation.overlay import draw_overlay
from ..evaluation.scoring import evaluate
from ..fitting.pipeline import fit
from ..sources.sample_parts import DEFECTS, draw_part
from .info import describe_model
from .records import describe, result_record

TRAINING_PARTS = 100


def run(options: Namespace) -> int:
    # Every name starts with "demo", so that the user's own files in this folder are safe.
    folder = Path(options.folder)
    parts, model_path, sheet_path = folder / "demo-parts", folder / "demo.ead", folder / "demo-results.png"
    random = np.random.default_rng(0)
    training = [
        _write(parts / "train" / "good" / f"{index:03}.png", draw_part(random)) for index in range(TRAINING_PARTS)
    ]
    model = fit(training, weights=options.weights)
    model.save(model_path)
    print(*describe_model(model), "", sep="\n")

    overlays, right = [], 0
    cases = [None] * len(DEFECTS) + list(DEFECTS) * 2
    with Inspector(model_path) as inspector:
        for index, defect in enumerate(cases):
            frame = draw_part(random, defect)
            path = _write(parts / "test" / (defect or "good") / f"{index:03}.png", frame)
            result = inspector.inspect(frame)
            right += result.defective == (defect is not None)
            overlays.append(draw_overlay(frame, result))
            print(describe(result_record(str(path), result)))
    rows = [np.hstack(overlays[start : start + len(DEFECTS)]) for start in range(0, len(cases), len(DEFECTS))]
    _write(sheet_path, np.vstack(rows))
    evaluate(model, parts, report=folder / "demo-report.html")
    print(f"\n{right} of {len(cases)} new parts judged right.")
    print(f"Pictures: {sheet_path}. Report: {folder / 'demo-report.html'}. Model: {model_path}.")
    return 0


def _write(path: Path, picture: Array) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(cv2.imencode(".png", picture)[1].tobytes())
    return path
