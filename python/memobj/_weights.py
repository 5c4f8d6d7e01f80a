"""Opening safetensors, GGUF and .npy files."""

import os
from collections.abc import ItemsView, Iterator, Mapping, ValuesView
from functools import cached_property
from typing import Any, Self

from . import _core
from ._core import Memory
from ._metadata import Metadata as Metadata  # Pickles from 1.1 look for the class here.
from ._metadata import decode

Path = str | bytes | os.PathLike[str] | os.PathLike[bytes]


class Weights(Mapping[str, Memory]):
    """The tensors of a model by name, in its order. They are views that outlive this."""

    def __init__(self, path: Path, writable: bool = False, scaled: bool = False) -> None:
        if not os.path.exists(path) and os.path.exists(index := os.fsdecode(path) + ".index.json"):
            path = index  # It was saved under this name, in shards.
        os.stat(path)  # for FileNotFoundError and its like
        self._path, self._writable, self._scaled = os.path.abspath(path), writable, scaled
        self._file, names = _core.open_weights(os.fsencode(path), writable, scaled)
        self._names = dict.fromkeys(names)

    def _open_file(self) -> object:
        if (file := self._file) is None:
            raise ValueError(f"{os.fsdecode(self._path)} has been closed")
        return file

    def _get(self, name: str, as_bytes: bool) -> Memory:
        if name not in self._names:
            raise KeyError(name)
        return _core.get_tensor(self._open_file(), name, as_bytes, self._scaled)

    def _get_any(self, name: str) -> Any:
        lacking, _ = _core.examine_tensor(self._open_file(), name)
        return Opaque(self, name, lacking) if lacking else self[name]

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

    def items(self) -> ItemsView[str, Memory]:
        """A tensor of a type that the library lacks comes as an Opaque, here and in values."""
        return ItemsView(WithOpaque(self))

    def values(self) -> ValuesView[Memory]:
        return ValuesView(WithOpaque(self))

    def get_bytes(self, name: str) -> Memory:
        """A tensor as u8, which works for types that the library lacks too."""
        return self._get(name, True)

    @cached_property
    def metadata(self) -> dict[str, Any]:
        """Texts, numbers and lists of either."""
        return decode(_core.list_metadata(self._open_file()))

    def close(self) -> None:
        """Lets go of the files. Tensors that were taken from them stay valid."""
        self._file = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __getstate__(self) -> tuple[Any, ...]:
        """A copy opens the path again. Writable tensors may have changed, so their bytes go too."""
        file = self._open_file()
        stored = _core.list_names(file) if self._writable else ()
        tensors = {name: _core.get_tensor(file, name, True, False) for name in stored}
        return self._path, self._writable, self._scaled, vars(self).get("metadata"), tensors

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        path, writable, scaled, metadata, tensors = state
        Weights.__init__(self, path, writable, scaled)
        if metadata is not None:
            self.metadata = metadata
        for name, tensor in tensors.items():
            _core.reorder(_core.get_tensor(self._file, name, True, False), tensor)


class Opaque:
    """A file's tensor of a type that the library lacks. It can be saved in the same format."""

    def __init__(self, weights: Weights, name: str, type: str) -> None:
        self.weights, self.name, self.type = weights, name, type

    def __repr__(self) -> str:
        return f"<memobj.Opaque {self.name!r} of {self.type}>"


class WithOpaque(Mapping[str, Any]):
    def __init__(self, weights: Weights) -> None:
        self.weights = weights

    def __getitem__(self, name: str) -> Any:
        return self.weights._get_any(name) if name in self.weights else self.weights[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self.weights)

    def __len__(self) -> int:
        return len(self.weights)


def load(path: Path, *, writable: bool = False, scaled: bool = False) -> Weights:
    """Maps a file, a sharded model or a folder. If writable, writes stay in this process.

    If scaled, each quantised tensor is one scaled Memory, in place of its codes and scales.
    """
    return Weights(path, writable, scaled)
