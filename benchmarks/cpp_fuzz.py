"""Damage a model at random, and have the C++ runtime open it, inspect with it and verify it. It must never crash.

python benchmarks/cpp_fuzz.py EXERCISE part.ead FRAME --cases 3000

EXERCISE is tests/cpp/outside/exercise.cpp, built with sanitizers. Most cases change the content and keep the zip sound,
since its checksums stop nearly every change of raw bytes.
"""

import argparse
import io
import json
import os
import random
import select
import subprocess
import tempfile
import zipfile
from collections import Counter
from pathlib import Path

import edge_ad
from edge_ad_export.model_writer import model_entries

MOST_SECONDS = 60
MEMORY_CAP = "hard_rss_limit_mb=2500:quarantine_size_mb=64"
KNOWN_LEAKS = f"print_suppressions=0:suppressions='{Path(__file__).parents[1]}/tests/cpp/known-leaks.txt'"
ODD_VALUES = [None, True, "", "x", [], {}, 0, 1, -1, 2, 3, 0.5, 14, 16, 257, 8192, 2**31, 2**63, 1e-300, 1e300, -1e300]


def places(value):
    """Every container in a manifest, with each of its keys."""
    for key in value if isinstance(value, dict) else range(min(len(value), 4)) if isinstance(value, list) else ():
        if key != "summary":
            yield value, key
            yield from places(value[key])


def scrambled(content, chance, reach=None):
    content = bytearray(content)
    if chance.random() < 0.25:
        return bytes(content[: chance.randrange(len(content))])
    for _ in range(chance.choice([1, 4, 64])):
        offset = chance.randrange(min(reach or len(content), len(content)))
        content[chance.choice([offset, -1 - offset])] = chance.choice([0, 1, 127, 128, 255, chance.randrange(256)])
    return bytes(content)


def zipped(entries):
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        for name, content in entries.items():
            archive.writestr(name, content)
    return file.getvalue()


def damaged(entries, chance):
    entries, kind = dict(entries), chance.random()
    if kind < 0.1:
        return scrambled(zipped(entries), chance, reach=4000)
    if kind < 0.35:
        name = chance.choice([name for name in entries if chance.random() < 0.2 or "tiers" not in name])
        entries[name] = scrambled(entries[name], chance, reach=chance.choice([300, 5000, None]))
        return zipped(entries)
    manifest = json.loads(entries["manifest.json"])
    for _ in range(chance.choice([1, 1, 2])):
        holder, key = chance.choice(list(places(manifest)))
        value = holder[key]
        if chance.random() < 0.1:
            del holder[key]
        elif type(value) in (int, float) and chance.random() < 0.6:
            holder[key] = type(value)(value * chance.choice([0, 0.01, 0.5, 2, 10, -1]) + chance.choice([0, 0, 1, -1]))
        else:
            holder[key] = chance.choice([*ODD_VALUES, value[::-1] if isinstance(value, list) else [value]])
    return zipped(entries | {"manifest.json": json.dumps(manifest)})


def answers(exercise, frame, files):
    """The status and cause that each model file gives."""
    with tempfile.TemporaryDirectory() as folder:
        raw, path = Path(folder, "frame"), Path(folder, "case.ead")
        frame.tofile(raw)
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "errors": "replace"}
        settings = {**os.environ, "ASAN_OPTIONS": MEMORY_CAP, "LSAN_OPTIONS": KNOWN_LEAKS}
        with subprocess.Popen([exercise, str(len(frame)), raw], env=settings, **pipes) as program:
            for number, content in enumerate(files):
                path.write_bytes(content)
                print(path, file=program.stdin, flush=True)
                if not (
                    select.select([program.stdout], [], [], MOST_SECONDS)[0] and (line := program.stdout.readline())
                ):
                    program.kill()
                    kept = path.rename(Path(tempfile.gettempdir(), f"edge-ad-case-{number}.ead"))
                    raise AssertionError(f"it crashed or hung on {kept}")
                status, _, cause = line.strip().partition(" ")
                yield int(status), cause
            program.stdin.close()
            assert program.wait() == 0


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("exercise")
    parser.add_argument("model")
    parser.add_argument("frame", help="a square colour image")
    parser.add_argument("--cases", type=int, default=3000)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    entries, chance = model_entries(edge_ad.load(options.model)), random.Random(options.seed)
    files = (damaged(entries, chance) for _ in range(options.cases))
    found = list(answers(options.exercise, edge_ad.read_image(options.frame), files))
    print("Cases by status:", dict(sorted(Counter(status for status, _ in found).items())))
    print(*{cause for status, cause in found if status > 4}, sep="\n")


if __name__ == "__main__":
    main()
