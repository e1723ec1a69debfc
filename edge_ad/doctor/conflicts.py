"""Known conflicts among the packages, each with the command that mends it."""

from collections.abc import Iterator
from typing import NamedTuple

from edge_ad_runtime.backends.offline_cores import CURE
from edge_ad_runtime.gpu.installing import install_dla_library, install_older_nvrtc, install_tensorrt, swap_onnxruntime

from .survey import Survey
from .trials import Trial

NUMPY_1_SIGNS = ("compiled using NumPy 1", "_ARRAY_API not found", "numpy.core.multiarray failed to import")
NEED_NUMPY = ("ml-dtypes", "onnx", "scipy")


class Conflict(NamedTuple):
    cause: str
    cure: str
    affects_edge_ad: bool = True


def find_conflicts(found: Survey) -> Iterator[Conflict]:
    yield from _engine_conflicts(found)
    yield from _tensorrt_conflicts(found)
    yield from _opencv_conflicts(found)
    if found.libraries["av"].status != "works":
        yield Conflict("PyAV, which reads videos and cameras, does not import", "pip install --force-reinstall av")
    built_for_1 = [name for name, trial in found.libraries.items() if _wants_numpy_1(trial)]
    if built_for_1 and _major(found.libraries["numpy"].detail) >= 2:
        # Named too, pip takes versions of them that suit NumPy 1.
        others = [name for name in found.packages if name in NEED_NUMPY or name.startswith("opencv-")]
        cure = " ".join(['pip install "numpy<2"', *others])
        yield Conflict(f"NumPy 2 is installed, and {' and '.join(built_for_1)} needs NumPy 1", cure)
    newer = [name for name in ("cuda-bindings", "nvidia-cuda-nvrtc") if _major(found.packages.get(name, "")) >= 13]
    if found.gpu and found.gpu.cuda < 13 and newer:
        yield Conflict(f"this GPU and driver need CUDA 12, and {newer[0]} is for CUDA 13", install_older_nvrtc())


def _engine_conflicts(found: Survey) -> Iterator[Conflict]:
    swap, engine = swap_onnxruntime(found.gpu), found.libraries["onnxruntime"]
    if found.offline_cores and engine.status != "absent":
        yield Conflict(
            found.offline_cores,
            CURE,
            all(trial.status != "works" for name, trial in found.backends.items() if name != "templates"),
        )
    elif {"onnxruntime", "onnxruntime-gpu"} <= found.packages.keys():
        yield Conflict("onnxruntime and onnxruntime-gpu are both installed, and overwrite each other's files", swap)
    elif engine.status != "works" and not _wants_numpy_1(engine):
        is_needed = engine.status == "fails" or found.backends["tensorrt"].status != "works"
        cure = swap if "onnxruntime-gpu" in found.packages else swap_onnxruntime(None)
        yield Conflict("ONNX Runtime, which fitting and the cpu backend need, does not import", cure, is_needed)


def _tensorrt_conflicts(found: Survey) -> Iterator[Conflict]:
    wheels = [name for name in found.packages if name.startswith("tensorrt-cu")]
    remove, kinds = f"pip uninstall -y tensorrt {' '.join(wheels)}", {name.split("-")[1] for name in wheels}
    if found.jetson and wheels:
        yield Conflict("pip's TensorRT hides JetPack's", remove)
    elif found.gpu and (len(kinds) > 1 or ("cu13" in kinds and found.gpu.cuda < 13)):
        cause = f"this GPU and driver need TensorRT for CUDA {found.gpu.cuda} alone"
        yield Conflict(cause, remove if found.gpu.is_before_turing else f"{remove} && {install_tensorrt(found.gpu)}")
    needed, tensorrt = found.provider_needs, found.libraries["tensorrt"]
    if cure := install_dla_library(tensorrt.detail):
        yield Conflict("TensorRT does not import, for want of JetPack's DLA library", cure)
    if needed and tensorrt.status == "works" and _major(tensorrt.detail) != needed:
        package = f"tensorrt-cu{found.gpu.cuda}" if found.gpu and needed >= 10 else "tensorrt"
        yield Conflict(
            f"ONNX Runtime's TensorRT provider needs TensorRT {needed} and cannot load {tensorrt.detail}. "
            "edge-ad does not use that provider, but your own code may",
            swap_onnxruntime(found.gpu) if found.jetson else f'pip install "{package}>={needed},<{needed + 1}"',
            affects_edge_ad=False,
        )


def _opencv_conflicts(found: Survey) -> Iterator[Conflict]:
    wheels, opencv = [name for name in found.packages if name.startswith("opencv-")], found.libraries["cv2"]
    remove = f"pip uninstall -y {' '.join(wheels)}"
    if found.jetson and wheels:
        yield Conflict("pip's OpenCV hides JetPack's, and has no GStreamer for its cameras", remove, False)
    elif len(wheels) > 1:
        cause = f"{' and '.join(wheels)} overwrite each other's files"
        yield Conflict(cause, f"{remove} && pip install {wheels[0]}", opencv.status != "works")
    elif opencv.status != "works" and not _wants_numpy_1(opencv):
        cure = f"{remove} && pip install {wheels[0]}" if wheels else "pip install opencv-python-headless"
        on_jetson = "sudo apt install python3-opencv, and make the environment with --system-site-packages"
        yield Conflict("OpenCV does not import", on_jetson if found.jetson else cure)


def _wants_numpy_1(trial: Trial) -> bool:
    return any(sign in trial.detail + trial.printed for sign in NUMPY_1_SIGNS)


def _major(version: str) -> int:
    major = version.partition(".")[0]
    return int(major) if major.isdecimal() else 0
