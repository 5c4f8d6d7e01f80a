"""How many threads large work uses."""

import os

from . import _core

MOST_THREADS = 1024
_count = 1


def set_num_threads(count: int) -> None:
    """Sets how many threads, the caller's included, share large work on the CPU."""
    global _count
    if not 1 <= count <= MOST_THREADS:
        raise ValueError(f"the number of threads must be from 1 to {MOST_THREADS}, not {count}")
    _core.set_threads(count)
    _count = count


def get_num_threads() -> int:
    """How many threads share large work on the CPU."""
    return _count


def choose_default() -> int:
    """OMP_NUM_THREADS may list a number for each level of nesting. Other text is ignored."""
    for name in "MEMOBJ_NUM_THREADS", "OMP_NUM_THREADS":
        first = os.environ.get(name, "").partition(",")[0].strip()
        if first.isdecimal() and int(first):
            return min(int(first), MOST_THREADS)
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(cores or 1, MOST_THREADS)
