"""SmolLM2-135M as ONNX files in float32 and with 4-bit weights, and a prompt for it."""

import logging
import subprocess
import sys
from pathlib import Path

from bench.models.cache import cached

ROOT = Path(__file__).parents[3]
REPOSITORY = "HuggingFaceTB/SmolLM2-135M-Instruct"
WEIGHTS = ("fp32", "int4")


def _export(folder: Path) -> None:
    script = ROOT / "host" / "python" / "examples" / "export_decoder.py"
    subprocess.run([sys.executable, script, REPOSITORY, folder], stdout=sys.stderr, check=True)


def _quantise(path: Path) -> None:
    """Blocks of 32, with activations that may be rounded to 8 bits: ONNX Runtime's fastest."""
    import onnx
    from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer

    logging.getLogger(MatMulNBitsQuantizer.__module__).setLevel(logging.WARNING)
    model = onnx.load(onnx_file("fp32"))
    quantiser = MatMulNBitsQuantizer(model, block_size=32, is_symmetric=True, accuracy_level=4)
    quantiser.process()
    quantiser.model.save_model_to_file(str(path))


def onnx_file(weights: str) -> Path:
    if weights == "int4":
        return cached("smollm2-q4.onnx", _quantise)
    return cached("smollm2", _export) / "model.onnx"


def prompt(length: int) -> list[int]:
    """The start of the project's licence."""
    from tokenizers import Tokenizer

    tokenizer = Tokenizer.from_file(str(onnx_file("fp32").with_name("tokenizer.json")))
    text = " ".join((ROOT / "LICENSE").read_text().split())
    return list(tokenizer.encode(text).ids[:length])
