"""A program for what the package of release 1.2 added. Later releases never change it."""

import pathlib
import pickle

import memobj
import numpy as np

FILES = pathlib.Path(__file__).parent.parent / "abi" / "1.2" / "files"
VALUES = np.float32(np.outer([1, 2, 3, 4], np.arange(128) % 5 - 2))


def is_near(tensor):
    return memobj.measure_error(actual=tensor, expected=VALUES).relative_rms < 0.1


def test_the_files_and_the_pickle_that_it_wrote():
    with memobj.load(FILES / "scaled.safetensors", scaled=True) as weights:
        assert len(weights) == 3 and all(map(is_near, weights.values()))
    packed, scaled, quantized = pickle.loads((FILES / "objects.pickle").read_bytes())
    assert (str(packed.desc), packed.label) == ("bf16:4x128:Ab8a", "packed") and scaled.is_scaled
    assert is_near(packed) and is_near(scaled) and is_near(quantized)


def test_a_cache():
    memobj.set_num_threads(count=memobj.get_num_threads())
    cache = memobj.zeros_scaled(desc="s8:0x128", group=-1, rule="full_range", scales=np.float16)
    cache.reserve(8, 128)
    cache.append(rows=VALUES, axis=0, in_place=True)
    cache.set_shape(8, 128, zero=True, in_place=True)
    memobj.scatter(dst=cache, indices=[7, 6, 5, 4], src=VALUES, axis=0, skip_negative=True)
    assert is_near(memobj.gather(src=cache, indices=[7, 1, 5, 3], axis=0, dst="f16", saturate=True))
    codes, scales, group, *_ = cache[:4].parts
    assert is_near(memobj.with_scales(codes=codes, scales=scales, group=group).astype(dtype="f32"))


def test_attributes():
    memory = memobj.zeros(shape=(1, 2), dtype=np.uint8).copy()
    assert (memory.ndim, memory.nbytes, memory.T.tolist()) == (2, 2, [[0], [0]])
    assert memory.to("cpu").tobytes() == bytes(2)


def test_writing_and_converting(tmp_path):
    with memobj.Writer(path=tmp_path / "in", metadata={"k": "v"}, max_shard_size="1MB") as writer:
        writer.add_file(name="config.json", contents="{}")
        writer.declare(name="up.weight", like="f16:4x128")
        writer.put_part(name="up.weight", part=VALUES[:1], axis=0)
        writer.put_part("up.weight", VALUES[1:])
    changes = [memobj.Change(match="up.*", dtype=None, layout=None)]
    done = memobj.convert(
        src=tmp_path / "in", dst=tmp_path / "out", scheme="int8-channel", changes=changes
    )
    assert list(done.changed) == ["up.weight"] and not done.notes and done.output_size
    assert is_near(memobj.load(tmp_path / "out", scaled=True)["up.weight"])
