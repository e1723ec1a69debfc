import sys
from argparse import Namespace
from pathlib import Path
from typing import Any

from edge_ad_export.model_writer import prepare_target
from edge_ad_runtime.errors import InputError, ModelError
from edge_ad_runtime.model_file import read_model

from ..fitting.pipeline import fit
from ..fitting.presets import find_preset
from ..fitting.settings import KEPT, describe_settings, given_settings
from ..sources.folders import has_image_name
from .info import describe_model


def run(options: Namespace) -> int:
    if has_image_name(options.output):  # as after `-o good/*.png`
        raise InputError(f"expected a model file such as part.ead after -o, got the image name {options.output}")
    target = prepare_target(options.output)  # before half a minute of work, not after
    given = {name: getattr(options, name) for name in KEPT if getattr(options, name) is not None}
    kept = {} if options.fresh else _settings_to_keep(target, options.preset)
    if kept := {name: value for name, value in kept.items() if name not in given}:
        print(f"Keeping from {options.output}: {describe_settings(kept)}. --fresh starts without.", file=sys.stderr)
    model = fit(
        options.images,
        defects=options.defects,
        preset=options.preset,
        weights=options.weights,
        seed=options.seed,
        threads=options.threads,
        **kept,
        **given,
    )
    model.save(options.output)
    print(*describe_model(model), sep="\n")
    print(f"Saved {options.output} ({Path(options.output).stat().st_size / 1e6:.1f} MB)")
    return 0


def _settings_to_keep(target: Path, preset: str) -> dict[str, Any]:
    try:
        settings = given_settings(read_model(target))
    except ModelError:  # There is none, or saving says what is lost.
        return {}
    names = KEPT if find_preset(preset).adapts else ("false_reject_rate",)
    return {name: settings[name] for name in names if name in settings}
