"""Conversions and permutations beside PyTorch's copy_, in turns on the same buffers."""

import ctypes
import itertools
import math
import random
import statistics
from collections.abc import Callable
from functools import partial

import memobj
import torch
from timing import judge, race

TYPES = {
    "bool": torch.bool,
    "s8": torch.int8,
    "u8": torch.uint8,
    "s16": torch.int16,
    "u16": torch.uint16,
    "s32": torch.int32,
    "u32": torch.uint32,
    "s64": torch.int64,
    "u64": torch.uint64,
    "f8_e4m3": torch.float8_e4m3fn,
    "f8_e5m2": torch.float8_e5m2,
    "f16": torch.float16,
    "bf16": torch.bfloat16,
    "f32": torch.float32,
    "f64": torch.float64,
}
COMMON_TYPES = ("u8", "s8", "s32", "f16", "bf16", "f32", "f64")
HEADING = f"{'ours':>9} {'PyTorch':>9} {'ratio':>6}"
PAIR_ELEMENTS, PERMUTED_ELEMENTS, WORST_SHOWN = 1_500_000, 50_000_000, 12


def our_reorder(
    dst: torch.Tensor,
    dst_text: str,
    src: torch.Tensor,
    src_text: str,
    stream: ctypes.c_void_p | None = None,
) -> Callable[[], None]:
    return partial(
        memobj.reorder,
        memobj.Memory.borrow(dst_text, dst.data_ptr()),
        memobj.Memory.borrow(src_text, src.data_ptr()),
        stream,
    )


def show_closest(times: dict[tuple[str, str], list[float]]) -> dict[tuple[str, str], float]:
    """Returns PyTorch's time over ours, for each source and target."""
    ratios = {pair: theirs / ours for pair, (ours, theirs) in times.items()}
    for pair in sorted(ratios, key=ratios.__getitem__)[:WORST_SHOWN]:
        print(
            f"{times[pair][0]:9.1f} {times[pair][1]:9.1f} {ratios[pair]:6.2f}  {' to '.join(pair)}"
        )
    return ratios


def race_type_pairs() -> None:
    print(f"\nthe closest of all type pairs, in us\n{HEADING}")
    values = torch.rand(PAIR_ELEMENTS) * 8
    times = {}
    for source, target in itertools.permutations(TYPES, 2):
        src, dst = values.to(TYPES[source]), torch.zeros(PAIR_ELEMENTS, dtype=TYPES[target])
        ours = our_reorder(dst, f"{target}:{PAIR_ELEMENTS}", src, f"{source}:{PAIR_ELEMENTS}")
        times[source, target] = race([ours, partial(dst.copy_, src)], 9)
    ratios = show_closest(times)
    judge(f"geometric mean of {len(ratios)}", statistics.geometric_mean(ratios.values()), 1.5)
    judge("lowest", min(ratios.values()), 0.9)
    judge("f32 to f8", min(ratios["f32", "f8_e4m3"], ratios["f32", "f8_e5m2"]), 2)


def draw_permutation(draw: random.Random, rank: int) -> tuple[list[int], list[int]]:
    weights = [draw.uniform(0.5, 1.5) for _ in range(rank)]
    dims = [round(PERMUTED_ELEMENTS ** (weight / sum(weights))) for weight in weights]
    order = list(range(rank))
    while order == sorted(order):
        draw.shuffle(order)
    return dims, order


def race_permutations() -> None:
    print("\n200 MB of f32 permuted, in ms")
    print(f"{'ours':>9} {'PyTorch':>9} {'ratio':>6} {'memcpy':>9} {'times':>6}")
    draw = random.Random(1)
    flat_src, flat_dst = (torch.ones(PERMUTED_ELEMENTS * 5 // 4) for _ in range(2))
    speedups, slowdowns = [], []
    for rank in [*range(2, 7)] * 4:
        dims, order = draw_permutation(draw, rank)
        src, dst = flat_src[: math.prod(dims)], flat_dst[: math.prod(dims)]
        text = "f32:" + "x".join(map(str, dims))
        tag = "".join("abcdef"[d] for d in order)
        permuted = src.view(dims).permute(order)
        contenders = [
            our_reorder(dst, f"{text}:{tag}", src, text),
            partial(dst.view(permuted.shape).copy_, permuted),
            partial(ctypes.memmove, dst.data_ptr(), src.data_ptr(), src.nbytes),
        ]
        ours, theirs, plain = (us / 1e3 for us in race(contenders, 3))
        speedups.append(theirs / ours)
        slowdowns.append(ours / plain)
        figures = f"{ours:9.1f} {theirs:9.1f} {speedups[-1]:6.2f} {plain:9.1f} {slowdowns[-1]:6.2f}"
        print(f"{figures}  {text}:{tag}")
    judge("most of memcpy's time", max(slowdowns), 3, at_least=False)
    judge("lowest against PyTorch", min(speedups), 1)


def race_on_two_threads() -> None:
    print(f"\nthe closest on two threads, ours from mo_stream_create_threads, in us\n{HEADING}")
    torch.set_num_threads(2)
    stream = memobj.create("mo_stream_create_threads", 2)
    cases = [(*pair, (1000, 1500), "ab") for pair in itertools.permutations(COMMON_TYPES, 2)]
    cases += [
        (name, name, dims, tag)
        for name in ("u8", "bf16", "f32")
        for dims, tag in (
            ((1000, 1500), "ba"),
            ((8, 64, 56, 56), "acdb"),
            ((8, 512, 12, 64), "acbd"),
        )
    ]
    times = {}
    for source, target, dims, tag in cases:
        src = (torch.rand(dims) * 8).to(TYPES[source])
        permuted = src.permute(["abcd".index(letter) for letter in tag])
        dst = torch.zeros(permuted.shape, dtype=TYPES[target])
        texts = [f"{name}:{'x'.join(map(str, dims))}" for name in (source, target)]
        ours = our_reorder(dst, f"{texts[1]}:{tag}", src, texts[0], stream)
        times[texts[0], f"{texts[1]}:{tag}"] = race([ours, partial(dst.copy_, permuted)], 9, 0.02)
    ratios = show_closest(times)
    judge(f"geometric mean of {len(ratios)}", statistics.geometric_mean(ratios.values()), 1)
    judge("lowest", min(ratios.values()), 0.9)
    memobj.library.mo_stream_release(stream)


if __name__ == "__main__":
    torch.set_num_threads(1)
    print(f"\nPyTorch {torch.__version__}")
    race_type_pairs()
    race_permutations()
    race_on_two_threads()
