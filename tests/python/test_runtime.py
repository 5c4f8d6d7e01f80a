"""Scaled objects, gather and scatter, and growth, against NumPy."""

import sys
import sysconfig
import threading

import memobj
import memobj._names
import numpy as np
import pytest
from support import counting, same


@pytest.fixture
def scaled():
    """A scaled Memory, and its values."""
    draw = np.random.default_rng(1)
    codes, scales = draw.integers(-8, 8, (6, 8), "i1"), draw.integers(1, 9, (6, 2)) / 4
    memory = memobj.with_scales(memobj.wrap(codes).to("s4"), scales.astype("f2"), 4)
    return memory, codes * scales.repeat(4, 1).astype("f4")


def test_nothing_takes_codes_for_values(scaled, tmp_path):
    memory, values = scaled
    target = memobj.zeros("f64:6x8")
    target[:] = memory
    memobj.save(tmp_path / "a.npy", {"a": memory})
    for got in (
        target,
        memory.numpy(),
        np.asarray(memory),
        np.from_dlpack(memory),
        memory.tolist(),
        [row.tolist() for row in memory],
        memory.to("f16"),
        memory.to("BA2a4b"),
        memory.astype("f32"),
        memory.T.T,
        memory.parts.values.numpy() * memory.parts.scales.numpy().repeat(4, 1),
        memobj.wrap(memory),
        memobj.wrap(memory.parts),
        memobj.dequantize(memory),
        memobj.gather(memory, range(6)),
        np.load(tmp_path / "a.npy"),
    ):
        same(np.asarray(got), values)
    assert memory.to("BA2a4b").is_scaled and memory[2, 3] == values[2, 3]
    assert memobj.compare(memory, values) and memobj.compare(values, memory.parts)
    assert memobj._core.compare(memory, values, 0, 0, 3)[0] == 0
    assert memobj.compare(memobj.quantize(memory, "s16", -1), values, atol=0.001)
    assert memory.nbytes == 24 + 24 and "scaled" in repr(memory)
    for call in memoryview, memobj.Memory.tobytes, lambda m: m.rebind(bytes(24)):
        pytest.raises((BufferError, ValueError, NotImplementedError), call, memory).match("scaled")


def test_whole_groups_are_views_and_other_parts_read_only_copies(scaled):
    memory, values = scaled
    for key in np.s_[1:3, 4:], np.s_[:, 1:6], np.s_[2], np.s_[::-2, None, 7:0:-3], np.s_[3:3, 1]:
        part = memory[key]
        same(part, values[key])
        assert part.is_scaled != part.readonly
    memory[1:3, 4:].fill(0)
    assert memory[2, 5] == 0
    target = memobj.zeros("f32:2x6x8")
    target[:] = memory
    same(target[1], memory)


def test_gather_and_scatter():
    draw = np.random.default_rng(2)
    for _ in range(200):
        table = draw.integers(-99, 99, draw.integers(1, 6, draw.integers(1, 4))).astype("f4")
        axis = int(draw.integers(-table.ndim, table.ndim))
        picks = draw.integers(0, table.shape[axis], draw.integers(0, 7))
        rows = memobj.gather(table, picks.tolist() if axis % 2 else picks, axis, dst="bf16")
        same(rows.to("f32"), table.take(picks, axis))
        ours, theirs = np.zeros_like(table), np.zeros_like(table)
        memobj.scatter(ours, picks, rows, axis)
        np.moveaxis(theirs, axis, 0)[picks] = np.moveaxis(table, axis, 0)[picks]
        same(ours, theirs)
    same(memobj.gather(counting(3) + 1, [2, -1], skip_negative=True), [3, 0])
    pytest.raises(ValueError, memobj.gather, counting(3), [3]).match("3")
    pytest.raises(ValueError, memobj.gather, counting(3), [0], 1).match("axis")


@pytest.mark.parametrize(
    "make",
    [
        lambda: memobj.zeros("bf16:2x0x4:aBc4b"),
        lambda: memobj.wrap(np.zeros((2, 0, 4), "f4")),
        lambda: memobj.zeros_scaled("s8:2x0x4", -1, scales="f16"),
    ],
)
def test_a_cache_grows_within_its_reserve_and_past_it(make):
    cache, tokens = make(), np.float32([127, 5, -9, 1]) * 2.0 ** counting(2, 12, 1) / 4096
    cache.label = "keys"
    cache.reserve(2, 8, 4)
    cache.append(tokens[:, :2], axis=1)
    address, early = cache.address, cache[:, :]
    for token in range(2, 8):
        cache.append(tokens[:, token], -2, in_place=True)
    assert cache.address == address
    pytest.raises(ValueError, cache.append, tokens[:, 8], 1, in_place=True).match("out in_place")
    pytest.raises(ValueError, cache.append, tokens[:1], 1).match("do not continue")
    pytest.raises((ValueError, NotImplementedError), cache.append, tokens.astype("c8"), 1).match(
        "complex|c64"
    )
    cache.append(tokens[:, 8:], 1)
    assert memobj.compare(cache, tokens) and memobj.compare(early, tokens[:, :2])
    assert cache.label == "keys"
    cache.set_shape(2, 3, 4)
    cache.set_shape((2, 4, 4))
    assert cache.tolist()[1][2:] == [tokens[1, 2].tolist(), [0] * 4]
    pytest.raises(ValueError, cache.set_shape, 2).match("3 dims")


def test_appending_copies_only_now_and_then():
    column, addresses = memobj.zeros("s32:0"), []
    for i in range(2000):
        column.append(np.int32(i))
        addresses.append(column.address)
    assert column.tolist() == list(range(2000))
    assert sum(a != b for a, b in zip(addresses, addresses[1:], strict=False)) < 25


def test_error_measures():
    expected = counting(3, 5)
    actual = expected + np.eye(3, 5) * [1, 2, 0.5, 0, 0]
    norm = np.linalg.norm
    found = memobj.measure_error(actual, expected)
    assert found.relative_rms == pytest.approx(norm(actual - expected) / norm(expected))
    assert found.cosine == pytest.approx((actual * expected).sum() / norm(actual) / norm(expected))
    assert found[2:] == (2, (1, 1))


def test_the_full_range_rule_and_split_blocks_agree_with_q4_0():
    values = np.resize(np.float32([-8, 7, 3, 0]), (2, 32)) / 2
    ours = memobj.quantize(values, "s4", 32, rule="full_range")
    elements, scales = np.empty((2, 32), "i1"), np.empty((2, 1), "f4")
    memobj.split_blocks(memobj.wrap(values).to("q4_0"), elements, scales)
    same(ours.values, elements)
    same(ours.scales, scales)


def test_many_threads_share_objects():
    """Without the GIL, this is what would crash."""
    if sysconfig.get_config_var("Py_GIL_DISABLED"):
        assert not sys._is_gil_enabled()
    grown, rebound, failures = memobj.zeros("f32:64x512"), memobj.zeros("f32:40000"), []
    grown.fill(1)

    def work(number):
        try:
            for turn in range(150):
                grown.set_shape(64 + (turn + number) % 50, 512)
                grown.label = rebound.label = f"thread {number}"
                rebound.rebind(np.full(40000, turn, "f4"))
                assert np.unique(np.asarray(rebound.to("f16"))).size == 1
                assert grown[:64].to("s8").tobytes() == b"\1" * 32768
                assert grown.label.startswith("thread") and len(grown) >= 64
                memobj.set_num_threads(1 + turn % 3)
        except Exception as error:
            failures.append(error)

    before = memobj.get_num_threads()
    threads = [threading.Thread(target=work, args=(number,)) for number in range(6)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    memobj.set_num_threads(before)
    assert not failures


def test_a_memory_is_appended_to_itself():
    memory = memobj.wrap(counting(2))
    pytest.raises(ValueError, memory.append, memory, in_place=True).match("reserve first")
    memory.append(memory)
    assert memory.tolist() == [0, 1, 0, 1]


def test_a_refused_growth_shows_nothing_half_done(monkeypatch):
    memory, seen = memobj.zeros("f32:2"), []
    memory.reserve(4)
    monkeypatch.setattr(memobj._names, "translate", lambda text: seen.append(memory.shape) or text)
    pytest.raises(ValueError, memory.set_shape, 400, in_place=True)
    assert seen == [(2,)]


def test_codes_of_f32_are_scaled_too():
    assert memobj.with_scales(counting(2), np.float32([2]), 2).numpy().tolist() == [0, 2]


def test_threads_append_together_without_loss():
    cache, rows = memobj.zeros("f32:0x4096"), np.ones((16, 4096), "f4")
    threads = [
        threading.Thread(target=lambda: [cache.append(rows) for _ in range(24)]) for _ in range(3)
    ]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert len(cache) == 3 * 24 * 16 and cache.numpy().all()


def test_assigning_the_whole_computes_a_tensor_scale():
    cache, values = memobj.zeros_scaled("f4_e2m1:4x16", 16, rule="nvfp4"), counting(4, 16) * 1e-6
    cache[...] = values
    assert memobj.measure_error(cache, values).relative_rms < 0.15


def test_a_scale_that_is_calibrated_on_an_empty_cache_serves_as_it_grows():
    cache = memobj.zeros_scaled("s8:0x2", (-1, -1), rule="given")
    cache.reserve(2, 2)
    cache.parts.scales.fill(0.25)
    for _ in range(5):
        cache.append(np.float32([0.25, -3]))
    assert cache.tolist() == [[0.25, -3]] * 5 and cache.parts.scales.shape == (1, 1)


def test_given_scales_clamp_and_are_never_made_up():
    quantized = memobj.quantize(counting(2, 2) + 1, "f8_e4m3", -1)
    given = memobj.wrap(quantized)
    given[0] = np.float32([1, 9])
    same(np.asarray(quantized)[0], [1, 2])
    pytest.raises(ValueError, given.append, counting(2)).match("need new scales")
    pytest.raises(TypeError, memobj.gather, given, [True, False]).match("mask")
    pytest.raises(IndexError, given.__getitem__, np.arange(2)).match("gather")
