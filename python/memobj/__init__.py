"""Tensor memory whose owner is always known and whose padding is always right."""

import atexit

from . import _core
from ._compare import Comparison, Losses, compare, losses
from ._core import Desc, Memory, __version__, empty, reorder, set_checker, wrap, zeros
from ._quant import Quantized, dequantize, quantize
from ._weights import Weights, load, save

__all__ = [
    "Comparison",
    "Desc",
    "Losses",
    "Memory",
    "Quantized",
    "Weights",
    "__version__",
    "compare",
    "dequantize",
    "empty",
    "load",
    "losses",
    "quantize",
    "reorder",
    "save",
    "set_checker",
    "wrap",
    "zeros",
]

atexit.register(_core.forget_on_mistake)
