"""examples/decoder on distilgpt2, beside the same model written in PyTorch."""

import os
import subprocess

import numpy as np
import pytest
import torch
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file
from torch.nn import functional

# "The quick brown fox jumps over the lazy dog." twice, which is a page and a part of one.
PREFIX = [464, 2068, 7586, 21831, 18045, 625, 262, 16931, 3290, 13] * 2
ENDINGS = [[464, 2068], [1375, 531, 326], [198]]
LENGTH = 36


@pytest.fixture(scope="module")
def checkpoint():
    return hf_hub_download("distilbert/distilgpt2", "model.safetensors")


def rounded_to_s8(values, dim, group):
    groups = values.unflatten(dim, (-1, group))
    scales = groups.abs().amax(dim + 1, keepdim=True) / 127
    return ((groups / scales).round() * scales).flatten(dim, dim + 1)


def forward(weights, tokens, quantises):
    def narrow(values, dim, group):
        return rounded_to_s8(values, dim, group) if quantises else values

    def get(name):
        return weights[f"transformer.{name}"]

    def norm(x, name):
        return functional.layer_norm(x, x.shape[-1:], get(f"{name}.weight"), get(f"{name}.bias"))

    def linear(x, name):
        return x @ narrow(get(f"{name}.weight"), 0, 32) + get(f"{name}.bias")

    table = narrow(get("wte.weight"), 1, 32)
    x = table[tokens] + get("wpe.weight")[: tokens.shape[1]]
    for layer in (f"h.{i}" for i in range(6)):
        query, key, value = linear(norm(x, f"{layer}.ln_1"), f"{layer}.attn.c_attn").chunk(3, -1)
        parts = (query, narrow(key, 2, 64), narrow(value, 2, 64))
        heads = [part.unflatten(2, (-1, 64)).transpose(1, 2) for part in parts]
        seen = functional.scaled_dot_product_attention(*heads, is_causal=True)
        x = x + linear(seen.transpose(1, 2).flatten(2), f"{layer}.attn.c_proj")
        hidden = linear(norm(x, f"{layer}.ln_2"), f"{layer}.mlp.c_fc")
        x = x + linear(functional.gelu(hidden, approximate="tanh"), f"{layer}.mlp.c_proj")
    return norm(x, "ln_f") @ table.T


def run_decoder(*arguments, **variables):
    program = os.path.join(os.environ["BUILD"], "examples/decoder/decoder")
    words = [
        ",".join(map(str, word)) if isinstance(word, list) else str(word) for word in arguments
    ]
    return subprocess.run(
        [program, *words], capture_output=True, text=True, env=os.environ | variables, check=False
    )


def test_the_logits_are_pytorchs(checkpoint, tmp_path):
    packed, saved = tmp_path / "packed.gguf", tmp_path / "logits.npy"
    first = run_decoder("--logits", saved, checkpoint, packed, LENGTH, PREFIX, *ENDINGS)
    assert first.returncode == 0 and "packed" in first.stderr, first.stderr
    texts = [[int(word) for word in line.split(",")] for line in first.stdout.split()]
    tokens, logits = torch.tensor(texts), torch.from_numpy(np.load(saved))
    weights = load_file(checkpoint)

    # With the same rounding, only a value on the edge between two codes can differ.
    alike = forward(weights, tokens[:, :-1], quantises=True)
    assert (logits - alike[:, -1]).abs().max() < 0.1
    for text, ending, rows in zip(texts, ENDINGS, alike, strict=True):
        given = len(PREFIX + ending)
        assert len(text) == LENGTH and text[:given] == PREFIX + ending
        assert all(rows[at - 1].max() - rows[at - 1, text[at]] < 0.1 for at in range(given, LENGTH))

    exact = forward(weights, tokens[:, :-1], quantises=False)[:, -1].log_softmax(-1)
    assert (exact.exp() * (exact - logits.log_softmax(-1))).sum(-1).max() < 0.02

    # A later run needs no checkpoint, and the checker finds no mistake in it.
    again = run_decoder("absent", packed, 24, PREFIX, *ENDINGS, MEMOBJ_CHECK="strict")
    assert (again.returncode, again.stderr) == (0, "")
    assert again.stdout.split() == [",".join(map(str, text[:24])) for text in texts]

    refused = run_decoder("absent", packed, 4, [1], [50257])
    assert refused.returncode == 1 and "is 50257, which is outside" in refused.stderr
