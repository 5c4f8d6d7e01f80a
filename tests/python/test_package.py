"""The installed package, against NumPy and ml_dtypes. These run on every Python."""

import ctypes
import itertools
import pickle
import random
import struct
import sys
import threading
from decimal import Decimal
from fractions import Fraction
from xml.etree import ElementTree

import memobj
import ml_dtypes
import numpy as np
import pytest
from support import counting, run_python, same


def test_descriptors():
    desc = memobj.Desc("f32:1x17x2x2:nChw16c:pad=0+0,0+0,1+0,0+0")
    assert (desc.dtype, desc.shape, desc.padded_shape, desc.blocks) == (
        "f32",
        (1, 17, 2, 2),
        (1, 32, 3, 2),
        ((1, 16),),
    )
    assert (desc.nbytes, desc.halo[0], desc.offset((0, 16, -1, 1))) == (768, (0, 0, 1, 0), 112)
    assert {pickle.loads(pickle.dumps(desc))} == {eval("memobj." + repr(desc))} == {desc}
    fills = [cell.get("fill") for cell in ElementTree.fromstring(desc._repr_svg_())]
    assert fills.count("#80b1d3") == 1 + 17 * 4
    assert "more positions" in memobj.Desc("u8:100000000x1000")._repr_svg_()
    assert "0 bytes" in memobj.Desc("u8:0")._repr_svg_()


@pytest.mark.parametrize(
    "dtype",
    [*"?bBhHiIlLqQefdFD", ml_dtypes.bfloat16, ml_dtypes.float8_e4m3fn, ml_dtypes.float8_e5m2]
    + [ml_dtypes.float8_e4m3fnuz, ml_dtypes.float8_e5m2fnuz],
)
def test_arrays_go_in_and_out_with_no_copy(dtype):
    array = counting(3, 4, dtype=dtype)[::-1, 1::2]
    memory = memobj.wrap(array)
    back = np.asarray(memory)
    assert (
        back.dtype == array.dtype
        and np.shares_memory(back, array)
        and back.strides == array.strides
    )
    same(np.asarray(memory.to("BA2a4b")), array)
    assert memory[0, 1] == array[0, 1]


def test_indexing_is_numpys():
    draw = random.Random(1)
    for _ in range(3000):
        array = counting(*[draw.randrange(5) for _ in range(draw.randrange(5))])
        bounds = [None, *range(-6, 7)]
        key = tuple(
            draw.choice(
                [
                    None,
                    ...,
                    draw.randrange(-4, 4),
                    *[
                        slice(
                            draw.choice(bounds), draw.choice(bounds), draw.choice([None, 2, -1, -3])
                        )
                    ]
                    * 3,
                ]
            )
            for _ in range(draw.randrange(5))
        )
        memory = memobj.wrap(array.copy())
        try:
            expected = array[key]
        except IndexError:
            pytest.raises(IndexError, memory.__getitem__, key)
            continue
        assert np.shape(np.asarray(memory[key])) == expected.shape
        same(np.asarray(memory[key]), expected)
        memory[key] = array[key] = draw.choice([7, -np.asarray(expected)])
        same(np.asarray(memory), array)


def test_blocked_memory():
    array = counting(2, 17, 3)
    memory = memobj.wrap(array).to("aBc8b")
    memory[:, 5:11] = array[:, 5:11] = 0.5
    memory.verify_padding()
    same([np.asarray(each) for each in memory], array)
    same(np.from_dlpack(memory.permute(-1, 0, 1)), array.transpose(2, 0, 1))
    assert memobj.wrap(array).reshape(-1, 3).broadcast_to((2, 34, 3)).shape == (2, 34, 3)
    assert str(memobj.wrap(counting(2, 2, dtype="i1"))) == "[[0 1]\n [2 3]]"
    same(memobj.wrap(np.int8([-8, 7, 3])).to("s4").numpy(), [-8, 7, 3])
    pytest.raises(ValueError, memory.numpy, copy=False).match("needs a copy")
    haloed = memobj.wrap(counting(3)).to("bf16:3:pad=1+1:fill=9")
    same(np.asarray(haloed).astype("f4"), [0, 1, 2])


def test_a_device():
    array = counting(5, 7)
    there = memobj.wrap(array).to("f16:ba", device="opencl:0")
    assert there.device == "opencl:0" and there.__dlpack_device__() == (4, 0) and there[4, 6] == 34
    same(np.from_dlpack(there, device="cpu"), array)
    pytest.raises(BufferError, memoryview, there)
    pytest.raises(BufferError, there.__dlpack__, dl_device=(1, 0), copy=False)


def test_buffers():
    memory = memobj.wrap(counting(2, 3, dtype="i2"))
    assert memoryview(memory[:, ::-1]).tolist() == [[2, 1, 0], [5, 4, 3]]
    assert (
        struct.unpack("6h", memory) == tuple(range(6))
        and b"".join([memory.to("bf16")[0]])[2:4] == b"\x80\x3f"
    )
    pytest.raises(BufferError, struct.unpack, "4h", memory[:, :2])
    pytest.raises(TypeError, struct.pack_into, "h", memobj.wrap(b"ab"), 0, 1)


@pytest.mark.parametrize(
    ("error", "message", "call"),
    [
        (ValueError, "f33", lambda: memobj.empty("f33:1")),
        (ValueError, "nonsense", lambda: memobj.zeros("f32:2").to("nonsense")),
        (ValueError, "dims", lambda: memobj.zeros("f32:2").to("f32:3")),
        (ValueError, "read-only", lambda: memobj.wrap(b"a").fill(0)),
        (ValueError, "limit", lambda: memobj.wrap(np.zeros([1] * 13))),
        (ValueError, "one axis", lambda: memobj.zeros("f32:2x2").permute(0)),
        (TypeError, "neither a buffer", lambda: memobj.wrap([1])),
        (TypeError, "Desc or its text", lambda: memobj.empty(3)),
        (TypeError, "cannot create", memobj.Memory),
        (BufferError, "stride", lambda: memobj.wrap(np.zeros(3, "f4,u1")["f0"])),
        (MemoryError, "", lambda: memobj.empty("u8:1000000000000000")),
        (OverflowError, "", lambda: memobj.empty("f32:4000000000x4000000000")),
        (RuntimeError, "the names are", lambda: memobj.empty("f32:1", "gpu")),
        (FileNotFoundError, "absent", lambda: memobj.load("absent")),
        (FileNotFoundError, "absent", lambda: memobj.save("absent/a.gguf", {})),
        (ValueError, "group", lambda: memobj.quantize(counting(4), "s8", 0)),
    ],
)
def test_exceptions(error, message, call):
    with pytest.raises(error, match=message or None):
        call()


def test_quantisation():
    real = np.random.default_rng(2).standard_normal((6, 96), "f4")
    quantized = memobj.quantize(real, "s4:BA2a16b", 32)
    scales = np.abs(real.reshape(6, 3, 32)).max(2) / np.float32(7)
    codes = np.rint(real / scales.repeat(32, 1))
    same(np.asarray(quantized.scales), scales)
    same(np.asarray(quantized.values), codes)
    same(np.asarray(memobj.dequantize(quantized)), codes * scales.repeat(32, 1))
    same(
        np.asarray(memobj.quantize(real, "s8", (1, 32), rule="given", scales=scales).values), codes
    )
    for rule, dtype in [
        ("minmax", "u4"),
        ("mx", "f8_e4m3"),
        ("mx_ceil", "f4_e2m1"),
        ("nvfp4", "f4_e2m1"),
    ]:
        back = memobj.dequantize(memobj.quantize(real, dtype, 16, rule=rule), "bf16")
        assert memobj.compare(back, real, atol=0.7) and not memobj.compare(back, real)


def test_a_producer_is_told_to_order_its_work():
    streams = []

    class Producer:
        def __dlpack__(self, stream=-1):
            streams.append(stream)
            return np.ones(2).__dlpack__()

    assert memobj.wrap(Producer()).shape == (2,)
    assert streams == [None]


def test_metadata_keeps_its_values_and_types(tmp_path):
    path, other = tmp_path / "a.gguf", tmp_path / "b.gguf"
    memobj.save(path, {}, {"ids": [np.int64(2**53 + 1)], "eps": np.float32(1), "n": np.uint64(1)})
    metadata = memobj.load(path).metadata
    memobj.save(other, {}, metadata.copy() | {})
    assert metadata["ids"] == [2**53 + 1] and path.read_bytes() == other.read_bytes()
    memobj.save(other, {}, metadata | {"eps": 1e300})
    assert memobj.load(other).metadata["eps"] == 1e300


def test_pythons_own_numbers():
    whole, real = memobj.zeros("s64:2"), memobj.zeros("f32:2")
    whole.fill(2**53 + 1)
    real[:] = np.ones((1, 2))
    real[0] = 2**70
    assert list(whole) == [2**53 + 1] * 2 and list(real) == [2**70, 1]
    pytest.raises(TypeError, list, memobj.zeros("f32:scalar"))


def test_a_long_chain_of_loans_ends():
    memory = memobj.zeros("f32:1")
    for _ in range(150000):
        memory = memobj.wrap(memoryview(memory))
    assert memory[0] == 0
    del memory


def test_the_checker():
    reports = []
    memobj.set_checker(True, reports.append)
    try:
        array = counting(4)
        twice = memobj.wrap(array), memobj.wrap(array)
        frozen = memobj.wrap(np.broadcast_to(array, (1, 4)))
        array[0] = 9
        assert frozen.readonly and frozen[0, 0] == 9
        memory = memobj.zeros("f32:3:A4a")
        memory.view("f32:4")[3] = 1
        pytest.raises(ValueError, memory.check).match(r"test_package.py:\d+.*index \(3\)")
        del memory, twice
    finally:
        memobj.set_checker(False)
    assert len(reports) == 1 and reports[0].startswith("memobj:")


def test_long_work_lets_other_threads_run():
    source, turns, done = memobj.zeros("f32:3000x3000"), [], threading.Event()

    def count():
        while not done.wait(0.0001):
            turns.append(1)

    thread, interval = threading.Thread(target=count), sys.getswitchinterval()
    sys.setswitchinterval(1000)
    thread.start()
    before = len(turns)
    for _ in range(200):
        if source.to("ba") is not None and len(turns) > before:
            break
    during = len(turns) - before
    done.set()
    sys.setswitchinterval(interval)
    thread.join()
    assert during > 0


def test_threads_rebind_what_others_read():
    shared = memobj.zeros("f32:300x300")

    def work(index):
        for turn in range(150):
            if index:
                results.append(np.unique(np.asarray(shared.to("ba"))).size)
            else:
                shared.rebind(np.full(90000, turn, "f4"))

    results, threads = [], [threading.Thread(target=work, args=(i,)) for i in range(3)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert results == [1] * 300


def test_singletons_keep_their_references():
    """They are mortal on 3.11, which aborts once one of them has no reference left."""
    code = """
import memobj
desc, memory = memobj.Desc("f32:2"), memobj.zeros("bool:2")
for _ in range(50000):
    assert not desc == None and desc != 1 and desc == desc
    memobj.set_checker(False), memobj._core.forget_on_mistake(), memory.fill(1), memory.check()
    assert memory[0] and not memory.readonly
"""
    run_python(code)


@pytest.mark.parametrize("before", ["", "import memobj"])
def test_a_subinterpreter_is_refused(before):
    inner = """
try:
    import memobj
except ImportError as error:
    print("subinterpreter" in str(error), flush=True)
"""
    code = f"""
import sys
{before}
if sys.version_info < (3, 13):
    import _xxsubinterpreters as interpreters
    other = interpreters.create(isolated=False)
else:
    import _interpreters as interpreters
    other = interpreters.create("legacy")
interpreters.run_string(other, {inner!r})
interpreters.destroy(other)
import memobj
print(memobj.wrap(bytearray(3)).shape)
"""
    assert run_python(code) == "True\n(3,)\n"


@pytest.mark.skipif(sys.version_info < (3, 12), reason="a class has a buffer slot from 3.12 on")
@pytest.mark.parametrize("error", [BufferError, TypeError, RuntimeError])
def test_an_array_that_refuses_its_buffer_is_taken_by_dlpack(error):
    class Refuser:
        def __buffer__(self, flags):
            raise error("on a GPU")

    class Producer(Refuser):
        def __dlpack__(self, **options):
            return array.__dlpack__(**options)

    array = counting(2, 3)
    assert memobj.wrap(Producer()).address == array.ctypes.data
    assert memobj.compare(Producer(), array)
    pytest.raises(error, memobj.wrap, Refuser()).match("on a GPU")
    pytest.raises(ValueError, memobj.wrap, np.zeros(2, "M8[s]")).match("in a buffer")


class Producer:
    def __init__(self, array):
        self.__dlpack__ = array.__dlpack__


def rebound(source):
    memory = memobj.zeros("u8:8")
    memory.rebind(source, readonly=True)
    return memory


@pytest.mark.parametrize(
    "make",
    [
        lambda array: memobj.wrap(array, readonly=True),
        lambda array: memobj.wrap(array, "f32:2", readonly=True),
        lambda array: memobj.wrap(array.view(ml_dtypes.bfloat16), readonly=True),
        lambda array: memobj.wrap(Producer(array), readonly=True),
        lambda array: memobj.wrap(array, readonly=True)[:4],
        lambda array: memobj.wrap(array.tobytes()),
        rebound,
    ],
)
def test_the_checker_reports_a_write_to_what_is_read_only(make):
    reports = []
    memobj.set_checker(True, reports.append)
    try:
        memory = make(counting(8, dtype="u1"))
        memory.check()
        assert not reports
        ctypes.memset(memory.address, 9, 1)
        pytest.raises(RuntimeError, memory.check).match("read-only, but its bytes have changed")
        del memory
    finally:
        memobj.set_checker(False)
    assert len(reports) == 1


@pytest.mark.parametrize(
    "repeat",
    [
        lambda memory: memory.broadcast_to(4, 6),
        lambda memory: memory[:, None].broadcast_to(6, 2).permute(1, 0),
        lambda memory: memory.view("f32:4x3:strides=1,1"),
        lambda memory: memory.view("bf16:12").broadcast_to(2, 12),
    ],
)
def test_what_overlaps_itself_goes_out_read_only(repeat):
    parent = memobj.wrap(counting(6))
    repeated = repeat(parent)
    assert repeated.readonly and not np.asarray(repeated).flags.writeable
    assert np.shares_memory(np.asarray(repeated), np.asarray(parent))
    assert memobj.wrap(repeated.__dlpack__()).address != parent.address
    if repeated.dtype == "f32":
        assert memoryview(repeated).readonly and not np.from_dlpack(repeated).flags.writeable


def test_what_only_has_odd_strides_stays_writable():
    parent = memobj.wrap(counting(12))
    for view in parent.broadcast_to(1, 12), parent[::-2], parent.view("f32:3x2:strides=2,3"):
        assert not view.readonly and np.asarray(view).flags.writeable


def test_rebinding_gives_the_sources_values_or_is_refused():
    orders = list(itertools.permutations(range(3)))
    for shape, own, wanted in itertools.product([(2, 3, 4), (2, 2, 2)], orders[1:], orders):
        array = counting(*[shape[d] for d in own]).transpose(np.argsort(own))
        memory = memobj.zeros(memobj.wrap(array).to("".join("abc"[d] for d in wanted)).desc)
        if own == wanted:
            memory.rebind(array)
            same(np.asarray(memory), array)
        else:
            pytest.raises(ValueError, memory.rebind, array).match("scramble")
            pytest.raises(ValueError, memobj.wrap, array, memory.desc).match("scramble")
            assert not np.asarray(memory).any()
    transposed, blocked = counting(4, 4).T, memobj.wrap(counting(4, 4)).to("Ab2a")
    for desc, source in itertools.product(["f32:16", "f32:4x4"], [transposed, blocked]):
        pytest.raises(ValueError, memobj.zeros(desc).rebind, source).match("scramble")


def test_a_transposed_array_still_lends_its_bytes():
    array = counting(2, 3)
    same(np.asarray(memobj.wrap(array.T, "f32:6")), array.ravel())
    same(np.asarray(memobj.wrap(array.T, "u32:3x2:ba")), array.T.view("u4"))
    same(np.asarray(memobj.wrap(array, "f32:2x3:ba")), array.reshape(3, 2).T)


def forms_of(number):
    yield from (number, Fraction(number), Decimal(number))
    for dtype in np.int64, np.uint64:
        if np.iinfo(dtype).min <= number <= np.iinfo(dtype).max:
            yield from (dtype(number), np.array(number, dtype), memobj.wrap(dtype(number)))


@pytest.mark.parametrize("dtype", "bBhHiIqQ")
def test_filling_integers_is_exact_or_refused(dtype):
    powers = [7, 8, 15, 16, 31, 32, 53, 57, 60, 63, 64, 100]
    for power, step, sign in itertools.product(powers, [-1, 0, 1], [1, -1]):
        number = sign * 2**power + step
        for value in forms_of(number):
            array = np.full(3, 5, dtype)
            if np.iinfo(dtype).min <= number <= np.iinfo(dtype).max:
                memobj.wrap(array).fill(value)
                assert array.tolist() == [number] * 3
            else:
                pytest.raises(ValueError, memobj.wrap(array).fill, value).match("cannot hold")
                assert array.tolist() == [5] * 3
    pytest.raises(ValueError, memobj.wrap(array).fill, Fraction(2**60 + 1, 2))


def test_filling_floats_rounds_once_or_is_refused():
    for dtype, bits in ("bf16", 8), ("f32", 24), ("c64", 24), ("f64", 53):
        for power, step, sign in itertools.product([60, 100], [-1, 0, 1], [1, -1]):
            memory, half = memobj.zeros(f"{dtype}:2"), 2 ** (power - bits)
            for value in forms_of(sign * (2**power + half + step)):
                memory.fill(value)
                assert memory[1] == sign * (2**power + 2 * half * (step > 0))
    for dtype, number in ("f16", 10**17), ("f32", 10**39), ("bool", 2**60), ("q8_0", 2**60):
        pytest.raises(ValueError, memobj.zeros(f"{dtype}:32").fill, number).match("cannot hold")


@pytest.mark.parametrize("dtype", "bBhHiIqQefd")
def test_one_element_is_a_number(dtype):
    for shape in (), (1,), (1, 1):
        memory = memobj.wrap(np.full(shape, 55, dtype))
        assert (int(memory), float(memory), complex(memory)) == (55, 55, 55)
    for count, convert in itertools.product([0, 2], [int, float]):
        pytest.raises(TypeError, convert, memobj.wrap(np.full(count, 55, dtype)))


def test_numbers_are_exact():
    assert int(memobj.wrap(np.uint64(2**64 - 1))) == 2**64 - 1
    assert float(memobj.wrap(np.float32(-2.5)).to("bf16")) == -2.5
    pytest.raises(TypeError, float, memobj.zeros("c64:1"))
    assert bytes(memobj.wrap(np.uint8(3))) == b"\3"


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("dtype", ["u4", "u8:ba", "u16"])
def test_quantising_negative_values_to_an_unsigned_type_warns(dtype):
    real, scales = np.ones((1100, 1024), "f4"), np.ones((1100, 32), "f4")
    real[0, :2] = -0.0, np.nan
    memobj.quantize(real, dtype, 32)
    real[-1, -1] = -0.5
    memobj.quantize(real, dtype, 32, rule="minmax")
    memobj.quantize(real, "s8", 32)
    memobj.quantize(-np.abs(real), dtype, 32, rule="given", scales=-scales)
    for options in {}, {"rule": "given", "scales": scales}:
        with pytest.warns(RuntimeWarning, match="minmax") as caught:
            assert memobj.quantize(real, dtype, 32, **options).values[-1, -1] == 0
        assert caught[0].filename == __file__


@pytest.mark.parametrize(
    ("values", "dtype", "expected"),
    [
        ([1, 0.1, 1e-9, np.inf, np.nan], "f16", (0, 0, 0, 0)),
        ([1, 7e4, -7e4], "f16", (2, 0, 0, 0)),
        ([-1, np.inf, -np.inf, np.nan, np.nan, np.nan, 3], "u16", (1, 2, 3, 0)),
        ([1e-9, 3e-9, 0], "f16", (0, 0, 0, 2)),
        ([1, np.inf], "f8_e4m3", (0, 1, 0, 0)),
        ([1] * 32 + [1e-12] * 32, "q8_0", (0, 0, 0, 32)),
        ([], "s4", (0, 0, 0, 0)),
    ],
)
def test_losses(values, dtype, expected):
    array = np.array(values, "f4")
    for tensor in array, memobj.wrap(array).to("f64:A5a"):
        lost = memobj.losses(tensor, dtype)
        assert (lost.out_of_range, lost.infinities, lost.nans, lost.underflowed) == expected
        assert bool(lost) == any(expected)


def test_losses_are_refused_where_the_conversion_is():
    pytest.raises(ValueError, memobj.losses, counting(2), "f33").match("'f33' is no element type")
    pytest.raises(TypeError, memobj.losses, counting(2), 16).match("16 is no element type")
    complexes = memobj.zeros("c64:2")
    with pytest.raises(Exception, match="complex|c64") as refusal:
        complexes.to("f32")
    pytest.raises(refusal.type, memobj.losses, complexes, "f32")
