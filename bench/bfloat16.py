"""BERT-base in bf16: its speed beside fp32 and OpenVINO's bf16, and its likeness to fp32."""

import dataclasses
from collections.abc import Sequence
from pathlib import Path
from unittest import mock

import numpy as np

from . import encoders, workloads
from .runtimes import openvino_runner, tenon_runner
from .runtimes.runner import Base
from .timing import median_seconds

LENGTH = 128
SENTENCES = (
    "The ferry was late again, so we walked along the harbour and bought some plums.",
    "Interest rates rose by a quarter of a point, which surprised nobody.",
    "Could you send me the revised drawings before Thursday's meeting?",
    "A mortise and tenon joint needs no nails if it is cut well.",
    "Photosynthesis turns water and carbon dioxide into sugar, and gives off oxygen.",
    "No.",
)


def _tenon(workload: workloads.Workload, threads: int, precision: str) -> Base:
    options = {**tenon_runner.Runner.options, "precision": precision}
    with mock.patch.object(tenon_runner.Runner, "options", options):
        return tenon_runner.Runner(workload, threads)


def least_similarity() -> float:
    """The least cosine between a token's state in bf16 and in fp32."""
    import transformers

    tokenizer = transformers.AutoTokenizer.from_pretrained(encoders.BERT_REPOSITORY)
    encoded = tokenizer(list(SENTENCES), padding=True, return_tensors="np")
    inputs = {name: encoded[name] for name in ("input_ids", "attention_mask")}
    workload = dataclasses.replace(workloads.find(f"bert_{LENGTH}"), inputs=inputs)
    states = []
    for precision in ("fp32", "bf16"):
        runner = _tenon(workload, 1, precision)
        runner.run()
        tokens = runner.outputs()[0][inputs["attention_mask"] == 1]
        states.append(tokens / np.linalg.norm(tokens, axis=-1, keepdims=True))
    return float((states[0] * states[1]).sum(axis=-1).min())


def report(thread_counts: Sequence[int], rounds: int) -> str:
    workload = workloads.find(f"bert_{LENGTH}")
    lines = [
        "| Threads | Tenon fp32, ms | Tenon bf16, ms | OpenVINO bf16, ms | Gain over fp32 |",
        "| --: | --: | --: | --: | --: |",
    ]
    for threads in thread_counts:
        runs = {name: _tenon(workload, threads, name).run for name in ("fp32", "bf16")}
        runs["openvino"] = openvino_runner.Runner(workload, threads, "bf16").run
        seconds = median_seconds(runs, rounds)
        times = " | ".join(f"{each * 1e3:.1f}" for each in seconds.values())
        lines.append(f"| {threads} | {times} | {seconds['fp32'] / seconds['bf16']:.2f} |")
    lines += ["", f"Least cosine of a token's state to fp32's: {least_similarity():.5f}"]
    if "avx512_bf16" not in Path("/proc/cpuinfo").read_text():
        lines.append("This processor has no AVX-512 BF16.")
    return "\n".join(lines)
