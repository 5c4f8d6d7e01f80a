"""Comparing tensors by value, with each other or with what another type would make of them."""

from typing import NamedTuple

from . import _core


class Comparison(NamedTuple):
    """How many elements are outside the tolerance, and the worst of them."""

    differing: int
    worst_error: float
    worst_index: tuple[int, ...]

    def __bool__(self) -> bool:
        """Whether they match, so that `assert compare(a, b)` means what it says."""
        return self.differing == 0


def compare(actual: object, expected: object, *, atol: float = 0, rtol: float = 0) -> Comparison:
    """Counts where |actual - expected| > atol + rtol * |expected|, in any types and layouts."""
    return Comparison(*_core.compare(actual, expected, atol, rtol))


class ErrorMeasures(NamedTuple):
    """How far a tensor is from the expected one."""

    relative_rms: float
    cosine: float
    worst_error: float
    worst_index: tuple[int, ...]


def measure_error(actual: object, expected: object) -> ErrorMeasures:
    """The norm of the difference over that of expected, their cosine, and the worst element."""
    return ErrorMeasures(*_core.measure_error(actual, expected))


class Losses(NamedTuple):
    """How many values a conversion would lose beyond rounding. No value is counted twice."""

    out_of_range: int
    infinities: int
    nans: int
    underflowed: int

    def __bool__(self) -> bool:
        """Whether anything is lost."""
        return any(self)


def losses(tensor: object, dtype: object) -> Losses:
    """Counts what converting to dtype, such as "f16", would lose. It converts nothing."""
    return Losses(*_core.count_losses(tensor, dtype))
