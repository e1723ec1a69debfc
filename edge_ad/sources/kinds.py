"""What a source's name says it is. Nothing here loads a video library."""

import os
import re
from pathlib import Path

from .addresses import is_address, is_pipeline

VIDEO_SUFFIXES = {
    *(".avi", ".mp4", ".m4v", ".mov", ".mkv", ".webm", ".mpg", ".mpeg", ".ts", ".mts", ".m2ts", ".wmv", ".asf"),
    *(".flv", ".3gp", ".ogv", ".mjpeg", ".mjpg", ".h264", ".264", ".h265", ".hevc", ".y4m"),
}


def is_video_file(source: str) -> bool:
    return Path(source).suffix.lower() in VIDEO_SUFFIXES and not Path(source).is_dir()


def is_camera(source: str) -> bool:
    is_number = bool(re.fullmatch(r"[0-9]{1,2}", source)) and not os.path.lexists(source)
    return is_number or source.startswith(("/dev/video", "/dev/v4l/"))


def is_live(source: str) -> bool:
    return is_address(source) or is_camera(source) or (is_pipeline(source) and not os.path.lexists(source))
