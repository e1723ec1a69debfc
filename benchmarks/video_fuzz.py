"""Damage videos at random, and count what gets through: frames with wrong pixels, and losses without an error."""

import argparse
import tempfile
import zlib
from collections import Counter
from pathlib import Path

import numpy as np

from edge_ad.sources.recordings import read_video_file
from edge_ad.sources.sample_parts import draw_part
from videos import FORMS, write_video

FRAMES = 24
KINDS = ("file cut", "frame cut", "hole")


def damage(path, whole, frames, kind, random):
    place = int(random.uniform(0.05, 0.95) * len(whole))
    if kind == "frame cut":
        victim, share = random.integers(FRAMES), random.uniform(0.1, 0.9)
        write_video(path, frames, change=lambda number, old: old[: int(share * len(old))] if number == victim else old)
    else:
        size = min(int(random.choice([500, 4096, 30_000])), len(whole) - place)
        path.write_bytes(whole[:place] + (b"" if kind == "file cut" else bytes(size) + whole[place + size :]))


def outcome(path, sound):
    pictures = list(read_video_file(str(path)))
    given = [zlib.crc32(picture.frame) for picture in pictures if not picture.error]
    if not set(given) <= set(sound):
        return "wrong"
    return "silent" if len(given) == len(pictures) and given != sound else "right"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("forms", nargs="*", default=FORMS)
    parser.add_argument("--cases", type=int, default=30, help="of each kind of damage")
    options, random = parser.parse_args(), np.random.default_rng(0)
    part = draw_part(random)
    frames = [
        np.roll(part, 3 * number, axis=1) + random.integers(0, 6, part.shape, np.uint8) for number in range(FRAMES)
    ]
    print(f"Of {options.cases} cases each: those that gave wrong pixels, and those that lost frames in silence")
    print("| Video | " + " | ".join(KINDS) + " |")
    with tempfile.TemporaryDirectory() as folder:
        for name in options.forms:
            path = write_video(Path(folder, name), frames)
            whole, pictures = path.read_bytes(), list(read_video_file(str(path)))
            assert [picture.error for picture in pictures] == [None] * FRAMES, name
            sound, cells = [zlib.crc32(picture.frame) for picture in pictures], []
            for kind in KINDS:
                found = Counter()
                for _ in range(0 if (kind, path.suffix) == ("frame cut", ".y4m") else options.cases):
                    damage(path, whole, frames, kind, random)
                    found[outcome(path, sound)] += 1
                cells.append(f"{found['wrong']}, {found['silent']}")
            print(f"| {name} | " + " | ".join(cells) + " |", flush=True)


if __name__ == "__main__":
    main()
