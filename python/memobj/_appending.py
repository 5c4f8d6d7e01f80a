"""Memory.append."""

import os
import threading

from . import _core
from ._core import Memory


def require_scales_for(memory: Memory, axis: int, end: int) -> None:
    """New scales that no rule computes would be 1, and the rows would be rounded to integers."""
    _, (scales, _, _, group, rule, *_) = _core.take_apart(memory)
    is_given = rule == 0
    if is_given and end > scales.shape[axis] * group[axis]:
        raise ValueError(
            "these rows need new scales, and the Memory has only given ones; "
            "pass a rule such as 'absmax' to memobj.with_scales"
        )


def grow_and_store(memory: Memory, added: Memory, axis: int, in_place: bool) -> None:
    old = memory.shape
    if not -len(old) <= axis < len(old):
        raise IndexError(f"the shape {old} has no axis {axis}")
    axis %= len(old)
    others, is_one_row = old[:axis] + old[axis + 1 :], added.ndim < len(old)
    if others != (added.shape if is_one_row else added.shape[:axis] + added.shape[axis + 1 :]):
        raise ValueError(f"rows of {added.shape} do not continue {old} along axis {axis}")
    end = old[axis] + (1 if is_one_row else added.shape[axis])
    if memory.is_scaled:
        require_scales_for(memory, axis, end)
    memory.set_shape((*old[:axis], end, *old[axis + 1 :]), zero=False, in_place=in_place)
    try:
        memory[(*[slice(None)] * axis, old[axis] if is_one_row else slice(old[axis], end))] = added
    except BaseException:
        memory.set_shape(old, in_place=True)
        raise


# Appending takes two steps, so appends to one Memory take turns, on one of these locks.
APPENDING: list[threading.RLock] = []


def renew_locks() -> None:
    APPENDING[:] = [threading.RLock() for _ in range(61)]


renew_locks()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=renew_locks)


def append(memory: Memory, rows: object, axis: int = 0, *, in_place: bool = False) -> None:
    added = _core.wrap(rows)
    with APPENDING[id(memory) % len(APPENDING)]:
        grow_and_store(memory, added, axis, in_place)
