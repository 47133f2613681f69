"""ONNX Runtime with its default options, and inputs and outputs bound once."""

import onnxruntime

from ..workloads import Array, Workload
from .runner import Base


class Runner(Base):
    def __init__(self, workload: Workload, threads: int) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        options.log_severity_level = 3
        self.session = onnxruntime.InferenceSession(
            str(workload.model), options, providers=["CPUExecutionProvider"]
        )
        self.binding = self.session.io_binding()
        for name, array in workload.inputs.items():
            self.binding.bind_cpu_input(name, array)
        for name in workload.output_names:
            self.binding.bind_output(name)

    def run(self) -> None:
        self.session.run_with_iobinding(self.binding)

    def outputs(self) -> list[Array]:
        return list(self.binding.copy_outputs_to_cpu())
