"""Converting a whole model, as `memobj convert` does."""

import os
import warnings
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple

from . import _core
from ._core import Desc
from ._metadata import decode, encode
from ._saving import read_size, require_parent
from ._weights import Path, Weights

SCHEMES = tuple(_core.SCHEMES)
PRESETS = tuple(_core.PRESETS)


class Change(NamedTuple):
    """A new type or layout for the tensors whose names match a shell pattern.

    With a scheme, a pattern alone chooses the matrices that the scheme takes.
    """

    match: str | None = None
    dtype: object = None
    layout: str | None = None


class Conversion(NamedTuple):
    """The models' sizes in bytes, what each changed tensor became, and any losses or surprises."""

    input_size: int
    output_size: int
    changed: dict[str, Desc]
    notes: list[str]


def as_tuple(texts: str | Iterable[str]) -> tuple[str, ...]:
    return (texts,) if isinstance(texts, str) else tuple(texts)


def find_edits(weights: Weights) -> tuple[dict[str, Any], list[str]]:
    """What has been set in `weights.metadata`, and the keys that have been deleted from it."""
    if "metadata" not in vars(weights):
        return {}, []
    stored, now = decode(_core.list_metadata(weights._open_file())), weights.metadata
    # Values are compared as text, since they may be arrays or NaN.
    edited = {
        key: now[key] for key in now if key not in stored or repr(now[key]) != repr(stored[key])
    }
    return edited, [key for key in stored if key not in now]


def convert(
    src: Path | Weights,
    dst: Path,
    *,
    scheme: str | None = None,
    preset: str | None = None,
    dtype: object = None,
    changes: Iterable[Change] = (),
    only: str | Iterable[str] = (),
    metadata: Mapping[str, Any] | None = None,
    unset: str | Iterable[str] = (),
    max_shard_size: int | str | None = None,
    dry_run: bool = False,
    progress: Callable[[int, int], object] | None = None,
) -> Conversion:
    """Writes a model in another format, or quantised by one of SCHEMES or PRESETS.

    dtype is for all floats, and later changes override earlier ones. metadata is added to that of
    src. progress gets the bytes written and their total. Each note is also a UserWarning.
    """
    require_parent(dst)
    weights = src if isinstance(src, Weights) else Weights(src)
    rules = [Change(dtype=dtype)] if dtype is not None else []
    rules += [changes] if isinstance(changes, Change) else changes
    if not all(isinstance(rule, Change) for rule in rules):
        raise TypeError("changes must be a list of memobj.Change")
    edited, removed = find_edits(weights)
    metadata = edited | dict(metadata or {})
    for_gguf = os.fsdecode(dst).lower().endswith(".gguf")
    # The input's metadata gives a plain number the type that its key has there.
    known = weights.metadata | dict(metadata) if metadata else {}
    changed: dict[str, Desc] = {}
    notes: list[str] = []
    sizes = _core.convert(
        os.fsencode(dst),
        weights._open_file(),
        scheme,
        preset,
        tuple(rules),
        as_tuple(only),
        encode(known, for_gguf, keys=metadata),
        (*as_tuple(unset), *(key for key in removed if key not in metadata)),
        read_size(max_shard_size),
        dry_run,
        notes.append,
        changed.__setitem__,
        progress,
    )
    for note in notes:
        warnings.warn(note, stacklevel=2)
    return Conversion(*sizes, changed, notes)
