#!/usr/bin/env bash
# What the C++ runtime needs on Debian or Ubuntu. They have no ONNX Runtime, so that comes from conda-forge into .deps/.
set -euo pipefail
cd "$(dirname "$0")/../.."

packages=(cmake g++ make pkg-config libjpeg-dev libtiff-dev libzip-dev nlohmann-json3-dev)
if [ ! -e /usr/include/opencv4/opencv2/imgcodecs.hpp ]; then  # A Jetson's own would clash with these.
    packages+=(libopencv-imgproc-dev libopencv-imgcodecs-dev)
fi
if ! dpkg -s "${packages[@]}" > /dev/null 2>&1; then
    as_root=$([ "$(id -u)" = 0 ] || echo sudo)
    $as_root apt-get update -qq
    $as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${packages[@]}" > /dev/null
fi
if [ ! -e .deps/onnxruntime/include ]; then
    if ! conda=$(command -v micromamba || command -v conda); then
        echo "ONNX Runtime needs micromamba or conda; docs/cpp.md has another way" >&2
        exit 1
    fi
    CONDA_SUBDIR=linux-64 "$conda" create -q -y -p "$PWD/.deps/onnxruntime" --override-channels -c conda-forge --no-deps \
        "onnxruntime-cpp=1.16.3=*cpu"
    if [ "$(uname -m)" != x86_64 ]; then
        rm -r .deps/onnxruntime/lib
        echo "That is ONNX Runtime's header alone. docs/cpp.md says where to get its library for this processor."
    fi
fi
