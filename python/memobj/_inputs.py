"""The tensors that must be converted before the library can take them."""

import array
from typing import Any

from . import _core
from ._core import Memory
from ._memory import describe_plain
from ._quant import Quantized, with_scales

NIBBLE_TYPES = {"int4": "s4", "uint4": "u4", "float4_e2m1fn": "f4_e2m1"}
# The class of each of the struct module's letters, as in our names of types.
CLASSES = {"?": "u", "Z": "c"} | {
    letter: kind
    for kind, letters in {"s": "bhilq", "u": "BHILQ", "f": "efd"}.items()
    for letter in letters
}


def swap_bytes(view: memoryview) -> Memory | None:
    if not (kind := CLASSES.get(view.format[1:2])):
        return None
    word = view.itemsize // 2 if kind == "c" else view.itemsize
    words = array.array({1: "B", 2: "H", 4: "I", 8: "Q"}.get(word, "B"), view.tobytes())
    words.byteswap()
    desc = describe_plain(f"{kind}{8 * view.itemsize}", view.shape or ())
    return _core.wrap(words, desc, readonly=True)


def pack_nibbles(source: Any, dtype: str) -> Memory:
    """ml_dtypes keeps each 4-bit element in the low half of a byte of its own."""
    packed = _core.wrap(source.view("u1") & 15).to("u4")
    return _core.wrap(packed, describe_plain(dtype, source.shape), readonly=True)


def take_converted(source: Any) -> Memory | None:
    """A copy is read-only, so that no write to it is lost."""
    if isinstance(source, Quantized):
        values, scales, group, zero_points, tensor_scale = source
        return with_scales(
            values, scales, group, zero_points=zero_points, tensor_scale=tensor_scale, saturate=True
        )
    if dtype := NIBBLE_TYPES.get(str(getattr(source, "dtype", ""))):
        return pack_nibbles(source, dtype)
    try:
        view = memoryview(source)
    except Exception:  # The caller has its own refusal to report.
        return None
    return swap_bytes(view) if view.format[0] in ">!" else None
