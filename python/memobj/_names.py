"""Other libraries' names for types and devices, and the library's messages in Python's terms."""

import os
import re
import sys
from typing import Any, Never

from . import _core

PLAIN_TYPES: dict[type, str] = {bool: "bool", int: "s64", float: "f64", complex: "c128"}
DEVICE = re.compile(r"(cpu|opencl|cuda|hip|corex|dtk|maca|cnrt|musa)(:\d+)?", re.IGNORECASE)
NUMPY_CODES = {"f2": "f16", "f4": "f32", "f8": "f64", "i1": "s8", "i2": "s16", "u1": "u8"}
LONG_NAMES = ["float16", "float32", "float64", "bfloat16", "int8", "uint8", "int32", "int64"]

PYTHON_NAMES = {
    "mo_memory_view_codes": "parts.values",
    "mo_memory_get_quant": "parts.scales",
    "mo_memory_with_scales": "memobj.with_scales",
    "mo_reorder": "memobj.reorder",
    "mo_reorder_region": "indexing",
    "mo_split_blocks": "memobj.split_blocks",
    "mo_weights_get_bytes": "Weights.get_bytes",
    "mo_weights_writer_declare_scaled": "a scaled Memory",
    "MO_GIVEN_TENSOR_SCALE": "one given tensor_scale",
    "MO_IN_PLACE": "in_place",
    "MO_SAVE_AS_FOLDER": "a path that ends in /",
    "MO_SCALES_FULL_RANGE": "rule='full_range'",
    "MO_SCALES_MINMAX": "rule='minmax'",
    "MO_SKIP_NEGATIVE": "skip_negative=True",
    "MO_UNALIGNED": "Memory.view",
    "MO_ZERO_DATA": "zero=True",
    "MO_EXPORT_COPY_IF_UNSAFE": "Memory.copy",
    "MO_EXPORT_PHYSICAL": "a view of its bytes",
}
PHRASES = {
    "leave the flag out": "pass zero=False",
    "NULL": "None",
    "no tensor matches only": "no tensor matches the argument only",
    "needs a type or a layout after it": "needs a dtype or a layout in its Change",
    ".gguf or .npy": ".gguf or .npy (end a folder's name with /)",
}


def translate(message: str) -> str:
    for phrase, own in PHRASES.items():
        message = message.replace(phrase, own)
    return re.sub(r"\b(mo|MO)_\w+", lambda name: PYTHON_NAMES.get(name[0], name[0]), message)


def name_type(dtype: Any) -> str:
    """The name of a dtype of NumPy's or PyTorch's, or of a class of numbers."""
    if isinstance(dtype, type):
        return PLAIN_TYPES.get(dtype) or numpy_name(dtype)
    if type(dtype).__module__ == "torch" and type(dtype).__name__ == "dtype":
        return str(dtype).removeprefix("torch.").removesuffix("_x2")
    if hasattr(dtype, "byteorder") and hasattr(dtype, "name"):
        return str(dtype.name)
    raise TypeError(f"{dtype!r} is no element type; pass a name such as 'bf16', or a dtype")


def numpy_name(kind: type) -> str:
    numpy = sys.modules.get("numpy")
    return str(numpy.dtype(kind)) if numpy and issubclass(kind, numpy.generic) else kind.__name__


def find_similar_types(name: str, cutoff: float) -> list[str]:
    import difflib

    if name in NUMPY_CODES:
        return [NUMPY_CODES[name]]
    return difflib.get_close_matches(name.lower(), _core.TYPES + LONG_NAMES, 1, cutoff)


def refuse_type(name: str) -> Never:
    guess = "".join(f" (did you mean {each!r}?)" for each in find_similar_types(name, 0.6))
    raise ValueError(f"{name!r} is no element type{guess}; the types are {' '.join(_core.TYPES)}")


def refuse_short_form(text: str, message: str) -> Never:
    """Blames a type if the first word cannot be a layout, which ends in a letter."""
    word = text.partition(":")[0].strip()
    if re.search(r"_|\d$", word) or find_similar_types(word, 0.75):
        _core.find_type(word)
    raise ValueError(message)


def is_device(given: object) -> bool:
    return DEVICE.fullmatch(str(given)) is not None


def name_device(device: object) -> str:
    if type(device).__name__ != "device":
        raise TypeError(f"{device!r} is no device; pass a name such as 'cpu' or 'cuda:0'")
    return str(device)


def find_caller() -> str:
    """The file and line of the innermost call from outside this package."""
    frame, folder = sys._getframe(), os.path.dirname(__file__)
    while frame.f_back and os.path.dirname(frame.f_code.co_filename) == folder:
        frame = frame.f_back
    return f"{frame.f_code.co_filename}:{frame.f_lineno}"
