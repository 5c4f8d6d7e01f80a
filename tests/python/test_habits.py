"""What people expect of any Python package."""

import copy
import ctypes
import gc
import multiprocessing
import os
import pickle
import re
import subprocess
import sys
import weakref
from pathlib import Path

import memobj
import memobj._names
import ml_dtypes
import numpy as np
import pytest
from support import counting, run_python, same


def samples():
    plain = memobj.wrap(counting(4, 32))
    nibbles = memobj.wrap(counting(3, 3, dtype="u1")).to("u4")
    return [
        plain,
        plain[::-1, 1::3],
        plain[0].broadcast_to(2, 32),
        plain.to("bf16:BA16a3b:pad=1+2,0+1:fill=7"),
        plain.to("q8_0"),
        nibbles,
        nibbles[:1],
        memobj.zeros("c64:0x3"),
        memobj.wrap(np.float64(2.5)),
        memobj.wrap(b"abc"),
        memobj.wrap(memobj.quantize(plain, "u4:ba", 8, rule="minmax")),
        memobj.wrap(memobj.quantize(plain, "f4_e2m1", 16, rule="nvfp4")),
    ]


COPIERS = [copy.copy, copy.deepcopy, memobj.Memory.copy] + [
    lambda value, protocol=protocol: pickle.loads(pickle.dumps(value, protocol))
    for protocol in range(pickle.HIGHEST_PROTOCOL + 1)
]


@pytest.mark.parametrize("copier", COPIERS)
def test_a_copy_has_the_values_layout_and_label_in_bytes_of_its_own(copier):
    for memory in samples():
        memory.label = "é"
        other = copier(memory)
        kept = "dtype", "shape", "is_scaled", "label"
        assert [getattr(other, name) for name in kept] == [getattr(memory, name) for name in kept]
        assert (other.desc.blocks, other.desc.halo) == (memory.desc.blocks, memory.desc.halo)
        assert other.tolist() == memory.tolist() and not other.readonly
        assert other.address != memory.address or not memory.nbytes
        other.verify_padding()


def test_protocol_5_sends_the_buffer_out_of_band():
    memory, buffers = memobj.wrap(counting(64, 64)).to("bf16:aB8b"), []
    data = pickle.dumps(memory, 5, buffer_callback=buffers.append)
    other = pickle.loads(data, buffers=buffers)
    assert len(data) < 200 and (other.address, other.desc) == (memory.address, memory.desc)


def test_a_scaled_pickle_keeps_its_rule():
    other = pickle.loads(pickle.dumps(memobj.zeros_scaled("s8:1x2", -1)))
    other[:] = np.float32([254, 2])
    assert other.parts.scales.tolist() == [[2]]


def test_the_other_types_are_pickled_and_copied(tmp_path):
    values, path = counting(2, 4), tmp_path / "a.gguf"
    memobj.save(path, {"a": values}, {"n": 3})
    for copier in COPIERS[:2] + COPIERS[-2:]:
        for value in (
            memobj.Desc("f32:2x3:ba"),
            memobj.compare(values, values + 1),
            memobj.losses(values * 1e9, "f16"),
            memobj.measure_error(values, values + 1),
            memobj.Change("*", "f16"),
            memobj.convert(path, tmp_path / "b.gguf", dtype="f16"),
        ):
            assert copier(value) == value and type(copier(value)) is type(value)
        quantized = memobj.quantize(values, "s8", 2)
        assert memobj.compare(copier(quantized), quantized)
        weights = memobj.load(path, writable=True)
        weights["a"][0, 0], weights.metadata["n"] = 9, 4
        other = copier(weights)
        weights["a"][0, 1] = 9
        assert other["a"].tolist()[0] == [9, 1, 2, 3] and other.metadata["n"] == 4
        assert copier(memobj.load(path))["a"].readonly
    with memobj.Writer(tmp_path / "c.gguf") as writer:
        pytest.raises(TypeError, pickle.dumps, writer).match("unfinished")


def test_a_pool_that_spawns_takes_and_gives_memory():
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        result = pool.apply(memobj.quantize, (memobj.wrap(np.float32([127, 4])), "s8", 2))
    assert result.values.tolist() == [127, 4]


def test_weak_references(tmp_path):
    memobj.save(tmp_path / "a.gguf", {})
    for make in memobj.zeros, memobj.Desc, lambda _: memobj.load(tmp_path / "a.gguf"):
        value, calls = make("f32:2"), []
        reference = weakref.ref(value, calls.append)
        assert reference() is value
        del value
        assert calls == [reference] and reference() is None


class Bytes(bytearray):
    pass


class Array(np.ndarray):
    pass


@pytest.mark.parametrize("make", [lambda: Bytes(8), lambda: np.zeros(8, "u1").view(Array)])
def test_a_cycle_is_collected_once_nothing_outside_uses_the_bytes(make):
    for use in lambda m: None, lambda m: m[1:], memobj.wrap, memoryview, np.from_dlpack:
        source = make()
        memory = source.memory = memobj.wrap(source)
        source.views = [memory.reshape(2, 4).T, memory.view("u16:4")]
        reference, user = weakref.ref(source), use(memory)
        del source, memory
        gc.collect()
        assert (reference() is None) == (user is None)
        assert user is None or len(reference().views) == 2
        del user
        gc.collect()
        assert reference() is None or use is np.from_dlpack


def test_a_copy_of_a_wrapped_array_claims_no_reference_to_it():
    source = np.zeros(4, ">f4").view(Array)
    leases = [each for each in gc.get_referents(memobj.wrap(source)) if each is not memobj.Memory]
    assert not leases


def test_closing_weights_leaves_their_tensors(tmp_path):
    memobj.save(tmp_path / "a.gguf", {"a": counting(3)})
    with memobj.load(tmp_path / "a.gguf") as weights:
        tensor = weights["a"]
    assert tensor.tolist() == [0, 1, 2]
    pytest.raises(ValueError, weights.__getitem__, "a").match("closed")
    del tensor
    assert str(tmp_path) not in Path("/proc/self/maps").read_text()


@pytest.mark.parametrize("dtype", ["?", "i1", "u8", "f2", "f8", "c8", ml_dtypes.bfloat16])
@pytest.mark.parametrize("shape", [(), (0, 3), (2, 0), (2, 3, 4)])
def test_attributes_are_numpys(dtype, shape):
    array = counting(*shape, dtype=dtype)
    for theirs in array, array.T, array[..., ::-2] if shape else array:
        ours = memobj.wrap(theirs)
        assert (ours.ndim, ours.nbytes, ours.T.shape) == (
            theirs.ndim,
            theirs.nbytes,
            theirs.T.shape,
        )
        assert (ours.tobytes(), ours.T.tolist()) == (theirs.tobytes(), theirs.T.tolist())


def test_ctypes_takes_a_memory():
    memory, libc = memobj.zeros("u8:4"), ctypes.CDLL(None)
    for value, types in enumerate([None, [ctypes.c_void_p], [ctypes.POINTER(ctypes.c_uint8)]]):
        libc.memset.argtypes = types
        libc.memset(memory, value + 1, 2)
        assert memory.tolist() == [value + 1, value + 1, 0, 0]
    halves = memobj.zeros("bf16:1")
    ctypes.memmove(halves, b"\x80\x3f", 2)
    assert float(halves) == 1


def test_dtypes_stand_wherever_a_type_is_named():
    real = counting(2, 4)
    for dtype, name in [
        (np.float16, "f16"),
        (np.dtype("i2"), "s16"),
        (float, "f64"),
        (ml_dtypes.bfloat16, "bf16"),
    ]:
        made = [
            memobj.empty((2, 4), dtype),
            memobj.zeros(shape=[2, 4], dtype=dtype, device="cpu"),
            memobj.wrap(real).to(dtype),
            memobj.wrap(real).astype(dtype),
            memobj.gather(real, [1, 0], dst=dtype),
            memobj.dequantize(memobj.quantize(real, np.int8, -1, scales=np.float16), dtype),
        ]
        assert {str(each.desc) for each in made} == {str(memobj.Desc(f"{name}:2x4"))}
        assert not memobj.losses(real, dtype)
    assert memobj.empty(3, "bf16:A8a").nbytes == 16 and memobj.zeros((), "f32").tolist() == 0
    assert memobj.quantize(real, "s8", (-1, 2)).scales.shape == (1, 2)


@pytest.mark.parametrize("dtype", [">f4", ">i2", ">u8", ">c8", "int4", "uint4", "float4_e2m1fn"])
def test_arrays_that_need_a_copy_are_read_only(dtype):
    values = np.array([[0, 1, 2], [3, 4, 6], [1, 0, 2]]) * (1 if "u" in dtype else -1)
    array = values.astype(getattr(ml_dtypes, dtype, dtype)).T
    assert memobj.wrap(array).tolist() == values.T.tolist()
    pytest.raises(ValueError, memobj.reorder, array, array).match("read-only")


def test_astype_keeps_the_layout_and_to_drops_it():
    packed = memobj.wrap(counting(2, 5)).to("aB4b:pad=1+0,0+0:fill=7")
    assert packed.astype("bf16").desc == memobj.Desc("bf16:2x5:aB4b:pad=1+0,0+0:fill=7")
    assert packed.to("bf16").desc == memobj.Desc("bf16:2x5") and "drops" in packed.to.__doc__
    same(memobj.wrap(counting(4, 6))[::2, ::3].astype("s8"), [[0, 3], [12, 15]])
    assert packed.to("cpu").desc == packed.desc


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda m: m.to("bf61"), "'bf61' is no element type .did you mean 'bf16'"),
        (lambda m: m.to("flaot32:ba"), "'flaot32' is no element type"),
        (lambda m: m.to("bfloat"), "did you mean 'bfloat16'"),
        (lambda m: m.to("abc"), "layout"),
        (lambda m: m.to("q8_0:aB32b"), "memobj.split_blocks"),
        (lambda m: memobj.gather(m, [-1]), "skip_negative=True"),
        (lambda m: memobj.zeros((2, -1), "f32"), "negative"),
        (lambda m: memobj.save("a.gguf", {"w": m, "bias": [1]}), "the tensor 'bias'"),
        (lambda m: memobj.zeros_scaled("s8:2x4", 2).reshape(8), "parts.values"),
    ],
)
def test_messages_are_in_pythons_terms(call, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(Exception, match=message):
        call(memobj.zeros("f32:2x32"))
    assert not list(tmp_path.iterdir())


def test_every_c_name_that_is_translated_exists():
    headers = "".join(map(Path.read_text, Path(os.environ["SOURCE"], "include/memobj").glob("*.h")))
    assert set(memobj._names.PYTHON_NAMES) <= set(re.findall(r"\w+", headers))


def test_threads_follow_the_setting_and_the_environment():
    code = """
import os, memobj
before, count = len(os.listdir("/proc/self/task")), memobj.get_num_threads()
large = memobj.zeros("f32:2048x2048")
large.to("bf16")
started = len(os.listdir("/proc/self/task")) - before
memobj.set_num_threads(1)
print(count, started, memobj.get_num_threads(), large.to("f16")[5, 5])
"""
    assert run_python(code, OMP_NUM_THREADS="3,2") == "3 2 1 0.0\n"
    assert run_python(code, OMP_NUM_THREADS="3", MEMOBJ_NUM_THREADS="1") == "1 0 1 0.0\n"
    assert run_python(code, OMP_NUM_THREADS="x").split()[0] == str(len(os.sched_getaffinity(0)))
    pytest.raises(ValueError, memobj.set_num_threads, 0)


def test_the_tool(tmp_path):
    def tool(*words):
        command = [sys.executable, "-m", "memobj", *words]
        return subprocess.run(command, capture_output=True, text=True, cwd=tmp_path)

    memobj.save(tmp_path / "é.safetensors", {"w": counting(2, 32)})
    assert (
        tool("convert", "é.safetensors", "b.gguf", "--type", "f16", "--set", "a=b").returncode == 0
    )
    assert "f16" in tool("list", "b.gguf").stdout.lower()
    assert tool("--version").stdout == f"memobj {memobj.__version__}\n"
    assert (tool("nonsense").returncode, tool().returncode) == (2, 2)


def test_a_ctypes_array_outlives_the_garbage_that_wraps_it():
    """The collector would free its bytes, which the checker then reads."""
    code = """
import ctypes, gc, memobj
cycle = [memobj.wrap((ctypes.c_float * (1 << 23))(), readonly=True)]
cycle.append(cycle)
del cycle
gc.collect()
"""
    run_python(code, MEMOBJ_CHECK="1")
