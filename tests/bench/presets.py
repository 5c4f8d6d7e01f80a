"""Presets beside llama-quantize, on two threads each: time, size and perplexity.

The arguments may name a GGUF of f16 or bf16 to use in place of distilgpt2.
"""

import os
import sys
import tempfile
from functools import partial
from pathlib import Path

import real_gguf
from timing import judge, race

from weights import tool

CHUNKS = 30


def compare(source: Path, ours: Path, theirs: Path, preset: str) -> list[float]:
    times = race(
        [
            partial(tool, "convert", source, ours, "--preset", preset, "--threads", "2"),
            partial(real_gguf.run_llama, "llama-quantize", source, theirs, preset, "2"),
        ],
        3,
    )
    sizes = [path.stat().st_size / 1e6 for path in (ours, theirs)]
    scores = [real_gguf.perplexity(path, CHUNKS) for path in (ours, theirs)]
    pairs = [[us / 1e6 for us in times], sizes, scores]
    print("".join(f"{a:9.2f}{b:9.2f}" for a, b in pairs), preset, flush=True)
    return [a / b for a, b in pairs]


with tempfile.TemporaryDirectory(dir=os.environ["BUILD"]) as folder:
    source, ours, theirs = (Path(folder, f"{name}.gguf") for name in ("source", "ours", "theirs"))
    if sys.argv[1:]:
        source = Path(sys.argv[1])
    else:
        real_gguf.write(source)
    before = real_gguf.perplexity(source, CHUNKS)
    print(f"\npresets, ours and llama-quantize's; unquantised, the perplexity is {before:.2f}")
    print(f"{'seconds':>18}{'MB':>18}{'perplexity':>18}")
    names = ("q4_k_m", "q5_k_m", "q6_k", "q4_0", "q8_0")
    rows = [compare(source, ours, theirs, name) for name in names]
    times, sizes, scores = zip(*rows, strict=True)
    judge("most of its time, for K-quants", max(times[:3]), 0.25, at_least=False)
    judge("most of its time, for q4_0 and q8_0", max(times[3:]), 0.25, at_least=False)
    judge("most of its size", max(sizes), 1.03, at_least=False)
    judge("most of its perplexity", max(scores), 1.01, at_least=False)
