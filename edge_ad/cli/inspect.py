import json
import signal
import sys
import threading
from argparse import Namespace
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from edge_ad_runtime.errors import EdgeAdError, InputError
from edge_ad_runtime.inspector import Inspector
from edge_ad_runtime.model_file import ModelContents, read_model

from ..evaluation.overlay import draw_overlay
from ..sources.feed import Feed
from ..sources.inbox import Capture
from ..sources.kinds import is_camera
from ..sources.settings import Mode, Settings
from .csv_log import CsvLog
from .overlay_folder import OverlayFolder
from .records import Record, describe, describe_backends, error_record, result_record


def run(options: Namespace) -> int:
    verdicts: Counter[str] = Counter()
    with ExitStack() as stack:
        model = read_model(options.model)
        inspector = stack.enter_context(Inspector(model, options.backend, options.threads, options.threshold))
        settings = Settings(options.timeout, not options.no_reconnect, _camera_mode(options, model))
        log = CsvLog(Path(options.csv), [options.model, *options.sources]) if options.csv else None
        if log:
            stack.callback(log.close)
        logged = None if log is None else log.file_ids() if options.watch else set()
        feed = Feed(options.sources, settings, options.watch, logged)
        overlays = OverlayFolder(Path(options.save)) if options.save else None
        stack.enter_context(_on_interrupt(feed.stop))
        if options.backend == "auto" and not options.json:  # Each line of JSON names it.
            print(f"Backend: {describe_backends(inspector)}", file=sys.stderr)
        for capture in feed:
            record = _judge(capture, inspector, options, overlays)
            verdicts[record["verdict"]] += 1
            print(json.dumps(record) if options.json else describe(record), flush=True)
            if log:
                is_owed = record["verdict"] == "error" and capture.frame is not None  # Another run may judge it.
                log.write(record, None if is_owed else capture.file_id)
    if not options.json and verdicts.total() > 1:
        print(", ".join(f"{verdicts[name]} {name}" for name in ("good", "defective", "error")), file=sys.stderr)
    if feed.cut_short:
        print("edge-ad: stopped before every source was inspected", file=sys.stderr)
    if feed.cut_short or verdicts["error"] or any(output and output.failed for output in (overlays, log)):
        return 2
    return 1 if verdicts["defective"] else 0


def _camera_mode(options: Namespace, model: ModelContents) -> Mode:
    if (options.size or options.fps or options.pixel_format) and not any(map(is_camera, options.sources)):
        raise InputError("--size, --fps and --pixel-format need a camera, such as 0 or /dev/video2, among the sources")
    fitted_wh = model.cascade.frames.frame_wh if model.cascade else model.templates[0].frame_wh
    return Mode(options.size or fitted_wh, bool(model.cascade and not options.size), options.fps, options.pixel_format)


@contextmanager
def _on_interrupt(stop: Callable[[], None]) -> Iterator[None]:
    """Let Ctrl-C or a service manager end the run between rows. A second signal ends it at once."""
    is_main = threading.current_thread() is threading.main_thread()
    before = {number: signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM) if is_main}

    def restore() -> None:
        for number, handler in before.items():
            signal.signal(number, handler)

    def handle(*_: object) -> None:
        restore()
        stop()

    for number in before:
        signal.signal(number, handle)
    try:
        yield
    finally:
        restore()


def _judge(capture: Capture, inspector: Inspector, options: Namespace, overlays: OverlayFolder | None) -> Record:
    place: Record = {}
    if capture.number is not None:
        place = {"frame": capture.number, "time": round(capture.seconds or 0, 3)}
    if capture.frame is None:
        return error_record(capture.source, str(capture.error), inspector.model_id) | place
    try:
        result = inspector.inspect(capture.frame, options.all_stages, options.exhaustive)
    except EdgeAdError as error:
        return error_record(capture.source, str(error), inspector.model_id) | place
    record = result_record(capture.source, result) | place
    if overlays and (saved := overlays.save(capture.source, capture.number, draw_overlay(capture.frame, result))):
        record["overlay"] = saved
    return record
