from argparse import Namespace
from pathlib import Path

from edge_ad_export.model_writer import prepare_target
from edge_ad_runtime.errors import InputError

from ..fitting import fit
from ..folders import has_image_name
from .info import describe_model


def run(options: Namespace) -> int:
    if has_image_name(options.output):  # as after `-o good/*.png`
        raise InputError(f"expected a model file such as part.ead after -o, got the image name {options.output}")
    prepare_target(options.output)  # before half a minute of work, not after
    model = fit(
        options.images,
        false_reject_rate=options.false_reject_rate,
        defects=options.defects,
        align=options.align,
        roi=options.roi,
        min_defect=options.min_defect,
        preset=options.preset,
        weights=options.weights,
        seed=options.seed,
        threads=options.threads,
    )
    model.save(options.output)
    print(*describe_model(model), sep="\n")
    print(f"Saved {options.output} ({Path(options.output).stat().st_size / 1e6:.1f} MB)")
    return 0
