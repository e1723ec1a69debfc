"""The ONNX graphs, which hold every decision about a frame."""
