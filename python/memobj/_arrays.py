"""A Memory as a NumPy array. Only this needs NumPy, and only bf16 and f8 need ml_dtypes."""

from typing import Any

import numpy

from . import _core
from ._core import Memory

ML_DTYPES = {
    "bf16": "bfloat16",
    "f8_e4m3": "float8_e4m3fn",
    "f8_e5m2": "float8_e5m2",
    "f8_e4m3fnuz": "float8_e4m3fnuz",
    "f8_e5m2fnuz": "float8_e5m2fnuz",
    "e8m0": "float8_e8m0fnu",
}
OWN_TYPES = {
    "bool",
    "s8",
    "u8",
    "s16",
    "u16",
    "s32",
    "u32",
    "s64",
    "u64",
    "f16",
    "f32",
    "f64",
    "c64",
    "c128",
}
WIDER = {"s4": "s8", "u4": "u8"}


def as_plain_array(memory: Memory) -> Any:
    """The memory must be on the host and not blocked, and its type must fill whole bytes."""
    if memory.dtype in OWN_TYPES:
        return numpy.asarray(memoryview(memory))
    try:
        import ml_dtypes
    except ImportError as error:
        raise ImportError(f"NumPy has {memory.dtype} only with ml_dtypes; install that") from error
    dtype = numpy.dtype(getattr(ml_dtypes, ML_DTYPES[memory.dtype]))
    try:
        bits = memory.view(_core.with_dtype(memory.desc, f"u{8 * dtype.itemsize}"))
    except ValueError as error:
        raise BufferError("its halo holds no zeros") from error
    return numpy.asarray(memoryview(bits)).view(dtype)


def to_numpy(memory: Memory, dtype: Any = None, copy: bool | None = None) -> Any:
    is_whole = not memory.is_scaled and (memory.dtype in OWN_TYPES or memory.dtype in ML_DTYPES)
    try:
        if not is_whole:
            raise BufferError(
                "it is scaled" if memory.is_scaled else f"NumPy has no {memory.dtype}"
            )
        array = as_plain_array(memory)
    except BufferError as error:
        if copy is False:
            raise ValueError(f"an array of {memory.desc} needs a copy: {error}") from error
        wider = "f32" if memory.is_scaled else WIDER.get(memory.dtype, "f32")
        wanted = memory.dtype if is_whole else wider
        array, copy = as_plain_array(memory.to(wanted, device="cpu")), None
    return numpy.array(array, dtype) if copy else numpy.asarray(array, dtype)
