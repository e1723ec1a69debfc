"""The edge-ad command."""

import io
import os
import sys
import threading
import traceback
import warnings
from collections.abc import Sequence
from importlib import import_module

from edge_ad_runtime.errors import EdgeAdError
from edge_ad_runtime.limits import MAX_FRAME_PIXELS

from ..sources.addresses import scrubbed
from .arguments import parse_arguments


def main(arguments: Sequence[str] | None = None) -> int:
    status = _run(sys.argv[1:] if arguments is None else arguments)
    if arguments is None and "inspect" in sys.argv[1:2] and any(thread.daemon for thread in threading.enumerate()):
        # A reader is stuck inside a video library. If it came back while Python shuts down, the process would abort.
        sys.stdout.flush()
        os._exit(status)
    return status


def _run(arguments: Sequence[str]) -> int:
    options = parse_arguments(arguments)
    # OpenCV reads these as it loads. The first makes it refuse a huge image from its header.
    os.environ.setdefault("OPENCV_IO_MAX_IMAGE_PIXELS", str(MAX_FRAME_PIXELS))
    os.environ.setdefault("OPENCV_LOG_LEVEL", "SILENT")
    warnings.filterwarnings("ignore", module="PIL")  # A damaged TIFF gets its error row.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # for file names that the terminal cannot spell
    try:
        if getattr(options, "threads", None):
            import cv2

            cv2.setNumThreads(options.threads)
        # Each command loads only what it needs.
        return int(import_module(f".{options.command}", __name__).run(options))
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or Python fails again, flushing at exit
    except (EdgeAdError, OSError) as error:
        print(scrubbed(f"edge-ad: error: {error}", arguments), file=sys.stderr)
    except ImportError as error:
        print(f"edge-ad: error: {error}; edge-ad doctor says how to mend it", file=sys.stderr)
    except KeyboardInterrupt:
        print("\nedge-ad: interrupted", file=sys.stderr)
    except Exception:  # Python's own status for a crash is 1, which here means a defective part.
        print(scrubbed(traceback.format_exc(), arguments), end="", file=sys.stderr)
    return 2
