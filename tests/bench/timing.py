"""Timing contenders against each other in one process."""

import statistics
import time
from collections.abc import Callable


def race(contenders: list[Callable[[], object]], rounds: int, pause: float = 0) -> list[float]:
    """Each one's median microseconds, after a run that warms the cache for it.

    A pause of so many seconds before that lets the last one's threads stop spinning.
    """
    samples: list[list[float]] = [[] for _ in contenders]
    for _ in range(rounds):
        for contender, times in zip(contenders, samples, strict=True):
            if pause:
                time.sleep(pause)
            contender()
            start = time.perf_counter()
            contender()
            times.append(time.perf_counter() - start)
    return [statistics.median(times) * 1e6 for times in samples]


def judge(what: str, figure: float, target: float, at_least: bool = True) -> None:
    verdict = "met" if (figure >= target if at_least else figure <= target) else "MISSED"
    print(
        f"  {what}: {figure:.2f}, target at {'least' if at_least else 'most'} {target}: {verdict}"
    )
