import json
from argparse import Namespace

from edge_ad_runtime.templates.native import CURE

from ..doctor.conflicts import Conflict, find_conflicts
from ..doctor.survey import Survey, survey

TITLES = {
    "av": "PyAV",
    "cv2": "OpenCV",
    "numpy": "NumPy",
    "onnx": "ONNX",
    "onnxruntime": "ONNX Runtime",
    "tensorrt": "TensorRT",
}


def run(options: Namespace) -> int:
    found = survey()
    conflicts = list(find_conflicts(found))
    statuses = {trial.status for trial in found.backends.values()}
    is_sound = "works" in statuses and "fails" not in statuses and not any(each.affects_edge_ad for each in conflicts)
    print(json.dumps(_record(found, conflicts, is_sound)) if options.json else "\n".join(_describe(found, conflicts)))
    return 0 if is_sound else 2


def _record(found: Survey, conflicts: list[Conflict], is_sound: bool) -> dict[str, object]:
    libraries, backends = (
        {name: {"status": trial.status, "detail": trial.detail} for name, trial in trials.items()}
        for trials in (found.libraries, found.backends)
    )
    return {
        "passed": is_sound,
        "python": found.python,
        "system": found.system,
        "jetson": found.jetson,
        "gpu": found.gpu._asdict() if found.gpu else None,
        "packages": found.packages,
        "libraries": libraries,
        "backends": backends,
        "template_instructions": found.instructions,
        "conflicts": [conflict._asdict() for conflict in conflicts],
    }


def _describe(found: Survey, conflicts: list[Conflict]) -> list[str]:
    gpu = found.gpu
    lines = [
        f"Python {found.python} on {found.system}",
        f"Jetson: {found.jetson or 'no'}",
        "GPU: {}, sm_{}, driver for CUDA {}.{}".format(*gpu[:2], *gpu.driver) if gpu else f"GPU: {found.why_no_gpu}",
        "Packages: " + ", ".join(map(" ".join, found.packages.items())),
    ]
    for name, trial in found.libraries.items():
        states = {"works": trial.detail, "absent": "not installed", "fails": f"does not import ({trial.detail})"}
        lines.append(f"{TITLES[name]}: {states[trial.status]}")
    lines.append(f"Template core: {found.instructions or 'not built; for templates, ' + CURE}")
    lines.append("\nBackends")
    for name, trial in found.backends.items():
        detail = "no GPU" if not gpu and name != "cpu" else trial.detail
        lines.append(f"  {name.replace('templates', 'templates on cuda'):19}{trial.status:8}{detail}".rstrip())
    lines.append("\nConflicts" if conflicts else "\nNo known conflict.")
    for conflict in conflicts:
        lines += [f"  {conflict.cause}.", f"    {conflict.cure}"]
    return lines
