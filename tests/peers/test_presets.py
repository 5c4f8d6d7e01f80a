"""Presets beside llama-quantize."""

import gguf
import pytest
import real_gguf
import tiny_llama
from test_weights import generate

from weights import tool

PRESETS = ["q4_k_m", "q5_k_m", "q6_k", "q4_0", "q8_0"]


def types_in(path):
    reader = gguf.GGUFReader(path)
    types = {tensor.name: tensor.tensor_type for tensor in reader.tensors}
    return types | {"file type": reader.fields["general.file_type"].contents()}


def quantise_both_ways(source, preset):
    ours, theirs = source.with_stem("ours"), source.with_stem("theirs")
    tool("convert", source, ours, "--preset", preset)
    real_gguf.run_llama("llama-quantize", source, theirs, preset)
    return ours, theirs


@pytest.mark.parametrize("width", [256, 96])
@pytest.mark.parametrize("preset", PRESETS)
def test_a_preset_has_llama_quantizes_types_and_runs(tmp_path, preset, width):
    tiny_llama.write(source := tmp_path / "model.gguf", width, layers=9)
    ours, theirs = quantise_both_ways(source, preset)
    assert types_in(ours) == types_in(theirs)
    generate(ours)


def test_llama_cpp_runs_our_shards(tmp_path):
    tiny_llama.write(source := tmp_path / "model.gguf")
    tool("convert", source, tmp_path / "q.gguf", "--preset", "q4_k_m", "--max-shard-size", "300kB")
    first, *others = sorted(tmp_path.glob("q-*.gguf"))
    assert others
    generate(first)
    real_gguf.run_llama("llama-gguf-split", "--merge", first, tmp_path / "merged.gguf")
    tool("diff", first, tmp_path / "merged.gguf")


def test_a_real_model_is_as_good_as_llama_quantizes(tmp_path):
    real_gguf.write(source := tmp_path / "model.gguf")
    ours, theirs = quantise_both_ways(source, "q4_k_m")
    assert ours.stat().st_size == pytest.approx(theirs.stat().st_size, rel=0.03)
    assert real_gguf.perplexity(ours, 8) < 1.03 * real_gguf.perplexity(theirs, 8)
