"""distilgpt2 as a GGUF of f16, which llama.cpp can quantise and run."""

import json
import os
import re
import subprocess
from pathlib import Path

import ggml
import gguf
import numpy as np
from huggingface_hub import hf_hub_download
from safetensors.numpy import load_file

MODEL = "distilbert/distilgpt2"


def write(path: os.PathLike[str]) -> None:
    writer = gguf.GGUFWriter(path, "gpt2")
    writer.add_context_length(1024)
    writer.add_embedding_length(768)
    writer.add_block_count(6)
    writer.add_feed_forward_length(3072)
    writer.add_head_count(12)
    writer.add_layer_norm_eps(1e-5)
    numbers = json.loads(Path(hf_hub_download(MODEL, "vocab.json")).read_bytes())
    merges = Path(hf_hub_download(MODEL, "merges.txt")).read_text("utf-8").splitlines()
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("gpt-2")
    writer.add_token_list(sorted(numbers, key=numbers.get))
    writer.add_token_merges(merges[1:])
    writer.add_bos_token_id(len(numbers) - 1)
    writer.add_eos_token_id(len(numbers) - 1)
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.GPT2, 6)
    for name, values in load_file(hf_hub_download(MODEL, "model.safetensors")).items():
        if values.ndim > 2:  # These are attention masks.
            continue
        stored = values.T if ".h." in name else values
        dtype = np.float16 if values.ndim == 2 and "wpe" not in name else np.float32
        own_name = names.get_name(name, try_suffixes=(".weight", ".bias"))
        writer.add_tensor(own_name, np.ascontiguousarray(stored, dtype))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def run_llama(program: str, *arguments: str | os.PathLike[str]) -> str:
    command = [f"{ggml.REFERENCE}/bin/{program}", *arguments]
    done = subprocess.run(command, check=True, capture_output=True, errors="replace")
    return done.stdout + done.stderr


def perplexity(path: os.PathLike[str], chunks: int) -> float:
    """It is taken on the text of the GNU GPL, which every Debian system has."""
    text = "/usr/share/common-licenses/GPL-3"
    report = run_llama(
        "llama-perplexity",
        "-m",
        path,
        "-f",
        text,
        "-c",
        "256",
        "-b",
        "256",
        "--chunks",
        str(chunks),
    )
    return float(re.findall(r"PPL = ([\d.]+)", report)[-1])
