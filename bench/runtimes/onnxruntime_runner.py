"""ONNX Runtime with its default options, and inputs and outputs bound once."""

from pathlib import Path

import onnxruntime

from bench.models.workloads import Array, Workload
from bench.runtimes.runner import Base


def load(workload: Workload, threads: int) -> onnxruntime.InferenceSession:
    return load_file(workload.model, threads)


def load_file(model: Path, threads: int) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = 3
    return onnxruntime.InferenceSession(str(model), options, providers=["CPUExecutionProvider"])


def bind(session: onnxruntime.InferenceSession, workload: Workload) -> onnxruntime.IOBinding:
    binding = session.io_binding()
    for name, array in workload.inputs.items():
        binding.bind_cpu_input(name, array)
    for name in workload.output_names:
        binding.bind_output(name)
    return binding


class Runner(Base):
    def __init__(self, workload: Workload, threads: int) -> None:
        self.session = load(workload, threads)
        self.binding = bind(self.session, workload)

    def run(self) -> None:
        self.session.run_with_iobinding(self.binding)

    def outputs(self) -> list[Array]:
        return list(self.binding.copy_outputs_to_cpu())
