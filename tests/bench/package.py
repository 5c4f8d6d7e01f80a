"""The Python package beside PyTorch and safetensors, each with its default threads."""

import itertools
import os
import statistics
import tempfile
from collections.abc import Callable
from functools import partial

import memobj
import memobj.torch
import numpy
import safetensors.torch
import torch
from timing import judge, race

CALLS = 2000


def many(call: Callable[[], object]) -> Callable[[], None]:
    def repeat() -> None:
        for _ in range(CALLS):
            call()

    return repeat


def time_small_calls() -> None:
    array = numpy.ones((1, 3, 4, 4), "f4")
    print(f"\nwrap and convert {array.size} elements, in us\n{'':24} {'ours':>9} {'PyTorch':>9}")
    for text, options in [
        ("bf16:1x3x4x4", {"dtype": torch.bfloat16}),
        ("bf16", {"dtype": torch.bfloat16}),
        ("f32:1x3x4x4:nhwc", {"memory_format": torch.channels_last}),
    ]:
        contenders = [
            many(lambda text=text: memobj.wrap(array).to(text)),
            many(lambda options=options: torch.from_numpy(array).to(**options)),
        ]
        ours, theirs = (us / CALLS for us in race(contenders, 15))
        print(f"{text:24} {ours:9.2f} {theirs:9.2f}", end="")
        judge("time", ours / theirs, 2, at_least=False)


def time_conversions() -> None:
    """Each side allocates its result, as `to` does."""
    types = torch.float32, torch.bfloat16, torch.float16, torch.float64, torch.int8, torch.int64
    print(f"\nto(dtype) on {memobj.get_num_threads()} threads, PyTorch's time over ours")
    sizes, ratios = (1, 4, 16, 64), []
    print(f"{'':32}", *(f"{size:3} MiB" for size in sizes))
    for source, target in itertools.permutations(types, 2):
        for size in sizes:
            tensor = torch.ones((size << 20) // source.itemsize, dtype=source)
            contenders = [partial(memobj.wrap(tensor).to, target), partial(tensor.to, target)]
            ours, theirs = race(contenders, 5, pause=0.02)
            ratios.append(theirs / ours)
        print(f"{source!s:15} {target!s:16}", *(f"{each:7.2f}" for each in ratios[-len(sizes) :]))
    judge("geometric mean", statistics.geometric_mean(ratios), 1)
    judge("lowest", min(ratios), 1)


def time_loading() -> None:
    print(f"\nload_file, in us\n{'':24} {'ours':>9} {'theirs':>9}")
    for count, shape in (300, (512, 1024)), (5000, (16, 16)), (1, (4096, 4096)):
        with tempfile.TemporaryDirectory() as folder:
            path = os.path.join(folder, "model.safetensors")
            tensors = {f"layers.{i}.weight": torch.ones(shape).bfloat16() for i in range(count)}
            safetensors.torch.save_file(tensors, path)
            loaders = memobj.torch.load_file, safetensors.torch.load_file
            ours, theirs = race([partial(load, path) for load in loaders], 9)
        print(f"{f'{count} of {shape}':24} {ours:9.0f} {theirs:9.0f}", end="")
        judge("speed", theirs / ours, 1)


if __name__ == "__main__":
    time_small_calls()
    time_conversions()
    time_loading()
