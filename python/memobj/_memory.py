"""Making a Memory, and those of its methods that are written in Python."""

import importlib
import operator
import pickle
from collections.abc import Iterable, Sequence
from typing import Any, SupportsIndex, overload

from . import _core
from ._core import Desc, Memory

Shape = SupportsIndex | Sequence[SupportsIndex]
CTYPES = {"bool": "c_bool", "f32": "c_float", "f64": "c_double"} | {
    f"{kind}{bits}": f"c_{name}{bits}"
    for kind, name in [("s", "int"), ("u", "uint")]
    for bits in (8, 16, 32, 64)
}


def as_memory(source: object) -> Memory:
    return source if isinstance(source, Memory) else _core.wrap(source)


def describe_plain(dtype: object, shape: Iterable[SupportsIndex]) -> Desc:
    """The type may also be a text with a layout, or a whole descriptor."""
    dims = [operator.index(dim) for dim in shape]
    if min(dims, default=0) < 0:
        raise ValueError(f"the shape {tuple(dims)} has a negative dim")
    return _core.describe_like(dtype, f"f32:{'x'.join(map(str, dims)) or 'scalar'}")


def read_desc(desc: str | Desc, device: object = None) -> tuple[str | Desc, object]:
    return desc, device


def read_shape(shape: Any, dtype: object = None, device: object = None) -> tuple[Desc, object]:
    if dtype is None:
        raise TypeError("pass a Desc or its text, or a shape and a dtype")
    return describe_plain(dtype, shape if isinstance(shape, Iterable) else [shape]), device


def create(args: tuple[Any, ...], options: dict[str, Any], zeroes: bool) -> Memory:
    has_desc = isinstance(args[0], str | Desc) if args else "desc" in options
    desc, device = read_desc(*args, **options) if has_desc else read_shape(*args, **options)
    return _core.create(desc, device, zeroes)


@overload
def empty(desc: str | Desc, device: object = None) -> Memory: ...
@overload
def empty(shape: Shape, dtype: object, device: object = None) -> Memory: ...
def empty(*args: Any, **options: Any) -> Memory:
    """A new Memory whose padding is written, and whose data is not.

    It takes `desc, device=None` or `shape, dtype, device=None`.
    """
    return create(args, options, False)


@overload
def zeros(desc: str | Desc, device: object = None) -> Memory: ...
@overload
def zeros(shape: Shape, dtype: object, device: object = None) -> Memory: ...
def zeros(*args: Any, **options: Any) -> Memory:
    """A new Memory whose data is zero bits. It takes what `empty` does."""
    return create(args, options, True)


def call_method(
    module: str, name: str, memory: Memory, args: tuple[Any, ...], options: dict[str, Any] | None
) -> Any:
    """The extension calls this. NumPy is imported only by the methods that need it."""
    function = getattr(importlib.import_module(f"memobj.{module}"), name)
    return function(memory, *args, **(options or {}))


def without_gaps(desc: Desc) -> Desc:
    return _core.with_dtype(desc, desc.dtype, True)


def bytes_of(memory: Memory) -> Memory:
    return memory.view(f"u8:{memory.desc.nbytes}")


def get_parts(memory: Memory) -> Any:
    from ._quant import Quantized

    codes, (scales, zero_points, tensor_scale, group, *_) = _core.take_apart(memory)
    return Quantized(codes, scales, group, zero_points, tensor_scale)


def count_bytes(memory: Memory) -> int:
    parts = memory.parts if memory.is_scaled else [memory]
    return sum(without_gaps(part.desc).nbytes for part in parts if isinstance(part, Memory))


def transpose(memory: Memory) -> Memory:
    return memory.permute(range(memory.ndim)[::-1])


def as_pointer(memory: Memory) -> object:
    """A pointer to the element type suits a parameter of that type, and a void pointer too."""
    import ctypes

    name = CTYPES.get(memory.dtype)
    return ctypes.cast(
        memory.address, ctypes.POINTER(getattr(ctypes, name)) if name else ctypes.c_void_p
    )


def astype(memory: Memory, dtype: object, *, saturate: bool = False) -> Memory:
    return memory.to(_core.with_dtype(memory.desc, dtype, True), saturate=saturate)


def nest(flat: list[Any], shape: tuple[int, ...]) -> Any:
    if not shape:
        return flat[0]
    size = len(flat) // max(shape[0], 1)
    return [nest(flat[i * size : (i + 1) * size], shape[1:]) for i in range(shape[0])]


def tolist(memory: Memory) -> Any:
    values = memory.to(
        "bool" if memory.dtype == "bool" else _core.name_widest_type(memory), device="cpu"
    )
    if values.dtype != "c128":
        return memoryview(values).tolist()
    parts = memoryview(values.view(f"f64:{values.nbytes // 8}")).tolist()
    return nest(list(map(complex, parts[::2], parts[1::2])), values.shape)


def tobytes(memory: Memory) -> bytes:
    if memory.is_scaled:
        raise ValueError("a scaled Memory has several buffers; use its parts, or to('f32') first")
    if memory.device != "cpu" or memory.desc != describe_plain(memory.dtype, memory.shape):
        memory = memory.to(memory.dtype, device="cpu")
    return bytes(memoryview(bytes_of(memory)))


def copy(memory: Memory, memo: object = None) -> Memory:
    result = memory.to()
    result.label = memory.label
    return result


def reduce(memory: Memory, protocol: int) -> tuple[Any, ...]:
    if memory.is_scaled:
        return rebuild_scaled, (*_core.take_apart(memory), memory.label)
    is_in_place = memory.device == "cpu" and memory.desc == without_gaps(memory.desc)
    dense = memory if is_in_place else memory.to(device="cpu")
    view = memoryview(bytes_of(dense))
    data = pickle.PickleBuffer(view) if protocol >= 5 else bytes(view)
    return rebuild, (str(dense.desc), data, memory.device, memory.label)


# Pickles name the next two functions, so their names and parameters must stay.


def rebuild(desc: str, data: object, device: str, label: str) -> Memory:
    """A buffer of protocol 5 is used where it lies. Bytes are copied, to be writable."""
    memory = _core.wrap(data, desc, trust_padding=True)
    if isinstance(data, bytes) or device != "cpu":
        memory = memory.to(device=device)
    memory.label = label
    return memory


def rebuild_scaled(codes: Memory, scheme: tuple[Any, ...], label: str) -> Memory:
    memory = _core.with_scales(codes, scheme)
    memory.label = label
    return memory
