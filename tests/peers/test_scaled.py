"""Seeded sequences of operations on a scaled object, beside a model in NumPy."""

import ctypes
import random
from ctypes import byref, c_int, c_size_t, c_uint, c_void_p

import numpy as np
import pytest
from memobj import ABSMAX, MemobjError, Memory, call, create, dims, library, reorder

FULL_RANGE, ZERO_DATA, IN_PLACE, SKIP_NEGATIVE = 6, 8, 32, 0x2000
WIDTH, GROUP = 24, 8


class Scheme(ctypes.Structure):
    _fields_ = [
        ("struct_size", c_size_t),
        ("flags", c_uint),
        ("rule", c_int),
        ("group", ctypes.POINTER(ctypes.c_int64)),
        ("scale_type", c_int),
        ("zero_point_type", c_int),
    ]


def wrap(array):
    name = {np.float32: "f32", np.int64: "s64"}[array.dtype.type]
    return Memory.borrow(f"{name}:{'x'.join(map(str, array.shape))}", array.ctypes.data)


def values_of(memory, shape):
    values = np.empty(shape, np.float32)
    reorder(wrap(values), memory)
    return values


def rounded(values, bits, rule):
    """The values that the codes stand for."""
    groups = values.reshape(*values.shape[:-1], values.shape[-1] // GROUP, GROUP)
    least = np.float32(-(2 ** (bits - 1)))
    peaks = np.take_along_axis(groups, np.abs(groups).argmax(-1, keepdims=True), -1)
    scales = peaks / least if rule == FULL_RANGE else np.abs(peaks) / (-least - 1)
    return (np.clip(np.rint(groups / scales), least, -least - 1) * scales).reshape(values.shape)


class Trial:
    def __init__(self, seed):
        self.draw, self.numbers = random.Random(seed), np.random.default_rng(seed)
        self.bits, self.rule = self.draw.choice([4, 8]), self.draw.choice([ABSMAX, FULL_RANGE])
        layout = self.draw.choice(["abc", "bac", "AbC4a8c", "aCb8c"])
        desc = create("mo_desc_parse", f"s{self.bits}:4x2x{WIDTH}:{layout}".encode())
        f32 = library.mo_dtype_from_name(b"f32")
        scheme = Scheme(ctypes.sizeof(Scheme), 0, self.rule, dims([1, 1, GROUP]), f32, 0)
        self.memory = Memory(
            create("mo_memory_create_scaled", desc, byref(scheme), None, ZERO_DATA)
        )
        library.mo_desc_release(desc)
        self.model = np.zeros((4, 2, WIDTH), np.float32)

    def fresh(self, shape):
        values = self.numbers.standard_normal(shape, np.float32)
        return values, rounded(values, self.bits, self.rule)

    def region(self, grain):
        grains = (1, 1, grain)
        size = [
            self.draw.randint(1, n // g) * g for n, g in zip(self.model.shape, grains, strict=True)
        ]
        spare = np.subtract(self.model.shape, size) // grains
        starts = [
            [self.draw.randint(0, n) * g for n, g in zip(spare, grains, strict=True)]
            for _ in range(2)
        ]
        slices = [
            tuple(slice(a, a + n) for a, n in zip(start, size, strict=True)) for start in starts
        ]
        return dims(size), [dims(start) for start in starts], slices

    def indices(self, axis):
        count = self.draw.randint(1, 12)
        shape = list(self.model.shape)
        shape[axis] = count
        return self.numbers.integers(-1, self.model.shape[axis], count), shape

    def store(self):
        size, starts, slices = self.region(GROUP)
        values, self.model[slices[0]] = self.fresh(list(size))
        call("mo_reorder_region", self.memory, starts[0], wrap(values), None, size, None)

    def store_within_a_group(self):
        values, _ = self.fresh((1, 1, GROUP))
        with pytest.raises(MemobjError, match="cut a group"):
            call(
                "mo_reorder_region",
                self.memory,
                dims([0, 0, 1]),
                wrap(values),
                None,
                dims(values.shape),
                None,
            )

    def load(self):
        size, starts, slices = self.region(1)
        values = np.empty(list(size), np.float32)
        call("mo_reorder_region", wrap(values), None, self.memory, starts[0], size, None)
        assert np.array_equal(values, self.model[slices[0]])

    def shift(self):
        size, starts, slices = self.region(GROUP)
        call("mo_reorder_region", self.memory, starts[0], self.memory, starts[1], size, None)
        self.model[slices[0]] = self.model[slices[1]].copy()

    def gather(self):
        axis = self.draw.randrange(3)
        indices, shape = self.indices(axis)
        values = np.full(shape, 7, np.float32)
        call("mo_gather", wrap(values), self.memory, axis, wrap(indices), SKIP_NEGATIVE, None)
        expected = self.model.take(indices, axis)
        np.moveaxis(expected, axis, 0)[indices < 0] = 7
        assert np.array_equal(values, expected)

    def scatter(self):
        axis = self.draw.randrange(2)
        indices, shape = self.indices(axis)
        values, stored = self.fresh(shape)
        call("mo_scatter", self.memory, wrap(values), axis, wrap(indices), SKIP_NEGATIVE, None)
        for index, row in zip(indices, np.moveaxis(stored, axis, 0), strict=True):
            if index >= 0:
                np.moveaxis(self.model, axis, 0)[index] = row

    def reorder_beams(self):
        indices = self.numbers.integers(0, self.model.shape[1], self.model.shape[1])
        call("mo_gather", self.memory, self.memory, 1, wrap(indices), 0, None)
        self.model = self.model.take(indices, 1)

    def change_dims(self):
        shape = [self.draw.randint(1, 9), self.draw.randint(1, 3), WIDTH]
        flags = self.draw.choice([0, IN_PLACE])
        library.mo_memory_get_data_handle.restype = c_void_p
        handle = library.mo_memory_get_data_handle(self.memory)
        try:
            call("mo_memory_set_dims", self.memory, dims(shape), flags | ZERO_DATA, None)
        except MemobjError as error:
            assert flags and "MO_IN_PLACE" in str(error)
            return
        assert not flags or handle == library.mo_memory_get_data_handle(self.memory)
        old = self.model[: shape[0], : shape[1]]
        self.model = np.zeros(shape, np.float32)
        self.model[: old.shape[0], : old.shape[1]] = old

    def reserve(self):
        call("mo_memory_reserve", self.memory, dims([12, 3, WIDTH]), None)

    def clone(self):
        self.memory = self.memory.derive("mo_memory_clone", None, None)

    def copy_on_write(self):
        view = self.memory.derive("mo_memory_permute", (c_int * 3)(2, 0, 1))
        old = self.model.transpose(2, 0, 1).copy()
        call("mo_memory_make_writable", self.memory, None)
        self.store()
        assert np.array_equal(values_of(view, old.shape), old)


OPERATIONS = [
    Trial.store,
    Trial.store_within_a_group,
    Trial.load,
    Trial.shift,
    Trial.gather,
    Trial.scatter,
    Trial.reorder_beams,
    Trial.change_dims,
    Trial.reserve,
    Trial.clone,
    Trial.copy_on_write,
]


@pytest.mark.parametrize("first_seed", range(0, 200, 50))
def test_sequences_of_operations_agree_with_numpy(first_seed):
    for seed in range(first_seed, first_seed + 50):
        trial = Trial(seed)
        for _ in range(40):
            operation = trial.draw.choice(OPERATIONS)
            operation(trial)
            actual = values_of(trial.memory, trial.model.shape)
            assert np.array_equal(actual, trial.model), (seed, operation.__name__)
            call("mo_memory_verify_padding", trial.memory, None)
