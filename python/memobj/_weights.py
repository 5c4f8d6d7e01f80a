"""safetensors, GGUF and .npy files."""

import copy
import errno
import os
import struct
from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Any

from . import _core
from ._core import Memory

Path = str | bytes | os.PathLike[str] | os.PathLike[bytes]
TEXT = 0
# By the library's numbers for their types.
FORMATS = {
    1: "?",
    4: "b",
    5: "B",
    6: "h",
    7: "H",
    8: "i",
    9: "I",
    10: "q",
    11: "Q",
    18: "f",
    19: "d",
}
NUMBERS = {letter: number for number, letter in FORMATS.items()}


class Metadata(dict[str, Any]):
    """It remembers the types that its numbers had in their file, so that save keeps them."""

    def __init__(self) -> None:
        super().__init__()
        self.types: dict[str, int] = {}

    def copy(self) -> "Metadata":
        return copy.copy(self)

    def __or__(self, other: Any) -> Any:
        merged = self.copy()
        merged.update(other)
        return merged


class Weights(Mapping[str, Memory]):
    """The tensors of a file by name, in its order. They are views that outlive this."""

    def __init__(self, path: Path, writable: bool = False) -> None:
        os.stat(path)  # for FileNotFoundError and its like
        self._file, names = _core.open_weights(os.fsencode(path), writable)
        self._names = dict.fromkeys(names)

    def _get(self, name: str, as_bytes: bool) -> Memory:
        if name not in self._names:
            raise KeyError(name)
        return _core.get_tensor(self._file, name, as_bytes)

    def __getitem__(self, name: str) -> Memory:
        return self._get(name, False)

    def __contains__(self, name: object) -> bool:
        return name in self._names

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)

    def __repr__(self) -> str:
        return f"<memobj.Weights of {len(self)} tensors>"

    def get_bytes(self, name: str) -> Memory:
        """A tensor as u8, which works for types that the library lacks too."""
        return self._get(name, True)

    @cached_property
    def metadata(self) -> dict[str, Any]:
        """Texts, numbers and lists of either."""
        metadata = Metadata()
        for key, dtype, is_array, stored in _core.list_metadata(self._file):
            if dtype == TEXT:
                values = [text.decode(errors="surrogateescape") for text in stored]
            else:
                values = [value for (value,) in struct.iter_unpack(FORMATS[dtype], stored)]
            metadata[key] = values if is_array else values[0]
            metadata.types[key] = dtype
        return metadata


def load(path: Path, *, writable: bool = False) -> Weights:
    """Maps a file, or all of a sharded model's. If writable, writes stay in this process."""
    return Weights(path, writable)


def number_of(dtype: Any) -> int:
    """Of a NumPy type."""
    letter = (
        "iIqQ"[(dtype.kind == "u") + 2 * (dtype.itemsize == 8)]
        if dtype.char in "lL"
        else dtype.char
    )
    return NUMBERS.get(letter, TEXT)


def pack(key: str, value: Any, known: int) -> tuple[str, int, bool, bytes | tuple[bytes, ...]]:
    """Numbers keep the type that they had if they still fit it, or get the first that they do."""
    if hasattr(value, "dtype"):
        known, value = number_of(value.dtype), value.tolist()
    is_array = isinstance(value, list | tuple)
    values = list(value) if is_array else [value]
    dtypes = {getattr(each, "dtype", None) for each in values}
    if len(dtypes) == 1 and None not in dtypes:
        known = number_of(*dtypes)
    values = [each.item() if hasattr(each, "dtype") else each for each in values]
    if all(isinstance(each, str) for each in values) and (values or known == TEXT):
        return key, TEXT, is_array, tuple(each.encode(errors="surrogateescape") for each in values)
    kinds = {type(each) for each in values}
    letters = "?" if kinds == {bool} else "IiqQ" if kinds <= {int} else "d"
    if known != TEXT and (FORMATS[known] != "?" or kinds <= {bool}):
        letters = FORMATS[known] + letters
    for letter in letters:
        try:
            return key, NUMBERS[letter], is_array, struct.pack(f"={len(values)}{letter}", *values)
        except (struct.error, OverflowError):
            continue
    raise TypeError(f"the metadata {key!r} is not a text, a number of 64 bits, or a list of either")


def as_stored(tensor: Any) -> object:
    """PyTorch's pairs of fp4 arrive with a last dim of 2, but files count single elements."""
    if not str(getattr(tensor, "dtype", "")).endswith("_x2") or not tensor.shape:
        return tensor
    pairs = _core.wrap(tensor)
    if not tensor.is_contiguous():
        pairs = pairs.to(pairs.dtype)
    return pairs.reshape(*tensor.shape[:-1], 2 * tensor.shape[-1])


def save(
    path: Path, tensors: Mapping[str, object], metadata: Mapping[str, Any] | None = None
) -> None:
    """Replaces a file whole or not at all, in the format of its extension.

    A tensor is anything that wrap takes. One that is blocked or has a halo is saved as it lies.
    """
    if not os.path.exists(os.path.dirname(os.path.abspath(path))):
        raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), os.fspath(path))
    types = metadata.types if isinstance(metadata, Metadata) else {}
    values = tuple(
        pack(key, value, types.get(key, TEXT)) for key, value in (metadata or {}).items()
    )
    named = tuple((name, as_stored(tensors[name])) for name in tensors)
    _core.save_weights(os.fsencode(path), named, values)
