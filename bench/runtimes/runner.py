"""What every runtime's runner offers, and how a model is converted for one."""

import abc
import hashlib
import subprocess
from collections.abc import Callable, Sequence
from pathlib import Path

from bench.models.cache import cached
from bench.models.workloads import Array, Workload


class Base(abc.ABC):
    """A workload loaded into one runtime, in true fp32, with its inputs bound."""

    @abc.abstractmethod
    def __init__(self, workload: Workload, threads: int) -> None: ...

    @classmethod
    def convert(cls, workload: Workload) -> Path:
        """The model in the runtime's own format."""
        return workload.model

    @abc.abstractmethod
    def run(self) -> None:
        """The timed call: from inputs in host memory to outputs in host memory."""

    @abc.abstractmethod
    def outputs(self) -> list[Array]:
        """The latest results, in the model's order."""


def converted(workload: Workload, suffix: str, make: Callable[[Path], object]) -> Path:
    """A cached conversion, which is made anew if the model's file or its input shapes change."""
    status = workload.model.stat()
    shapes = [array.shape for array in workload.inputs.values()]
    identity = repr((str(workload.model), status.st_size, status.st_mtime_ns, shapes))
    digest = hashlib.sha256(identity.encode()).hexdigest()[:8]
    return cached(f"converted/{workload.name}-{digest}.{suffix}", make)


def run_converter(command: Sequence[str | Path], product: Path, folder: Path) -> None:
    """Converters run in a process of their own, since they may crash, and some fail with 0."""
    result = subprocess.run(command, cwd=folder, capture_output=True, text=True, errors="replace")
    if result.returncode != 0 or not product.exists():
        lines = (result.stdout + result.stderr).strip().splitlines() or ["no message"]
        raise RuntimeError(f"the converter failed with status {result.returncode}: {lines[-1]}")
