"""Copying the rows that a vector of indices picks."""

import array

from . import _core
from ._core import Memory
from ._memory import as_memory, describe_plain
from ._quant import names_a_type


def read_indices(indices: object) -> Memory:
    if not isinstance(indices, list | tuple | range):
        return as_memory(indices)
    if any(isinstance(index, bool) for index in indices):
        raise TypeError("the indices must be integers, and not a mask of bools")
    return as_memory(array.array("q", indices))


def gather(
    src: object,
    indices: object,
    axis: int = 0,
    *,
    dst: object = None,
    skip_negative: bool = False,
    saturate: bool = False,
) -> Memory:
    """dst[.., i, ..] = src[.., indices[i], ..], converting as it goes.

    dst is an existing tensor, or the type or descriptor of a new one. By default that has the type
    of src, or f32 if src is scaled. With skip_negative, a negative index leaves its row as it was,
    which in a new tensor is zero.
    """
    source, picks = as_memory(src), read_indices(indices)
    if dst is None or names_a_type(dst):
        if picks.ndim != 1:
            raise ValueError(f"the indices must be a vector, not of the shape {picks.shape}")
        if not -source.ndim <= axis < source.ndim:
            raise ValueError(f"the shape {source.shape} has no axis {axis}")
        shape = list(source.shape)
        shape[axis] = len(picks)
        own = "f32" if source.is_scaled else source.dtype
        desc = describe_plain(own if dst is None else dst, shape)
        dst = _core.create(desc, source.device, skip_negative)
    result = as_memory(dst)
    _core.move_rows(result, source, picks, axis, False, saturate, skip_negative)
    return result


def scatter(
    dst: object,
    indices: object,
    src: object,
    axis: int = 0,
    *,
    skip_negative: bool = False,
    saturate: bool = False,
) -> None:
    """dst[.., indices[i], ..] = src[.., i, ..], converting as it goes. The last duplicate wins."""
    _core.move_rows(dst, src, read_indices(indices), axis, True, saturate, skip_negative)
