import json
import math
from argparse import Namespace
from dataclasses import asdict

from edge_ad_runtime.backends.threads import choose_threads
from edge_ad_runtime.model_file import FORMAT_VERSION, ModelContents, read_model

from ..evaluation.verification import Check, verify
from .records import stamp


def run(options: Namespace) -> int:
    model = read_model(options.model)
    checks = list(verify(model, options.backend, choose_threads(options.threads)))
    passed = {check.detector for check in checks if check.status == "passed"}
    is_sound = bool(checks) and all(check.status != "failed" and check.detector in passed for check in checks)
    if options.json:
        records = [
            {**asdict(check), "differences": [value if math.isfinite(value) else None for value in check.differences]}
            for check in checks
        ]
        print(json.dumps({"passed": is_sound, "checks": records} | stamp(model.id)))
    else:
        print(*(_describe(check, model) for check in checks), sep="\n")
        if model.cascade and model.stored_version < FORMAT_VERSION:
            print("This model was migrated, so the CPU here set the expected answers and is itself unproven.")
        print("Passed." if is_sound else "Failed.")
    return 0 if is_sound else 2


def _describe(check: Check, model: ModelContents) -> str:
    head = f"{check.detector:10}{' '.join(filter(None, [check.backend, check.precision])):15}{check.status:8}"
    if check.cause:
        return head + check.cause
    if check.detector == "cascade":
        worst, step = max(zip(check.differences, check.steps, strict=True))
        return f"{head}off by at most {worst:.4%}, in {step}; {check.tolerance:.1%} is allowed"
    pairs = zip(model.templates, check.differences, strict=True)
    matches = ", ".join(f"{each.name} " + (f"off by {by:.5f}" if math.isfinite(by) else "missed") for each, by in pairs)
    return f"{head}{matches}; {check.tolerance} is allowed"
