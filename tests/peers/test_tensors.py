"""Views, regions, growth and printing against NumPy, and the attention example against PyTorch."""

import os
import random
import re
import subprocess

import numpy as np
import pytest
import torch
from memobj import Memory, call, dims

ZERO_DATA = 8


def step_slice(draw, memory, array):
    steps = [draw.choice([1, 1, 2, -1, -3]) for _ in array.shape]
    start = [draw.randrange(size) for size in array.shape]
    array = array[tuple(slice(at, None, step) for at, step in zip(start, steps, strict=True))]
    return memory.derive("mo_memory_slice_step", dims(start), dims(array.shape), dims(steps)), array


def broadcast(draw, memory, array):
    shape = [draw.randint(1, 4) if size == 1 else size for size in array.shape]
    shape = [2] * (len(shape) < 4) + shape
    memory = memory.derive("mo_memory_broadcast", len(shape), dims(shape))
    return memory, np.broadcast_to(array, shape)


def copy_region(draw, memory, array):
    shape = [draw.randint(1, size) for size in array.shape]
    starts = [
        [draw.randint(0, n - k) for n, k in zip(array.shape, shape, strict=True)] for _ in "ab"
    ]
    dst, src = (tuple(slice(at, at + k) for at, k in zip(s, shape, strict=True)) for s in starts)
    call("mo_memory_make_writable", memory, None)
    call("mo_reorder_region", memory, dims(starts[0]), memory, dims(starts[1]), dims(shape), None)
    result = array.copy()
    result[dst] = array[src]
    return memory, result


def set_dims(draw, memory, array):
    if draw.random() < 0.3:
        call("mo_memory_reserve", memory, dims([7] * array.ndim), None)
    result = np.zeros([draw.randint(1, 7) for _ in array.shape], array.dtype)
    kept = tuple(slice(size) for size in np.minimum(result.shape, array.shape))
    result[kept] = array[kept]
    call("mo_memory_set_dims", memory, dims(result.shape), ZERO_DATA, None)
    return memory, result


@pytest.mark.parametrize("seed", range(4))
def test_chains_of_views_regions_and_growth(seed):
    draw = random.Random(seed)
    for _ in range(150):
        array = np.arange(1, 211, dtype="i2").reshape(5, 6, 7)
        memory = Memory.take(array.copy())
        for _ in range(6):
            step = draw.choice([step_slice, broadcast, copy_region, set_dims])
            memory, array = step(draw, memory, array)
            assert np.array_equal(np.from_dlpack(memory.offer()), array)


@pytest.mark.parametrize("code", ["?", "i1", "u8", "f2", "f4", "f8", "c8", "c16"])
def test_values_print_as_in_numpy(code):
    draw = np.random.default_rng(1)
    for shape in (), (0, 3), (5,), (40,), (3, 4), (2, 3, 2), (1200,), (8, 5, 30):
        for scale in 1, 90, 1e-6, 1e9:
            values = draw.uniform(0.1, 1, shape) * draw.choice([-1, 0, 1], shape) * scale
            values = values + 1j * values.round(1) if code[0] == "c" else values
            with np.errstate(all="ignore"):
                array = np.array(values).astype(code)
            if code[0] == "f" and shape == (3, 4):
                array[0, :3] = np.nan, np.inf, -np.inf
            assert str(Memory.take(array)) == np.array2string(array)


def test_the_attention_example():
    program = os.path.join(os.environ["BUILD"], "examples/attention")
    printed = subprocess.run([program], capture_output=True, text=True, check=True).stdout
    got = torch.tensor([float(n) for n in re.findall(r"[-\d.e+]+", printed)]).view(20, 2, 4)
    angles = torch.arange(20.0).view(20, 1, 1) * 7 + torch.arange(8.0).view(2, 4)
    query, key, value = ((angles + 3 * n).double().sin().float().transpose(0, 1) for n in range(3))
    expected = torch.nn.functional.scaled_dot_product_attention(
        query, key.bfloat16().float(), value.bfloat16().float(), is_causal=True
    )
    torch.testing.assert_close(got.transpose(0, 1), expected)
