"""Spread fitting's many small jobs over the cores."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TypeVar

from threadpoolctl import threadpool_limits

from .progress import Progress, track

Job = TypeVar("Job")
Outcome = TypeVar("Outcome")


@dataclass(frozen=True)
class Workers:
    pool: ThreadPoolExecutor
    progress: Progress | None

    def map(self, step: str, work: Callable[[Job], Outcome], jobs: Sequence[Job]) -> list[Outcome]:
        return list(track(self.pool.map(work, jobs), len(jobs), step, self.progress))


@contextmanager
def start_workers(threads: int, progress: Progress | None) -> Iterator[Workers]:
    pool = ThreadPoolExecutor(threads)
    # One BLAS thread a job is faster on small matrices, and makes the result independent of the core count.
    with threadpool_limits(1, user_api="blas"):
        try:
            yield Workers(pool, progress)
        finally:
            pool.shutdown(cancel_futures=True)  # Ctrl-C does not wait for the queue
