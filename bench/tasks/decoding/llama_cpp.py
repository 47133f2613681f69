"""The same weights as GGUF files, timed by llama.cpp's own llama-bench if that is on the PATH."""

import json
import shutil
import subprocess
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from bench.models.cache import cached
from bench.tasks.decoding.files import REPOSITORY


def is_installed() -> bool:
    return all(map(shutil.which, ("llama-bench", "llama-quantize")))


def _describe(writer: Any, config: dict[str, Any]) -> None:
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_vocab_size(config["vocab_size"])
    writer.add_tokenizer_model("none")


def _convert(path: Path) -> None:
    import gguf
    from huggingface_hub import hf_hub_download
    from safetensors.torch import load_file

    config = json.loads(Path(hf_hub_download(REPOSITORY, "config.json")).read_text())
    writer = gguf.GGUFWriter(path, "llama")
    _describe(writer, config)
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    pairs = config["hidden_size"] // config["num_attention_heads"] // 2
    for name, tensor in load_file(hf_hub_download(REPOSITORY, "model.safetensors")).items():
        array = tensor.float().numpy()
        if "q_proj" in name or "k_proj" in name:
            # llama.cpp turns neighbouring features, where the original turns a head's two halves.
            array = array.reshape(-1, 2, pairs, array.shape[1]).swapaxes(1, 2).reshape(array.shape)
        writer.add_tensor(names.get_name(name, try_suffixes=(".weight",)), array)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def _gguf_file(weights: str) -> Path:
    def quantise(path: Path) -> None:
        _output_of("llama-quantize", "--pure", _gguf_file("fp32"), path, "Q4_0")

    return cached(f"smollm2-{weights}.gguf", quantise if weights == "int4" else _convert)


def _output_of(*command: object) -> str:
    result = subprocess.run(list(map(str, command)), capture_output=True, text=True)
    if result.returncode != 0:
        raise RuntimeError(f"{command[0]} failed: {result.stderr[-1000:]}")
    return result.stdout


def tokens_per_second(
    weights: str, threads: int, prompts: Sequence[int], steps: int
) -> dict[int, float]:
    """By the prompt's length. Its tokens are random, and its cache is float16."""
    flags = ["-t", threads, "-p", 0, "-n", steps, "-d", ",".join(map(str, prompts)), "-r", 1]
    rows = json.loads(_output_of("llama-bench", "-m", _gguf_file(weights), "-o", "json", *flags))
    return {row["n_depth"]: row["avg_ts"] for row in rows}
