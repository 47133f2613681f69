"""Times models that ONNX Runtime's quantiser wrote, beside peers and beside Tenon in fp32.

python -m bench.quantised [resnet50 mobilenet_v2 bert minilm] [--threads 1,2] [--rounds 5]
"""

import argparse
import logging
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from . import workloads
from .cache import cached
from .runtimes import TITLES, runner_class
from .speed import relative_error
from .timing import median_seconds
from .workloads import Array, Workload
from .zoo.files import model_file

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


def compare(name: str, runtimes: list[str], threads: int, rounds: int) -> None:
    """Errors are against the fp32 model: two right int8 results differ by their roundings."""
    quantised = quantised_workload(name)
    baseline = runner_class("tenon")(float_workload(name), threads)
    runners = {"Tenon, fp32": baseline}
    runners |= {TITLES[each]: runner_class(each)(quantised, threads) for each in runtimes}
    seconds = median_seconds({title: runner.run for title, runner in runners.items()}, rounds)
    for title, runner in runners.items():
        error = relative_error(runner.outputs(), baseline.outputs())
        speedup = seconds["Tenon, fp32"] / seconds[title]
        cells = f"{seconds[title] * 1e3:.2f} | {speedup:.2f} | {error:.3f}"
        print(f"| {name} | {threads} | {title} | {cells} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", default=["resnet50", "bert"])
    parser.add_argument("--runtimes", default=",".join(RUNTIMES))
    parser.add_argument("--threads", default="1,2")
    parser.add_argument("--rounds", type=int, default=5)
    arguments = parser.parse_args()
    logging.disable(logging.WARNING)
    print("| model | threads | runtime | ms | speed over fp32 | error |\n|" + "---|" * 6)
    for name in arguments.models:
        for threads in arguments.threads.split(","):
            compare(name, arguments.runtimes.split(","), int(threads), arguments.rounds)


if __name__ == "__main__":
    main()
