"""Quantisation with a scale for each group, as separate tensors or as one scaled Memory."""

import warnings
from collections.abc import Iterable, Sequence
from typing import Any, Literal, NamedTuple, get_args

from . import _core
from ._core import Desc, Memory
from ._memory import as_memory, describe_plain

Rule = Literal["given", "absmax", "minmax", "mx", "mx_ceil", "nvfp4", "full_range"]
SCALE_TYPES = {"mx": "e8m0", "mx_ceil": "e8m0", "nvfp4": "f8_e4m3"}


class Quantized(NamedTuple):
    """A quantised tensor's parts. At run time each may be anything that wrap takes.

    Wherever a tensor is taken, this stands for its dequantised values. `wrap` makes it one Memory.
    """

    values: Memory
    scales: Memory
    group: tuple[int, ...]
    zero_points: Memory | None = None
    tensor_scale: Memory | None = None

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:
        return _core.wrap(self).numpy(dtype, copy)


def names_a_type(wanted: object) -> bool:
    return isinstance(wanted, str | Desc | type) or type(wanted).__name__.lower().endswith("dtype")


def given_or_made(wanted: object, shape: Sequence[int], source: Memory) -> Memory:
    if not names_a_type(wanted):
        return as_memory(wanted)
    return _core.create(describe_plain(wanted, shape), source.device, False)


def read_group(group: int | Sequence[int], shape: Sequence[int]) -> tuple[int, ...]:
    sizes = tuple(group) if isinstance(group, Iterable) else (*[1] * (len(shape) - 1), group)
    if len(sizes) != len(shape) or any(size is None or size < 1 and size != -1 for size in sizes):
        raise ValueError(
            f"the group {sizes} must have a size above 0, or -1 for all, for each dim of {shape}"
        )
    return tuple(
        max(dim, 1) if size == -1 else size for size, dim in zip(sizes, shape, strict=True)
    )


def number_rule(rule: Rule) -> int:
    if rule not in get_args(Rule):
        raise ValueError(f"the rule {rule!r} is none of {', '.join(get_args(Rule))}")
    return get_args(Rule).index(rule)


def loses_negatives(source: Memory, result: Quantized) -> bool:
    """An unsigned type holds negative values only through zero points or negative scales."""
    return (
        _core.find_type(result.values.dtype)[1]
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

    A size of -1 is the whole dim, so group=-1 gives a scale for each row.

    dst, scales and zero_points are each an existing tensor, or what to make: a descriptor, or only
    a type, as in Memory.to. What the rule writes is made if it is left out.
    """
    number = number_rule(rule)
    if rule == "given" and (scales is None or names_a_type(scales)):
        raise ValueError("the rule 'given' needs scales that exist")
    if rule != "minmax" and names_a_type(zero_points):
        raise ValueError("only the rule 'minmax' computes zero points")
    source = as_memory(src)
    if source.is_scaled:
        source = source.to("f32")
    sizes = read_group(group, source.shape)
    counts = [-(-dim // size) for dim, size in zip(source.shape, sizes, strict=True)]
    values = given_or_made(dst, source.shape, source)
    if zero_points is None and rule == "minmax":
        zero_points = values.dtype
    keeps_tensor_scale = rule == "nvfp4" and tensor_scale is not None
    if tensor_scale is None and rule == "nvfp4":
        tensor_scale = _core.create("f32:1", source.device, False)
    result = Quantized(
        values,
        given_or_made(SCALE_TYPES.get(rule, "f32") if scales is None else scales, counts, source),
        sizes,
        None if zero_points is None else given_or_made(zero_points, counts, source),
        None if tensor_scale is None else as_memory(tensor_scale),
    )
    parts = result.scales, result.zero_points, result.tensor_scale
    _core.scale(values, source, (*parts, sizes, number, saturate, keeps_tensor_scale), True)
    if loses_negatives(source, result):
        warnings.warn(
            f"the source has negative values, which become 0 in {values.dtype}; "
            "pass rule='minmax', which adds zero points, or use a signed type",
            RuntimeWarning,
            stacklevel=2,
        )
    return result


def dequantize(
    quantized: Quantized | Memory, dst: object = "f32", *, saturate: bool = False
) -> Memory:
    """(values - zero_points) * scales, into dst, which is as in quantize."""
    if not isinstance(quantized, Memory | tuple | list):
        raise TypeError(f"dequantize takes a Quantized or a scaled Memory, not {type(quantized)}")
    parts = quantized.parts if isinstance(quantized, Memory) else quantized
    values, scales, group, zero_points, tensor_scale = parts
    source = as_memory(values)
    result = given_or_made(dst, source.shape, source)
    sizes = read_group(group, source.shape)
    _core.scale(
        result, source, (scales, zero_points, tensor_scale, sizes, 0, saturate, False), False
    )
    return result


def with_scales(
    codes: object,
    scales: object,
    group: int | Sequence[int],
    *,
    zero_points: object = None,
    tensor_scale: object = None,
    rule: Rule = "given",
    saturate: bool = False,
) -> Memory:
    """One scaled Memory on these tensors, with no copy. Writing it quantises by the rule."""
    values = as_memory(codes)
    sizes = read_group(group, values.shape)
    scheme = scales, zero_points, tensor_scale, sizes, number_rule(rule), saturate, False
    return _core.with_scales(values, scheme)


def zeros_scaled(
    desc: str | Desc,
    group: int | Sequence[int],
    *,
    rule: Rule = "absmax",
    scales: object = None,
    zero_points: object = None,
    saturate: bool = False,
    device: object = None,
) -> Memory:
    """A new scaled Memory whose codes desc describes. scales and zero_points name their types."""
    codes = Desc(desc)
    sizes = read_group(group, codes.shape)
    if isinstance(group, Sequence):
        # A whole dim stays one group as it grows. The last dim is a row, whose length is kept.
        outer = zip(group[:-1], sizes, strict=False)
        sizes = (*(2**63 - 1 if given == -1 else size for given, size in outer), *sizes[-1:])
    return _core.create_scaled(
        codes,
        sizes,
        number_rule(rule),
        SCALE_TYPES.get(rule, "f32") if scales is None else scales,
        codes.dtype if zero_points is None and rule == "minmax" else zero_points,
        saturate,
        device,
    )


def repack(memory: Memory, desc: Desc, device: str | None) -> Memory:
    """A copy of a scaled Memory whose codes have another layout."""
    codes, scheme = _core.take_apart(memory)
    copies = (each.to(device=device) if isinstance(each, Memory) else each for each in scheme)
    return _core.with_scales(codes.to(desc, device=device), tuple(copies))
