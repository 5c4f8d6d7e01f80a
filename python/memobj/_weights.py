"""safetensors, GGUF and .npy files."""

import errno
import os
import threading
from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Any

from . import _core
from ._core import Memory
from ._metadata import Metadata as Metadata  # Pickles from 1.1 look for the class here.
from ._metadata import decode, encode

Path = str | bytes | os.PathLike[str] | os.PathLike[bytes]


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
        return decode(_core.list_metadata(self._file))


def load(path: Path, *, writable: bool = False) -> Weights:
    """Maps a file, or all of a sharded model's. If writable, writes stay in this process."""
    return Weights(path, writable)


def as_stored(tensor: Any) -> object:
    """PyTorch's pairs of fp4 arrive with a last dim of 2, but files count single elements."""
    if not str(getattr(tensor, "dtype", "")).endswith("_x2") or not tensor.shape:
        return tensor
    pairs = _core.wrap(tensor)
    if not tensor.is_contiguous():
        pairs = pairs.to(pairs.dtype)
    return pairs.reshape(*tensor.shape[:-1], 2 * tensor.shape[-1])


def discard(leftovers: list[object]) -> None:
    """Removes an unfinished file. That is slow for a large one, and Ctrl-C must not wait."""
    thread = threading.Thread(target=leftovers.clear, name="memobj.save", daemon=False)
    try:
        thread.start()
    except RuntimeError:  # No thread can be started, for example while Python exits.
        leftovers.clear()
    else:
        thread.join(0.02)


def save(
    path: Path, tensors: Mapping[str, object], metadata: Mapping[str, Any] | None = None
) -> None:
    """Replaces a file whole or not at all, in the format of its extension.

    A tensor is anything that wrap takes. One that is blocked or has a halo is saved as it lies.
    """
    if not os.path.exists(os.path.dirname(os.path.abspath(path))):
        raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), os.fspath(path))
    values = encode(metadata or {}, for_gguf=os.fsdecode(path).lower().endswith(".gguf"))
    named = tuple((name, as_stored(tensors[name])) for name in tensors)
    leftovers: list[object] = []
    try:
        _core.save_weights(os.fsencode(path), named, values, leftovers)
    except KeyboardInterrupt:
        discard(leftovers)
        raise
    except BaseException:
        leftovers.clear()
        raise
