"""ggml's own block types, through ctypes."""

import ctypes
import os
from ctypes import c_int64, c_void_p

# Its number for each, and a block's elements and bytes.
TYPES = {
    "q4_0": (2, 32, 18),
    "q4_1": (3, 32, 20),
    "q5_0": (6, 32, 22),
    "q5_1": (7, 32, 24),
    "q8_0": (8, 32, 34),
    "mxfp4": (39, 32, 17),
    "iq4_nl": (20, 32, 18),
    "iq4_xs": (23, 256, 136),
    "q2_k": (10, 256, 84),
    "q3_k": (11, 256, 110),
    "q4_k": (12, 256, 144),
    "q5_k": (13, 256, 176),
    "q6_k": (14, 256, 210),
}
WRITABLE = list(TYPES)[:6]
SEARCHED = list(TYPES)[-3:]
# conda-forge's build has no AVX2 and so fuses nothing, which makes it the reference.
REFERENCE = os.path.join(os.environ["PEERS"], "../llama")
VECTOR = os.path.join(os.environ["PEERS"], "../ggml/build/bin")


def size_of(name: str, elements: int) -> int:
    return elements // TYPES[name][1] * TYPES[name][2]


class Ggml:
    """Takes the addresses of `count` elements."""

    def __init__(self, folder: str = REFERENCE + "/lib") -> None:
        self.base = ctypes.CDLL(os.path.join(folder, "libggml-base.so"))
        self.base.ggml_version.restype = ctypes.c_char_p
        self.version = self.base.ggml_version().decode()

    def quantize(self, name: str, blocks: int, values: int, count: int) -> None:
        sizes = c_int64(0), c_int64(1), c_int64(count)
        self.base.ggml_quantize_chunk(
            TYPES[name][0], c_void_p(values), c_void_p(blocks), *sizes, None
        )

    def dequantize(self, name: str, values: int, blocks: int, count: int) -> None:
        function = getattr(self.base, "dequantize_row_" + name.replace("_k", "_K"))
        function(c_void_p(blocks), c_void_p(values), c_int64(count))

    def count_tensors(self, path: os.PathLike[str]) -> int:
        """-1 if ggml's own reader refuses the file."""

        class Options(ctypes.Structure):
            _fields_ = [("no_alloc", ctypes.c_bool), ("context", c_void_p)]

        self.base.gguf_init_from_file.restype = c_void_p
        context = c_void_p()
        options = Options(False, ctypes.addressof(context))
        file = c_void_p(self.base.gguf_init_from_file(os.fsencode(path), options))
        count = self.base.gguf_get_n_tensors(file) if file else -1
        self.base.gguf_free(file)
        self.base.ggml_free(context)
        return count
