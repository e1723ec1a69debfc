"""Send 100,000 frames through one Inspector, and read the process's memory on the way. Linux only.

python benchmarks/soak.py part.ead DATA_DIR/capsule/test
"""

import argparse
import os
from collections import Counter
from contextlib import closing
from functools import partial
from pathlib import Path

import numpy as np

import edge_ad
from c_api import NativeInspector
from edge_ad.sources.folders import list_images


def resident_megabytes():
    return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE") / 1e6


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("folder", help="frames to repeat; a blank, a misplaced and an unusable one are added")
    parser.add_argument("--frames", type=int, default=100_000)
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--cpp", metavar="BUILD", help="the folder of libedge_ad.so, to soak that instead")
    options = parser.parse_args()
    frames = [edge_ad.read_image(path) for path in list_images(options.folder, recursive=True)]
    frames += [frames[0] * 0, np.roll(frames[0], len(frames[0]) // 5, axis=0), frames[0][:1]]
    outcomes = Counter()
    print("| Frames | Resident memory, MB |\n|---|---|")
    opener = partial(NativeInspector, options.cpp) if options.cpp else edge_ad.Inspector
    with closing(opener(options.model, threads=options.threads)) as inspector:
        for count in range(1, options.frames + 1):
            try:
                result = inspector.inspect(frames[count % len(frames)])
                outcomes[os.fsdecode(result.reason or "good")] += 1
                if count % 10 == 0:
                    (inspector if options.cpp else result).heatmap()
            except edge_ad.FrameError:
                outcomes["error"] += 1
            if count == 1000 or count % (options.frames // 5) == 0:
                print(f"| {count:,} | {resident_megabytes():.1f} |", flush=True)
    print("\n" + ", ".join(f"{count:,} {outcome}" for outcome, count in outcomes.most_common()))


if __name__ == "__main__":
    main()
