"""Read image files, and say what counts as a frame."""

from pathlib import Path

import cv2
import numpy as np

from .aliases import Array, PathLike
from .damage import check_size, read_jpeg, read_tiff, unknown_compression
from .errors import FrameError
from .limits import MAX_FRAME_PIXELS, MAX_IMAGE_BYTES

_READS_PAGES = (cv2.getVersionMajor(), cv2.getVersionMinor()) >= (4, 11)
_AS_STORED = cv2.IMREAD_ANYCOLOR | cv2.IMREAD_ANYDEPTH
_JPEG_START, _TIFF_STARTS = b"\xff\xd8", (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")


def read_image(path: PathLike) -> Array:
    """Decode a file to an upright mono or BGR array of 8 or 16 bits."""
    file = Path(path)
    try:
        size = file.stat().st_size
        if not file.is_file():
            raise FrameError("not a regular file")
        if size > MAX_IMAGE_BYTES:
            raise FrameError(f"the file is too large: {size // 10**6} MB, the limit is {MAX_IMAGE_BYTES // 10**6} MB")
        encoded = file.read_bytes()
    except OSError as error:
        raise FrameError(f"cannot read the file: {error.strerror}") from error
    return decode_image(encoded)


def decode_image(encoded: bytes) -> Array:
    if not encoded:
        raise FrameError("the file is empty")
    is_tiff = encoded.startswith(_TIFF_STARTS)
    frame = read_jpeg(encoded) if encoded.startswith(_JPEG_START) else read_tiff(encoded) if is_tiff else None
    if frame is not None:
        return frame
    try:
        buffer = np.frombuffer(encoded, np.uint8)
        frame = cv2.imdecode(buffer, _AS_STORED)
        second_page = cv2.imdecodemulti(buffer, _AS_STORED, range=(1, 2))[1] if _READS_PAGES else ()
    except cv2.error as error:
        limit = f"the limit is {MAX_FRAME_PIXELS // 10**6} megapixels"
        raise FrameError(f"the image is too large ({limit}) or its header is damaged") from error
    if frame is None:
        raise FrameError(
            (is_tiff and unknown_compression(encoded))
            or "cannot decode the file: it is cut off, damaged, or not a PNG, JPEG, BMP, TIFF or WebP image"
        )
    if second_page and second_page[0].shape[:2] == frame.shape[:2]:  # A smaller one is a thumbnail.
        raise FrameError("the file holds several frames; save each as a file of its own")
    return check_frame(frame)


def check_frame(frame: object) -> Array:
    """Return the frame as a plain array, or refuse it with the cause."""
    if not isinstance(frame, np.ndarray):
        raise FrameError(f"expected a NumPy array, got {type(frame).__name__}")
    if frame.dtype.kind != "u" or frame.dtype.itemsize > 2:
        raise FrameError(f"expected uint8 or uint16 pixels, got {frame.dtype}, whose white level is unknown")
    if frame.ndim != 2 and not (frame.ndim == 3 and frame.shape[2] in (1, 3, 4)):
        raise FrameError(f"expected height x width, with 1, 3 (BGR) or 4 (BGRA) channels, got shape {frame.shape}")
    height, width = frame.shape[:2]
    if frame.size == 0:
        raise FrameError(f"the frame is empty: {width} x {height}")
    check_size(width, height)
    # OpenCV would read big-endian pixels, as some cameras send them, with their bytes swapped.
    return np.asarray(frame, dtype=frame.dtype.newbyteorder("="))
