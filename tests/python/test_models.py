"""Saving and converting whole models."""

import json
import struct
import weakref
from collections.abc import Mapping

import memobj
import numpy as np
import pytest
from support import counting, same


@pytest.fixture
def model(tmp_path):
    draw = np.random.default_rng(4)
    names = "embed_tokens.weight", "layers.0.up.weight", "layers.0.down.weight"
    tensors = {name: draw.normal(size=(128, 256)).astype("f4") for name in names}
    with memobj.Writer(tmp_path / "model") as writer:
        writer.add_file("config.json", "{}")
        for name, tensor in tensors.items():
            writer.declare(name, tensor)
        for name, tensor in tensors.items():
            writer.put(name, tensor)
    return tmp_path / "model", tensors


class Lazy(Mapping):
    """It fails if a tensor is made twice, or while an earlier one is alive."""

    def __init__(self):
        self.made = {}

    def __getitem__(self, name):
        assert name not in self.made and not any(each() is not None for each in self.made.values())
        array = np.full((3, 5), ord(name), "f4")
        self.made[name] = weakref.ref(array)
        return array.T if name == "b" else array

    def __iter__(self):
        return iter("abc")

    def __len__(self):
        return 3


@pytest.mark.parametrize("give", [lambda lazy: lazy, lambda lazy: ((n, lazy[n]) for n in lazy)])
def test_lazy_tensors_are_held_one_at_a_time(give, tmp_path):
    memobj.save(tmp_path / "a.gguf", give(Lazy()))
    weights = memobj.load(tmp_path / "a.gguf")
    assert [(each.shape, each[2, 2]) for each in weights.values()] == [
        ((3, 5), 97),
        ((5, 3), 98),
        ((3, 5), 99),
    ]
    assert len(list(tmp_path.iterdir())) == 1


def test_a_generator_that_fails_leaves_the_old_model(tmp_path):
    memobj.save(tmp_path / "a.gguf", {"old": counting(2)})
    with pytest.raises(ZeroDivisionError):
        memobj.save(tmp_path / "a.gguf", ((str(n), counting(1 // n)) for n in (1, 0)))
    assert list(memobj.load(tmp_path / "a.gguf")) == ["old"] and len(list(tmp_path.iterdir())) == 1


def test_types_that_we_lack_are_kept(tmp_path):
    header = json.dumps(
        {
            "six": {"dtype": "F6_E2M3", "shape": [2, 4], "data_offsets": [0, 6]},
            "one": {"dtype": "U8", "shape": [1], "data_offsets": [6, 7]},
        }
    ).encode()
    source, path = tmp_path / "a.safetensors", tmp_path / "b.safetensors"
    source.write_bytes(struct.pack("<Q", len(header)) + header + b"abcdefg")
    weights = memobj.load(source)
    pytest.raises(NotImplementedError, weights.__getitem__, "six").match("Weights.get_bytes")

    def closing():
        with memobj.load(source) as own:
            yield from own.items()

    for tensors in weights, closing(), dict(weights.items()):
        memobj.save(path, tensors)
        saved = memobj.load(path)
        assert dict(saved.items())["six"].type == "F6_E2M3"
        assert (saved.get_bytes("six").tobytes(), saved["one"].tobytes()) == (b"abcdef", b"g")
    pytest.raises(NotImplementedError, memobj.save, tmp_path / "c.gguf", weights).match("six")


def test_a_writer_fuses_parts_into_shards(tmp_path):
    path, parts = tmp_path / "m.safetensors", [counting(2, 32), counting(3, 32)]
    quantized = memobj.quantize(parts[0], "s4:BA2a4b", 8)
    with memobj.Writer(path, {"k": "v"}, max_shard_size="0.4KB") as writer:
        writer.declare("fused", "bf16:5x32")
        writer.declare("scaled", quantized)
        writer.declare("last", "f32:100")
        writer.put("scaled", quantized)
        writer.put("last", counting(100))
        for part in parts:
            writer.put_part("fused", part, -2)
    pytest.raises(ValueError, writer.put, "last", counting(100)).match("closed")
    assert len(list(tmp_path.glob("m-0000?-of-0000?.safetensors"))) == 2
    weights = memobj.load(tmp_path / "m.safetensors.index.json", scaled=True)
    same(weights["fused"].to("f32"), np.concatenate(parts))
    assert weights["scaled"].is_scaled and memobj.compare(weights["scaled"], quantized)
    for again in weights, weights.items(), memobj.load(tmp_path):
        memobj.save(tmp_path.parent / "again.gguf", again)
        assert memobj.compare(
            memobj.load(tmp_path.parent / "again.gguf", scaled=True)["scaled"], quantized
        )
    with (
        pytest.raises(ValueError, match="has not been put"),
        memobj.Writer(tmp_path / "x") as writer,
    ):
        writer.declare("a", "f32:1")
    assert not (tmp_path / "x").exists()
    pytest.raises(ValueError, memobj.Writer, path, max_shard_size="big").match("5GB")


@pytest.mark.parametrize("scheme", memobj.SCHEMES)
def test_schemes(scheme, model, tmp_path):
    folder, tensors = model
    calls = []
    result = memobj.convert(
        folder, tmp_path / "q", scheme=scheme, progress=lambda *a: calls.append(a)
    )
    weights = memobj.load(tmp_path / "q", scaled=True)
    assert set(weights) == set(tensors) and set(result.changed) == set(list(tensors)[1:])
    assert "quantization_config" in json.loads((tmp_path / "q/config.json").read_text())
    for name in result.changed:
        assert 0 < memobj.measure_error(weights[name], tensors[name]).relative_rms < 0.15
    assert result.output_size < result.input_size and calls[-1][0] == calls[-1][1]


def test_presets_changes_and_notes(model, tmp_path):
    folder, path = model[0], tmp_path / "m.gguf"
    options = {
        "preset": "q8_0",
        "changes": [memobj.Change("*.down.*", np.float16)],
        "only": "layers.*",
        "metadata": {"general.architecture": "x", "x.eps": 0.1},
    }
    planned = memobj.convert(folder, path, dry_run=True, **options)
    assert not path.exists() and memobj.convert(folder, path, **options) == planned
    weights = memobj.load(path)
    assert [each.dtype for each in weights.values()] == ["q8_0", "f16"]
    assert weights.metadata["x.eps"] == np.float32(0.1) and "q8_0" in memobj.PRESETS
    with pytest.warns(UserWarning, match="no key absent"):
        assert memobj.convert(weights, tmp_path / "n.gguf", unset="absent").notes
    pytest.raises(ValueError, memobj.convert, folder, path, scheme="int3").match("int4-g128")
    old = path.read_bytes()
    pytest.raises(ZeroDivisionError, memobj.convert, folder, path, progress=lambda *_: 1 / 0)
    assert path.read_bytes() == old


def test_converting_keeps_edits_to_the_metadata(tmp_path):
    memobj.save(
        tmp_path / "a.safetensors",
        {"a": counting(99), "b": counting(1)},
        {"x": 1, "y": 2},
        max_shard_size=9,
    )
    weights = memobj.load(tmp_path / "a.safetensors")
    weights.metadata["z"] = weights.metadata.pop("x")
    memobj.convert(weights, tmp_path / "b.safetensors")
    assert memobj.load(tmp_path / "b.safetensors").metadata == {"y": 2, "z": 1}
