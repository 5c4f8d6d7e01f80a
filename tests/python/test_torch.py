"""memobj.torch beside safetensors.torch, and the manual's examples."""

import json
import os
import re
import struct
import subprocess
import sys
from pathlib import Path

import memobj
import memobj.torch
import pytest
import safetensors.torch
import torch
from support import run_python


def bits(tensors):
    return {
        name: (each.dtype, each.shape, each.contiguous().reshape(-1).view(torch.uint8).tolist())
        for name, each in tensors.items()
    }


def lies_in(tensor, path):
    for line in Path("/proc/self/maps").read_text().splitlines():
        start, end = (int(each, 16) for each in line.split()[0].split("-"))
        if start <= tensor.data_ptr() < end:
            return line.endswith(str(path))


@pytest.fixture
def tensors():
    raw = torch.arange(96, dtype=torch.uint8).reshape(3, 32)
    kinds = {str(dtype): raw.clone().view(dtype) for dtype in safetensors.torch._SIZE}
    return kinds | {"torch.bool": raw > 9, "scalar": torch.tensor(2.0), "none": torch.ones(0, 3)}


def test_each_reads_what_the_other_writes(tensors, tmp_path):
    path = tmp_path / "model.bin"
    safetensors.torch.save_file(tensors, path)
    loaded = memobj.torch.load_file(path)
    assert bits(loaded) == bits(tensors)
    assert all(lies_in(each, path) for each in loaded.values() if each.numel())
    loaded["scalar"] += 1
    assert memobj.torch.load_file(filename=str(path), device="cpu")["scalar"] == 2
    assert not lies_in(memobj.torch.load_file(path, backend="pread")["scalar"], path)
    memobj.torch.save_file(loaded, path, metadata={"format": "pt"})
    assert bits(safetensors.torch.load_file(path)) == bits(tensors | {"scalar": torch.tensor(3.0)})
    with safetensors.safe_open(path, "pt") as file:
        assert file.metadata() == {"format": "pt"}


def test_a_misaligned_file_is_not_copied(tmp_path):
    path = tmp_path / "a.safetensors"
    header = json.dumps({"a": {"dtype": "F32", "shape": [2], "data_offsets": [0, 8]}}).ljust(81)
    path.write_bytes(struct.pack("<Q81s2f", 81, header.encode(), 1, 2))
    tensor = memobj.torch.load_file(path)["a"]
    assert lies_in(tensor, path) and (tensor * 2).tolist() == [2, 4]


def test_a_module_with_shared_and_strided_parameters(tmp_path):
    layer = torch.nn.Linear(3, 2)
    odd = {"tied": layer.weight, "turned": layer.weight.T, "conjugate": torch.tensor([1j]).conj()}
    memobj.torch.save_file(dict(layer.named_parameters()) | odd, tmp_path / "a.gguf")
    loaded = memobj.torch.load_file(tmp_path / "a.gguf")
    assert all(torch.equal(loaded[name], value) for name, value in odd.items())
    assert memobj.wrap(layer.weight).address == layer.weight.data_ptr()
    with pytest.raises(Exception, match="the tensor 'w'"):
        memobj.torch.save_file({"w": torch.ones(1, device="meta")}, tmp_path / "a.gguf")


def test_types_devices_and_quantised_models(tmp_path):
    weight, folder = torch.randn(128, 256), tmp_path / "model"
    memobj.save(folder, {"up.weight": weight, "ids": torch.arange(3)}, max_shard_size=1000)
    (folder / "config.json").write_text("{}")
    halves = memobj.torch.load_file(folder, dtype=torch.bfloat16)
    assert (
        torch.equal(halves["up.weight"], weight.bfloat16()) and halves["ids"].dtype == torch.int64
    )
    assert memobj.torch.load_file(folder, torch.device("meta"))["ids"].is_meta
    pytest.raises(ValueError, memobj.torch.load_file, folder, dtype=torch.int8).match("float")
    memobj.convert(folder, tmp_path / "q", scheme="fp8-channel")
    stored = memobj.torch.load_file(tmp_path / "q", dtype=torch.float16)
    assert stored["up.weight"].dtype == torch.float8_e4m3fn
    values = stored["up.weight"].float() * stored["up.weight_scale"]
    got = memobj.torch.load_file(tmp_path / "q", dequantize=True)
    assert set(got) == {"up.weight", "ids"} and torch.equal(got["up.weight"], values)
    blocks = memobj.wrap(weight).to("q4_0")
    memobj.save(tmp_path / "a.gguf", {"q": blocks, "p": memobj.wrap(weight).to("BA16a64b")})
    got = memobj.torch.load_file(tmp_path / "a.gguf")
    assert memobj.compare(got["q"], blocks) and torch.equal(got["p"], weight)


def test_pytorchs_dtypes_and_devices_are_names():
    memory = memobj.zeros((2, 3), torch.bfloat16, torch.device("cpu"))
    assert memory.to(torch.float8_e4m3fn).dtype == "f8_e4m3"
    assert memory.to(torch.device("cpu")).astype(torch.int16).dtype == "s16"
    assert memobj.quantize(memory, torch.int8, -1, scales=torch.half).scales.dtype == "f16"
    assert memobj.empty(torch.Size([2]), torch.bool).shape == (2,)


def test_a_data_loader_that_spawns():
    rows = [memobj.wrap(torch.full((2,), float(i))) for i in range(3)]
    loader = torch.utils.data.DataLoader(
        rows, collate_fn=list, num_workers=1, multiprocessing_context="spawn"
    )
    assert [batch[0][0] for batch in loader] == [0, 1, 2]


def test_the_manuals_examples_run_and_have_right_types(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    page = Path(os.environ["SOURCE"], "docs/python.md").read_text()
    examples = re.findall(r"```python\n(.*?)```\s*```text\n(.*?)```", page, re.S)
    assert len(examples) == page.count("```python") > 0
    for number, (code, output) in enumerate(examples):
        assert run_python(code, MEMOBJ_CHECK="1") == output
        (tmp_path / f"example{number}.py").write_text(code)
    subprocess.run([sys.executable, "-m", "mypy", "--strict", "."], check=True)


def test_scales_of_any_convention_keep_their_type(tmp_path):
    stored = {"l.weight": torch.ones(2, 2).char(), "l.SCB": torch.full((2,), 1e-9)}
    memobj.torch.save_file(stored | {"l.bias": torch.ones(2)}, tmp_path / "a")
    with pytest.warns(UserWarning, match="'l.weight' is quantised"):
        loaded = memobj.torch.load_file(tmp_path / "a", dtype=torch.half, dequantize=True)
    assert bits(loaded) == bits(stored | {"l.bias": torch.ones(2).half()})
