"""A program for the package of release 1.1, where it passes. Later releases never change it."""

import pathlib

import memobj
import numpy as np
import pytest

FILES = pathlib.Path(__file__).parent.parent / "abi" / "1.1" / "files"


@pytest.fixture
def matrix():
    return np.arange(12, dtype="f4").reshape(3, 4)


def test_descriptors():
    desc = memobj.Desc(text="u8:2x5:aB4b:pad=1+0,0+0:fill=7")
    assert (desc.dtype, desc.shape, desc.padded_shape) == ("u8", (2, 5), (3, 8))
    assert (desc.strides, desc.blocks, desc.halo) == ((8, 4), ((1, 4),), ((1, 0), (0, 0)))
    assert (desc.nbytes, desc.padding_nbytes, desc.offset((1, 4))) == (24, 14, 20)
    assert {desc: 1}[memobj.Desc(str(desc))] == 1
    assert desc._repr_svg_().startswith("<svg")
    assert int(memobj.__version__.split(".")[0]) == 1


def test_wrapping_shares_bytes(matrix):
    memory = memobj.wrap(source=matrix, desc=None, readonly=False, trust_padding=False)
    assert isinstance(memory, memobj.Memory)
    assert (memory.dtype, memory.shape, memory.device, len(memory)) == ("f32", (3, 4), "cpu", 3)
    assert (memory.ownership, memory.readonly) == ("adopted", False)
    assert memory.address == matrix.ctypes.data
    memory.label = "matrix"
    memory[1, 2] = 60
    assert (memory.label, matrix[1, 2]) == ("matrix", 60)
    memory.rebind(source=matrix + 1, readonly=True, trust_padding=False)
    assert memory.readonly and memory[1, 2] == 61


def test_padding():
    raw = bytearray(b"\xff" * 8)
    memory = memobj.wrap(raw, "u8:2x3:aB4b")
    memory.fill(5)
    assert raw == b"\5\5\5\0" * 2
    raw[3] = 1
    with pytest.raises(ValueError):
        memory.verify_padding()
    memory.zero_pad()
    memory.verify_padding()
    assert raw[3] == 0


def test_copies_and_conversions(matrix):
    packed = memobj.wrap(matrix).to(desc="bf16:aB8b", device="cpu", saturate=False)
    assert (str(packed.desc), packed.ownership) == ("bf16:3x4:aB8b", "owned")
    back = memobj.empty(desc="f64:3x4:ba", device="cpu")
    memobj.reorder(dst=back, src=packed, saturate=False)
    assert back.numpy().tolist() == matrix.tolist()
    large = memobj.wrap(np.array([1e6, -1e6], "f4"))
    assert list(large.to("f16", saturate=True)) == [65504, -65504]
    assert list(large.to("s8")) == [127, -128]
    assert list(memobj.zeros(desc="s4:3", device=None)) == [0, 0, 0]


def test_views(matrix):
    memory = memobj.wrap(matrix)
    for ours, theirs in [
        (memory[1:, ::-2], matrix[1:, ::-2]),
        (memory[..., None, 1], matrix[..., None, 1]),
        (memory.reshape(2, 6), matrix.reshape(2, 6)),
        (memory.permute((1, 0)), matrix.T),
        (memory[0].broadcast_to(2, 4), np.broadcast_to(matrix[0], (2, 4))),
        (memory.view(desc="u32:2", offset=8), matrix.view("u4")[0, 2:]),
    ]:
        assert np.shares_memory(np.asarray(ours), matrix)
        assert np.asarray(ours).tolist() == theirs.tolist()
    memory[0, 1:3] = np.array([-1, -2], "i1")
    assert [list(row) for row in memory][0] == [0, -1, -2, 3]


def test_exchange(matrix):
    memory = memobj.wrap(matrix)
    assert memory.__dlpack_device__() == (1, 0)
    assert np.shares_memory(np.from_dlpack(memory), matrix)
    assert memoryview(memory).tolist() == matrix.tolist()
    assert not np.shares_memory(memory.numpy(dtype="f4", copy=True), matrix)
    assert np.asarray(memory.to("bf16")).dtype.name == "bfloat16"
    assert np.asarray(memory.to("u4")).tolist() == matrix.tolist()


def test_comparing(matrix):
    other = matrix.copy()
    other[2, 1] += 0.5
    differing, worst_error, worst_index = result = memobj.compare(actual=other, expected=matrix)
    assert (differing, worst_error, worst_index) == (1, 0.5, (2, 1))
    assert not result and result == memobj.Comparison(1, 0.5, (2, 1))
    assert memobj.compare(other, matrix, atol=0.5) and memobj.compare(other, matrix, rtol=0.1)


def test_quantising():
    real = np.array([[127, -3, 254, 8]], "f4")
    values, scales, group, zero_points, tensor_scale = memobj.quantize(src=real, dst="s8", group=2)
    assert (list(values[0]), list(scales[0])) == ([127, -3, 127, 4], [1, 2])
    assert (group, zero_points, tensor_scale) == ((1, 2), None, None)
    own = memobj.Quantized(values, scales, group)
    assert memobj.compare(memobj.dequantize(quantized=own, dst="f16", saturate=True), real)
    given = memobj.quantize(real, "s8", (1, 4), rule="given", scales=np.array([[0.5]], "f4"))
    assert list(given.values[0]) == [127, -6, 127, 16]
    shifted = memobj.quantize(np.array([-5, 250], "f4"), "u8", 2, rule="minmax", zero_points="u8")
    assert (list(shifted.values), list(shifted.zero_points)) == ([0, 255], [5])


@pytest.mark.parametrize("rule", ["mx", "mx_ceil", "nvfp4"])
def test_microscaling(rule):
    real = np.tile(np.array([24, -12, 2, 0], "f4"), 8)
    quantized = memobj.quantize(real, "f4_e2m1", 16, rule=rule, saturate=True)
    assert list(quantized.values)[:4] == [6, -3, 0.5, 0]
    assert (quantized.tensor_scale is not None) == (rule == "nvfp4")
    assert memobj.compare(memobj.dequantize(quantized), real, rtol=1e-6)


@pytest.mark.parametrize("name", ["a.safetensors", "a.gguf"])
def test_saving_and_loading(name, matrix, tmp_path):
    tensors = {"plain": matrix, "packed": memobj.wrap(matrix).to("s8:aB8b")}
    metadata = {"text": "a", "count": 3, "ratios": [0.5, 2.0], "flag": True}
    memobj.save(path=tmp_path / name, tensors=tensors, metadata=metadata)
    weights = memobj.load(path=tmp_path / name, writable=True)
    assert isinstance(weights, memobj.Weights) and set(weights) == set(tensors)
    assert metadata.items() <= weights.metadata.items()
    assert str(weights["packed"].desc) == "s8:3x4:aB8b"
    assert all(memobj.compare(tensor, matrix) for tensor in weights.values())
    assert bytes(weights.get_bytes("plain")) == matrix.tobytes()
    weights["plain"].fill(1)
    assert memobj.compare(memobj.Weights(tmp_path / name)["plain"], matrix)


@pytest.mark.parametrize("name", ["model.safetensors", "model.gguf"])
def test_the_files_that_it_wrote(name):
    weights = memobj.load(FILES / name)
    assert len(weights) == 18 and weights["plain"].readonly
    assert weights["halo"].numpy().tolist() == [[1, 4, 7], [10, 13, 16]]
    assert weights["q4_0"].numpy()[1].tolist() == [*range(-8, 8)] * 2
    assert (weights.metadata["tokens"], weights.metadata["large"]) == (["<s>", "", "b"], 2**64 - 1)


def test_the_checker():
    reports = []
    memobj.set_checker(enabled=True, on_mistake=reports.append)
    try:
        raw = bytearray(4)
        memory = memobj.wrap(raw, "u8:3:A4a")
        memory.check()
        raw[3] = 1
        with pytest.raises(ValueError):
            memory.check()
    finally:
        memobj.set_checker(False)
    assert len(reports) == 1 and reports[0].startswith("memobj:")


def test_exceptions(matrix, tmp_path):
    for error, call in [
        (ValueError, lambda: memobj.Desc("f33:2")),
        (ValueError, lambda: memobj.wrap(matrix, readonly=True).fill(0)),
        (OverflowError, lambda: memobj.Desc(f"f32:{2**62}")),
        (IndexError, lambda: memobj.wrap(matrix)[3]),
        (BufferError, lambda: memoryview(memobj.zeros("f32:3x5:aB4b"))),
        (FileNotFoundError, lambda: memobj.load(tmp_path / "none.gguf")),
        (KeyError, lambda: memobj.load(FILES / "rows.npy")["none"]),
    ]:
        with pytest.raises(error):
            call()
