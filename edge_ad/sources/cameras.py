"""Read a V4L2 camera through FFmpeg. OpenCV would throw its first frame away, and give up after ten silent seconds."""

import logging
import time
from contextlib import closing

import av
from av.container import InputContainer

from edge_ad_runtime.aliases import Size

from .decoder import LiveDecoder
from .ffmpeg import listening, take
from .pictures import NO_ANSWER, Connection, HopelessError, Opened, SourceError
from .settings import Mode

POLL_SECONDS = 0.002  # A read that blocks could never be given up.
PROBE_SECONDS = 0.05  # FFmpeg would wait for a frame, which a triggered camera does not send.
NON_BLOCKING = str(av.container.Flags.non_block.value)
FPS_TOLERANCE = 0.02
# As `v4l2-ctl --list-formats` names them, and as FFmpeg does.
PIXEL_FORMATS = {"mjpg": "mjpeg", "yuyv": "yuyv422", "uyvy": "uyvy422", "grey": "gray", "y16": "gray16le"}
PIXEL_FORMATS |= {"yu12": "yuv420p", "bgr3": "bgr24", "rgb3": "rgb24"}
NO_FORMAT = "the camera has no pixel format {}; v4l2-ctl --list-formats names them"

_log = logging.getLogger("edge_ad")


def read_camera(source: str, mode: Mode, patience: float) -> Connection:
    with listening() as log, _open(f"/dev/video{int(source)}" if source.isdecimal() else source, mode) as camera:
        video = camera.streams.video[0]
        check_mode(source, mode, _size(camera), float(video.average_rate or 0))
        decoder = LiveDecoder(video.codec_context, log)
        yield Opened()
        while (content := _next_frame(camera, patience)) is not None:
            take(log)
            yield from decoder.decode(av.Packet(content))


def check_mode(source: str, mode: Mode, size_wh: Size, fps: float) -> None:
    """A driver takes any request, and gives the nearest that it has."""
    if not _has_size(mode, size_wh):
        raise SourceError(
            "the camera gives {0} x {1}, not {2} x {3}; set another --pixel-format, fit on frames of this size, or "
            "accept it with --size {0}x{1}".format(*size_wh, *mode.size_wh or ())
        )
    if mode.size_wh not in (None, size_wh):
        _log.warning("The camera %s gives %d x %d, more than the model was fitted on.", source, *size_wh)
    if mode.fps and abs(fps / mode.fps - 1) > FPS_TOLERANCE:
        _log.warning("The camera %s gives %g frames a second, not %g.", source, fps, mode.fps)


def _has_size(mode: Mode, size_wh: Size) -> bool:
    if mode.size_wh in (None, size_wh):
        return True
    return mode.may_be_larger and all(side >= asked for side, asked in zip(size_wh, mode.size_wh or (), strict=True))


def _open(device: str, mode: Mode) -> InputContainer:
    if mode.pixel_format:
        name = PIXEL_FORMATS.get(mode.pixel_format.lower(), mode.pixel_format.lower())
        camera = _request(device, mode, name)
        context = camera.streams.video[0].codec_context
        # A codec has no pixel format before its first frame, and PyAV 17 crashes if it is asked for one.
        if name != (context.pix_fmt if context.name == "rawvideo" else context.name):
            camera.close()
            raise SourceError(NO_FORMAT.format(mode.pixel_format))
        return camera
    camera = _request(device, mode, None)
    if mode.size_wh in (None, _size(camera)):
        return camera
    camera.close()
    try:  # USB cameras often have their larger sizes only as JPEG.
        camera = _request(device, mode, "mjpeg")
        if _has_size(mode, _size(camera)):
            return camera
        camera.close()
    except SourceError:
        pass
    return _request(device, mode, None)


def _request(device: str, mode: Mode, pixel_format: str | None) -> InputContainer:
    asked = {
        "video_size": mode.size_wh and "{}x{}".format(*mode.size_wh),
        "framerate": mode.fps,
        "input_format": pixel_format,
    }
    options = {"fflags": NON_BLOCKING, "probesize": "32"} | {name: str(value) for name, value in asked.items() if value}
    try:
        return av.open(device, format="v4l2", container_options=options, timeout=PROBE_SECONDS)
    except av.FFmpegError as error:
        if pixel_format and isinstance(error, ValueError):
            raise HopelessError(NO_FORMAT.format(pixel_format)) from error
        raise SourceError(f"{NO_ANSWER} ({error.strerror})") from error


def _size(camera: InputContainer) -> Size:
    context = camera.streams.video[0].codec_context
    return context.width, context.height


def _next_frame(camera: InputContainer, patience: float) -> bytes | None:
    """A copy, since a packet lies in the driver's memory. It is empty if the driver found the frame incomplete."""
    deadline = time.monotonic() + patience
    while time.monotonic() < deadline:
        try:
            with closing(camera.demux()) as packets:  # type: ignore[type-var]
                return bytes(next(packets))
        except av.error.BlockingIOError:
            time.sleep(POLL_SECONDS)
        except av.FFmpegError:
            break
    return None
