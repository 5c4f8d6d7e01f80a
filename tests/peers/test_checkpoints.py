"""Quantised checkpoints, written for transformers and read from their makers' own code."""

import json
import os
import re
import shlex
import subprocess
from pathlib import Path

import numpy as np
import pytest
import tiny_llama
import torch
import transformers
from compressed_tensors.compressors import ModelCompressor
from compressed_tensors.quantization import QuantizationConfig, apply_quantization_config
from compressed_tensors.quantization.utils import calculate_qparams, generate_gparam
from huggingface_hub import snapshot_download
from safetensors.torch import load_file, save_file
from transformers.integrations.mxfp4 import convert_moe_packed_tensors

from weights import TOOL, tool

SCHEMES = {
    "int4-g128": 0.16,
    "int8-channel": 0.04,
    "fp8-channel": 0.03,
    "fp8-block": 0.03,
    "mxfp4": 0.14,
    "nvfp4": 0.11,
}
TOKENS = torch.tensor([[101, 1996, 4248, 2829, 4419, 14523, 2058, 1996, 13971, 3899, 102]])


def values_of(path, dtype="f32"):
    tool("convert", path, output := path.parent / "values.safetensors", "--type", dtype)
    return load_file(output)


def load_and_unpack(loader, folder):
    """compressed-tensors unpacks a model's weights when it first runs."""
    model, report = loader.from_pretrained(folder, output_loading_info=True)
    assert not report["missing_keys"] and not report["mismatched_keys"], report
    assert not [key for key in report["unexpected_keys"] if "weight" in key], report
    with torch.no_grad():
        return model, model(TOKENS % model.config.vocab_size)[0].float()


@pytest.fixture(scope="module")
def real_model(tmp_path_factory):
    patterns = ["config.json", "model.safetensors", "vocab.txt"]
    source = snapshot_download("sentence-transformers/all-MiniLM-L6-v2", allow_patterns=patterns)
    tool("convert", source, folder := tmp_path_factory.mktemp("real") / "model", "--type", "bf16")
    return folder


@pytest.mark.parametrize("scheme", SCHEMES)
def test_transformers_loads_each_scheme(real_model, tmp_path, scheme):
    folder = tmp_path / "quantised"
    tool("convert", real_model, folder, "--scheme", scheme, "--max-shard-size", "10MB")
    assert (folder / "vocab.txt").read_bytes() == (real_model / "vocab.txt").read_bytes()
    model, output = load_and_unpack(transformers.AutoModel, folder)
    ours, original = values_of(folder, "bf16"), load_file(real_model / "model.safetensors")
    for name, weight in model.state_dict().items():
        if name.endswith(".weight"):
            assert torch.equal(weight, ours[name]), name
            is_taken = weight.dim() == 2 and "embeddings" not in name
            error = (weight.double() - original[name]).norm() / original[name].double().norm()
            assert (0 < error < SCHEMES[scheme]) if is_taken else error == 0, (name, error)
    _, expected = load_and_unpack(transformers.AutoModel, real_model)
    assert torch.cosine_similarity(output.flatten(), expected.flatten(), 0) > 0.9


def calibrate(module):
    """Sets the scales and zero points from the weights' extremes."""
    arguments, weight = module.quantization_scheme.weights, module.weight.data
    rows, columns = module.weight_scale.shape if module.weight_scale.dim() == 2 else (1, 1)
    tall, wide = arguments.block_structure or (len(weight) // rows, weight.shape[1] // columns)
    padded = torch.zeros(rows * tall, columns * wide, dtype=weight.dtype)
    padded[: len(weight), : weight.shape[1]] = weight
    groups, divisor = padded.view(rows, tall, columns, wide), None
    if hasattr(module, "weight_global_scale"):
        divisor = module.weight_global_scale.data = generate_gparam(weight.min(), weight.max())
    scales, zeros = calculate_qparams(groups.amin((1, 3)), groups.amax((1, 3)), arguments, divisor)
    module.weight_scale.data.copy_(scales.view_as(module.weight_scale))
    if hasattr(module, "weight_zero_point"):
        module.weight_zero_point.data.copy_(zeros.view_as(module.weight_zero_point))


FP4 = {"num_bits": 4, "type": "float"}
THEIR_SCHEMES = [
    ("pack-quantized", {"num_bits": 4, "group_size": 64}),
    ("pack-quantized", {"num_bits": 4, "group_size": 32, "symmetric": False}),
    ("pack-quantized", {"num_bits": 4, "strategy": "tensor", "symmetric": False}),
    ("pack-quantized", {"num_bits": 8, "strategy": "channel", "symmetric": False}),
    ("pack-quantized", {"num_bits": 8, "strategy": "channel"}),
    ("int-quantized", {"strategy": "channel"}),
    ("int-quantized", {"strategy": "channel", "symmetric": False}),
    ("float-quantized", {"type": "float", "strategy": "tensor"}),
    ("float-quantized", {"type": "float", "strategy": "channel"}),
    ("float-quantized", {"type": "float", "strategy": "block", "block_structure": [128, 64]}),
    ("mxfp8-quantized", {"type": "float", "group_size": 32, "scale_dtype": "torch.uint8"}),
    ("mxfp4-pack-quantized", FP4 | {"group_size": 32, "scale_dtype": "torch.uint8"}),
    ("nvfp4-pack-quantized", FP4 | {"group_size": 16, "strategy": "tensor_group"}),
]


@pytest.mark.parametrize(("packing", "weights"), THEIR_SCHEMES)
def test_we_read_what_compressed_tensors_writes(tmp_path, packing, weights):
    torch.manual_seed(1)
    sizes = {"hidden_size": 192, "intermediate_size": 320, "head_dim": 30, "vocab_size": 50}
    shape = transformers.LlamaConfig(num_hidden_layers=1, num_attention_heads=32, **sizes)
    shape.num_key_value_heads = 1  # That gives matrices of 30 rows, which is no whole word.
    model, folder = transformers.LlamaForCausalLM(shape).bfloat16(), tmp_path / "theirs"
    groups = {"only": {"targets": ["Linear"], "weights": weights, "format": packing}}
    apply_quantization_config(model, QuantizationConfig(config_groups=groups, ignore=["lm_head"]))
    for module in model.modules():
        if hasattr(module, "weight_scale"):
            calibrate(module)
    compressor = ModelCompressor.from_pretrained_model(model, quantization_format=packing)
    compressor.compress_model(model)
    model.save_pretrained(folder)
    compressor.update_config(folder)
    assert tool("list", folder).count("scaled in groups") == 7
    compressor.decompress_model(model)
    # We multiply by the inverse of NVFP4's global scale, which can tip the rounding to bf16.
    tolerance = 2**-7 if packing.startswith("nvfp4") else 0
    tool("convert", folder, plain := tmp_path / "plain", "--type", "bf16")
    for name, weight in transformers.AutoModelForCausalLM.from_pretrained(plain).named_parameters():
        torch.testing.assert_close(weight, model.get_parameter(name), rtol=tolerance, atol=0)


def write_checkpoint(folder, tensors, config):
    folder.mkdir()
    save_file({name: t.contiguous() for name, t in tensors.items()}, folder / "model.safetensors")
    (folder / "config.json").write_text(json.dumps({"quantization_config": config}))
    return folder


def pack(codes, bits, order=None):
    """Packs the last dim into words, from the lowest bits up."""
    fields = codes.numpy().astype(np.uint32).reshape(len(codes), -1, 32 // bits)
    fields = fields[..., order] if order else fields
    words = (fields << np.arange(0, 32, bits, dtype=np.uint32)).sum(-1, dtype=np.uint32)
    return torch.from_numpy(words.view(np.int32))


@pytest.mark.parametrize("group", [32, 128, -1])
@pytest.mark.parametrize(
    ("kind", "bits"), [("gptq", 4), ("gptq", 8), ("gptq_v2", 4), ("gptq_v2", 8), ("gemm", 4)]
)
def test_gptq_and_awq_are_read(tmp_path, kind, bits, group):
    torch.manual_seed(2)
    index = torch.arange(160, dtype=torch.int32) // (160 if group < 0 else group)
    codes = torch.randint(1 << bits, (160, 24))
    zeros = torch.randint(1 << bits, (int(index[-1]) + 1, 24))
    tensors = {"a.scales": torch.rand(zeros.shape).half()}
    config = {"bits": bits, "group_size": group}
    if kind == "gemm":
        order = [0, 2, 4, 6, 1, 3, 5, 7]
        tensors |= {"a.qweight": pack(codes, 4, order), "a.qzeros": pack(zeros, 4, order)}
        config |= {"quant_method": "awq", "version": "GEMM", "zero_point": True}
    else:
        stored = (zeros - int(kind == "gptq")) % (1 << bits)
        tensors |= {"a.qweight": pack(codes.T, bits).T, "a.qzeros": pack(stored, bits)}
        tensors["a.g_idx"] = index
        config |= {"quant_method": "gptq", "checkpoint_format": kind}
    expected = ((codes - zeros[index]) * tensors["a.scales"][index].float()).T
    folder = write_checkpoint(tmp_path / "in", tensors, config)
    assert torch.equal(values_of(folder)["a.weight"], expected)
    # The config goes along with a copy, and a scaled object opens again from any layout.
    (tmp_path / "apart").mkdir()
    for name, options in ("a.gguf", []), ("b.safetensors", ["--layout", "BA16a64b2a"]):
        tool("convert", folder, tmp_path / "apart" / name, *options)
        assert torch.equal(values_of(tmp_path / "apart" / name)["a.weight"], expected)
    if kind == "gptq" and group == 32:
        tensors["a.g_idx"] = index.flip(0)
        folder = write_checkpoint(tmp_path / "ordered", tensors, config | {"desc_act": True})
        command = [TOOL, "convert", folder, tmp_path / "out", "--type", "f16"]
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        assert done.returncode == 1 and "activation order" in done.stderr


def test_deepseeks_blocks_are_read(tmp_path):
    codes, scales = (torch.randn(200, 300) * 99).to(torch.float8_e4m3fn), torch.rand(2, 3)
    tensors = {"a.weight": codes, "a.weight_scale_inv": scales}
    config = {"quant_method": "fp8", "weight_block_size": [128, 128]}
    expected = codes.float() * torch.kron(scales, torch.ones(128, 128))[:200, :300]
    values = values_of(write_checkpoint(tmp_path / "in", tensors, config))
    torch.testing.assert_close(values, {"a.weight": expected}, rtol=0, atol=0, equal_nan=True)


def test_nvidias_nvfp4_is_read(tmp_path):
    from torchao.prototype.mx_formats.nvfp4_tensor import NVFP4Tensor

    theirs = NVFP4Tensor.to_nvfp4(torch.randn(24, 96), per_tensor_scale=torch.tensor(0.0017))
    tensors = {"a.weight": theirs.qdata, "a.weight_scale": theirs.scale}
    tensors |= {"a.weight_scale_2": theirs.per_tensor_scale, "a.input_scale": torch.tensor(1.0)}
    values = values_of(write_checkpoint(tmp_path / "in", tensors, {"quant_method": "modelopt"}))
    torch.testing.assert_close(
        values, {"a.weight": theirs.dequantize(torch.float32)}, rtol=0, atol=0
    )


@pytest.mark.parametrize("separator", "_.")
def test_gpt_oss_is_read(tmp_path, separator):
    blocks = torch.randint(256, (3, 10, 2, 16), dtype=torch.uint8)
    scales = torch.randint(110, 135, (3, 10, 2), dtype=torch.uint8)
    tensors = {f"up{separator}blocks": blocks, f"up{separator}scales": scales}
    values = values_of(
        write_checkpoint(tmp_path / "in", tensors, {"quant_method": "mxfp4"}), "bf16"
    )
    assert torch.equal(values["up"], convert_moe_packed_tensors(blocks, scales).transpose(1, 2))


def test_the_manuals_commands_run(tmp_path):
    sizes = {"hidden_size": 256, "intermediate_size": 512, "vocab_size": 512}
    shape = transformers.LlamaConfig(num_hidden_layers=2, num_attention_heads=4, **sizes)
    transformers.LlamaForCausalLM(shape).bfloat16().save_pretrained(tmp_path / "model")
    tiny_llama.write(tmp_path / "model.gguf")
    manual = Path(os.environ["SOURCE"], "docs/checkpoints.md").read_text()
    for line in re.findall(r"(?m)^    memobj (.*)", manual):
        command = [TOOL, *shlex.split(line, comments=True)]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, check=False)
        assert done.returncode == line.startswith("diff"), done.stderr
    for name in "model-int4", "model-bf16", "model-mlp", "sharded":
        load_and_unpack(transformers.AutoModelForCausalLM, tmp_path / name)
