"""Write videos in the forms that cameras and recorders use."""

import av

H264 = {"preset": "veryfast"}
LIVE_H264 = {"preset": "veryfast", "tune": "zerolatency"}
H265 = {"preset": "ultrafast", "x265-params": "log-level=none"}
# By the file's name: the encoder, its pixel format and its options.
FORMS = {
    "mjpeg.avi": ("mjpeg", "yuvj420p", {}),
    "mjpeg.mkv": ("mjpeg", "yuvj422p", {}),
    "mjpeg.mov": ("mjpeg", "yuvj420p", {}),
    "bare.mjpeg": ("mjpeg", "yuvj420p", {}),
    "multipart.mjpg": ("mjpeg", "yuvj420p", {}),
    "h264.mp4": ("libx264", "yuv420p", H264),
    "h264.mkv": ("libx264", "yuv420p", H264),
    "h264.ts": ("libx264", "yuv420p", H264),
    "h264.avi": ("libx264", "yuv420p", LIVE_H264),
    "h264.flv": ("libx264", "yuv420p", H264),
    "bare.h264": ("libx264", "yuv420p", H264),
    "open-gop.mkv": ("libx264", "yuv420p", H264 | {"x264-params": "open-gop=1:b-adapt=0"}),
    "interlaced.ts": ("libx264", "yuv420p", H264 | {"x264-params": "interlaced=1"}),
    "h265.mp4": ("libx265", "yuv420p", H265),
    "h265.ts": ("libx265", "yuv420p", H265),
    "mpeg4.mp4": ("mpeg4", "yuv420p", {}),
    "mpeg4.avi": ("mpeg4", "yuv420p", {"bf": "2"}),
    "mpeg2.mpg": ("mpeg2video", "yuv420p", {"bf": "2"}),
    "vp9.webm": ("libvpx-vp9", "yuv420p", {"deadline": "realtime", "cpu-used": "8"}),
    "wmv2.wmv": ("wmv2", "yuv420p", {}),
    "ffv1.mkv": ("ffv1", "bgr0", {"level": "3"}),
    "raw.y4m": ("rawvideo", "yuv420p", {}),
}


def write_video(path, frames, form=None, key_interval=8, times=None, change=lambda number, content: content):
    """`times` are in 25ths of a second. `change` gives the bytes to write for each packet, or None to leave it out."""
    codec, pixel_format, options = form or FORMS[path.name]
    with av.open(str(path), "w", "mpjpeg" if path.suffix == ".mjpg" else None) as container:
        stream = container.add_stream(codec, 25, options=options | {"g": str(key_interval)})
        context = stream.codec_context
        context.height, context.width = frames[0].shape[:2]
        context.pix_fmt, context.bit_rate = pixel_format, 0 if "x26" in codec else 4_000_000
        packets = []
        for time, frame in zip(times or range(len(frames)), frames, strict=True):
            picture = av.VideoFrame.from_ndarray(frame, "bgr24" if frame.ndim == 3 else pixel_format)
            picture.pts = time
            packets += stream.encode(picture)
        for number, packet in enumerate(packets + stream.encode()):
            if (content := change(number, bytes(packet))) is not None:
                changed = av.Packet(content)
                for name in ("stream", "time_base", "pts", "dts", "duration", "is_keyframe"):
                    setattr(changed, name, getattr(packet, name))
                container.mux(changed)
    return path
