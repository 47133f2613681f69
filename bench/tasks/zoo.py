"""Runs a model of the zoo on Tenon and on ONNX Runtime, and compares every output."""

import sys
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import onnxruntime

import tenon
from bench.models.workloads import Array
from bench.models.zoo import files
from bench.models.zoo.models import Inputs

# For the norm of the difference over the norm of ONNX Runtime's output. Integers must be equal.
TOLERANCE = 1e-4


def _difference(actual: Array, expected: Array) -> float:
    if (actual.dtype, actual.shape) != (expected.dtype, expected.shape):
        raise ValueError(
            f"an output is {actual.dtype} {actual.shape}, not {expected.dtype} {expected.shape}"
        )
    if expected.size == 0:
        raise ValueError("an output is empty, so there is nothing to compare")
    if expected.dtype.kind != "f":
        return 0.0 if np.array_equal(actual, expected) else np.inf
    wide = expected.astype(np.float64)
    return float(np.linalg.norm(actual - wide) / np.linalg.norm(wide))


def _expected(path: Path, samples: Iterable[Inputs]) -> list[list[Array]]:
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 3
    session = onnxruntime.InferenceSession(str(path), options, providers=["CPUExecutionProvider"])
    return [session.run(None, inputs) for inputs in samples]


def worst_difference(name: str, options: tenon.Options) -> float:
    """Over all outputs, for each of the model's input shapes in turn through one session."""
    path = files.model_file(name)
    samples = files.samples(name)
    session = tenon.Session(tenon.Model(path, **options))
    differences = [
        _difference(*pair)
        for inputs, expected in zip(samples, _expected(path, samples), strict=True)
        for pair in zip(session.run(inputs), expected, strict=True)
    ]
    return float(np.max(differences))


def check_all(names: Iterable[str], options: tenon.Options) -> bool:
    """Prints a line for each model, and says whether all agree."""
    verdicts = []
    for name in names:
        try:
            difference = worst_difference(name, options)
            verdicts.append(difference <= TOLERANCE)
            detail = f"{difference:.1e}"
        except (tenon.Error, ValueError) as failure:
            verdicts.append(False)
            detail = str(failure)
        print(f"{name:<22}{'ok' if verdicts[-1] else 'FAILED':<8}{detail}", flush=True)
    print(f"{sum(verdicts)} passed, {verdicts.count(False)} failed", file=sys.stderr)
    return all(verdicts)
