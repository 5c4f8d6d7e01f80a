"""f32 to f8 beside PyTorch's copy_, in turns on the same buffers, on one thread."""

import statistics
import time
from collections.abc import Callable
from functools import partial

import memobj
import torch


def race(contenders: list[Callable[[], object]]) -> list[float]:
    """Each one's median microseconds."""
    samples: list[list[float]] = [[] for _ in contenders]
    for _ in range(101):
        for contender, times in zip(contenders, samples, strict=True):
            start = time.perf_counter()
            contender()
            times.append(time.perf_counter() - start)
    return [statistics.median(times) * 1e6 for times in samples]


def main() -> None:
    torch.set_num_threads(1)
    print(f"\nf32:1024x1024 to f8, in us\n{'':10} {'ours':>9} {'PyTorch':>9} {torch.__version__}")
    src = torch.randn(1024, 1024)
    ours_src = memobj.Memory.borrow("f32:1024x1024", src.data_ptr())
    for name, dtype in ("f8_e4m3", torch.float8_e4m3fn), ("f8_e5m2", torch.float8_e5m2):
        dst = torch.empty(1024, 1024, dtype=dtype)
        ours_dst = memobj.Memory.borrow(f"{name}:1024x1024", dst.data_ptr())
        ours, theirs = race([partial(memobj.reorder, ours_dst, ours_src), partial(dst.copy_, src)])
        verdict = "met" if theirs >= 2 * ours else "MISSED"
        print(
            f"{name:10} {ours:9.1f} {theirs:9.1f}  ratio: {theirs / ours:.2f}, "
            f"target at least 2: {verdict}"
        )


if __name__ == "__main__":
    main()
