"""The README's program, on the real model that it names."""

import os
import re
import subprocess
from pathlib import Path

import pytest
from huggingface_hub import hf_hub_download
from real_gguf import MODEL
from safetensors.numpy import load_file

SOURCE, BUILD = Path(os.environ["SOURCE"]), Path(os.environ["BUILD"])


@pytest.mark.parametrize(("change", "tolerance"), [(None, 0.01), ("bf16", 0.1), ("q8_0", 0.2)])
def test_a_real_matrix_reaches_the_kernel(change, tolerance, tmp_path):
    program = re.search(r"```c model\n(.*?)```", (SOURCE / "README").read_text(), re.S)[1]
    name, model = re.search(r'"(transformer.*?)"', program)[1], tmp_path / "model.safetensors"
    original = hf_hub_download(MODEL, model.name)
    if change:
        tool = [BUILD / "tools/memobj", "convert", original, model, "--only", name]
        subprocess.run([*tool, "--type", change], check=True)
    else:
        model.symlink_to(original)
    folders = [BUILD / "lib/.libs", BUILD / "weights/.libs"]
    flags = [f"{flag}{folder}" for folder in folders for flag in ("-L", "-Wl,-rpath,")]
    command = ["cc", "-xc", "-", f"-I{SOURCE}/include", *flags, "-lmemobj-weights", "-lmemobj"]
    subprocess.run(command, input=program.encode(), cwd=tmp_path, check=True)
    printed = subprocess.check_output(["./a.out"], cwd=tmp_path).split()
    sums = load_file(original)[name].sum(0)
    assert list(map(float, printed)) == pytest.approx([sums[0], sums[-1]], abs=tolerance)
