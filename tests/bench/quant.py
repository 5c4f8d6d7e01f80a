"""Quantisation beside ggml, PyTorch and memcpy, in turns on the same buffers, one thread."""

import ctypes
import os
from ctypes import c_int64, c_void_p
from functools import partial

import ggml
import memobj
import torch
from memobj import Memory
from timing import judge, race

SIDE, ROUNDS = 4096, 7
COUNT, DIMS = SIDE * SIDE, f"{SIDE}x{SIDE}"

values = torch.randn(SIDE, SIDE) * 0.02
results = torch.zeros(SIDE, SIDE)
codes = torch.zeros(2 * COUNT, dtype=torch.uint8)
our_values = Memory.borrow(f"f32:{DIMS}", values.data_ptr())
our_results = Memory.borrow(f"f32:{DIMS}", results.data_ptr())
memcpy = partial(ctypes.memmove, results.data_ptr(), values.data_ptr(), values.nbytes)


def show(name: str, times: list[float]) -> None:
    print("".join(f"{us / 1e3:9.2f}" for us in times), name)


def race_to_blocks(peer: ggml.Ggml, vector_code: ctypes.CDLL) -> None:
    print(f"\nf32 to blocks, in ms\n{'ours':>9}{'chunk':>9}{'vector':>9}{'memcpy':>9}")
    times = {}
    for name in ggml.WRITABLE:
        blocks = Memory.borrow(f"{name}:{DIMS}", codes.data_ptr())
        addresses = c_void_p(values.data_ptr()), c_void_p(codes.data_ptr())
        contenders = [
            partial(memobj.reorder, blocks, our_values),
            partial(peer.quantize, name, codes.data_ptr(), values.data_ptr(), COUNT),
            partial(getattr(vector_code, "quantize_row_" + name), *addresses, c_int64(COUNT)),
            memcpy,
        ]
        times[name] = race(contenders, 3 if name == "mxfp4" else ROUNDS)
        show(name, times[name])
    judge("lowest against ggml_quantize_chunk", min(t[1] / t[0] for t in times.values()), 2)
    judge("lowest against its vector code", min(t[2] / t[0] for t in times.values()), 1)
    judge("most of memcpy's time", max(t[0] / t[3] for t in times.values()), 1.5, at_least=False)


def race_to_k_quants(peer: ggml.Ggml) -> None:
    print(f"\nf32 to K-quants, on 512 rows, in ms\n{'ours':>9}{'ggml':>9}{'memcpy':>9}")
    count, times = 512 * SIDE, []
    rows = Memory.borrow(f"f32:{count}", values.data_ptr())
    for name in ggml.SEARCHED:
        contenders = [
            partial(memobj.reorder, Memory.borrow(f"{name}:{count}", codes.data_ptr()), rows),
            partial(peer.quantize, name, codes.data_ptr(), values.data_ptr(), count),
            partial(ctypes.memmove, results.data_ptr(), values.data_ptr(), 4 * count),
        ]
        times.append(race(contenders, ROUNDS))
        show(name, times[-1])
    judge("lowest against ggml", min(t[1] / t[0] for t in times), 8)


def race_from_blocks(peer: ggml.Ggml) -> None:
    print(f"\nblocks to f32, in ms\n{'ours':>9}{'ggml':>9}{'memcpy':>9}")
    times = {}
    for name in ggml.TYPES:
        # The peer takes seconds to make some of these, so one part is repeated.
        part = ggml.size_of(name, COUNT // 64)
        peer.quantize(name, codes.data_ptr(), values.data_ptr(), COUNT // 64)
        codes[: 64 * part] = codes[:part].repeat(64)
        contenders = [
            partial(memobj.reorder, our_results, Memory.borrow(f"{name}:{DIMS}", codes.data_ptr())),
            partial(peer.dequantize, name, results.data_ptr(), codes.data_ptr(), COUNT),
            memcpy,
        ]
        times[name] = race(contenders, ROUNDS)
        show(name, times[name])
    judge("lowest against ggml", min(t[1] / t[0] for t in times.values()), 1)
    judge("most of memcpy's time", max(t[0] / t[2] for t in times.values()), 1, at_least=False)


def eager_quantize(group: int, packed: bool) -> tuple[torch.Tensor, torch.Tensor]:
    groups = values.view(SIDE, -1, group)
    scales = (groups.abs().amax(-1, keepdim=True) / 7).half()
    whole = (groups / scales).round_().clamp_(-8, 7).to(torch.int8)
    if packed:
        whole = whole.view(SIDE // 32, 16, 2, SIDE // 64, 64).permute(3, 0, 1, 4, 2)
    return (whole[..., ::2] & 15 | whole[..., 1::2] << 4).contiguous(), scales


def eager_dequantize(pairs: torch.Tensor, scales: torch.Tensor, packed: bool) -> None:
    whole = torch.stack((pairs << 4 >> 4, pairs >> 4), -1)
    if packed:
        whole = whole.squeeze(-2).permute(1, 2, 4, 0, 3)
    shape = SIDE, scales.shape[1], -1
    torch.mul(whole.reshape(shape), scales.float(), out=results.view(shape))


def race_groups() -> None:
    print(f"\ngroups with absmax scales, in ms\n{'ours':>9}{'PyTorch':>9}{'memcpy':>9}")
    times = []
    for group in 32, 128:
        for layout in "ab", "BA16a64b2a":
            scales = torch.zeros(SIDE, SIDE // group, dtype=torch.float16)
            our_scales = Memory.borrow(f"f16:{SIDE}x{SIDE // group}", scales.data_ptr())
            how = memobj.quant(memobj.ABSMAX, [1, group], our_scales)
            nibbles = Memory.borrow(f"s4:{DIMS}:{layout}", codes.data_ptr())
            there = partial(eager_quantize, group, layout != "ab")
            back = partial(eager_dequantize, *there(), layout != "ab")
            for way, ours, theirs in (
                ("to", partial(memobj.quantize, nibbles, our_values, how), there),
                ("from", partial(memobj.dequantize, our_results, nibbles, how), back),
            ):
                times.append(race([ours, theirs, memcpy], 5))
                show(f"{way} s4:{layout}, groups of {group}", times[-1])
    judge("lowest against PyTorch", min(t[1] / t[0] for t in times), 5)
    judge("most of memcpy's time", max(t[0] / t[2] for t in times), 2.5, at_least=False)


OTHERS = [
    ("f32", "f8_e4m3", "ab", [128, 128], "f32", memobj.ABSMAX),
    ("f32", "s8", "ab", [1, SIDE], "f32", memobj.ABSMAX),
    ("f32", "s8", "ab", [SIDE, 1], "f32", memobj.ABSMAX),
    ("f32", "s8", "ba", [1, SIDE], "f32", memobj.ABSMAX),
    ("f32", "u8", "ab", [SIDE, SIDE], "f32", memobj.MINMAX),
    ("f32", "u4", "Ba8b", [1, 128], "f16", memobj.MINMAX),
    ("f32", "u4", "ab", [32, 1], "f16", memobj.MINMAX),
    ("f32", "s4", "ab", [1, 48], "f16", memobj.ABSMAX),
    ("f32", "s8", "ab", [1, 4], "f16", memobj.ABSMAX),
    ("f32", "f4_e2m1", "ab", [1, 32], "e8m0", memobj.MX),
    ("bf16", "f8_e4m3", "ab", [1, 32], "e8m0", memobj.MX_CEIL),
    ("bf16", "f4_e2m1", "ab", [1, 16], "f8_e4m3", memobj.NVFP4),
]


def race_others() -> None:
    print(f"\nother recipes, in ms\n{'there':>9}{'back':>9}{'memcpy':>9}")
    room = torch.zeros(2, COUNT // 4)
    for real, quantized, layout, group, scale_type, rule in OTHERS:
        dims = "x".join(str(-(-SIDE // size)) for size in group)
        objects = [Memory.borrow(f"{scale_type}:{dims}", room[0].data_ptr())]
        if rule == memobj.MINMAX:
            objects.append(Memory.borrow(f"{quantized}:{dims}", room[1].data_ptr()))
        how = memobj.quant(rule, group, *objects)
        source = values.bfloat16() if real == "bf16" else values
        wide = Memory.borrow(f"{real}:{DIMS}", source.data_ptr())
        narrow = Memory.borrow(f"{quantized}:{DIMS}:{layout}", codes.data_ptr())
        back = Memory.borrow(f"{real}:{DIMS}", results.data_ptr())
        contenders = [
            partial(memobj.quantize, narrow, wide, how),
            partial(memobj.dequantize, back, narrow, how),
            memcpy,
        ]
        show(f"{real} to {quantized}:{layout}, groups of {group}", race(contenders, 3))
    blocks = Memory.borrow(f"q4_0:{DIMS}", codes.data_ptr())
    memobj.reorder(blocks, our_values)
    parts = (
        Memory.borrow(f"s4:{DIMS}:BA16a64b2a", results.data_ptr()),
        Memory.borrow(f"f16:{SIDE}x{SIDE // 32}:ba", room.data_ptr()),
        None,
    )
    contenders = [
        partial(memobj.call, "mo_split_blocks", *parts, blocks, None),
        partial(memobj.call, "mo_join_blocks", blocks, *parts, None),
        memcpy,
    ]
    show("q4_0 split into s4:BA16a64b2a", race(contenders, 3))


if __name__ == "__main__":
    torch.set_num_threads(1)
    if os.path.isdir(ggml.VECTOR):
        built = ggml.Ggml(ggml.VECTOR)
        print(f"\nggml {built.version}, built for AVX2 from llama-cpp-python's source")
        race_to_blocks(built, ctypes.CDLL(os.path.join(ggml.VECTOR, "libggml-cpu.so")))
        race_to_k_quants(built)
        race_from_blocks(built)
    else:
        print("skipped: the races with ggml, which is built for x86-64 only")
    race_groups()
    race_others()
