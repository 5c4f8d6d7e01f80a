"""Conversions against ml_dtypes and NumPy."""

import platform
from fractions import Fraction

import memobj
import ml_dtypes
import numpy as np
import pytest

FLOATS = {
    "f4_e2m1": ml_dtypes.float4_e2m1fn,
    "f8_e4m3": ml_dtypes.float8_e4m3fn,
    "f8_e5m2": ml_dtypes.float8_e5m2,
    "f8_e4m3fnuz": ml_dtypes.float8_e4m3fnuz,
    "f8_e5m2fnuz": ml_dtypes.float8_e5m2fnuz,
    "e8m0": ml_dtypes.float8_e8m0fnu,
    "f16": np.float16,
    "bf16": ml_dtypes.bfloat16,
    "f32": np.float32,
    "f64": np.float64,
}
INTEGERS = {"s4": ml_dtypes.int4, "u4": ml_dtypes.uint4, "s8": np.int8, "u8": np.uint8}
INTEGERS |= {"s16": np.int16, "u16": np.uint16, "s32": np.int32, "u32": np.uint32}
LONGS = {"s64": np.int64, "u64": np.uint64}
TYPES = FLOATS | INTEGERS | LONGS
ISAS = {"x86_64": [0, 1, 3], "aarch64": [0, 2]}
NIBBLES = {"f4_e2m1", "s4", "u4"}
NARROW = [name for name, dtype in TYPES.items() if np.dtype(dtype).itemsize <= 2]


@pytest.fixture(params=ISAS[platform.machine()], autouse=True)
def instruction_set(request):
    best = memobj.library.mo_cpu_get_isa()
    if memobj.library.mo_cpu_set_isa(request.param):
        pytest.skip("this CPU lacks that instruction set")
    with np.errstate(all="ignore"):
        yield
    memobj.call("mo_cpu_set_isa", best)


def every_value(name):
    size = np.dtype(TYPES[name]).itemsize
    return np.arange(16 if name in NIBBLES else 256**size, dtype=f"u{size}").view(TYPES[name])


def convert(values, src, dst):
    count = len(values)
    if src in NIBBLES:
        values = values.view("u1")[::2] | values.view("u1")[1::2] << 4
    result = np.zeros(count, TYPES[dst])
    memobj.reorder(
        memobj.Memory.borrow(f"{dst}:{count}", result.ctypes.data),
        memobj.Memory.borrow(f"{src}:{count}", values.ctypes.data),
    )
    if dst in NIBBLES:
        packed = result.view("u1")
        return np.stack([packed & 15, packed >> 4], axis=1).ravel()[:count].view(TYPES[dst])
    return result


def check(values, src, dst):
    exact = values.astype(np.float32).astype(np.float64)
    if dst in INTEGERS:
        limits = ml_dtypes.iinfo(TYPES[dst])
        exact = np.clip(np.rint(np.nan_to_num(exact)), limits.min, limits.max).astype(np.int64)
    elif dst == "f4_e2m1":
        exact = np.where(np.isnan(exact), 0, exact)  # ml_dtypes gives -0 for NaN
    expected = exact.astype(TYPES[dst]).astype(np.float64)
    got = convert(values, src, dst).astype(np.float64)
    same = (got.view("u8") == expected.view("u8")) | (np.isnan(got) & np.isnan(expected))
    assert same.all(), list(zip(exact[~same], got[~same], expected[~same], strict=True))[:5]


@pytest.mark.parametrize("src", NARROW)
def test_every_narrow_input(src):
    for dst in FLOATS | INTEGERS:
        check(every_value(src), src, dst)


@pytest.mark.parametrize("dst", NARROW)
def test_every_f32_rounding_boundary(dst):
    grid = every_value(dst).astype(np.float32).astype(np.float64)
    grid = np.unique(grid[np.isfinite(grid)])
    step = grid[-1] if dst == "e8m0" else grid[-1] - grid[-2]
    grid = np.concatenate([[grid[0] - step], grid, [grid[-1] + step]])
    points = np.concatenate([grid, (grid[1:] + grid[:-1]) / 2, [0, np.inf]]).astype(np.float32)
    points = np.concatenate([points, -points])
    beside = [np.nextafter(points, np.float32(end)) for end in (-np.inf, np.inf)]
    check(np.concatenate([points, *beside]), "f32", dst)


def integers_beside_ties(name):
    """At each magnitude, on and beside the ties of every float's precision, and the limits."""
    limits = np.iinfo(TYPES[name])
    ties = {
        (2**bits + last) << shift
        for bits in (8, 11, 24, 53)
        for last in (0, 1, 3, 2**bits - 1)
        for shift in range(64 - bits)
    }
    points = {sign * tie + step for tie in ties for sign in (1, -1) for step in (-1, 0, 1)}
    points |= {limits.min, limits.max, 0}
    return sorted(point for point in points if limits.min <= point <= limits.max)


def rounded(integer, bits):
    """To `bits` significant ones, in exact arithmetic."""
    unit = 2 ** max(abs(integer).bit_length() - bits, 0)
    return round(Fraction(integer, unit)) * unit


@pytest.mark.parametrize("src", ["s32", "u32", *LONGS])
def test_wide_integers_at_their_rounding_boundaries(src):
    points = integers_beside_ties(src)
    values = np.array(points, TYPES[src])
    for dst in "f32", "f64":
        assert np.array_equal(convert(values, src, dst), values.astype(TYPES[dst]))
    # ml_dtypes goes by way of f32, and so rounds twice.
    assert convert(values, src, "bf16").astype("f8").tolist() == [rounded(p, 8) for p in points]
    for dst in "s8", "u16", "s32", "u32", *LONGS:
        limits = np.iinfo(TYPES[dst])
        expected = [min(max(point, limits.min), limits.max) for point in points]
        assert convert(values, src, dst).tolist() == expected


def test_f64_at_its_rounding_boundaries():
    grid = every_value("f16").astype("f8")
    grid = np.unique(grid[np.isfinite(grid)])
    whole = np.array(integers_beside_ties("s64") + integers_beside_ties("u64"), "f8")
    ties = np.concatenate([(grid[1:] + grid[:-1]) / 2, whole, whole + 0.5, whole * 2.0**-170])
    values = np.concatenate([ties, np.nextafter(ties, -np.inf), np.nextafter(ties, np.inf)])
    for dst in "f16", "f32":
        assert convert(values, "f64", dst).tobytes() == values.astype(TYPES[dst]).tobytes()
    for dst in "s32", "u32", *LONGS:
        limits = np.iinfo(TYPES[dst])
        expected = [min(max(round(value), limits.min), limits.max) for value in values.tolist()]
        assert convert(values, "f64", dst).tolist() == expected
