"""DLPack and mapped files against NumPy, PyTorch and safetensors."""

import ctypes
import gc
import json
import sys
import threading
import weakref

import huggingface_hub
import memobj
import numpy as np
import pytest
import safetensors.torch
import torch
from memobj import Memory

NUMPY_TYPES = {"bool": "?", "s8": "i1", "u8": "u1", "s16": "i2", "u16": "u2", "s32": "i4"}
NUMPY_TYPES |= {"u32": "u4", "s64": "i8", "u64": "u8", "f16": "f2", "f32": "f4", "f64": "f8"}
NUMPY_TYPES |= {"c64": "c8", "c128": "c16"}
TORCH_TYPES = {
    name: torch.from_numpy(np.zeros(1, code)).dtype for name, code in NUMPY_TYPES.items()
}
TORCH_TYPES |= {"bf16": torch.bfloat16, "f8_e4m3": torch.float8_e4m3fn}
TORCH_TYPES |= {"f8_e5m2": torch.float8_e5m2, "e8m0": torch.float8_e8m0fnu}
TORCH_TYPES |= {"f8_e4m3fnuz": torch.float8_e4m3fnuz, "f8_e5m2fnuz": torch.float8_e5m2fnuz}
VIEWS = {
    "dense": lambda x: x,
    "transposed": lambda x: x.swapaxes(0, 2),
    "gaps": lambda x: x[1:, ::2, 1:4],
    "scalar": lambda x: x[1, 2, 3, ...],
    "empty": lambda x: x[:, :0],
}
NUMPY_VIEWS = VIEWS | {
    "reversed": lambda x: x[::-1, :, ::-2],
    "broadcast": lambda x: np.broadcast_to(x[:1], (7, 4, 5)),
}
TORCH_VIEWS = VIEWS | {"broadcast": lambda x: x[:1].expand(7, 4, 5)}


def row_major_bytes(memory, name, shape):
    """What the library reads in the tensor."""
    dims = "x".join(map(str, shape)) or "scalar"
    result = np.zeros(16 * int(np.prod(shape)) + 16, "u1")
    dense = Memory.borrow(f"{name}:{dims}", result.ctypes.data)
    memobj.reorder(dense, memory)
    return result[: dense.size].tobytes()


def torch_bytes(tensor):
    return tensor.contiguous().reshape(-1).view(torch.uint8).numpy().tobytes()


@pytest.mark.parametrize("legacy", [False, True])
@pytest.mark.parametrize("view", NUMPY_VIEWS)
def test_numpy_round_trip(view, legacy):
    for name, code in NUMPY_TYPES.items():
        array = NUMPY_VIEWS[view]((np.arange(60) % 7).astype(code).reshape(3, 4, 5))
        if legacy and not array.flags.writeable:
            array = np.lib.stride_tricks.as_strided(array.copy(), strides=array.strides)
        references = sys.getrefcount(array)
        memory = Memory.take(array, legacy)
        assert row_major_bytes(memory, name, array.shape) == array.tobytes()
        back = np.from_dlpack(memory.offer(legacy=legacy))
        del memory
        assert sys.getrefcount(array) == references + 1
        assert back.dtype == array.dtype and np.array_equal(back, array)
        assert legacy or back.flags.writeable == array.flags.writeable
        if array.size:
            assert (back.ctypes.data, back.strides) == (array.ctypes.data, array.strides)
        del back
        assert sys.getrefcount(array) == references


@pytest.mark.parametrize("legacy", [False, True])
@pytest.mark.parametrize("view", TORCH_VIEWS)
def test_torch_round_trip(view, legacy):
    for name, dtype in TORCH_TYPES.items():
        owner = (np.arange(60 * dtype.itemsize) % (2 if name == "bool" else 61)).astype("u1")
        alive = weakref.ref(owner)
        tensor = TORCH_VIEWS[view](torch.from_numpy(owner).view(dtype).reshape(3, 4, 5))
        expected, shape, address = torch_bytes(tensor), tensor.shape, tensor.data_ptr()
        memory = Memory.take(tensor, legacy)
        del owner, tensor
        assert row_major_bytes(memory, name, shape) == expected
        back = torch.from_dlpack(memory.offer(memobj.COPY_IF_UNSAFE, legacy))
        del memory
        assert alive() is not None
        assert (back.dtype, back.shape, torch_bytes(back)) == (dtype, shape, expected)
        assert not back.numel() or back.data_ptr() == address
        del back
        assert alive() is None


def test_torch_float4_goes_by_lanes():
    packed = torch.tensor([[0x21, 0x43], [0x65, 0xF7]], dtype=torch.uint8)
    memory = Memory.take(packed.view(torch.float4_e2m1fn_x2))
    values = np.frombuffer(row_major_bytes(memory, "f32", (2, 2, 2)), "f4")
    assert values.tolist() == [0.5, 1, 1.5, 2, 3, 4, 6, -6]
    back = torch.from_dlpack(memory.offer(memobj.LANES))
    assert back.dtype == torch.float4_e2m1fn_x2 and back.data_ptr() == packed.data_ptr()


def test_torch_takes_float4_in_pairs():
    packed = np.arange(64, dtype="u1")
    memory = Memory.borrow("f4_e2m1:4x32", packed.ctypes.data)
    tensor = torch.from_dlpack(memory.offer(memobj.PAIRS | memobj.BORROWED))
    assert (tensor.dtype, tensor.shape) == (torch.float4_e2m1fn_x2, (4, 16))
    assert torch_bytes(tensor) == packed.tobytes()


def test_torch_gets_a_copy_of_what_it_cannot_take():
    frozen = np.arange(6.0)
    frozen.flags.writeable = False
    for array in frozen, np.arange(6.0)[::-1]:
        expected = array.tolist()
        tensor = torch.from_dlpack(Memory.take(array).offer(memobj.COPY_IF_UNSAFE))
        assert tensor.tolist() == expected
        tensor += 1
        assert array.tolist() == expected


@pytest.mark.parametrize("wrap", [lambda array: array, torch.from_numpy])
def test_the_last_release_may_come_from_a_thread_that_python_does_not_know(wrap):
    array = np.arange(4.0)
    alive = weakref.ref(array)
    pointer = memobj.library.mo_memory_retain(Memory.take(wrap(array)))
    del array
    assert alive() is not None
    libc, thread = ctypes.CDLL(None), ctypes.c_void_p()
    release = memobj.library.mo_memory_release
    assert libc.pthread_create(ctypes.byref(thread), None, release, ctypes.c_void_p(pointer)) == 0
    assert libc.pthread_join(thread, None) == 0
    assert alive() is None


@pytest.mark.parametrize("order", "CF")
def test_files_that_numpy_wrote(tmp_path, order):
    for name, code in NUMPY_TYPES.items():
        path = tmp_path / f"{name}.npy"
        np.save(path, np.arange(105).astype(code).reshape(3, 5, 7).copy(order))
        with open(path, "rb") as file:
            np.lib.format.read_magic(file)
            shape, fortran, _ = np.lib.format.read_array_header_1_0(file)
            offset = file.tell()
        text = f"{name}:{'x'.join(map(str, shape))}:{'cba' if fortran else 'abc'}"
        mapped = np.from_dlpack(Memory.from_file(text, path, offset).offer())
        assert np.array_equal(mapped, np.load(path)) and not mapped.flags.writeable


def offsets_in(path):
    with open(path, "rb") as file:
        header = json.loads(file.read(int.from_bytes(file.read(8), "little")))
        header.pop("__metadata__", None)
        return {name: file.tell() + entry["data_offsets"][0] for name, entry in header.items()}


def test_a_misaligned_checkpoint_is_packed_from_its_file():
    path = huggingface_hub.hf_hub_download("timm/resnet18.a1_in1k", "model.safetensors")
    offsets = offsets_in(path)
    weights = {n: w for n, w in safetensors.torch.load_file(path).items() if w.dim() == 4}
    assert len(weights) == 20 and all(offsets[name] % 4 == 2 for name in weights)
    for name, weight in weights.items():
        outputs, inputs, height, width = weight.shape
        padded = torch.nn.functional.pad(weight, (0, 0, 0, 0, 0, -inputs % 16))
        expected = padded.view(outputs // 16, 16, -1, 16, height, width).permute(0, 2, 4, 5, 3, 1)
        packed, text = torch.empty(expected.shape), f"f32:{'x'.join(map(str, weight.shape))}"
        mapped = Memory.from_file(text, path, offsets[name], memobj.UNALIGNED)
        memobj.reorder(Memory.borrow(f"{text}:OIhw16i16o", packed.data_ptr()), mapped)
        assert torch.equal(packed, expected)


def test_files_that_safetensors_wrote(tmp_path):
    names = "bool s8 u8 s16 s32 s64 f16 bf16 f32 f64 f8_e4m3 f8_e5m2".split()
    path = tmp_path / "model.safetensors"
    safetensors.torch.save_file({n: (torch.rand(3, 7) * 9).to(TORCH_TYPES[n]) for n in names}, path)
    loaded = safetensors.torch.load_file(path)
    for name, offset in offsets_in(path).items():
        shape = loaded[name].shape
        mapped = Memory.from_file(f"{name}:{'x'.join(map(str, shape))}", path, offset)
        assert row_major_bytes(mapped, name, shape) == torch_bytes(loaded[name])


@pytest.mark.parametrize("channels", [3, 17, 64])
def test_the_example_matches_conv2d(conv3x3, channels):
    torch.manual_seed(channels)
    image, weights = torch.randn(2, channels, 9, 11), torch.randn(19, channels, 3, 3)
    expected = torch.nn.functional.conv2d(image.double(), weights.double(), padding=1).float()
    flipped = image.flip(3).numpy()[..., ::-1]
    for given in image, image.double(), image.to(memory_format=torch.channels_last), flipped:
        result = conv3x3.convolve(given, weights.numpy())
        tensor, array = torch.from_dlpack(result), np.from_dlpack(result)
        del result
        assert tensor.data_ptr() == array.ctypes.data
        torch.testing.assert_close(tensor, expected, rtol=1e-4, atol=1e-4)


def test_the_example_leaks_nothing_across_threads(conv3x3):
    image, weights = np.ones((1, 3, 8, 8), "f4"), np.ones((4, 3, 3, 3), "f4")
    references, totals = sys.getrefcount(image), []

    def work():
        results = [torch.from_dlpack(conv3x3.convolve(image, weights))]
        conv3x3.convolve(image, weights).__dlpack__(max_version=(1, 0))  # never consumed
        thread = threading.Thread(target=results.clear)
        thread.start()
        thread.join()
        for bad in weights[:, :2], weights.astype("c8"), "text":
            with pytest.raises((ValueError, BufferError, AttributeError)):
                conv3x3.convolve(image, bad)

    for _ in range(20):
        work()
        gc.collect()
        totals.append(memobj.library.mo_device_live_bytes(None))
    assert len(set(totals[1:])) == 1 and sys.getrefcount(image) == references
