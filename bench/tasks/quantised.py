"""Times models that ONNX Runtime's quantiser wrote, beside peers and beside Tenon in fp32."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from bench.models import workloads
from bench.models.cache import cached
from bench.models.workloads import Array, Workload
from bench.models.zoo.files import model_file
from bench.runtimes import TITLES, runner_class
from bench.tasks.speed import relative_error
from bench.timing import median_seconds

DEFAULT_NAMES = ("resnet50", "bert")
TOKEN_COUNT = 128
LANGUAGE_MODELS = ("bert", "minilm")
RUNTIMES = ("tenon", "onnxruntime", "openvino")


def float_workload(name: str) -> Workload:
    if name == "minilm":
        return workloads.minilm(TOKEN_COUNT)
    if name != "bert":
        return workloads.find(name)
    bert = workloads.find(str(model_file("bert-torchscript")))
    tokens = workloads.tokens(TOKEN_COUNT)
    return replace(bert, name=name, inputs={port: tokens[port] for port in bert.inputs})


def _quantise_statically(source: Workload, target: Path) -> None:
    """QDQ, with uint8 activations and int8 weights by channel: ONNX Runtime's fastest on x86."""
    from onnxruntime import quantization

    batches: Iterator[dict[str, Array]] = iter([source.inputs])

    class Reader:
        def get_next(self) -> dict[str, Array] | None:
            return next(batches, None)

    quantization.quantize_static(
        source.model,
        target,
        Reader(),
        per_channel=True,
        activation_type=quantization.QuantType.QUInt8,
    )


def _quantise_dynamically(source: Workload, target: Path) -> None:
    from onnxruntime import quantization

    quantization.quantize_dynamic(source.model, target, op_types_to_quantize=["MatMul"])


def quantised_workload(name: str) -> Workload:
    source = float_workload(name)
    quantise = _quantise_dynamically if name in LANGUAGE_MODELS else _quantise_statically
    model = cached(f"{source.name}-int8.onnx", lambda path: quantise(source, path))
    return replace(source, name=model.stem, model=model, network=None)


def _table_row(name: str, threads: int, rounds: int) -> str:
    """Errors are against the fp32 model: two right int8 results differ by their roundings."""
    quantised = quantised_workload(name)
    baseline = runner_class("tenon")(float_workload(name), threads)
    runners = {each: runner_class(each)(quantised, threads) for each in RUNTIMES}
    runs = {each: runner.run for each, runner in runners.items()}
    seconds = median_seconds({"fp32": baseline.run, **runs}, rounds)
    errors = [relative_error(runner.outputs(), baseline.outputs()) for runner in runners.values()]
    cells = [
        *(name, str(threads)),
        *(f"{each * 1e3:.1f}" for each in seconds.values()),
        f"{seconds['fp32'] / seconds['tenon']:.2f}",
        ", ".join(f"{error:.3f}" for error in errors),
    ]
    return f"| {' | '.join(cells)} |"


def report(names: Sequence[str], thread_counts: Sequence[int], rounds: int) -> str:
    logging.disable(logging.WARNING)
    titles = " | ".join(TITLES[each] for each in RUNTIMES)
    lines = [
        f"| Model | Threads | Tenon in fp32, ms | {titles} | Gain over fp32 | Their errors |",
        "|---|" + "--:|" * (len(RUNTIMES) + 4),
    ]
    lines += [_table_row(name, threads, rounds) for name in names for threads in thread_counts]
    return "\n".join(lines)
