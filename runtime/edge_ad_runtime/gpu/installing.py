"""The commands that errors and `doctor` give as the cure.

They name packages, not extras: installing edge-ad again would put `onnxruntime` back over `onnxruntime-gpu`.
"""

from .discovery import Gpu, is_jetson

# As the extras of pyproject.toml have them.
BINDINGS = {
    12: '"cuda-bindings>=12.9,<13" nvidia-cuda-nvrtc-cu12',
    13: '"cuda-bindings>=13,<14" "nvidia-cuda-nvrtc>=13,<14"',
}
ONNXRUNTIME_GPU = {12: '"onnxruntime-gpu[cuda,cudnn]<1.27"', 13: '"onnxruntime-gpu[cuda,cudnn]"'}
LAST_CUDNN_BEFORE_TURING = '"nvidia-cudnn-cu12<9.11"'


def install_bindings(cuda: int) -> str:
    return f"pip install {BINDINGS[cuda]}"


def install_older_nvrtc() -> str:
    """Where both are installed, NVRTC 13 is the one that loads."""
    return f"pip uninstall -y nvidia-cuda-nvrtc && {install_bindings(12)}"


def install_tensorrt(gpu: Gpu) -> str:
    if is_jetson():
        return "sudo apt install python3-libnvinfer, and make the environment with --system-site-packages"
    if gpu.is_before_turing:
        return "today's TensorRT needs a GPU of sm_75 or later, so use the cuda backend"
    return f'{install_bindings(gpu.cuda)} "tensorrt-cu{gpu.cuda}>=10,<12"'


def install_dla_library(import_error: str) -> str | None:
    """JetPack's TensorRT is linked to a library that some images leave out."""
    if "libnvdla_compiler" not in import_error:
        return None
    return "sudo apt install nvidia-l4t-dla-compiler && sudo ldconfig (on the host, if this is a container)"


def swap_onnxruntime(gpu: Gpu | None) -> str:
    """The two packages share their files, so both must go before either is installed."""
    if gpu is None:
        wanted = 'onnxruntime "numpy<2"' if is_jetson() else "onnxruntime"
    elif is_jetson():
        wanted = "WHEEL, where WHEEL is the onnxruntime-gpu built for your JetPack (docs/jetson.md)"
    else:
        wanted = ONNXRUNTIME_GPU[gpu.cuda] + f" {LAST_CUDNN_BEFORE_TURING}" * gpu.is_before_turing
    return f"pip uninstall -y onnxruntime onnxruntime-gpu && pip install {wanted}"
