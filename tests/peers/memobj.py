"""The library through ctypes, for the checks and timings against Python's tensor libraries."""

import ctypes
import os
from ctypes import byref, c_char_p, c_size_t, c_void_p
from typing import Self

library = ctypes.CDLL(os.path.join(os.environ["BUILD"], "lib/.libs/libmemobj.so"))
library.mo_last_error.restype = c_char_p
library.mo_desc_size.restype = c_size_t


class Buffer(ctypes.Structure):
    _fields_ = [
        ("handle", c_void_p),
        ("capacity", c_size_t),
        ("release", c_void_p),
        ("context", c_void_p),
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


class Memory:
    def __init__(self, pointer: c_void_p) -> None:
        self._as_parameter_ = pointer

    def __del__(self) -> None:
        library.mo_memory_release(self)

    @classmethod
    def borrow(cls, text: str, address: int) -> Self:
        desc = create("mo_desc_parse", text.encode())
        buffer = Buffer(address, library.mo_desc_size(desc))
        try:
            return cls(create("mo_memory_wrap", desc, None, byref(buffer), 0))
        finally:
            library.mo_desc_release(desc)


def reorder(dst: Memory, src: Memory) -> None:
    call("mo_reorder", dst, src, None, None)
