"""OpenVINO tuned for latency, and held to fp32 where it would choose bf16."""

import sys
from typing import Any, cast

from bench.models.workloads import Array, Workload
from bench.runtimes.runner import Base


class Runner(Base):
    def __init__(self, workload: Workload, threads: int, precision: str = "f32") -> None:
        # The converter is not needed, and importing it would send usage statistics.
        sys.modules["openvino.tools.ovc"] = cast(Any, None)
        import openvino

        core = openvino.Core()
        model = core.read_model(workload.model)
        model.reshape({name: list(array.shape) for name, array in workload.inputs.items()})
        settings = {
            "PERFORMANCE_HINT": "LATENCY",
            "INFERENCE_PRECISION_HINT": precision,
            "INFERENCE_NUM_THREADS": threads,
            # Without this it ignores a core's second thread, and would get fewer than the others.
            "ENABLE_HYPER_THREADING": True,
        }
        self.request = core.compile_model(model, "CPU", settings).create_infer_request()
        self.names = workload.output_names
        for name, array in workload.inputs.items():
            self.request.set_tensor(name, openvino.Tensor(array))

    def run(self) -> None:
        self.request.infer(share_outputs=True)

    def outputs(self) -> list[Array]:
        return [self.request.get_tensor(name).data.copy() for name in self.names]
