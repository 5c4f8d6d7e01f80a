"""Tensor memory whose owner is always known and whose padding is always right."""

import atexit
import importlib
from typing import TYPE_CHECKING

from . import _core, _threads
from ._compare import Comparison, ErrorMeasures, Losses, compare, losses, measure_error
from ._convert import PRESETS, SCHEMES, Change, Conversion, convert
from ._core import Desc, Memory, __version__, reorder, set_checker, split_blocks, wrap
from ._memory import empty, zeros
from ._quant import Quantized, dequantize, quantize, with_scales, zeros_scaled
from ._rows import gather, scatter
from ._saving import Writer, save
from ._threads import get_num_threads, set_num_threads
from ._weights import Opaque, Weights, load

__all__ = [
    "Change",
    "Comparison",
    "Conversion",
    "Desc",
    "ErrorMeasures",
    "Losses",
    "Memory",
    "Opaque",
    "PRESETS",
    "Quantized",
    "SCHEMES",
    "Weights",
    "Writer",
    "__version__",
    "compare",
    "convert",
    "dequantize",
    "empty",
    "gather",
    "get_num_threads",
    "load",
    "losses",
    "measure_error",
    "quantize",
    "reorder",
    "save",
    "scatter",
    "set_checker",
    "set_num_threads",
    "split_blocks",
    "with_scales",
    "wrap",
    "zeros",
    "zeros_scaled",
]

if TYPE_CHECKING:
    from . import torch as torch
else:

    def __getattr__(name: str) -> object:
        """Imports memobj.torch, and so PyTorch, only when it is first used."""
        if name != "torch":
            raise AttributeError(f"module 'memobj' has no attribute {name!r}")
        return importlib.import_module("memobj.torch")


set_num_threads(_threads.choose_default())
atexit.register(_core.forget_on_mistake)
