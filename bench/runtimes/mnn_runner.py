"""MNN through its Module API, at high precision, with fixed shapes."""

import sys
from pathlib import Path
from typing import Any

import MNN
import numpy as np

from bench.models.workloads import Array, Workload
from bench.runtimes.runner import Base, converted, run_converter

# The package's `mnnconvert` script wraps this call in usage reporting.
CONVERT = "import sys, _tools; _tools.mnnconvert(sys.argv)"


def _variable(array: Array) -> Any:
    """MNN computes on 32-bit integers only."""
    is_float = array.dtype.kind == "f"
    values = array.astype(np.float32 if is_float else np.int32)
    dtype = MNN.expr.float if is_float else MNN.expr.int
    return MNN.expr.const(values, list(array.shape), MNN.expr.NCHW, dtype)


class Runner(Base):
    def __init__(self, workload: Workload, threads: int) -> None:
        settings = {"backend": 0, "precision": "high", "numThread": threads}
        self.runtime = MNN.nn.create_runtime_manager((settings,))
        self.module = MNN.nn.load_module_from_file(
            str(self.convert(workload)),
            list(workload.inputs),
            workload.output_names,
            runtime_manager=self.runtime,
            shape_mutable=False,
            rearrange=True,
        )
        self.inputs = [_variable(array) for array in workload.inputs.values()]
        self.results: list[Any] = []

    @classmethod
    def convert(cls, workload: Workload) -> Path:
        def make(path: Path) -> None:
            flags = ["-f", "ONNX", "--modelFile", str(workload.model), "--MNNModel", str(path)]
            run_converter([sys.executable, "-c", CONVERT, *flags], path, path.parent)

        return converted(workload, "mnn", make)

    def run(self) -> None:
        self.results = self.module.forward(self.inputs)

    def outputs(self) -> list[Array]:
        return [np.array(MNN.expr.convert(each, MNN.expr.NCHW).read()) for each in self.results]
