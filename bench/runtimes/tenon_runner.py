"""Tenon, through its C API."""

from typing import ClassVar

import tenon
from bench.models.workloads import Array, Workload
from bench.runtimes.runner import Base

PROGRAM = tenon.library_path().parents[1] / "bin" / "tenon"


class Runner(Base):
    # What the command line adds to the defaults.
    options: ClassVar[tenon.Options] = {}

    def __init__(self, workload: Workload, threads: int) -> None:
        shapes = {name: array.shape for name, array in workload.inputs.items() if array.ndim}
        options: tenon.Options = {**self.options, "threads": threads, "shape": shapes}
        self.session = tenon.Session(tenon.Model(workload.model, **options))
        self.session.bind(workload.inputs)

    def run(self) -> None:
        self.session.execute()

    def outputs(self) -> list[Array]:
        return self.session.outputs()
