"""The tasks that print a report of their own. Each returns whether its checks held."""

from argparse import Namespace
from collections.abc import Callable

from bench.models import workloads
from bench.runtimes import tenon_runner
from bench.tasks import bfloat16, capped, matrix_vector, quantised, quantiser, startup, subnormals


def _show(text: str) -> bool:
    print(text)
    return True


def _avx2(arguments: Namespace) -> bool:
    """Tenon capped to AVX2, beside Tenon at its best"""
    names = arguments.models or workloads.DEFAULT_NAMES
    chosen = [workloads.find(name, arguments.batch, arguments.size) for name in names]
    return _show(capped.report(chosen, arguments.threads, arguments.rounds))


def _bf16(arguments: Namespace) -> bool:
    """BERT-base in bf16, beside fp32 and OpenVINO"""
    return _show(bfloat16.report(arguments.threads, arguments.rounds))


def _decoding(arguments: Namespace) -> bool:
    """SmolLM2 token by token, beside ONNX Runtime and llama.cpp"""
    from bench.tasks.decoding.measure import compare_all

    return compare_all(arguments.weights, arguments.threads)


def _denormal(arguments: Namespace) -> bool:
    """Conv and MatMul with subnormal weights or activations, against normal ones"""
    return _show(subnormals.report(arguments.threads, arguments.rounds))


def _int8(arguments: Namespace) -> bool:
    """ResNet-50 and BERT-base (or --models) in int8, beside fp32, ONNX Runtime and OpenVINO"""
    names = arguments.models or quantised.DEFAULT_NAMES
    return _show(quantised.report(names, arguments.threads, arguments.rounds))


def _quantize(_arguments: Namespace) -> bool:
    """the errors of `tenon quantize`, beside those of ONNX Runtime's quantiser"""
    return _show("\n".join(quantiser.report()))


def _scaling(arguments: Namespace) -> bool:
    """how time and memory grow from 10,000 nodes to 100,000 (a tenth with --quick)"""
    from bench.tasks import scaling

    return scaling.report([size // (10 if arguments.quick else 1) for size in scaling.SIZES])


def _startup(arguments: Namespace) -> bool:
    """the start of ResNet-50 and BERT-base (or of --models), from a prepared file too"""
    names = arguments.models or startup.DEFAULT_NAMES
    return _show(startup.report(names, arguments.threads, arguments.rounds))


def _weights(arguments: Namespace) -> bool:
    """products with fp32, int8 and int4 weights, beside the read bandwidth"""
    return _show(matrix_vector.report(arguments.threads, arguments.rounds))


def _zoo(arguments: Namespace) -> bool:
    """whether BERT, GPT-2, ViT, Whisper, DETR, SSDLite and Piper match ONNX Runtime"""
    from bench.tasks.zoo import check_all

    return check_all(arguments.zoo_models, tenon_runner.Runner.options)


TASKS: dict[str, Callable[[Namespace], bool]] = {
    "avx2": _avx2,
    "bf16": _bf16,
    "decoding": _decoding,
    "denormal": _denormal,
    "int8": _int8,
    "quantize": _quantize,
    "scaling": _scaling,
    "startup": _startup,
    "weights": _weights,
    "zoo": _zoo,
}
