"""Good images in, a calibrated model out."""

import logging
import math
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from edge_ad_export.cascade import build_cascade
from edge_ad_export.preparation import MOST_LINEAR_RATIO, Preparation
from edge_ad_export.weights import HUB_REPOSITORY, load_backbone
from edge_ad_runtime.aliases import Array, PathLike
from edge_ad_runtime.backends.threads import choose_threads
from edge_ad_runtime.errors import InputError

from ..model import Model
from ..progress import ProgressOption, reporting
from ..workers import start_workers
from .calibration import DEFAULT_RATE, check_rate
from .dataset import Images, Source, check_defects, check_good, gather, survey
from .fitted_look import fit_look
from .looks import find_looks, split_by_look
from .preprocessing import ALIGN_CHOICES, TrainingSet, preprocess
from .presets import Preset, find_preset, tiles_in
from .resolution import Framer
from .roi import encode_mask, read_roi, to_roi
from .summary import advice, combine, look_notes

MOST_TILES_AT_ONCE = 64  # The network takes about 20 MB a tile, for each thread that runs it.

_log = logging.getLogger("edge_ad")


def fit(
    images: Images,
    *,
    false_reject_rate: float = DEFAULT_RATE,
    defects: Images | None = None,
    align: str = "auto",
    roi: PathLike | Array | Sequence[int] | None = None,
    min_defect: float | None = None,
    preset: str = "default",
    weights: PathLike | None = None,
    seed: int = 0,
    threads: int | None = None,
    progress: ProgressOption = "stderr",
) -> Model:
    """Learn what good parts look like from a folder, paths or arrays.

    `defects` are known bad parts. They are not learned from: they can only lower the threshold and tighten the
    early exits. `roi` is what is inspected: a box (x, y, width, height), or the white of a mask. `min_defect` is the
    side in source pixels of the smallest defect that matters. What the user should know is logged as warnings, and
    kept in the model's `notes`.
    """
    settings = _check_options(false_reject_rate, align, roi is not None, min_defect, preset, seed)
    notes: list[str] = []
    good, bad = gather(images, notes), None if defects is None else gather(defects, notes, recursive=True)
    threads = choose_threads(threads)

    with reporting(progress, "Fitting") as shown:
        with start_workers(threads, shown) as workers:
            base = survey(good, settings, workers)
            mask = None if roi is None else read_roi(roi, base.frames.frame_wh)
            backbone = load_backbone(weights).pruned()
            framer = _framer(base, mask, min_defect, settings)
            base, samples = check_good(good, framer.base, workers, notes)
            known = [] if bad is None else check_defects(bad, base, samples, workers, notes)
            shuffled = [samples[index].source for index in np.random.default_rng(seed).permutation(len(samples))]
            framer = replace(framer, base=base)

            def prepared(sources: list[Source], framer: Framer, notes: list[str]) -> TrainingSet:
                return preprocess(sources, framer, align, settings, backbone, workers, seed, notes)

            sets, known_by_look = [prepared(shuffled, framer, of_sets := list[str]())], [known]
            selector = find_looks(sets[0], framer.shared(), workers, seed) if settings.adapts else None
            if selector:
                of_sets.clear()
                sets = [prepared(each, framer.shared(), of_sets) for each in split_by_look(shuffled, selector, workers)]
                known_by_look = split_by_look(known, selector, workers)

        at_once = int(MOST_TILES_AT_ONCE / max(tiles_in(data.images.preparation.tile_wh) for data in sets))
        with start_workers(max(min(threads, at_once), 1), shown) as workers:
            fitted = [
                fit_look(data, its_known, backbone, settings, false_reject_rate, workers, seed)
                for data, its_known in zip(sets, known_by_look, strict=True)
            ]
        cascade = build_cascade([each.look for each in fitted], selector)

    summary = {
        "preset": preset,
        "weights": HUB_REPOSITORY if weights is None else Path(weights).name,
        "seed": int(seed),
        "false_reject_rate": float(false_reject_rate),
        "min_defect": None if min_defect is None else float(min_defect),
        **combine([each.summary for each in fitted]),
    }
    notes += [*dict.fromkeys(of_sets), *look_notes([(each.summary["images"], each.typical) for each in fitted])]
    notes += [note for each in fitted for note in each.notes] + advice(summary)
    for note in notes:
        _log.warning("%s", note)
    given_roi = None if mask is None else encode_mask(mask)
    outliers = tuple(sorted(name for each in fitted for name in each.outliers))
    return Model(cascade, summary, given_roi=given_roi, outliers=outliers, notes=tuple(notes), inherits_templates=True)


def _check_options(rate: float, align: str, has_roi: bool, min_defect: float | None, preset: str, seed: int) -> Preset:
    check_rate(rate)
    if seed < 0:
        raise InputError(f"expected a seed of 0 or more, got {seed}")
    if align not in ALIGN_CHOICES:
        raise InputError(f"expected one of {', '.join(ALIGN_CHOICES)} for align, got {align!r}")
    if min_defect is not None and not 0 < min_defect < math.inf:
        raise InputError(f"expected a min-defect above 0, in pixels, got {min_defect}")
    settings = find_preset(preset)
    if not settings.adapts and (align in ("shift", "rotate") or has_roi or min_defect is not None):
        raise InputError(f"the preset {preset} has a fixed input: it takes no alignment, ROI or min-defect")
    return settings


def _framer(base: Preparation, mask: Array | None, min_defect: float | None, preset: Preset) -> Framer:
    if not preset.adapts:
        return Framer(base, None, None)
    roi = None if mask is None else to_roi(mask, base.frames.frame_wh)
    frames = replace(base.frames, linear_up_to=MOST_LINEAR_RATIO, crop=roi.crop if roi else base.frames.crop)
    return Framer(Framer(replace(base, frames=frames), roi, min_defect).unaligned(), roi, min_defect)
