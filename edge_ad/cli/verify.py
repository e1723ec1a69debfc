import json
import math
from argparse import Namespace
from dataclasses import asdict

from edge_ad_runtime.model_file import ModelContents, read_model
from edge_ad_runtime.threads import choose_threads

from ..evaluation.verification import Check, verify
from .records import stamp


def run(options: Namespace) -> int:
    model = read_model(options.model)
    checks = list(verify(model, options.backend, choose_threads(options.threads)))
    passed = {check.detector for check in checks if check.status == "passed"}
    is_sound = bool(checks) and all(check.status != "failed" and check.detector in passed for check in checks)
    has_probes = all(each.probe_frame for each in model.templates) and (not model.cascade or model.cascade.probe_frames)
    if options.json:
        records = [
            {**asdict(check), "differences": [value if math.isfinite(value) else None for value in check.differences]}
            for check in checks
        ]
        print(
            json.dumps({"passed": is_sound, "has_probe_frames": bool(has_probes), "checks": records} | stamp(model.id))
        )
    else:
        print(*(_describe(check, model) for check in checks), sep="\n")
        if not has_probes:
            print("This model lacks probe frames, so the CPU here set the expected scores and is itself unproven.")
        print("Passed." if is_sound else "Failed.")
    return 0 if is_sound else 2


def _describe(check: Check, model: ModelContents) -> str:
    head = f"{check.detector:10}{' '.join(filter(None, [check.backend, check.precision])):15}{check.status:8}"
    if check.cause:
        return head + check.cause
    if check.detector == "cascade":
        stages = ", ".join(f"{difference:.4%}" for difference in check.differences)
        return f"{head}stages off by {stages}; {check.tolerance:.1%} is allowed"
    pairs = zip(model.templates, check.differences, strict=True)
    matches = ", ".join(f"{each.name} " + (f"off by {by:.5f}" if math.isfinite(by) else "missed") for each, by in pairs)
    return f"{head}{matches}; {check.tolerance} is allowed"
