"""Print the accuracy tables for a folder of data sets: each preset, on all training images and on ten.

python benchmarks/accuracy.py DATA_DIR
python benchmarks/accuracy.py DATA_DIR bottle capsule --preset default --images all --seed 0 1 2 --dirty
"""

import argparse
import logging
import tempfile
import time
from itertools import product
from pathlib import Path

import cv2
import numpy as np

import edge_ad
from data_sets import open_sets
from edge_ad.evaluation.dataset import read_ground_truth, read_layout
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
    return None if rate is None else 100 * rate


def stages_alone(model, judgements):
    """The image AUROC of each stage's own map, with no check of the whole frame. Only for a model of one look."""
    cascade, count, peaks = model.cascade, len(model.exits), []
    if len(model.summary["looks"]) > 1:
        return [None] * count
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


def box_overlap(model, labelled):
    """Over the caught defects with masks: the median intersection over union of the first box and the mask's."""
    overlaps = []
    with edge_ad.Inspector(model) as inspector:
        for image in (each for each in labelled if each.mask):
            frame = edge_ad.read_image(image.path)
            if regions := inspector.inspect(frame).regions:
                mask = read_ground_truth(image.mask, frame.shape[1::-1]).astype(np.uint8)
                corners, sizes = np.split(np.array([regions[0].box, cv2.boundingRect(mask)]), 2, axis=1)
                common = ((corners + sizes).min(axis=0) - corners.max(axis=0)).clip(0).prod()
                overlaps.append(common / (sizes.prod(axis=1).sum() - common))
    return np.median(overlaps) if overlaps else None


def file_bytes(model):
    with tempfile.TemporaryDirectory() as folder:
        model.save(path := Path(folder, "part.ead"))
        return path.stat().st_size


def training_paths(folder, images, random):
    paths = list_images(str(folder / "train" / "good"), recursive=False)
    return paths if images is None else random.permutation(paths)[:images].tolist()


def measure(folder, images, dirty, beside, **settings):
    random, labelled = np.random.default_rng(settings["seed"]), read_layout(folder)
    paths, mixed_in = training_paths(folder, images, random), []
    if dirty:  # At least half of the defects stay to be tested, so a large set loses some good images.
        bad = random.permutation([image.path for image in labelled if image.bad]).tolist()
        mixed_in = bad[: min(len(paths) // 9, len(bad) // 2)]
        paths = paths[: 9 * len(mixed_in)] + mixed_in
    paths += training_paths(beside, len(paths), random) if beside else []
    start = time.perf_counter()
    model = edge_ad.fit(paths, progress=None, **settings)
    seconds = time.perf_counter() - start
    full, lazy = (edge_ad.evaluate(model, folder, all_stages=all_stages) for all_stages in (True, False))
    if full.errors or full.image_auroc is None:
        raise SystemExit("\n".join(full.errors) or f"{folder} needs both good and bad test images")

    def recall(run):
        unseen = [each for each in run.images if each.label != "good" and each.source not in mixed_in]
        return percent(np.mean([each.verdict == "defective" for each in unseen]))

    summary, stages = model.summary, stages_alone(model, full.images)
    return {
        "Image AUROC, all stages": percent(full.image_auroc),
        "Image AUROC, early exit": percent(lazy.image_auroc),
        **{f"Stage {number} alone": percent(area) for number, area in enumerate(stages, 1)},
        "Recall, all stages": recall(full),
        "Recall, early exit": recall(lazy),
        "Good test images": lazy.good,
        "False rejects, early exit": percent(lazy.false_rejects / lazy.good),
        "The most that fit expected": percent(summary["expected_false_rejects"][1]),
        "Good parts leaving early": percent(sum(lazy.exits["good"][:-1]) / lazy.good),
        "Pixel AUROC, all stages": percent(full.pixel_auroc),
        "AU-PRO, all stages": percent(full.au_pro),
        "Box overlap": percent(box_overlap(model, labelled)),
        "Planted defects caught": percent(summary["planted_caught"] / summary["planted_defects"]),
        "Training images": len(paths),
        "of which left out": summary["outliers"],
        "Looks": len(summary["looks"]),
        "Fit, seconds": seconds,
        "Model, MB": file_bytes(model) / 1e6,
    }


def mean_over_seeds(folder, images, seeds, **settings):
    runs = [measure(folder, images, seed=seed, **settings) for seed in seeds]
    return {
        row: None if any(run[row] is None for run in runs) else np.mean([run[row] for run in runs]) for row in runs[0]
    }


def print_columns(names, columns):
    print("| | " + " | ".join(names) + " |\n" + "|---" * (len(columns) + 1) + "|")
    for row in columns[0]:
        print(f"| {row} | " + " | ".join(column[row] for column in columns) + " |")


def print_table(sets, images, **settings):
    columns = [mean_over_seeds(folder, images, **settings) for folder in sets.values()]
    print(f"\nPreset {settings['preset']}, fitted on {images or 'all'} images:\n")
    print_columns(sets, [{row: "" if each is None else f"{each:.1f}" for row, each in run.items()} for run in columns])

    def mean(row, weights=None):
        return f"{np.average([each[row] for each in columns], weights=weights):.1f}"

    good = [column["Good test images"] for column in columns]
    print(
        f"\nMean AUROC with all stages {mean('Image AUROC, all stages')}. With early exit: mean recall "
        f"{mean('Recall, early exit')}%, {mean('False rejects, early exit', good)}% of all good images rejected, and "
        f"{mean('Good parts leaving early', good)}% of them leave before stage 4.",
        flush=True,
    )


def count(text):
    return None if text == "all" else int(text)


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path, help="a folder of data sets in the MVTec layout, or VisA's folder")
    parser.add_argument("sets", nargs="*", help="by default, all")
    parser.add_argument("--preset", nargs="+", choices=PRESETS, default=list(PRESETS))
    parser.add_argument("--images", nargs="+", type=count, default=[None, 10], help="how many to fit on, or all")
    parser.add_argument("--seed", nargs="+", type=int, default=[0], help="figures are the mean over these")
    parser.add_argument("--dirty", action="store_true", help="a tenth of the training images are defective")
    parser.add_argument("--beside", type=Path, help="a set whose good images are fitted too, as many again")
    parser.add_argument("--align", default="auto")
    parser.add_argument("--min-defect", type=float)
    options = parser.parse_args(arguments)
    logging.getLogger("edge_ad").setLevel(logging.ERROR)
    settings = {name: getattr(options, name) for name in ("align", "min_defect", "dirty", "beside")}
    print(CAVEAT)
    with open_sets(options.data, options.sets) as sets:
        for images, preset in product(options.images, options.preset):
            print_table(sets, images, preset=preset, seeds=options.seed, **settings)


if __name__ == "__main__":
    main()
