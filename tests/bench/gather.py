"""Gather and scatter beside PyTorch's index_select and index_copy_, on the same buffers."""

import itertools
from collections.abc import Callable

import memobj
import torch
from pytorch import HEADING, TYPES
from timing import judge, race

# A tensor's dims, the axis, and the number of indices.
SHAPES = [
    ((50257, 768), 0, 512),
    ((32000, 4096), 0, 200),
    ((8192, 8, 128), 0, 256),
    ((20000, 64), 0, 900),
    ((100000, 16), 0, 900),
    ((8, 4096, 128), 1, 300),
    ((256, 4096), 1, 500),
]
# The type of the tensor that is indexed, and that of the other.
PAIRS = [("f32", "f32"), ("bf16", "bf16"), ("bf16", "f32"), ("f16", "f32"), ("f8_e4m3", "bf16")]


def borrow(tensor: torch.Tensor, name: str) -> memobj.Memory:
    return memobj.Memory.borrow(f"{name}:{'x'.join(map(str, tensor.shape))}", tensor.data_ptr())


def contenders(
    gathers: bool, names: tuple[str, str], dims: tuple[int, ...], axis: int, count: int
) -> list[Callable[[], object]]:
    """PyTorch converts in a second call, by way of a buffer that is made beforehand."""
    table = torch.empty(dims, dtype=TYPES[names[0]]).fill_(1)
    indices = torch.randperm(dims[axis])[:count].clone()
    shape = (*dims[:axis], count, *dims[axis + 1 :])
    rows = torch.rand(shape).to(TYPES[names[1]])
    between = rows.to(table.dtype)
    # PyTorch indexes no 8-bit floats, so it gets their bits.
    stored, picked = (t.view(torch.uint8) if t.itemsize == 1 else t for t in (table, between))
    objects = [borrow(table, names[0]), borrow(rows, names[1])]
    vector = borrow(indices, "s64")

    def ours() -> None:
        if gathers:
            memobj.call("mo_gather", objects[1], objects[0], axis, vector, 0, None)
        else:
            memobj.call("mo_scatter", objects[0], objects[1], axis, vector, 0, None)

    def theirs() -> None:
        if gathers:
            torch.index_select(stored, axis, indices, out=picked)
        if between is not rows:
            rows.copy_(between) if gathers else between.copy_(rows)
        if not gathers:
            stored.index_copy_(axis, indices, picked)

    return [ours, theirs]


if __name__ == "__main__":
    torch.set_num_threads(1)
    print(f"\ngather and scatter, in us\n{HEADING}")
    ratios: dict[bool, list[float]] = {False: [], True: []}
    for gathers, (dims, axis, count), names in itertools.product((True, False), SHAPES, PAIRS):
        ours, theirs = race(contenders(gathers, names, dims, axis, count), 41)
        ratios[names[0] != names[1]].append(theirs / ours)
        table = f"{names[0]}:{'x'.join(map(str, dims))}"
        work = f"{count} of {names[1]} {'from' if gathers else 'into'} {table} on axis {axis}"
        print(f"{ours:9.1f} {theirs:9.1f} {theirs / ours:6.2f}  {work}")
    judge("lowest with a conversion", min(ratios[True]), 1.3)
    judge("lowest without", min(ratios[False]), 1)
