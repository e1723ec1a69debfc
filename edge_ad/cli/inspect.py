import json
import sys
from argparse import Namespace
from collections import Counter
from contextlib import ExitStack
from pathlib import Path

from edge_ad_runtime.errors import EdgeAdError
from edge_ad_runtime.images import read_image
from edge_ad_runtime.inspector import Inspector

from ..folders import expand_sources
from ..overlay import draw_overlay
from .records import CsvLog, OverlayFolder, Record, describe, error_record, result_record


def run(options: Namespace) -> int:
    verdicts: Counter[str] = Counter()
    with ExitStack() as stack:
        inspector = stack.enter_context(Inspector(options.model, options.backend, options.threads, options.threshold))
        overlays = OverlayFolder(Path(options.save)) if options.save else None
        log = CsvLog(Path(options.csv), [options.model, *options.sources]) if options.csv else None
        if log:
            stack.callback(log.close)
        for source, problem in expand_sources(options.sources):
            if problem:
                record = error_record(source, problem)
            else:
                record = _judge(source, inspector, options.all_stages, overlays)
            verdicts[record["verdict"]] += 1
            print(json.dumps(record) if options.json else describe(record), flush=True)
            if log:
                log.write(record)
    if not options.json and verdicts.total() > 1:
        print(", ".join(f"{verdicts[name]} {name}" for name in ("good", "defective", "error")), file=sys.stderr)
    if verdicts["error"] or any(output and output.failed for output in (overlays, log)):
        return 2
    return 1 if verdicts["defective"] else 0


def _judge(source: str, inspector: Inspector, all_stages: bool, overlays: OverlayFolder | None) -> Record:
    try:
        frame = read_image(source)
        result = inspector.inspect(frame, all_stages)
    except EdgeAdError as error:
        return error_record(source, str(error))
    record = result_record(source, result)
    if overlays and (saved := overlays.save(source, draw_overlay(frame, result))):
        record["overlay"] = saved
    return record
