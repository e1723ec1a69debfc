"""Decoders that tell of a damaged JPEG or TIFF, whose missing rows OpenCV would make up.

Each gives the pixels, or None for a sound file that needs OpenCV, as for its EXIF rotation. Their libraries are
imported on use, since judging arrays needs none of them.
"""

import io
import re

import numpy as np

from .aliases import Array
from .errors import FrameError
from .limits import MAX_FRAME_PIXELS

MOST_PADDING = 64  # bytes that a camera may leave before a marker; more are the rest of a garbled scan
LOST_DATA = re.compile(r"premature end|bad \w+ code|instead of RST", re.IGNORECASE)
TIFF_COMPRESSION, TIFF_BITS, TIFF_ORIENTATION = 259, 258, 274
UNCOMPRESSED = 1
ALWAYS_READ = (5, 7, 8, 32773, 32946)  # LZW, JPEG, PackBits and both numbers of Deflate


def check_size(width: int, height: int) -> None:
    if width * height > MAX_FRAME_PIXELS:
        raise FrameError(
            f"the frame is too large: {width} x {height}, the limit is {MAX_FRAME_PIXELS // 10**6} megapixels"
        )


def read_jpeg(encoded: bytes) -> Array | None:
    import simplejpeg

    try:
        height, width, colours, _ = simplejpeg.decode_jpeg_header(encoded)
        check_size(width, height)
        if colours in ("Gray", "YCbCr") and b"Exif\0" not in encoded:
            pixels: Array = simplejpeg.decode_jpeg(encoded, "GRAY" if colours == "Gray" else "BGR")
            return pixels[..., 0] if colours == "Gray" else pixels
        simplejpeg.decode_jpeg(encoded, "BGR", min_width=1, min_height=1)
    except FrameError:
        raise
    except ValueError as complaint:
        skipped = re.search(r"(\d+) extraneous", str(complaint))
        if LOST_DATA.search(str(complaint)) or (skipped and int(skipped[1]) > MOST_PADDING) or not _is_whole(encoded):
            raise FrameError(f"the JPEG is cut off or damaged ({complaint})") from complaint
    return None


def _is_whole(jpeg: bytes) -> bool:
    """libjpeg tells only its first complaint, and a harmless one may hide a lost tail. FFmpeg minds only the latter."""
    import av

    decoder = av.CodecContext.create("mjpeg", "r")
    decoder.options = {"err_detect": "explode", "max_pixels": str(MAX_FRAME_PIXELS)}
    try:
        return bool(decoder.decode(av.Packet(jpeg)))
    except av.FFmpegError:
        return False


def read_tiff(encoded: bytes) -> Array | None:
    from PIL import TiffImagePlugin

    try:
        picture = TiffImagePlugin.TiffImageFile(io.BytesIO(encoded))
    except (OSError, SyntaxError, ValueError) as error:
        if cause := unknown_compression(encoded):  # OpenCV would give a black frame.
            raise FrameError(cause) from error
        return None  # Pillow knows fewer layouts.
    check_size(*picture.size)
    tags = picture.tag_v2
    if tags.get(TIFF_COMPRESSION, UNCOMPRESSED) == UNCOMPRESSED or max(tags.get(TIFF_BITS, (1,))) > 8:
        return None  # There OpenCV reports what it cannot read.
    is_plain = picture.mode in ("L", "RGB") and not picture.is_animated and tags.get(TIFF_ORIENTATION, 1) == 1
    try:
        picture.load()
    except OSError as error:
        raise FrameError(unknown_compression(encoded) or "the TIFF is cut off or damaged") from error
    if not is_plain:
        return None
    pixels = bytearray(picture.tobytes("raw", picture.mode[::-1]))
    return np.ndarray((picture.height, picture.width, 3)[: 2 + (picture.mode == "RGB")], np.uint8, pixels)


def unknown_compression(tiff: bytes) -> str | None:
    """The cause and the cure, if its compression may be why a TIFF did not decode."""
    from PIL import TiffImagePlugin

    try:
        tags, file = TiffImagePlugin.ImageFileDirectory_v2(tiff[: 16 if tiff[2] == 43 else 8]), io.BytesIO(tiff)
        file.seek(tags.next)
        tags.load(file)
        number = tags.get(TIFF_COMPRESSION, UNCOMPRESSED)
    except Exception:  # A damaged header fails in many ways.
        return None
    if number in (UNCOMPRESSED, *ALWAYS_READ):
        return None
    name = TiffImagePlugin.COMPRESSION_INFO.get(number, f"number {number}")
    return f"cannot read the TIFF's compression, {name}; save it with LZW, Deflate or none"
