"""How many of the CPU's cores to work on."""

import os

from ..errors import InputError

MAX_THREADS = 256
MOST_DEFAULT_THREADS = 4  # The layers are small: a large machine is better spent on several Inspectors.


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def choose_threads(threads: int | None) -> int:
    if threads is None:
        return min(usable_cores(), MOST_DEFAULT_THREADS)
    if not 1 <= threads <= MAX_THREADS:
        raise InputError(f"expected 1 to {MAX_THREADS} threads, got {threads}")
    return threads
