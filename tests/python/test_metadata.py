"""Metadata keeps its types, as the bytes of a GGUF file show."""

import copy
import json
import pickle
import struct

import memobj
import numpy as np
import pytest

# GGUF's numbers for its types, from its specification.
GGUF = {"B": 0, "b": 1, "H": 2, "h": 3, "I": 4, "i": 5, "f": 6, "?": 7, "Q": 10, "q": 11, "d": 12}
ARRAY = 9


@pytest.fixture
def saved_type(tmp_path):
    def save_and_look(metadata, key):
        memobj.save(tmp_path / "out.GGUF", {}, metadata)
        after = (
            (tmp_path / "out.GGUF")
            .read_bytes()
            .partition(struct.pack("<Q", len(key)) + key.encode())[2]
        )
        (number,) = struct.unpack_from("<I", after)
        if number == ARRAY:
            (number,) = struct.unpack_from("<I", after, 4)
        return next(letter for letter in GGUF if GGUF[letter] == number)

    return save_and_look


@pytest.fixture
def loaded(tmp_path):
    def save_and_load(letter):
        array = np.array([1, 0, 1], letter)
        memobj.save(
            tmp_path / "in.gguf", {}, {"x.one": array[0], "x.all": array, "x.none": array[:0]}
        )
        return memobj.load(tmp_path / "in.gguf").metadata

    return save_and_load


@pytest.mark.parametrize("letter", GGUF)
def test_values_keep_their_type_however_they_are_copied(letter, loaded, saved_type):
    metadata = loaded(letter)
    copies = [dict(metadata), {**metadata}, {} | metadata, copy.copy(metadata)]
    copies += [copy.deepcopy(dict(metadata)), {k: copy.copy(v) for k, v in metadata.items()}]
    for protocol in range(pickle.HIGHEST_PROTOCOL + 1):
        copies += [pickle.loads(pickle.dumps(each, protocol)) for each in (metadata, {**metadata})]
    for each in copies:
        assert each == metadata
        assert [saved_type(each, key) for key in metadata] == [letter] * 3
    one, array = metadata["x.one"], metadata["x.all"]
    parts = [one, array[1], [one], list(array), tuple(array), array[::2], array[:0], array.copy()]
    for value in [*parts, sorted(array), array + [True], array * 2, metadata["x.none"].copy()]:
        assert saved_type({"general.architecture": "y", "y.other": value}, "y.other") == letter


@pytest.mark.parametrize("letter", GGUF)
def test_values_behave_as_plain_ones(letter, loaded):
    metadata, values = loaded(letter), np.array([1, 0, 1], letter).tolist()
    plain = {"x.one": values[0], "x.all": values, "x.none": []}
    assert metadata == plain and repr(metadata) == repr(plain)
    assert json.dumps(metadata) == json.dumps(plain)
    one = metadata["x.one"]
    assert isinstance(one, type(values[0])) and isinstance(metadata["x.all"], list)
    assert (hash(one), f"{one}", type(one + 1)) == (1, f"{values[0]}", type(values[0] + 1))
    for other in np.ones(2, "f2"), np.ones(2, "i1"), np.float32(1):
        assert (other * one).dtype == (one * other).dtype == (other * values[0]).dtype


def test_a_plain_number_gets_the_type_of_its_key_or_array(loaded, saved_type):
    metadata = loaded("h")
    assert saved_type(metadata | {"x.one": 7}, "x.one") == "h"
    assert saved_type(metadata | {"x.one": 70000}, "x.one") == "I"
    assert saved_type(metadata | {"x.one": 0.5}, "x.one") == "d"
    metadata["x.all"][:] = [4, 5]
    assert saved_type(dict(metadata), "x.all") == "h"


def test_plain_numbers_get_the_types_that_llama_cpp_needs(saved_type, tmp_path):
    for key, value, letter in [
        ("llama.eps", 1e-5, "f"),
        ("llama.factors", [1, 0.5], "f"),
        ("llama.count", 3, "I"),
        ("llama.huge", 1e300, "d"),
        ("llama.tiny", 1e-300, "d"),
        ("llama.wide", np.float64(0.1), "d"),
        ("llamas.eps", 1e-5, "d"),
        ("tokenizer.ggml.scores", [0.0, -1.0], "f"),
        ("tokenizer.ggml.token_type", [1, 2], "i"),
    ]:
        assert saved_type({key: value, "general.architecture": "llama"}, key) == letter
    metadata = {"general.architecture": "llama", "llama.eps": 0.1}
    memobj.save(tmp_path / "a.safetensors", {}, metadata)
    assert memobj.load(tmp_path / "a.safetensors").metadata == metadata


def test_a_pickle_from_1_1_still_loads(saved_type):
    stored = (
        b"\x80\x02cmemobj._weights\nMetadata\nq\x00)\x81q\x01X\x05\x00\x00\x00x.epsq\x02G?\xe0\x00\x00\x00"
        b"\x00\x00\x00s}q\x03X\x05\x00\x00\x00typesq\x04}q\x05h\x02K\x12ssb."
    )

    assert saved_type(pickle.loads(stored), "x.eps") == "f"
