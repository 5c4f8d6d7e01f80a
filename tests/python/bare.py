"""What works with neither NumPy nor YAJL. The argument says whether it has the latter."""

import array
import sys

import memobj

memory = memobj.wrap(array.array("f", [1, 2, 3])).to("f16:A8a")
memobj.save("m.gguf", {"m": memory})
assert list(memobj.load("m.gguf")["m"]) == [1, 2, 3] and "numpy" not in sys.modules
try:
    memobj.save("m.safetensors", {"m": memory})
    assert sys.argv[1] == "1"
except NotImplementedError as error:
    assert sys.argv[1] == "0" and "libyajl-dev" in str(error)
