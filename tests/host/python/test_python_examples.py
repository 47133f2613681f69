"""The examples, run as their users would, on the real models."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

import tenon
from bench.models.cache import models_folder

EXAMPLES = Path(__file__).parents[3] / "host" / "python" / "examples"


def run_example(name, *arguments):
    pytest.importorskip("tokenizers")
    environment = os.environ | {"PYTHONPATH": str(Path(tenon.__file__).parents[1])}
    command = [sys.executable, EXAMPLES / name, *arguments]
    return subprocess.run(command, env=environment, stdout=subprocess.PIPE, text=True, check=True)


def test_text_generation_answers_a_question():
    folder = models_folder() / "smollm2"
    if not folder.exists():
        pytest.skip("SmolLM2 is not downloaded and exported: `scripts/bench decoding` does that")
    answer = run_example("generate_text.py", folder, "What is the capital of France?", "--tokens=7")
    assert answer.stdout == "The capital of France is Paris.\n"


def test_semantic_search_finds_a_passage_that_shares_no_word_with_the_query(tmp_path):
    hub = pytest.importorskip("huggingface_hub")
    try:
        for file in ("tokenizer.json", "onnx/model.onnx"):
            hub.hf_hub_download("Xenova/all-MiniLM-L6-v2", file)
    except OSError as failure:
        pytest.skip(f"MiniLM cannot be downloaded: {failure}")
    wanted = "Refunds are paid within ten days of a return."
    others = [f"Gate {number} of the airport closes at midnight." for number in range(20)]
    (notes := tmp_path / "notes.txt").write_text("\n".join([*others, wanted, "", "It may rain."]))
    lines = run_example("semantic_search.py", notes, "how do I get my money back?").stdout
    assert len(lines.splitlines()) == 3
    assert lines.splitlines()[0].endswith(wanted)
