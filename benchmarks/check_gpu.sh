#!/usr/bin/env bash
# Everything that needs a GPU, with no network and no data: the tests, compute-sanitizer if it is there, the benchmark.
# It builds edge-ad into a scratch folder, so it needs g++, CMake, scikit-build-core and nanobind. It also needs NumPy,
# OpenCV, ONNX Runtime, onnx, SciPy, threadpoolctl, filelock, tqdm, pytest, torch and a cuda extra.
# Given a model and its frames, it also times the cascade on each backend.
set -euo pipefail
cd "$(dirname "$0")/.."
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
python3 -m pip install -q --no-index --no-deps --no-build-isolation --target "$scratch" .
export PYTHONPATH="$scratch${PYTHONPATH:+:$PYTHONPATH}" EDGE_AD_REQUIRE_GPU=1

python3 -m pytest -q -m gpu tests/backends tests/templates
if command -v compute-sanitizer > /dev/null; then
    for tool in memcheck racecheck initcheck synccheck; do
        compute-sanitizer --tool $tool --report-api-errors no --error-exitcode 1 \
            python3 -m pytest -q -m gpu tests/templates/test_engines.py
    done
else
    echo "compute-sanitizer is not on the PATH, and did not run"
fi
python3 benchmarks/template_gpu.py
if [ $# -gt 0 ]; then
    python3 benchmarks/backend_speed.py "$@"
fi
