"""Quantisation with a scale for each group, into objects that are given or made here."""

import warnings
from collections.abc import Iterable, Sequence
from typing import Literal, NamedTuple, get_args

from . import _core
from ._core import Desc, Memory

Rule = Literal["given", "absmax", "minmax", "mx", "mx_ceil", "nvfp4"]
SCALE_TYPES = {"mx": "e8m0", "mx_ceil": "e8m0", "nvfp4": "f8_e4m3"}


class Quantized(NamedTuple):
    """All that dequantize needs. To make one yourself, pass anything that wrap takes."""

    values: Memory
    scales: Memory
    group: tuple[int, ...]
    zero_points: Memory | None = None
    tensor_scale: Memory | None = None


def as_memory(source: object) -> Memory:
    return source if isinstance(source, Memory) else _core.wrap(source)


def given_or_made(wanted: object, shape: Sequence[int], source: Memory) -> Memory:
    if not isinstance(wanted, str | Desc):
        return as_memory(wanted)
    like = f"f32:{'x'.join(map(str, shape)) or 'scalar'}"
    return _core.empty(_core.describe_like(wanted, like), source.device)


def read_group(group: int | Sequence[int], shape: Sequence[int]) -> tuple[int, ...]:
    sizes = tuple(group) if isinstance(group, Iterable) else (*[1] * (len(shape) - 1), group)
    if len(sizes) != len(shape) or min(sizes, default=1) < 1:
        raise ValueError(f"the group {sizes} must have a size above 0 for each dim of {shape}")
    return sizes


def loses_negatives(source: Memory, result: Quantized) -> bool:
    """An unsigned type holds negative values only through zero points or negative scales."""
    return (
        _core.is_unsigned(result.values.dtype)
        and result.zero_points is None
        and _core.has_negatives(source)
        and not _core.has_negatives(result.scales)
    )


def quantize(
    src: object,
    dst: object,
    group: int | Sequence[int],
    *,
    rule: Rule = "absmax",
    scales: object = None,
    zero_points: object = None,
    tensor_scale: object = None,
    saturate: bool = False,
) -> Quantized:
    """Quantises src, with one scale for each group; a single size is along the last dim.

    dst, scales and zero_points are each an existing tensor, or what to make: a descriptor, or only
    a type, as in Memory.to. What the rule writes is made if it is left out.
    """
    if rule not in get_args(Rule):
        raise ValueError(f"the rule {rule!r} is none of {', '.join(get_args(Rule))}")
    if rule == "given" and isinstance(scales, str | Desc | None):
        raise ValueError("the rule 'given' needs scales that exist")
    if rule != "minmax" and isinstance(zero_points, str | Desc):
        raise ValueError("only the rule 'minmax' computes zero points")
    source = as_memory(src)
    sizes = read_group(group, source.shape)
    counts = [-(-dim // size) for dim, size in zip(source.shape, sizes, strict=True)]
    values = given_or_made(dst, source.shape, source)
    if zero_points is None and rule == "minmax":
        zero_points = values.dtype
    keeps_tensor_scale = rule == "nvfp4" and tensor_scale is not None
    if tensor_scale is None and rule == "nvfp4":
        tensor_scale = _core.empty("f32:1", source.device)
    result = Quantized(
        values,
        given_or_made(SCALE_TYPES.get(rule, "f32") if scales is None else scales, counts, source),
        sizes,
        None if zero_points is None else given_or_made(zero_points, counts, source),
        None if tensor_scale is None else as_memory(tensor_scale),
    )
    _core.scale(
        values,
        source,
        result.scales,
        result.zero_points,
        result.tensor_scale,
        sizes,
        get_args(Rule).index(rule),
        saturate,
        keeps_tensor_scale,
    )
    if loses_negatives(source, result):
        warnings.warn(
            f"the source has negative values, which become 0 in {values.dtype}; "
            "pass rule='minmax', which adds zero points, or use a signed type",
            RuntimeWarning,
            stacklevel=2,
        )
    return result


def dequantize(quantized: Quantized, dst: object = "f32", *, saturate: bool = False) -> Memory:
    """(values - zero_points) * scales, into dst, which is as in quantize."""
    values, scales, group, zero_points, tensor_scale = quantized
    source = as_memory(values)
    result = given_or_made(dst, source.shape, source)
    _core.scale(
        result,
        source,
        scales,
        zero_points,
        tensor_scale,
        read_group(group, source.shape),
        -1,
        saturate,
        False,
    )
    return result
