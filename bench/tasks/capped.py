"""Times Tenon capped to AVX2 beside Tenon at its best, in one process."""

import os
import shutil
import tempfile
from collections.abc import Sequence
from unittest import mock

import tenon
from bench.models.workloads import Workload
from bench.runtimes.tenon_runner import Runner
from bench.timing import median_seconds


def report(workloads: Sequence[Workload], thread_counts: Sequence[int], rounds: int) -> str:
    """A plugin reads its cap once, so the capped runs use copies of the plugins."""
    lines = [
        "| Model | Threads | Best, ms | AVX2, ms | Share of the best speed |",
        "| --- | --: | --: | --: | --: |",
    ]
    with tempfile.TemporaryDirectory() as copies:
        shutil.copytree(tenon.library_path().parent / "tenon", copies, dirs_exist_ok=True)
        capped_options = {**Runner.options, "plugin_dir": copies}
        for workload in workloads:
            for threads in thread_counts:
                best = Runner(workload, threads)
                with (
                    mock.patch.dict(os.environ, TENON_MAX_ISA="avx2"),
                    mock.patch.object(Runner, "options", capped_options),
                ):
                    capped = Runner(workload, threads)
                fast, slow = median_seconds({"best": best.run, "avx2": capped.run}, rounds).values()
                figures = f"{fast * 1e3:.2f} | {slow * 1e3:.2f} | {fast / slow:.2f}"
                lines.append(f"| {workload.name} | {threads} | {figures} |")
    return "\n".join(lines)
