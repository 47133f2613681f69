"""BERT-base in bf16: its speed beside fp32 and OpenVINO's bf16, and its likeness to fp32."""

import dataclasses
from collections.abc import Sequence
from pathlib import Path
from unittest import mock

import numpy as np

from bench.models import encoders, workloads
from bench.runtimes import openvino_runner, tenon_runner
from bench.runtimes.runner import Base
from bench.timing import median_seconds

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


def _cosines(a: workloads.Array, b: workloads.Array, axis: int | None) -> workloads.Array:
    return np.asarray((a * b).sum(axis) / np.sqrt((a * a).sum(axis) * (b * b).sum(axis)))


def least_similarities() -> tuple[float, float]:
    """The least cosine between the last states in bf16 and in fp32: of a sentence, of a token."""
    import transformers

    tokenizer = transformers.AutoTokenizer.from_pretrained(encoders.BERT_REPOSITORY)
    encoded = tokenizer(list(SENTENCES), padding=True, return_tensors="np")
    inputs = {name: encoded[name] for name in ("input_ids", "attention_mask")}
    workload = dataclasses.replace(workloads.find(f"bert_{LENGTH}"), inputs=inputs)
    states = []
    for precision in ("fp32", "bf16"):
        runner = _tenon(workload, 1, precision)
        runner.run()
        states.append(runner.outputs()[0].astype(np.float64))
    pairs = [
        (a[real], b[real])
        for a, b, real in zip(*states, inputs["attention_mask"] == 1, strict=True)
    ]
    sentence, token = (
        min(float(_cosines(a, b, axis).min()) for a, b in pairs) for axis in (None, -1)
    )
    return sentence, token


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
    sentence, token = least_similarities()
    lines += ["", f"Least cosine to fp32: {sentence:.5f} of a sentence, {token:.5f} of a token."]
    if "avx512_bf16" not in Path("/proc/cpuinfo").read_text():
        lines.append("This processor has no AVX-512 BF16.")
    return "\n".join(lines)
