"""Tell the user how far a long job has come."""

import sys
from collections.abc import Callable, Iterable, Iterator
from typing import TypeAlias, TypeVar

Item = TypeVar("Item")
Progress: TypeAlias = Callable[[str, int, int], None]  # step, done, total


def show_progress(step: str, done: int, total: int) -> None:
    """Count on standard error: in place on a terminal, one line a step in a log."""
    if sys.stderr is None:  # a windowed program
        return
    if sys.stderr.isatty():
        print(f"\r{step}: {done}/{total}", end="\n" if done == total else "", file=sys.stderr, flush=True)
    elif done == 0:
        print(f"{step} ...", file=sys.stderr, flush=True)


def track(items: Iterable[Item], total: int, step: str, progress: Progress | None) -> Iterator[Item]:
    if progress:
        progress(step, 0, total)
    for done, item in enumerate(items, 1):
        yield item
        if progress:
            progress(step, done, total)
