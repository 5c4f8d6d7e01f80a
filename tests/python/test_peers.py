"""The installed package, against PyTorch, safetensors, gguf and llama.cpp."""

import gc
import json
import os
import runpy
import subprocess
import sys
import weakref
from pathlib import Path

import memobj
import numpy as np
import pytest
import safetensors.numpy
import safetensors.torch
import torch
from support import counting, run_python, same
from torch._subclasses.fake_tensor import FakeTensorMode


def test_wrapping_pads_and_rebinding_leaves_views_alone():
    first, second = np.ones(8, "f4"), torch.full((8,), 2.0)
    memory = memobj.wrap(first, "f32:3:A8a")
    memory.label = "kept"
    view, gone = memory.view("f32:8"), weakref.ref(first)
    del first
    memory.rebind(second)
    assert second.tolist() == [2, 2, 2, 0, 0, 0, 0, 0] and memory.address == second.data_ptr()
    assert list(view) == [1, 1, 1, 0, 0, 0, 0, 0] and memory.label == "kept"
    del view
    assert gone() is None
    pytest.raises(ValueError, memory.rebind, b"\1" * 32).match(r"dirty at index \(3\)")
    pytest.raises(ValueError, memory.rebind, np.ones(16, "f4")[::2]).match("contiguous")
    assert memory[0] == 2
    resizable = bytearray(4)
    held = memobj.wrap(resizable)
    pytest.raises(BufferError, resizable.append, 0)
    assert held.ownership == "adopted"


def test_dlpack():
    array = counting(2, 3)
    memory = memobj.wrap(array)
    assert memory.__dlpack_device__() == (1, 0)
    assert (
        torch.from_dlpack(memory).data_ptr()
        == np.from_dlpack(memory).ctypes.data
        == array.ctypes.data
    )
    assert not np.shares_memory(np.from_dlpack(memory, copy=True, device="cpu"), array)
    assert "dltensor_versioned" in repr(memory.__dlpack__(max_version=(1, 0), dl_device=(1, 0)))
    assert memobj.wrap(memory.__dlpack__()).address == memory.address
    same(torch.from_dlpack(memory[::-1]), array[::-1])
    assert np.shares_memory(np.from_dlpack(memory[::-1]), array)
    frozen = memobj.wrap(array, readonly=True)
    torch.from_dlpack(frozen).zero_()
    assert array[1, 2] == 5 and not np.from_dlpack(frozen).flags.writeable
    assert torch.from_dlpack(memory.to("bf16")).dtype == torch.bfloat16
    pytest.raises(BufferError, frozen.__dlpack__, copy=False).match("read-only")
    pytest.raises(BufferError, memory.to("Ab4a").__dlpack__, copy=False).match("blocked")
    pytest.raises(BufferError, memory.__dlpack__, dl_device=(99, 0))
    pytest.raises(ValueError, memory.__dlpack__, stream=5)
    skewed = memobj.wrap(memoryview(b"." + array.tobytes())[1:], "f32:2x3")
    same(np.from_dlpack(skewed), array)


def test_comparing():
    other = counting(2, 3)
    other[1, 1] += 2
    assert tuple(memobj.compare(torch.arange(6).reshape(2, 3), other, atol=1)) == (1, 2, (1, 1))


def test_pytorchs_fp4_keeps_its_shape_in_a_file(tmp_path):
    codes = torch.arange(6, dtype=torch.uint8).reshape(2, 3)
    memobj.save(tmp_path / "a.safetensors", {"w": codes.view(torch.float4_e2m1fn_x2)})
    assert torch.equal(
        safetensors.torch.load_file(tmp_path / "a.safetensors")["w"].view(torch.uint8), codes
    )
    memobj.save(tmp_path / "a.safetensors", {"w": codes.view(torch.float4_e2m1fn_x2)[:, ::2]})
    assert bytes(memobj.load(tmp_path / "a.safetensors").get_bytes("w")) == bytes([0, 2, 3, 5])


def test_weights_files(tmp_path):
    path, arrays = tmp_path / "é.safetensors", {"a": counting(2, 3), "b": counting(4, dtype="i1")}
    memobj.save(path, arrays, {"note": "x"})
    np.testing.assert_equal(safetensors.numpy.load_file(path), arrays)
    safetensors.numpy.save_file(arrays, path, {"by": "them"})
    weights = memobj.load(path)
    tensor = weights["a"]
    assert set(weights) == {"a", "b"} and weights.metadata == {"by": "them"} and tensor.readonly
    assert weights.get("c") is None and weights.get_bytes("a").shape == (24,)
    memobj.load(path, writable=True)["a"].fill(9)
    metadata = {
        "n": 3,
        "big": -(2**40),
        "eps": np.float32(0.5),
        "on": True,
        "words": ["a", "\0é"],
        "ids": np.int16([1, 2]),
    }
    memobj.save(tmp_path / "m.gguf", weights, metadata)
    del weights
    same(np.asarray(tensor), arrays["a"])
    first = memobj.load(tmp_path / "m.gguf")
    assert first.metadata.items() >= (metadata | {"ids": [1, 2]}).items()
    memobj.save(tmp_path / "n.gguf", first, first.metadata)
    assert (tmp_path / "m.gguf").read_bytes() == (tmp_path / "n.gguf").read_bytes()
    pytest.raises(TypeError, memobj.save, path, {}, {"k": object()})


def test_safetensors_shows_numbers_in_metadata_as_their_text(tmp_path):
    path = tmp_path / "a.safetensors"
    metadata = {"rate": 0.1, "eps": np.float32(1e-5), "step": -3, "on": True, "ids": [1, 2]}
    memobj.save(path, {"a": counting(2)}, metadata)
    with safetensors.safe_open(path, "numpy") as file:
        theirs = file.metadata()
    assert theirs["rate"] == "0.1"
    assert {key: json.loads(theirs[key]) for key in metadata} == metadata | {"eps": 1e-5}
    assert memobj.load(path).metadata == metadata


def test_nothing_is_leaked(tmp_path):
    array = counting(4, 32)

    def work():
        memory = memobj.wrap(array)
        memory.__dlpack__(), memory.__dlpack__(max_version=(1, 0)), memoryview(memory), repr(memory)
        memobj.wrap(torch.from_dlpack(memory[1:, None]))[0] = 1
        memobj.dequantize(memobj.quantize(memory, "s8", 8)).to("bf16").numpy()
        memory.desc._repr_svg_(), memory.desc.halo, memobj.compare(memory, array)
        for bad in (
            lambda: memory.to("f32:1"),
            lambda: memory[9],
            lambda: memobj.wrap(array, "f32:999"),
        ):
            try:
                bad()
            except (ValueError, IndexError):
                pass

    def measure():
        for _ in range(300):
            work()
        gc.collect()
        sys._clear_type_cache()
        return sys.getallocatedblocks(), sys.getrefcount(array)

    (blocks, references), after = measure(), measure()
    assert after[0] - blocks < 100 and after[1] == references


def test_any_order_at_exit():
    run_python(
        """
import threading, numpy, torch, memobj
a = memobj.wrap(numpy.ones(100000))
cycle = [a, a[::2], torch.from_dlpack(a), a.__dlpack__(), memobj.wrap(torch.ones(3)), memoryview(a)]
cycle.append(cycle)
def work():
    while True:
        numpy.from_dlpack(memobj.wrap(numpy.ones(100000)).to("f32"))
threading.Thread(target=work, daemon=True).start()
"""
    )
    run_python(
        "import memobj, numpy; a = memobj.wrap(numpy.from_dlpack(memobj.zeros('f32:4')))[1:]",
        MEMOBJ_CHECK="1",
    )
    run_python("import memobj; memobj.set_checker(True, lambda text: 0); a = memobj.zeros('f32:4')")


def test_a_tensor_with_its_negative_bit_set():
    negated = torch.tensor([1 + 2j, 3 - 4j]).conj().imag
    pytest.raises(BufferError, memobj.wrap, negated).match("resolve_neg")
    pytest.raises(BufferError, memobj.reorder, negated, np.ones(2)).match("resolve_neg")
    assert list(memobj.wrap(negated.resolve_neg())) == [-2, 4]


def resized(size):
    tensor = torch.ones(100)[10:20]
    tensor.untyped_storage().resize_(size)
    return tensor


def fake():
    with FakeTensorMode():
        return torch.ones(100)[10:]


@pytest.mark.filterwarnings("ignore:Accessing the data pointer of FakeTensor")
@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: resized(0), "no data"),
        (lambda: resized(8), "shrunk to 8"),
        (lambda: resized(79), "shrunk to 79"),
        (fake, "no data"),
        (lambda: torch._efficientzerotensor(100)[10:], "no data"),
    ],
)
def test_a_tensor_that_lies_outside_its_storage(make, message):
    pytest.raises(BufferError, memobj.wrap, make()).match(message)


def test_a_tensor_that_just_fits_its_storage():
    assert list(memobj.wrap(resized(80))) == [1] * 10
    assert memobj.wrap(resized(0)[:0]).shape == (0,)
    assert memobj.wrap(torch.ones(3)[2:].expand(50, 4)).shape == (50, 4)


def test_pytorchs_asarray_reads_bytes_as_the_manual_warns():
    memory = memobj.wrap(counting(2, 3, dtype="i4"))
    assert torch.asarray(memory).dtype == torch.float32, "the manual's warning can go"
    assert torch.equal(torch.from_dlpack(memory), torch.arange(6, dtype=torch.int32).reshape(2, 3))


def test_pytorch_cannot_write_through_a_broadcast():
    parent = counting(3)
    torch.from_dlpack(memobj.wrap(parent).broadcast_to(2, 3))[0, 0] = 9
    assert parent[0] == 0


def generate(path):
    program = Path(os.environ["PEERS"], "../llama/bin/llama-simple")
    done = subprocess.run(
        [program, "-m", path, "-n", "8", "hello"],
        stdin=subprocess.DEVNULL,
        capture_output=True,
        env=os.environ | {"OMP_THREAD_LIMIT": "1"},  # Its threads spin on a busy machine.
    )
    assert done.returncode == 0, done.stderr.decode(errors="replace")[-2000:]
    assert done.stdout.partition(b"hello")[2].strip()
    return done.stdout


def test_llama_cpp_runs_a_model_whose_metadata_was_copied(tmp_path):
    first, second = tmp_path / "first.gguf", tmp_path / "second.gguf"
    runpy.run_path(os.environ["SOURCE"] + "/tests/peers/tiny_llama.py")["write"](first)
    model, expected = memobj.load(first), generate(first)
    for metadata in dict(model.metadata), json.loads(json.dumps(model.metadata)):
        memobj.save(second, model, metadata)
        assert second.read_bytes() == first.read_bytes()
    memobj.save(second, model, {**model.metadata, "llama.rope.freq_base": 10000.0})
    assert generate(second) == expected
    memobj.save(second, model, {**model.metadata, "llama.rope.freq_base": np.float64(10000)})
    pytest.raises(AssertionError, generate, second).match("wrong type f64")
