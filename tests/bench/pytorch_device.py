"""Conversions and permutations beside PyTorch's copy_, on the same buffers of one device."""

import itertools
import statistics
import sys
from collections.abc import Callable, Iterator
from functools import partial

import memobj
import torch
from timing import judge, race

TYPES = {
    "f32": torch.float32,
    "f16": torch.float16,
    "bf16": torch.bfloat16,
    "s8": torch.int8,
    "f8_e4m3": torch.float8_e4m3fn,
}
IMAGES, WEIGHTS = (128, 64, 56, 56), (2048, 1024, 3, 3)
# Dims, their order in the result, and the layout that has that order.
PERMUTATIONS = [
    ((8192, 4096), (1, 0), "ba"),
    (IMAGES, (0, 2, 3, 1), "nhwc"),
    (IMAGES, (0, 2, 3, 1), "nChw16c"),
    (WEIGHTS, (2, 3, 1, 0), "hwio"),
]
Case = tuple[str, str, torch.Tensor]


def list_cases(where: str) -> Iterator[Case]:
    """The destination's text, the source's, and the source in the destination's order."""
    for source, target in itertools.permutations(TYPES, 2):
        values = torch.ones(1 << 24, device=where).to(TYPES[source])
        yield f"{target}:{1 << 24}", f"{source}:{1 << 24}", values
    for name, (dims, order, layout) in itertools.product(("f32", "f16", "s8"), PERMUTATIONS):
        text = f"{name}:{'x'.join(map(str, dims))}"
        values = torch.ones(dims, device=where, dtype=TYPES[name])
        if layout == "nChw16c":
            values = values.unflatten(1, (-1, 16)).permute(0, 1, 3, 4, 2)
        else:
            values = values.permute(order)
        yield f"{text}:{layout}", text, values


def race_on(name: str, where: str, wait: Callable[[], object]) -> None:
    device = memobj.create("mo_device_open", name.encode())
    print(f"\nPyTorch {torch.__version__}, in us\n{'ours':>9} {'PyTorch':>9} {'ratio':>6}")
    ratios = []
    for dst_text, src_text, src in list_cases(where):
        dst = torch.empty(src.shape, device=where, dtype=TYPES[dst_text.split(":")[0]])
        wait()
        ours = partial(
            memobj.reorder,
            memobj.Memory.borrow(dst_text, dst.data_ptr(), device),
            memobj.Memory.borrow(src_text, src.data_ptr(), device),
        )
        times = race([ours, lambda dst=dst, src=src: (dst.copy_(src), wait())], 9)
        ratios.append(times[1] / times[0])
        print(f"{times[0]:9.1f} {times[1]:9.1f} {ratios[-1]:6.2f}  {src_text} to {dst_text}")
    judge("geometric mean", statistics.geometric_mean(ratios), 1.3)
    judge("lowest", min(ratios), 1)


if __name__ == "__main__":
    kind, _, index = sys.argv[1].partition(":")
    if kind == "cpu":
        torch.set_num_threads(1)
        race_on(kind, kind, lambda: None)
    elif kind in ("cuda", "hip") and torch.cuda.is_available():
        gpu = f"cuda:{index or 0}"
        race_on(sys.argv[1], gpu, partial(torch.cuda.synchronize, gpu))
    else:
        print(f"skipped: the race with PyTorch (it cannot use {sys.argv[1]})")
