"""Long calls go a slice at a time, so that a signal can stop them."""

import contextlib
import os
import random
import resource
import signal
import threading

import memobj
import numpy as np
import pytest
from support import same


@contextlib.contextmanager
def ticking(handler):
    """Signals come after each millisecond of this process's work, so one is always pending."""
    before = signal.signal(signal.SIGPROF, lambda *_: handler())
    signal.setitimer(signal.ITIMER_PROF, 0.001, 0.001)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
        signal.signal(signal.SIGPROF, before)


def stop_once(is_midway):
    """A handler that acts as Ctrl-C the first time that `is_midway` is true."""
    stops = []

    def handler():
        if not stops and is_midway():
            stops.append(True)
            raise KeyboardInterrupt

    return ticking(handler)


def repeated(*shape):
    return memobj.wrap(np.ones(shape[-1], "f4")).broadcast_to(shape)


def test_a_signal_stops_a_comparison_that_would_take_days():
    endless, turns = repeated(2**36, 4096), iter(range(1000))
    with pytest.raises(KeyboardInterrupt), stop_once(lambda: next(turns) == 3):
        memobj.compare(endless, endless)


def test_a_signal_stops_a_conversion():
    """Only the part of the result that has been written takes memory."""

    def resident():
        with open("/proc/self/statm") as file:
            return int(file.read().split()[1]) * resource.getpagesize()

    source, before = repeated(2**18, 4096), resident()
    with pytest.raises(KeyboardInterrupt), stop_once(lambda: 2**23 < resident() - before < 2**30):
        source.to("f16")
    assert resident() - before < 2**23


@pytest.mark.parametrize("name", ["a.safetensors", "a.gguf", "a.npy"])
def test_a_signal_stops_a_save_and_the_old_file_stays(name, tmp_path):
    path, large = tmp_path / name, repeated(2**17, 4096)
    memobj.save(path, {"a": np.ones(3)})
    old = path.read_bytes()

    def bytes_written():
        with open("/proc/self/io") as file:
            return int(dict(line.split() for line in file)["wchar:"])

    before, open_files = bytes_written(), os.listdir("/proc/self/fd")
    with pytest.raises(KeyboardInterrupt), stop_once(lambda: bytes_written() > before + 2**23):
        memobj.save(path, {"a": large})
    assert bytes_written() - before < 2**31
    for thread in threading.enumerate()[1:]:
        thread.join()
    assert os.listdir("/proc/self/fd") == open_files
    assert path.read_bytes() == old and list(tmp_path.iterdir()) == [path]


def test_a_handler_that_does_not_raise_lets_a_save_finish(tmp_path):
    with ticking(lambda: None):
        memobj.save(tmp_path / "a.npy", {"a": repeated(2048, 4096)})
    assert np.load(tmp_path / "a.npy").sum() == 2**23


def lay_out(draw, array):
    """The values in a random type and layout, with blocks, a halo or odd strides."""
    rank, letters = array.ndim, draw.sample("abcd"[: array.ndim], array.ndim)
    blocks = [(draw.choice([2, 3, 4]), draw.choice(letters)) for _ in range(draw.randrange(3))]
    blocked = {letter for _, letter in blocks}
    layout = "".join(each.upper() if each in blocked else each for each in letters)
    layout += "".join(f"{size}{letter}" for size, letter in blocks)
    if draw.random() < 0.3:
        layout += ":pad=" + ",".join(f"{draw.randrange(4)}+{draw.randrange(2)}" for _ in letters)
    if array.shape[-1] % 32 == 0 and draw.random() < 0.5:
        return memobj.wrap(array).to("q8_0")
    dtype = draw.choice(["f32", "s4", "bf16", "s64"])
    if draw.random() < 0.2:
        with contextlib.suppress(ValueError):  # It may start on an odd nibble.
            flip = tuple(slice(None, None, draw.choice([1, -1])) for _ in range(rank))
            return memobj.wrap(array[flip]).to(f"{dtype}:{''.join(letters)}")[flip]
    return memobj.wrap(array).to(f"{dtype}:{layout}")


def test_comparing_in_slices_gives_what_one_call_gives():
    draw, numbers = random.Random(3), np.random.default_rng(3)
    for _ in range(3000):
        shape = [draw.randrange(1, 9) for _ in range(draw.randrange(4))]
        shape.append(draw.choice([1, 5, 12, 64]))
        array = numbers.integers(-3, 4, shape).astype("f4")
        changes = numbers.integers(1, 3, shape) * (numbers.random(shape) < draw.choice([0.02, 0.3]))
        actual, expected = lay_out(draw, array + changes), lay_out(draw, array)
        whole = memobj._core.compare(actual, expected, 0.5, 0, 2**62)
        sliced = memobj._core.compare(actual, expected, 0.5, 0, draw.choice([1, 7, 40, 300]))
        assert sliced == whole and whole[0] == np.count_nonzero(changes), (
            actual.desc,
            expected.desc,
        )


def test_large_tensors_are_converted_and_compared_whole():
    array = np.resize(np.arange(-6, 7, dtype="i1"), (4099, 4101))
    for desc in "s4:ba", "s8:BA16a6b:pad=3+1,1+0:fill=5":
        converted = memobj.wrap(array).to(desc)
        converted.verify_padding()
        same(np.asarray(converted), array)
    array[4098, 7] += 50
    array[4000, 4100] += 50
    assert memobj.compare(converted, array).worst_index == (4000, 4100)
    assert memobj.compare(array, converted).worst_index == (4098, 7)
    pytest.raises(ValueError, memobj.compare, array, array[1:]).match("4098x4101")
