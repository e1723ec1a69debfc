"""ONNX Runtime can abort the whole process on an Arm processor with cores offline, as in a Jetson's low-power modes.

See its issues 24092 and 24221. It may do so as it is imported, so this is asked before.
"""

import logging
import os
import platform
import re
from pathlib import Path

from ..errors import UnavailableError

CORES = Path("/sys/devices/system/cpu")
REPORTEDLY_FIXED = (1, 27)
OVERRIDE = "EDGE_AD_ALLOW_OFFLINE_CORES"
CURE = "bring all cores online (on a Jetson, with sudo nvpmodel), or use the tensorrt backend"

_log = logging.getLogger("edge_ad")


def offline_cores() -> str | None:
    """The hazard in words, if this machine has it."""
    if not platform.machine().startswith(("aarch64", "arm")) or os.environ.get(OVERRIDE) == "1":
        return None
    try:
        online, present = ((CORES / name).read_text().strip() for name in ("online", "present"))
    except OSError:
        return None
    cause = f"ONNX Runtime can abort the process here, since only the cores {online} of {present} are online"
    return None if online == present else cause


def check_cores() -> None:
    """Refuse a version that has the fault, and warn of any other."""
    if not (cause := offline_cores()):
        return
    from importlib.metadata import distributions

    packages = (each for name in ("onnxruntime", "onnxruntime-gpu") for each in distributions(name=name))
    package = next(packages, None)
    if package and tuple(map(int, re.findall(r"\d+", package.version)[:2])) < REPORTEDLY_FIXED:
        raise UnavailableError(f"{cause}; {CURE}; or set {OVERRIDE}=1 to try it all the same")
    _log.warning("%s. If it does, %s.", cause, CURE)
