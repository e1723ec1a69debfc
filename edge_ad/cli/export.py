from argparse import Namespace

from edge_ad_runtime.model_file import read_model

from ..exporting import export


def run(options: Namespace) -> int:
    exported = export(read_model(options.model), options.output, options.format, options.precision, "stderr")
    if exported.engine_store:
        print(f"The {options.precision} engines passed the self-check. Inspectors find them in {exported.engine_store}")
    if exported.files:
        print(f"Wrote to {options.output}: {', '.join(file.name for file in exported.files)}")
        print("A host that runs these files alone goes without:", *exported.left_out, sep="\n- ")
    return 0
