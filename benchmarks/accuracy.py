"""Print the accuracy tables for a folder of data sets: each preset, on all training images and on eight.

python benchmarks/accuracy.py DATA_DIR
python benchmarks/accuracy.py DATA_DIR bottle capsule --preset default --images all
"""

import argparse
import logging
import tempfile
import time
from itertools import product
from pathlib import Path

import numpy as np

import edge_ad
from data_sets import open_sets
from edge_ad.evaluation.metrics import auroc
from edge_ad.fitting.presets import PRESETS
from edge_ad.sources.folders import list_images
from edge_ad_runtime.backends.sessions import SessionBackend
from edge_ad_runtime.backends.threads import choose_threads
from edge_ad_runtime.driver import Driver
from edge_ad_runtime.program import stage_limits

CAVEAT = (
    "Our thresholds and exits come from the training images alone. The paper takes its own from the labelled test set, "
    "so its figures for the cascade are not comparable. The rows for single stages need no threshold, and are."
)


def percent(rate):
    return "" if rate is None else f"{100 * rate:.1f}"


def stages_alone(model, judgements):
    """The image AUROC of each stage's own map, with no check of pose, presence or colour."""
    cascade, count, peaks = model.cascade, len(model.exits), []
    driver = Driver(cascade.program, SessionBackend(cascade.program, choose_threads(None)), cascade.frames.roi)
    driver.load_limits(cascade.limits | stage_limits(model.exits, 1))
    for judgement in judgements:
        driver.load("scaled", cascade.frames.scale(edge_ad.read_image(judgement.source)))
        driver.run()
        maps = np.array([driver.backend.read(f"map{stage + 1}") for stage in range(count)])
        if PRESETS[model.summary["preset"]].fuse:  # Undo the running mean.
            maps = np.diff(maps * np.arange(1, count + 1)[:, None, None], axis=0, prepend=0)
        peaks.append(maps.max(axis=(1, 2)))
    is_good = np.array([judgement.label == "good" for judgement in judgements])
    return [auroc(stage[is_good], stage[~is_good]) for stage in np.transpose(peaks)]


def file_bytes(model):
    with tempfile.TemporaryDirectory() as folder:
        model.save(path := Path(folder, "part.ead"))
        return path.stat().st_size


def measure(folder, images, **settings):
    paths = list_images(str(folder / "train" / "good"), recursive=False)
    if images is not None:
        paths = np.random.default_rng(settings["seed"]).permutation(paths)[:images].tolist()
    start = time.perf_counter()
    model = edge_ad.fit(paths, progress=None, **settings)
    seconds = time.perf_counter() - start
    full, lazy = (edge_ad.evaluate(model, folder, all_stages=all_stages) for all_stages in (True, False))
    if full.errors or full.image_auroc is None:
        raise SystemExit("\n".join(full.errors) or f"{folder} needs both good and bad test images")
    summary = model.summary
    return lazy, {
        "Alignment": summary["align"],
        "Image AUROC, all stages": percent(full.image_auroc),
        "Image AUROC, early exit": percent(lazy.image_auroc),
        **{f"Stage {number} alone": percent(area) for number, area in enumerate(stages_alone(model, full.images), 1)},
        "Recall, all stages": percent(full.recall),
        "Recall, early exit": percent(lazy.recall),
        "False rejects, early exit": f"{lazy.false_rejects} of {lazy.good}",
        "Good parts leaving at stage 1, 2, 3, 4": ", ".join(map(str, lazy.exits["good"])),
        "Pixel AUROC, all stages": percent(full.pixel_auroc),
        "Pixel AUROC, early exit": percent(lazy.pixel_auroc),
        "AU-PRO, all stages": percent(full.au_pro),
        "Planted defects caught": percent(summary["planted_caught"] / summary["planted_defects"]),
        "Training images left out": f"{summary['outliers']} of {summary['outliers'] + summary['images']}",
        "Fit, seconds": f"{seconds:.0f}",
        "Model, MB": f"{file_bytes(model) / 1e6:.1f}",
    }


def print_columns(names, columns):
    print("| | " + " | ".join(names) + " |\n" + "|---" * (len(columns) + 1) + "|")
    for row in columns[0]:
        print(f"| {row} | " + " | ".join(column[row] for column in columns) + " |")


def print_table(sets, images, **settings):
    runs, columns = zip(*(measure(folder, images, **settings) for folder in sets.values()), strict=True)
    print(f"\nPreset {settings['preset']}, fitted on {images or 'all'} images:\n")
    print_columns(sets, columns)
    good = sum(run.good for run in runs)
    print(
        f"\nWith early exit: mean AUROC {percent(np.mean([run.image_auroc for run in runs]))}, "
        f"{percent(sum(run.false_rejects for run in runs) / good)}% of all good images rejected, "
        f"mean recall {percent(np.mean([run.recall for run in runs]))}%, "
        f"{percent(sum(sum(run.exits['good'][:-1]) for run in runs) / good)}% of good images leave before stage 4.",
        flush=True,
    )


def count(text):
    return None if text == "all" else int(text)


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path, help="a folder of data sets in the MVTec layout, or VisA's folder")
    parser.add_argument("sets", nargs="*", help="by default, all")
    parser.add_argument("--preset", nargs="+", choices=PRESETS, default=list(PRESETS))
    parser.add_argument("--images", nargs="+", type=count, default=[None, 8], help="how many to fit on, or all")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--align", default="auto")
    parser.add_argument("--min-defect", type=float)
    options = parser.parse_args(arguments)
    logging.getLogger("edge_ad").setLevel(logging.ERROR)
    settings = {name: getattr(options, name) for name in ("seed", "align", "min_defect")}
    print(CAVEAT)
    with open_sets(options.data, options.sets) as sets:
        for images, preset in product(options.images, options.preset):
            print_table(sets, images, preset=preset, **settings)


if __name__ == "__main__":
    main()
