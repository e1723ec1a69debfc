"""Tell the user how far a long job has come."""

import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager
from time import perf_counter
from typing import Literal, TypeAlias, TypeVar

from tqdm import tqdm

Item = TypeVar("Item")
Progress: TypeAlias = Callable[[str, int, int], None]  # step, done, total
ProgressOption: TypeAlias = Progress | Literal["stderr"] | None


@contextmanager
def reporting(option: ProgressOption, job: str) -> Iterator[Progress | None]:
    """For "stderr": a bar on a terminal, and in a log only one line when the job is done."""
    if not isinstance(option, str):
        yield option
    elif sys.stderr is None:  # a windowed program
        yield None
    elif sys.stderr.isatty():
        with closing(_Bars()) as bars:
            yield bars.show
    else:
        start = perf_counter()
        yield None
        print(f"{job} took {perf_counter() - start:.1f} s.", file=sys.stderr, flush=True)


def track(items: Iterable[Item], total: int, step: str, progress: Progress | None) -> Iterator[Item]:
    if progress:
        progress(step, 0, total)
    for done, item in enumerate(items, 1):
        yield item
        if progress:
            progress(step, done, total)


class _Bars:
    """One bar at a time. Each is wiped when its step ends, so that a warning starts on a clean line."""

    def __init__(self) -> None:
        self._bar = tqdm(disable=True)

    def show(self, step: str, done: int, total: int) -> None:
        if done == 0:
            self._bar = tqdm(desc=step, total=total, leave=False, unit="")
        self._bar.update(done - self._bar.n)
        if done == total:
            self.close()

    def close(self) -> None:
        self._bar.close()
