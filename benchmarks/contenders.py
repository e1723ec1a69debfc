"""Our model or a peer's, opened as a function from a decoded frame to its score.

As a program it judges one frame, says so, judges some more and prints its peak memory in MB. Linux only.
"""

import sys
from pathlib import Path

import cv2

import edge_ad
from edge_ad_runtime.pixels import resize, to_bgr

PEER_WH = (256, 256)
PROVIDERS = {"cpu": "CPUExecutionProvider", "cuda": "CUDAExecutionProvider", "tensorrt": "TensorrtExecutionProvider"}
LINEAR_UP_TO = 2.5  # as in our models; importing it would add to the start that is timed
FRAMES_FOR_MEMORY = 10


def peer_input(frame):
    """The peers get our own quick resize."""
    return cv2.dnn.blobFromImage(to_bgr(resize(frame, PEER_WH, LINEAR_UP_TO)), 1 / 255, swapRB=True)


def open_contender(path, backend, threads, all_stages=False):
    if path.suffix == ".ead":
        inspector = edge_ad.Inspector(path, backend, threads)
        return lambda frame: inspector.inspect(frame, all_stages).score
    import onnxruntime

    if PROVIDERS[backend] not in onnxruntime.get_available_providers():
        raise edge_ad.BackendError(f"this ONNX Runtime has no {PROVIDERS[backend]}")
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    # Our engines are built beforehand, so a peer's are kept too.
    kept = {"trt_engine_cache_enable": True, "trt_engine_cache_path": str(path.with_suffix(".engines"))}
    provider = PROVIDERS[backend], kept if backend == "tensorrt" else {}
    session = onnxruntime.InferenceSession(path, options, providers=[provider])
    if session.get_providers()[0] != PROVIDERS[backend]:
        raise edge_ad.BackendError(f"{PROVIDERS[backend]} did not start")
    return lambda frame: session.run(None, {"input": peer_input(frame)})[0].item()


def main(model, backend, threads, image, *flags):
    cv2.setNumThreads(int(threads))
    judge = open_contender(Path(model), backend, int(threads), all_stages="--all-stages" in flags)
    frame = edge_ad.read_image(image)
    print(judge(frame), flush=True)
    for _ in range(FRAMES_FOR_MEMORY):
        judge(frame)
    # getrusage would report the parent's peak, which a child inherits.
    (peak,) = (line for line in Path("/proc/self/status").read_text().splitlines() if line.startswith("VmHWM"))
    print(int(peak.split()[1]) * 1024 / 1e6)


if __name__ == "__main__":
    main(*sys.argv[1:])
