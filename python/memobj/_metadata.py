"""The metadata of weights files as Python values.

A file gives each number a type, and llama.cpp refuses a model whose types have changed. So a number
that is read is of a subclass of int or float that names its type, and takes that wherever it goes.
"""

import copy
import struct
from collections.abc import Iterable, Mapping
from typing import Any, ClassVar

# A key, the library's number for its type, whether it is an array, and its bytes or texts.
Entry = tuple[str, int, int, Any]

TEXT = 0
# The struct module's letter for each of the library's types.
LETTERS = {1: "?", **dict(zip(range(4, 12), "bBhHiIqQ", strict=True)), 18: "f", 19: "d"}
DTYPES = {letter: dtype for dtype, letter in LETTERS.items()}
# GGUF's specification gives these arrays types that plain Python numbers would not get.
GGUF_LETTERS = {"tokenizer.ggml.scores": "f", "tokenizer.ggml.token_type": "i"}


class Typed:
    """A number that remembers its type in a file. Pickles name its subclasses."""

    __slots__ = ()
    letter: ClassVar[str]

    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any, **options: Any) -> Any:
        """Keeps `array + number` in the array's type, which NumPy does only for plain numbers."""
        return getattr(ufunc, method)(
            *map(plain, inputs), **{name: plain(value) for name, value in options.items()}
        )


class S8(Typed, int):
    __slots__ = ()
    letter = "b"


class U8(Typed, int):
    __slots__ = ()
    letter = "B"


class S16(Typed, int):
    __slots__ = ()
    letter = "h"


class U16(Typed, int):
    __slots__ = ()
    letter = "H"


class S32(Typed, int):
    __slots__ = ()
    letter = "i"


class U32(Typed, int):
    __slots__ = ()
    letter = "I"


class S64(Typed, int):
    __slots__ = ()
    letter = "q"


class U64(Typed, int):
    __slots__ = ()
    letter = "Q"


class F32(Typed, float):
    __slots__ = ()
    letter = "f"


class F64(Typed, float):
    __slots__ = ()
    letter = "d"


CLASSES: dict[str, Any] = {"?": bool, **{each.letter: each for each in Typed.__subclasses__()}}


class Numbers(list[Any]):
    """An array that keeps its type even when it is empty, or all of its elements are replaced."""

    def __init__(self, values: Iterable[Any] = (), letter: str = "") -> None:
        super().__init__(values)
        self.letter = letter

    def __getitem__(self, index: Any) -> Any:
        found = super().__getitem__(index)
        return Numbers(found, self.letter) if isinstance(index, slice) else found

    def copy(self) -> "Numbers":
        return Numbers(self, self.letter)


class Metadata(dict[str, Any]):
    """A dict that remembers each key's type, for a plain number that is assigned to the key."""

    def __init__(self) -> None:
        super().__init__()
        self.types: dict[str, int] = {}

    def copy(self) -> "Metadata":
        return copy.copy(self)

    def __or__(self, other: Any) -> Any:
        merged = self.copy()
        merged.update(other)
        return merged


def plain(value: Any) -> Any:
    return value.real if isinstance(value, Typed) and isinstance(value, int | float) else value


def decode(entries: Iterable[Entry]) -> Metadata:
    metadata = Metadata()
    for key, dtype, is_array, stored in entries:
        if dtype == TEXT:
            values = [text.decode(errors="surrogateescape") for text in stored]
        else:
            letter = LETTERS[dtype]
            numbers = struct.unpack(f"={len(stored) // struct.calcsize(letter)}{letter}", stored)
            values = Numbers(map(CLASSES[letter], numbers), letter)
        metadata[key] = values if is_array else values[0]
        metadata.types[key] = dtype
    return metadata


def own_letter(value: Any) -> str:
    """The type that a value brings along, from a file or from NumPy, or "" if it has none."""
    if isinstance(value, Typed | Numbers):
        return value.letter
    if isinstance(value, list | tuple):
        letters = {own_letter(each) for each in value}
        if any(isinstance(each, Typed) for each in value):
            letters.discard("")  # Plain numbers have been added to a file's array.
        return letters.pop() if len(letters) == 1 else ""
    letter = getattr(getattr(value, "dtype", None), "char", "")
    if letter in ("l", "L"):
        letter = "iIqQ"[(letter == "L") + 2 * (value.dtype.itemsize == 8)]
    return letter if letter in DTYPES else ""


def pack_numbers(values: list[Any], letter: str) -> bytes | None:
    """Gives None if the type would lose more than rounding of any of the values."""
    if letter == "?" and not all(isinstance(each, bool) for each in values):
        return None
    layout = f"={len(values)}{letter}"
    try:
        packed = struct.pack(layout, *values)
    except (struct.error, OverflowError):
        return None
    if letter == "f" and struct.unpack(layout, packed).count(0) > values.count(0):
        return None
    return packed


def encode_value(key: str, value: Any, key_letter: str, float_letter: str) -> Entry:
    """Numbers get the first type that holds them: their own, their key's, or a usual one."""
    preferred = own_letter(value) or key_letter
    if hasattr(value, "dtype"):
        value = value.tolist()
    is_array = isinstance(value, list | tuple)
    values = [
        each.item() if hasattr(each, "dtype") else each for each in (value if is_array else [value])
    ]
    if all(isinstance(each, str) for each in values) and (values or not preferred):
        return key, TEXT, is_array, tuple(each.encode(errors="surrogateescape") for each in values)
    if all(isinstance(each, bool) for each in values):
        usual = "?"
    elif all(isinstance(each, int) for each in values):
        usual = "IiqQ"
    else:
        usual = float_letter + "d"
    for letter in preferred + usual:
        if (packed := pack_numbers(values, letter)) is not None:
            return key, DTYPES[letter], is_array, packed
    raise TypeError(f"the metadata {key!r} is not a text, a number of 64 bits, or a list of either")


def encode(
    metadata: Mapping[str, Any], for_gguf: bool, keys: Iterable[str] | None = None
) -> tuple[Entry, ...]:
    """Encodes the given keys, or all of them."""
    letters = dict(GGUF_LETTERS) if for_gguf else {}
    if isinstance(metadata, Metadata):
        letters |= {key: LETTERS.get(dtype, "") for key, dtype in metadata.types.items()}
    # llama.cpp takes the floats that describe an architecture only as f32.
    architecture = metadata.get("general.architecture")
    prefixes = (f"{architecture}.",) if for_gguf and isinstance(architecture, str) else ()
    return tuple(
        encode_value(
            key, metadata[key], letters.get(key, ""), "f" if str(key).startswith(prefixes) else ""
        )
        for key in (metadata if keys is None else keys)
    )
