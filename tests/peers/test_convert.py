"""Random conversions through the tool, judged with NumPy, ml_dtypes and gguf.

Each must give the right values, or print a note, or refuse and leave every file as it was.
"""

import json
import math
import os
import re
import shlex
import struct
import subprocess
from collections import Counter
from pathlib import Path

import gguf
import ml_dtypes
import numpy as np
import pytest
import tiny_llama
from test_weights import generate

from weights import TOOL

# Our name, NumPy's type, and the name in safetensors.
TYPES = {
    "s8": (np.int8, "I8"),
    "u8": (np.uint8, "U8"),
    "s16": (np.int16, "I16"),
    "u16": (np.uint16, "U16"),
    "s32": (np.int32, "I32"),
    "s64": (np.int64, "I64"),
    "u64": (np.uint64, "U64"),
    "f8_e4m3": (ml_dtypes.float8_e4m3fn, "F8_E4M3"),
    "f8_e5m2": (ml_dtypes.float8_e5m2, "F8_E5M2"),
    "f8_e4m3fnuz": (ml_dtypes.float8_e4m3fnuz, "F8_E4M3FNUZ"),
    "f8_e5m2fnuz": (ml_dtypes.float8_e5m2fnuz, "F8_E5M2FNUZ"),
    "f16": (np.float16, "F16"),
    "bf16": (ml_dtypes.bfloat16, "BF16"),
    "f32": (np.float32, "F32"),
    "f64": (np.float64, "F64"),
}
BLOCK_TYPES = ["q4_0", "q5_1", "q8_0"]
SOURCES = {
    "safetensors": list(TYPES),
    "gguf": ["s8", "s16", "s32", "s64", "f16", "f32", "f64"],
    "npy": [name for name in TYPES if not name.startswith(("f8", "bf"))],
}


def random_tensor(draw, dtype):
    """Values that f32 holds, so that ml_dtypes rounds them only once."""
    size = draw.choice([1e-9, 1, 1, 1, 20, 20, 100, 7e4, 1e38])
    values = draw.standard_normal((draw.integers(1, 4), 32), np.float32) * np.float32(size)
    values = np.abs(values) if draw.random() < 0.5 else values
    if draw.random() < 0.1:
        values[0, 3] = draw.choice([np.inf, -np.inf, np.nan])
    if np.issubdtype(dtype, np.integer):
        limits = np.iinfo(dtype)
        values = np.clip(np.nan_to_num(values), max(limits.min, -1e6), min(limits.max, 1e6))
    return values.astype(dtype)


def write_safetensors(path, tensors):
    header, data = {}, b""
    for name, array in tensors.items():
        (stored,) = (row[1] for row in TYPES.values() if row[0] == array.dtype)
        span = [len(data), len(data) + array.nbytes]
        header[name] = {"dtype": stored, "shape": array.shape, "data_offsets": span}
        data += array.tobytes()
    text = json.dumps(header).encode()
    path.write_bytes(struct.pack("<Q", len(text)) + text + data)


def write_model(folder, kind, tensors, is_sharded):
    """Returns the file to open."""
    if kind == "npy":
        np.save(folder / "t0.npy", tensors["t0"])
    elif kind == "gguf":
        writer = gguf.GGUFWriter(folder / "m.gguf", "none", split_max_tensors=int(is_sharded))
        for name, array in tensors.items():
            writer.add_tensor(name, array)
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.write_tensors_to_file()
        writer.close()
    elif is_sharded:
        for name, array in tensors.items():
            write_safetensors(folder / f"{name}.safetensors", {name: array})
        shards = {name: f"{name}.safetensors" for name in tensors}
        (folder / "m.safetensors.index.json").write_text(json.dumps({"weight_map": shards}))
    else:
        write_safetensors(folder / "m.safetensors", tensors)
    return min(folder.iterdir())


def read_as_others_do(path):
    if path.suffix == ".npy":
        return {"t0": np.load(path)}
    if path.suffix == ".gguf":
        return {
            tensor.name: tensor.data
            if tensor.data.dtype != np.uint8
            else gguf.dequantize(tensor.data, tensor.tensor_type)
            for tensor in gguf.GGUFReader(path).tensors
        }
    contents = path.read_bytes()
    (length,) = struct.unpack_from("<Q", contents)
    header, data = json.loads(contents[8 : 8 + length]), contents[8 + length :]
    header.pop("__metadata__", None)
    dtypes = {row[1]: row[0] for row in TYPES.values()}
    return {
        name: np.frombuffer(data[slice(*entry["data_offsets"])], dtypes[entry["dtype"]]).reshape(
            entry["shape"]
        )
        for name, entry in header.items()
    }


def convert_naively(array, to):
    """The values that are due, and whether they have lost more than rounding."""
    values = array.astype(np.float64)
    is_clamped = False
    if to in BLOCK_TYPES:
        kind = gguf.GGMLQuantizationType[to.upper()]
        result = gguf.dequantize(gguf.quantize(values.astype(np.float32), kind), kind)
        is_clamped = not np.isfinite(values).all()
    elif np.issubdtype(TYPES[to][0], np.integer):
        limits, result = np.iinfo(TYPES[to][0]), np.rint(values)
        is_clamped = not all(
            math.isfinite(value) and limits.min <= int(value) <= limits.max for value in result.flat
        )
    else:
        result = values.astype(TYPES[to][0]).astype(np.float64)
    is_finite = np.isfinite(values)
    changes_kind = (np.isfinite(result) != is_finite) | (np.isnan(result) != np.isnan(values))
    groups = (-1, 32) if to in BLOCK_TYPES else (1, -1)
    had, has = (np.where(is_finite, x, 0).reshape(groups).any(1) for x in (values, result))
    return result, bool(is_clamped or changes_kind.any() or (had & ~has).any())


def snapshot(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def convert_at_random(draw, folder):
    """Returns the outcome, having checked it."""
    kind, to = draw.choice(list(SOURCES)), draw.choice([*TYPES, *BLOCK_TYPES, *[""] * 4])
    count, is_sharded = (1, False) if kind == "npy" else (draw.integers(2, 4), draw.random() < 0.4)
    types = draw.choice(SOURCES[kind], count)
    tensors = {f"t{i}": random_tensor(draw, TYPES[name][0]) for i, name in enumerate(types)}
    source = write_model(folder, kind, tensors, is_sharded)
    output = folder / f"out.{draw.choice(list(SOURCES)[: 3 if count == 1 else 2])}"
    if is_input := draw.random() < 0.5:
        output = Path(draw.choice([path for path in folder.iterdir() if path.suffix != ".json"]))
        if draw.random() < 0.3:
            os.link(output, output := output.with_stem("linked"))
    due = {
        name: convert_naively(array, to) if to else (array, False)
        for name, array in tensors.items()
    }
    is_lossy = any(is_lossy for _, is_lossy in due.values())
    before = snapshot(folder)
    command = [TOOL, "convert", source, output, *(["--match", "*", "--type", to] if to else [])]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    story = f"{command} on {types}: {done.stderr}"

    lacks_type = output.suffix == ".npy" and to and to not in SOURCES["npy"]
    if lacks_type or (is_input and (is_sharded or is_lossy)):
        assert done.returncode == 1 and done.stderr and snapshot(folder) == before, story
        return "refused"
    assert done.returncode == 0, story
    assert snapshot(folder) | {output.name: b""} == before | {output.name: b""}, story
    assert ("cannot all hold" in done.stderr) == is_lossy, story
    if is_lossy or "only its bytes" in done.stderr:
        return "noted"
    if to == "f8_e4m3" or "f8_e4m3" in types:  # The gguf package does not know this type.
        subprocess.run([TOOL, "convert", output, output := folder / "x.safetensors"], check=True)
    written = read_as_others_do(output)
    assert written.keys() == due.keys(), story
    for name, (values, _) in due.items():
        np.testing.assert_array_equal(written[name].astype(float), values.astype(float), story)
    return "right"


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_a_conversion_is_right_or_noted_or_refused(tmp_path):
    outcomes = Counter()
    for seed in range(int(os.environ.get("MEMOBJ_TRIALS", "300"))):
        (folder := tmp_path / str(seed)).mkdir()
        outcomes[convert_at_random(np.random.default_rng(seed), folder)] += 1
    assert min(outcomes[kind] for kind in ("right", "noted", "refused")) > 30, outcomes


def test_the_manuals_commands_run_and_llama_cpp_takes_their_results(tmp_path):
    manual = Path(os.environ["SOURCE"], "docs/weights.md").read_text()
    commands = [
        shlex.split(line, comments=True) for line in re.findall(r"(?m)^    memobj (.*)", manual)
    ]
    tiny_llama.write(tmp_path / "model.gguf")
    for arguments in commands:
        subprocess.run([TOOL, *arguments], cwd=tmp_path, check=True, capture_output=True)
    models = [arguments[2] for arguments in commands if arguments[0] == "convert"]
    assert "q4.gguf" in models
    for model in models:
        if model.endswith(".gguf"):
            generate(tmp_path / model)
