"""The library through ctypes, for the checks and timings against Python's tensor libraries."""

import ctypes
import os
from collections.abc import Sequence
from ctypes import byref, c_char_p, c_size_t, c_uint64, c_void_p, py_object, pythonapi

library = ctypes.CDLL(os.path.join(os.environ["BUILD"], "lib/.libs/libmemobj.so"))
library.mo_last_error.restype = c_char_p
library.mo_desc_size.restype = library.mo_device_live_bytes.restype = c_size_t
library.mo_memory_desc.restype = library.mo_memory_retain.restype = c_void_p
pythonapi.PyCapsule_GetPointer.restype = c_void_p
pythonapi.PyCapsule_New.restype = py_object

UNALIGNED, SATURATE = 16, 0x100
GIVEN, ABSMAX, MINMAX, MX, MX_CEIL, NVFP4 = range(6)
BORROWED, COPY_IF_UNSAFE, LANES, PAIRS = 0x10000, 0x40000, 0x80000, 0x800000
# By whether it is legacy. A capsule keeps a pointer to its name, so these must stay alive.
FRESH = {False: b"dltensor_versioned", True: b"dltensor"}
USED = {False: b"used_dltensor_versioned", True: b"used_dltensor"}


class Buffer(ctypes.Structure):
    _fields_ = [
        ("handle", c_void_p),
        ("capacity", c_size_t),
        ("release", c_void_p),
        ("context", c_void_p),
    ]


class Quant(ctypes.Structure):
    _fields_ = [
        ("struct_size", c_size_t),
        ("flags", ctypes.c_uint),
        ("rule", ctypes.c_int),
        ("group", ctypes.POINTER(ctypes.c_int64)),
        ("scales", c_void_p),
        ("zero_points", c_void_p),
        ("tensor_scale", c_void_p),
    ]


class MemobjError(Exception):
    pass


def call(name: str, *arguments: object) -> None:
    if getattr(library, name)(*arguments):
        raise MemobjError(library.mo_last_error().decode())


def create(name: str, *arguments: object) -> c_void_p:
    """Calls a function whose first parameter takes the new object."""
    out = c_void_p()
    call(name, byref(out), *arguments)
    return out


def dims(values: Sequence[int]) -> ctypes.Array[ctypes.c_int64]:
    return (ctypes.c_int64 * len(values))(*values)


class Offer:
    """An export, which must be consumed."""

    def __init__(self, tensor: c_void_p, legacy: bool) -> None:
        self.capsule = pythonapi.PyCapsule_New(tensor, FRESH[legacy], None)

    def __dlpack__(self, **_: object) -> object:
        return self.capsule

    def __dlpack_device__(self) -> tuple[int, int]:
        return 1, 0


class Memory:
    def __init__(self, pointer: c_void_p) -> None:
        self._as_parameter_ = pointer

    def __del__(self) -> None:
        library.mo_memory_release(self)

    @property
    def size(self) -> int:
        return library.mo_desc_size(c_void_p(library.mo_memory_desc(self)))

    def derive(self, name: str, *arguments: object) -> "Memory":
        return type(self)(create(name, self, *arguments))

    def __str__(self) -> str:
        text = ctypes.create_string_buffer(1 << 16)
        call("mo_memory_format", self, text, c_size_t(len(text)), None, None)
        return text.value.decode()

    def offer(self, flags: int = 0, legacy: bool = False) -> Offer:
        return Offer(create("mo_memory_to_dlpack" + "_legacy" * legacy, self, flags), legacy)

    @classmethod
    def take(cls, array: "Offer", legacy: bool = False) -> "Memory":
        capsule = py_object(array.__dlpack__(max_version=None if legacy else (1, 1)))
        tensor = c_void_p(pythonapi.PyCapsule_GetPointer(capsule, FRESH[legacy]))
        memory = cls(create("mo_memory_from_dlpack" + "_legacy" * legacy, tensor, 0))
        pythonapi.PyCapsule_SetName(capsule, USED[legacy])
        return memory

    @classmethod
    def from_file(cls, text: str, path: os.PathLike[str], offset: int, flags: int = 0) -> "Memory":
        desc = create("mo_desc_parse", text.encode())
        try:
            read_only = 0x100000
            name = os.fsencode(path)
            return cls(
                create("mo_memory_from_file", desc, name, c_uint64(offset), read_only, flags)
            )
        finally:
            library.mo_desc_release(desc)

    @classmethod
    def borrow(cls, text: str, address: int, device: c_void_p | None = None) -> "Memory":
        desc = create("mo_desc_parse", text.encode())
        buffer = Buffer(address, library.mo_desc_size(desc))
        try:
            return cls(create("mo_memory_wrap", desc, device, byref(buffer), 0))
        finally:
            library.mo_desc_release(desc)


def reorder(dst: Memory, src: Memory, stream: c_void_p | None = None) -> None:
    call("mo_reorder", dst, src, None, stream)


def quant(rule: int, group: Sequence[int], *objects: Memory | None, flags: int = 0) -> Quant:
    """The objects are the scales, and then any zero points and tensor scale."""
    pointers = [memory._as_parameter_ if memory else None for memory in objects]
    result = Quant(ctypes.sizeof(Quant), flags, rule, dims(group), *pointers)
    result.objects = objects
    return result


def quantize(dst: Memory, src: Memory, how: Quant) -> None:
    call("mo_quantize", dst, src, byref(how), None)


def dequantize(dst: Memory, src: Memory, how: Quant) -> None:
    call("mo_dequantize", dst, src, byref(how), None)
