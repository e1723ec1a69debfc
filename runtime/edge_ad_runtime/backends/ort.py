"""The one place that imports ONNX Runtime."""

from .offline_cores import check_cores

check_cores()

import onnxruntime  # noqa: E402

__all__ = ["onnxruntime"]
