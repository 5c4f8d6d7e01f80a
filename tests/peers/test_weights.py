"""Weights files against safetensors, gguf, llama.cpp and NumPy, both ways."""

import itertools
import os
import subprocess

import ggml
import gguf
import huggingface_hub
import numpy as np
import pytest
import safetensors
import safetensors.torch
import tiny_llama
import torch
from memobj import Memory

from weights import bytes_of, listing, load, save, tool


def torch_bytes(tensor):
    return tensor.contiguous().view(-1).view(torch.uint8).numpy().tobytes()


def assert_same_as_safetensors(path, theirs):
    ours, entries = load(path), {entry["name"]: entry for entry in listing(path)["tensors"]}
    assert ours.keys() == theirs.keys()
    for name, tensor in theirs.items():
        assert bytes_of(ours[name]) == torch_bytes(tensor), name
        assert entries[name]["dims"] == list(tensor.shape), name


@pytest.mark.parametrize("model", ["timm/resnet18.a1_in1k", "google-t5/t5-small"])
def test_real_models_read_as_through_safetensors(model, tmp_path):
    path = huggingface_hub.hf_hub_download(model, "model.safetensors")
    theirs = safetensors.torch.load_file(path)
    assert_same_as_safetensors(path, theirs)
    tool("convert", path, tmp_path / "half.safetensors", "--type", "bf16")
    for name, tensor in safetensors.torch.load_file(tmp_path / "half.safetensors").items():
        expected = theirs[name].bfloat16() if theirs[name].is_floating_point() else theirs[name]
        assert torch.equal(tensor, expected), name


def torch_tensors():
    names = "bool uint8 int8 int16 uint16 int32 uint32 int64 uint64 float16 bfloat16 float32 "
    names += "float64 complex64 float8_e4m3fn float8_e5m2 float8_e8m0fnu "
    names += "float8_e4m3fnuz float8_e5m2fnuz"
    values = torch.arange(1, 16).view(3, 5)
    tensors = {name: values.to(getattr(torch, name)) for name in names.split()}
    return tensors | {"\u5c42\n": torch.tensor(2.5), "": torch.zeros(0, 3)}


def test_safetensors_both_ways(tmp_path):
    theirs, first, second = torch_tensors(), tmp_path / "a.safetensors", tmp_path / "b.safetensors"
    safetensors.torch.save_file(theirs, first, {"format": "pt"})
    assert_same_as_safetensors(first, theirs)
    tool("convert", first, second, "--match", "float32", "--layout", "aB4b")
    with safetensors.safe_open(second, "pt") as ours:
        assert ours.metadata()["format"] == "pt"
        assert ours.metadata()["memobj.desc.float32"] == "f32:3x5:aB4b"
        packed = torch.nn.functional.pad(theirs.pop("float32"), (0, 3))
        assert torch_bytes(ours.get_tensor("float32")).startswith(torch_bytes(packed))
        for name, tensor in theirs.items():
            read = ours.get_tensor(name)
            assert (read.dtype, read.shape) == (tensor.dtype, tensor.shape)
            assert torch_bytes(read) == torch_bytes(tensor)


def test_four_bit_floats_in_safetensors(tmp_path):
    pairs = torch.arange(6, dtype=torch.uint8).view(2, 3).view(torch.float4_e2m1fn_x2)
    path = tmp_path / "a.safetensors"
    safetensors.torch.save_file({"x": pairs}, path)
    assert listing(path)["tensors"][0]["descriptor"] == "f4_e2m1:2x6"
    save(path, load(path))
    assert torch_bytes(safetensors.torch.load_file(path)["x"]) == bytes(range(6))


def test_a_sharded_model(tmp_path):
    theirs = {f"layer.{i}": torch.full((40, 10), float(i)) for i in range(7)}
    huggingface_hub.save_torch_state_dict(theirs, tmp_path, max_shard_size=4000)
    assert len(list(tmp_path.iterdir())) > 3
    assert_same_as_safetensors(tmp_path / "model.safetensors.index.json", theirs)


NUMPY_TYPES = ["?", "i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "f2", "f4", "f8", "c8", "c16"]


def test_npy_both_ways_byte_for_byte(tmp_path):
    first, second = tmp_path / "a.npy", tmp_path / "b.npy"
    shapes = itertools.cycle([(), (7,), (3, 40), (0, 2), (2, 3, 4, 5), (1000, 1)])
    for dtype, order in itertools.product(NUMPY_TYPES, "CFF"):
        shape = next(shapes)
        array = np.arange(int(np.prod(shape))).reshape(shape).astype(dtype, order)
        np.save(first, array)
        tool("convert", first, second)
        assert first.read_bytes() == second.read_bytes()
        save(second, load(first))
        np.save(first, array.copy("C"))
        assert first.read_bytes() == second.read_bytes()
    with first.open("wb") as file:
        np.lib.format.write_array(file, np.arange(3.0), version=(3, 0))
    assert str(load(first)["a"]) == "[0. 1. 2.]"


def llama(program, *arguments):
    command = [os.path.join(ggml.REFERENCE, "bin", program), *arguments]
    # Its threads spin, and crawl on a busy machine.
    env = os.environ | {"OMP_THREAD_LIMIT": "1"}
    done = subprocess.run(
        command, stdin=subprocess.DEVNULL, capture_output=True, check=False, env=env
    )
    assert done.returncode == 0, done.stderr.decode(errors="replace")[-2000:]
    return done.stdout


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    path = tmp_path_factory.mktemp("llama") / "f16.gguf"
    tiny_llama.write(path)
    return path


def generate(path):
    # llama-completion prints from a thread that it does not wait for, and loses its last words.
    text = llama("llama-simple", "-m", path, "-n", "8", "hello")
    assert text.partition(b"hello")[2].strip(), "nothing follows the prompt"
    return text


def metadata_of(path):
    fields = gguf.GGUFReader(path).fields
    return {key: field.contents() for key, field in fields.items() if not key.startswith("GGUF.")}


def assert_same_as_gguf(path, whole):
    ours, entries = load(path, "mo_weights_get_bytes"), listing(path)["tensors"]
    for entry, tensor in zip(entries, gguf.GGUFReader(whole).tensors, strict=True):
        assert (entry["name"], entry["stored_type"]) == (tensor.name, tensor.tensor_type.name)
        assert entry["dims"] == tensor.shape.tolist()[::-1]
        assert bytes_of(ours[tensor.name]) == tensor.data.tobytes()


@pytest.mark.parametrize("recipe", ["Q4_K_M", "Q3_K_M", "Q5_1", "IQ4_XS", "TQ2_0"])
def test_what_llama_quantize_writes(model, recipe, tmp_path):
    quantized, copy, floats = (tmp_path / name for name in ("q.gguf", "c.gguf", "f.safetensors"))
    llama("llama-quantize", model, quantized, recipe, "1")
    assert_same_as_gguf(quantized, quantized)
    assert listing(quantized)["metadata"] == pytest.approx(metadata_of(quantized))
    tool("convert", quantized, copy)
    assert_same_as_gguf(quantized, copy)
    assert metadata_of(copy) == metadata_of(quantized)
    assert generate(copy) == generate(quantized)
    if recipe != "TQ2_0":
        tool("convert", quantized, floats, "--type", "f32")
        ours = safetensors.torch.load_file(floats)
        for tensor in gguf.GGUFReader(quantized).tensors:
            theirs = gguf.dequantize(tensor.data, tensor.tensor_type)
            np.testing.assert_array_equal(ours[tensor.name], theirs)


def test_a_converted_gguf_runs_in_llama_cpp(model, tmp_path):
    ours, theirs, between = (tmp_path / name for name in ("a.gguf", "b.gguf", "c.safetensors"))
    llama("llama-quantize", "--pure", model, theirs, "Q4_0", "1")
    tool("convert", model, between)
    tool("convert", between, ours, "--type", "q4_0")
    tool("diff", ours, theirs)
    assert generate(ours) == generate(theirs)


def test_llama_cpps_tools_take_what_we_write(model, tmp_path):
    tool("convert", model, tmp_path / "ours.gguf")
    llama("llama-gguf-split", "--split-max-tensors", "8", tmp_path / "ours.gguf", tmp_path / "part")
    assert generate(tmp_path / "part-00001-of-00003.gguf") == generate(model)


def test_a_split_gguf(model, tmp_path):
    llama("llama-gguf-split", "--split-max-tensors", "8", model, tmp_path / "part")
    first = tmp_path / "part-00001-of-00003.gguf"
    assert_same_as_gguf(first, model)
    tool("convert", first, tmp_path / "whole.gguf")
    assert generate(tmp_path / "whole.gguf") == generate(model)


def test_gguf_opens_whatever_we_save(tmp_path):
    path, data = tmp_path / "a.gguf", np.zeros(4096, np.uint8)
    texts = ["f32:scalar", "f32:0x3", "f32:3x0", "u8:5", "f16:1x1x1x1x2", "s4:3x5:BA16a64b2a"]
    texts += ["f8_e4m3:4", "mxfp4:2x32", "bf16:3x2:ba"]
    save(path, {text: Memory.borrow(text, data.ctypes.data) for text in texts})
    assert [tensor.name for tensor in gguf.GGUFReader(path).tensors] == texts
    assert ggml.Ggml().count_tensors(path) == len(texts)
    assert load(path).keys() == set(texts)
