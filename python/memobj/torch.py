"""load_file and save_file, which can stand in for those of safetensors.torch."""

import warnings
from collections.abc import Mapping
from typing import Any

import torch

from . import _core
from ._core import Memory
from ._memory import bytes_of
from ._saving import Tensors, Writer, naming_in_errors, write_all
from ._weights import Path, Weights

__all__ = ["load_file", "save_file"]

# Our name for each type that this PyTorch has. An element of float4_e2m1fn_x2 is two of ours.
DTYPES: dict[str, torch.dtype] = {
    _core.find_type(getattr(torch, name))[0]: getattr(torch, name)
    for name in """bool int8 uint8 int16 uint16 int32 uint32 int64 uint64 float16 bfloat16 float32
        float64 complex64 complex128 float8_e4m3fn float8_e5m2 float8_e4m3fnuz float8_e5m2fnuz
        float8_e8m0fnu float4_e2m1fn_x2""".split()
    if hasattr(torch, name)
}
WIDER = {"s4": "s8", "u4": "u8"}


def choose_type(memory: Memory, dtype: torch.dtype | None) -> str:
    own = None if memory.is_scaled else DTYPES.get(WIDER.get(memory.dtype, memory.dtype))
    if memory.dtype == "f4_e2m1" and (memory.shape or [1])[-1] % 2:
        own = None
    if own is None or (dtype is not None and own.is_floating_point):
        return _core.find_type(dtype or "f32")[0]
    return WIDER.get(memory.dtype, memory.dtype)


def as_tensor(memory: Memory, dtype: str) -> torch.Tensor:
    """PyTorch's frombuffer takes bytes at any alignment, and keeps the Memory alive."""
    if memory.is_scaled and dtype == memory.dtype:
        memory = memory.to("f32")
    if memory.is_scaled or dtype != memory.dtype or not _core.is_row_major(memory.desc):
        memory = memory.to(dtype)
    shape = memory.shape
    if dtype == "f4_e2m1":
        shape = (*shape[:-1], shape[-1] // 2)
    if 0 in shape:
        return torch.empty(shape, dtype=DTYPES[dtype])
    return torch.frombuffer(bytes_of(memory), dtype=DTYPES[dtype]).view(shape)


def find_codes_and_scales(weights: Weights, memories: dict[str, Memory]) -> set[str]:
    """In a convention that the library does not read, scales are known by their names, and by a
    matrix of narrow numbers in the same module."""
    plain = {name: memory for name, memory in memories.items() if not memory.is_scaled}
    found = {name for name in plain if _core.examine_tensor(weights._open_file(), name)[1]}
    codes = {name.rpartition(".")[0]: name for name, memory in plain.items() if holds_codes(memory)}
    for name in plain:
        module, _, last = name.rpartition(".")
        if module in codes and any(word in last for word in ("scale", "absmax", "SCB")):
            found |= {name, codes[module]}
    return found


def holds_codes(memory: Memory) -> bool:
    own = DTYPES.get(memory.dtype)
    return memory.ndim > 1 and own is not None and (own.itemsize == 1 or not own.is_floating_point)


def load_file(
    filename: Path,
    device: str | int | torch.device = "cpu",
    *,
    dtype: torch.dtype | str | None = None,
    dequantize: bool = False,
    backend: str = "mmap",
) -> dict[str, torch.Tensor]:
    """Maps a safetensors or GGUF file, a sharded model or a folder. Writes stay in this process.

    dtype converts the floats. With dequantize, each quantised tensor comes as its values, and
    otherwise as the codes and scales that are stored. ggml's block types always come as values.
    Values are of dtype, or else float32. With backend="pread", no tensor stays on the file.
    """
    if backend not in ("mmap", "pread"):
        raise ValueError(f"the backend must be 'mmap' or 'pread', not {backend!r}")
    wanted = None if dtype is None else DTYPES.get(_core.find_type(dtype)[0])
    if dtype is not None and not (
        wanted and wanted.is_floating_point and wanted != DTYPES.get("f4_e2m1")
    ):
        raise ValueError(
            f"dtype must be one of PyTorch's float types of 8 bits or more, not {dtype}"
        )
    target = torch.device(device)
    stays = target.type == "cpu" and backend == "mmap"
    with Weights(filename, writable=True, scaled=dequantize) as weights:
        memories = {name: weights[name] for name in weights}
        kept = find_codes_and_scales(weights, memories) if wanted or dequantize else set()
    if dequantize and (unread := [name for name in kept if name.endswith("weight")]):
        warnings.warn(
            f"{min(unread)!r} is quantised in a convention that memobj does not read, "
            "so it comes as the codes and scales that are stored",
            stacklevel=2,
        )
    tensors = {}
    for name, memory in memories.items():
        tensor = as_tensor(memory, choose_type(memory, None if name in kept else wanted))
        tensors[name] = tensor if stays else tensor.to(target, copy=True)
    return tensors


class SafetensorsWriter(Writer):
    _takes_any_extension = True


def resolve(name: str, tensor: Any) -> object:
    if not isinstance(tensor, torch.Tensor):
        return tensor
    with naming_in_errors(name):
        tensor = tensor.detach().resolve_conj().resolve_neg()
        return tensor if tensor.device.type == "cuda" else tensor.cpu()


def save_file(
    tensors: Tensors,
    filename: Path,
    metadata: Mapping[str, Any] | None = None,
    *,
    max_shard_size: int | str | None = None,
) -> None:
    """Replaces a safetensors file, or a .gguf one, whole or not at all.

    Tensors may be strided or share their storage; each is saved as its own values.
    """
    if isinstance(tensors, dict):
        tensors = {name: resolve(name, tensor) for name, tensor in tensors.items()}
    with SafetensorsWriter(filename, metadata, max_shard_size=max_shard_size) as writer:
        write_all(writer, tensors, filename)
