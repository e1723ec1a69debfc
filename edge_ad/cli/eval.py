import json
import sys
from argparse import Namespace
from dataclasses import asdict

from ..evaluation.results import Evaluation
from ..evaluation.scoring import evaluate


def run(options: Namespace) -> int:
    evaluation = evaluate(
        options.model,
        options.dataset,
        all_stages=options.all_stages,
        exhaustive=options.exhaustive,
        threshold=options.threshold,
        backend=options.backend,
        threads=options.threads,
        progress="stderr",
        report=options.report,
    )
    for error in evaluation.errors:
        print(f"edge-ad: error: {error}", file=sys.stderr)
    print(json.dumps(asdict(evaluation)) if options.json else "\n".join(describe_evaluation(evaluation)))
    return 2 if evaluation.errors else 0


def describe_evaluation(result: Evaluation) -> list[str]:
    unmasked = f" (leaving out {result.bad_without_mask} bad images with no mask)" if result.bad_without_mask else ""
    rates = [
        ("Image AUROC", result.image_auroc, ""),
        ("Pixel AUROC", result.pixel_auroc, unmasked),
        ("AU-PRO", result.au_pro, ""),
        ("False rejects", result.false_reject_rate, f" ({result.false_rejects} of {result.good} good)"),
        ("Recall", result.recall, f" ({result.bad - result.missed} of {result.bad} bad)"),
    ]
    lines = [
        f"Taken as {label}: {', '.join(f'{name} ({count})' for name, count in folders.items()) or 'nothing'}"
        for label, folders in result.folders.items()
    ]
    lines += [f"{name}: {rate:.1%}{detail}" for name, rate, detail in rates if rate is not None]
    for label, counts in result.exits.items() if result.has_stages else ():
        lines.append(f"{label.capitalize()} parts leaving at stage 1, 2, 3, 4: {', '.join(map(str, counts))}")
    return [*lines, f"Model id: {result.model}", f"Backend: {result.backend}"]
