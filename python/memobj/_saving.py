"""Writing safetensors, GGUF and .npy files, a tensor at a time."""

import contextlib
import errno
import os
import pickle
import re
import threading
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, Self

from . import _core
from ._core import Desc, Memory
from ._memory import as_memory, describe_plain
from ._metadata import encode
from ._weights import Opaque, Path, Weights

Tensors = Mapping[str, object] | Iterable[tuple[str, object]]


def read_size(size: int | str | None) -> int:
    """As in transformers, GB is a power of ten and GiB a power of two. None gives 0."""
    found = re.fullmatch(r"(\d+\.?\d*) *(?:([KMGT])(I?))?B?", str(size).strip().upper())
    base = 1024 if found and found[3] else 1000
    count = int(float(found[1]) * base ** " KMGT".index(found[2] or " ")) if found else 0
    if size is not None and not 0 < count < 2**63:
        raise ValueError(f"max_shard_size {size!r} must be a size such as '5GB' or 1000000")
    return count


def require_parent(path: Path) -> str:
    parent = os.path.dirname(os.path.abspath(os.fsdecode(path)))
    if not os.path.exists(parent):
        raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), os.fspath(path))
    return parent


@contextlib.contextmanager
def naming_in_errors(name: object) -> Iterator[None]:
    if not isinstance(name, str):
        raise TypeError(f"a tensor's name must be text, not {name!r}")
    try:
        yield
    except (TypeError, ValueError, BufferError, RuntimeError) as error:
        error.args = (f"the tensor {name!r}: {error}",)
        raise


def as_stored(name: str, tensor: Any) -> Memory:
    """PyTorch's pairs of fp4 arrive with a last dim of 2, but files count single elements."""
    with naming_in_errors(name):
        memory = as_memory(tensor)
        if not str(getattr(tensor, "dtype", "")).endswith("_x2") or not tensor.shape:
            return memory
        pairs = memory if tensor.is_contiguous() else memory.to(memory.dtype)
        return pairs.reshape(*tensor.shape[:-1], 2 * tensor.shape[-1])


class Writer:
    """Saves a model a tensor at a time: declare all, then put each, in any order.

    Use it in a `with` statement. If that ends without an exception the new files replace the old
    ones, and otherwise nothing is left of them. A path that has no extension, ends in a slash or is
    a folder gets model.safetensors inside it.
    """

    _takes_any_extension = False

    def __init__(
        self,
        path: Path,
        metadata: Mapping[str, Any] | None = None,
        *,
        max_shard_size: int | str | None = None,
    ) -> None:
        require_parent(path)
        text = os.fsdecode(path)
        self._extension = os.path.splitext(text)[1].lower()
        is_folder = text.endswith(("/", os.sep)) or os.path.isdir(text)
        is_safetensors = self._takes_any_extension and self._extension != ".gguf"
        self._lock = threading.Lock()
        self._writer = _core.create_writer(
            os.fsencode(path),
            is_folder or not (self._extension or is_safetensors),
            is_safetensors,
            encode(metadata or {}, for_gguf=self._extension == ".gguf"),
            read_size(max_shard_size),
        )

    def _call(self, function: Any, *args: object) -> None:
        with self._lock:
            if self._writer is None:
                raise ValueError("the writer has been closed")
            function(self._writer, *args)

    def declare(self, name: str, like: object) -> None:
        """`like` is the descriptor to store, or a tensor whose descriptor and scheme are taken."""
        if isinstance(like, Opaque):
            if name != like.name:
                raise ValueError(f"{like.name!r} is {like.type}, so it cannot be renamed {name!r}")
            self._call(_core.declare_like, like.weights._open_file(), name)
        elif isinstance(like, str | Desc):
            self._call(_core.declare, name, like)
        elif not (memory := as_stored(name, like)).is_scaled:
            self._call(_core.declare, name, memory.desc)
        else:
            has_scales = self._extension != ".npy"
            self._call(
                _core.declare, name, memory if has_scales else describe_plain("f32", memory.shape)
            )

    def put(self, name: str, tensor: object) -> None:
        """Writes a tensor that has the declared shape, converting it to the declared descriptor."""
        if isinstance(tensor, Opaque):
            tensor = tensor.weights.get_bytes(tensor.name)
        self._call(_core.put, name, as_stored(name, tensor))

    def put_part(self, name: str, part: object, axis: int = 0) -> None:
        """Writes the next part of a tensor along an axis, which fuses tensors with no copy."""
        memory = as_stored(name, part)
        self._call(_core.put, name, memory, axis + memory.ndim if axis < 0 else axis)

    def add_file(self, name: str, contents: bytes | str) -> None:
        """Adds a small file, such as config.json, to a folder. Call this before the first put."""
        data = contents.encode() if isinstance(contents, str) else bytes(memoryview(contents))
        self._call(_core.add_file, os.fsencode(name), data)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        is_interrupted = kind is KeyboardInterrupt
        try:
            if kind is None:
                self._call(_core.commit)
        except KeyboardInterrupt:
            is_interrupted = True
            raise
        finally:
            # The list gets the last reference, and clearing it removes any unfinished files.
            leftovers, self._writer = [self._writer], None
            if is_interrupted:
                discard(leftovers)
            else:
                leftovers.clear()

    def __reduce__(self) -> Any:
        raise TypeError("a Writer holds unfinished files, so it cannot be pickled or copied")


def discard(leftovers: list[object]) -> None:
    """Removes an unfinished file. That is slow for a large one, and Ctrl-C must not wait."""
    thread = threading.Thread(target=leftovers.clear, name="memobj.save", daemon=False)
    try:
        thread.start()
    except RuntimeError:  # No thread can be started, for example while Python exits.
        leftovers.clear()
    else:
        thread.join(0.02)


def copy_stored(writer: Writer, weights: Weights) -> None:
    """Keeps each tensor as it is in its file, with what ties codes to their scales."""
    for name in weights:
        writer._call(_core.declare_like, weights._open_file(), name)
    for name, tensor in weights.items():
        writer.put(name, tensor)


def write_by_way_of_a_spool(
    writer: Writer, pairs: Iterable[tuple[str, object]], path: Path
) -> None:
    """A header comes first and lists every tensor, so the tensors wait in a temporary file."""
    import tempfile

    waiting: list[tuple[str, Memory | None]] = []
    folder = os.fsdecode(path) if os.path.isdir(path) else require_parent(path)
    with tempfile.TemporaryFile(dir=folder) as spool:
        for name, tensor in pairs:
            if not isinstance(tensor, Opaque):
                tensor = as_stored(name, tensor)
                tensor = tensor if tensor.device == "cpu" else tensor.to(device="cpu")
                pickle.dump(tensor, spool, protocol=5)
            writer.declare(name, tensor)
            mapped = tensor.weights.get_bytes(name) if isinstance(tensor, Opaque) else None
            waiting.append((name, mapped))
            del tensor
        spool.seek(0)
        for name, mapped in waiting:
            writer.put(name, pickle.load(spool) if mapped is None else mapped)


def write_all(writer: Writer, tensors: Tensors, path: Path) -> None:
    if isinstance(tensors, Weights) and not tensors._scaled:
        copy_stored(writer, tensors)
    elif isinstance(tensors, Weights) or (
        isinstance(tensors, dict) and type(tensors).__getitem__ is dict.__getitem__
    ):
        for name, tensor in tensors.items():
            writer.declare(name, tensor if isinstance(tensor, Opaque) else as_stored(name, tensor))
        for name, tensor in tensors.items():
            writer.put(name, tensor)
    elif isinstance(tensors, Mapping) or hasattr(tensors, "keys"):
        lazy: Any = tensors
        write_by_way_of_a_spool(writer, ((name, lazy[name]) for name in lazy.keys()), path)
    elif isinstance(tensors, Memory) or hasattr(tensors, "shape"):
        raise TypeError("pass the tensors by name, as in {'weight': tensor}")
    else:
        write_by_way_of_a_spool(writer, tensors, path)


def save(
    path: Path,
    tensors: Tensors,
    metadata: Mapping[str, Any] | None = None,
    *,
    max_shard_size: int | str | None = None,
) -> None:
    """Replaces a model whole or not at all, in the format of the path's extension.

    A tensor is anything that wrap takes. One that is blocked or has a halo is saved as it lies. A
    lazy mapping, or an iterable of names and tensors, is read once and held one tensor at a time.
    """
    with Writer(path, metadata, max_shard_size=max_shard_size) as writer:
        write_all(writer, tensors, path)
