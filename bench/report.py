"""The results of one benchmark run, and their form as Markdown."""

import itertools
import os
import platform
import statistics
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from bench.runtimes import TITLES
from bench.tasks.lengths import ManyLengths, UnseenLength
from bench.tasks.memory import RUNTIMES, PeakMemory
from bench.tasks.peak import PeakShare
from bench.tasks.serving import Serving
from bench.tasks.speed import TENON_TOLERANCE, Comparison


def describe_machine() -> str:
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    names = [line.split(":", 1)[1].strip() for line in lines if line.startswith("model name")]
    text = f"{names[0] if names else platform.machine()}, {len(os.sched_getaffinity(0))} CPUs"
    cap = os.environ.get("TENON_MAX_ISA")
    return f"{text}, TENON_MAX_ISA={cap}" if cap else text


@dataclass
class Results:
    command: str
    machine: str
    versions: dict[str, str]
    speed: list[Comparison] = field(default_factory=list)
    peak: list[PeakShare] = field(default_factory=list)
    memory: list[PeakMemory] = field(default_factory=list)
    unseen_length: list[UnseenLength] = field(default_factory=list)
    many_lengths: list[ManyLengths] = field(default_factory=list)
    serving: list[Serving] = field(default_factory=list)

    def speed_by_threads(self) -> dict[int, list[Comparison]]:
        counts = sorted({row.threads for row in self.speed})
        return {count: [row for row in self.speed if row.threads == count] for count in counts}


def thread_text(count: int) -> str:
    return "1 thread" if count == 1 else f"{count} threads"


def _table(title: str, header: Sequence[str], rows: Sequence[Sequence[str]]) -> list[str]:
    """A section with a table whose columns line up as plain text too; nothing without rows."""
    if not rows:
        return []
    widths = [max(map(len, column)) for column in zip(header, *rows, strict=True)]

    def line(cells: Sequence[str]) -> str:
        numbers = (cell.rjust(width) for cell, width in zip(cells[1:], widths[1:], strict=True))
        return f"| {' | '.join([cells[0].ljust(widths[0]), *numbers])} |"

    rule = ["-" * widths[0], *("-" * (width - 1) + ":" for width in widths[1:])]
    return [f"### {title}", "\n".join(map(line, [header, rule, *rows]))]


def _failures(failures: Sequence[tuple[str, dict[str, str]]]) -> list[str]:
    lines = [
        f"- {TITLES[name]} did not run {model}: {reason}"
        for model, reasons in failures
        for name, reason in reasons.items()
    ]
    return ["\n".join(lines)] if lines else []


def _inexact(rows: Sequence[Comparison]) -> list[str]:
    return [
        f"{TITLES[name]}'s outputs on {row.model} differ from the expected ones by {error:.0e}."
        for row in rows
        for name, error in row.errors.items()
        if error > TENON_TOLERANCE
    ]


def _number(value: float | None, form: str) -> str:
    return "-" if value is None else format(value, form)


def _speed_row(row: Comparison, names: Sequence[str]) -> list[str]:
    form = ".2f" if min(row.milliseconds.values(), default=1) >= 1 else ".4f"
    times = [_number(row.milliseconds.get(name), form) for name in names]
    error = _number(row.errors.get("tenon"), ".0e")
    return [row.model, *times, _number(row.speedup(), ".2f"), error]


def _speed(threads: int, rows: Sequence[Comparison], names: Sequence[str]) -> list[str]:
    header = ["Model", *(TITLES[name] for name in names), "Fastest peer / Tenon", "Tenon's error"]
    cells = [_speed_row(row, names) for row in rows]
    ratios = [ratio for row in rows if (ratio := row.speedup()) is not None]
    if len(ratios) == len(rows) > 1:
        mean = f"{statistics.geometric_mean(ratios):.2f}"
        cells.append(["geometric mean", *[""] * len(names), mean, ""])
    table = _table(f"Median milliseconds, {thread_text(threads)}", header, cells)
    return table + _failures([(row.model, row.failures) for row in rows]) + _inexact(rows)


def _peak(peak: PeakShare) -> list[str]:
    rates = {"multiply-add peak": peak.peak_gflops}
    rates |= {TITLES[name]: rate for name, rate in peak.gflops.items()}
    rows = [[name, f"{rate:.1f}", f"{rate / peak.peak_gflops:.0%}"] for name, rate in rates.items()]
    table = _table(f"{peak.model} on one core", ["", "GFLOP/s", "Share of peak"], rows)
    return table + _failures([(peak.model, peak.failures)])


def _memory(results: Sequence[PeakMemory]) -> list[str]:
    header = ["Model", "Threads", *(TITLES[name] for name in RUNTIMES)]
    rows = [
        [row.model, str(row.threads), *(f"{row.mebibytes[name]:.1f}" for name in RUNTIMES)]
        for row in results
    ]
    return _table("Peak resident MiB added by loading and running", header, rows)


def _unseen_length(results: Sequence[UnseenLength]) -> list[str]:
    rows = []
    for row in results:
        numbers = (row.unseen_milliseconds, row.repeated_milliseconds, row.ratio)
        rows.append([TITLES[row.runtime], str(row.threads), *(f"{n:.2f}" for n in numbers)])
    header = ["", "Threads", "Unseen length, ms", "Repeated, ms", "Ratio"]
    return _table("MiniLM at 12 to 20 tokens", header, rows)


def _many_lengths(results: Sequence[ManyLengths]) -> list[str]:
    rows = []
    for row in results:
        alone, after_all = row.longest_alone_mebibytes, row.all_lengths_mebibytes
        numbers = [f"{alone:.1f}", f"{after_all:.1f}", f"{after_all / alone:.2f}"]
        rows.append([TITLES[row.runtime], str(row.length_count), *numbers])
    header = ["", "Lengths", "Longest alone, MiB", "After all, MiB", "Ratio"]
    return _table("MiniLM's peak memory over many lengths", header, rows)


def _serving(results: Sequence[Serving]) -> list[str]:
    header = ["Arrangement", "Runs", "Runs/s", "Median, ms", "p99, ms", "Over the peer's best"]
    sections = []
    for key, group in itertools.groupby(results, lambda row: (row.model, row.clients, row.threads)):
        model, clients, threads = key
        rows = list(group)
        best = max(row.runs_per_second for row in rows if row.runtime != "tenon")
        cells = [
            [
                f"{TITLES[row.runtime]}: {row.arrangement}",
                str(row.runs),
                f"{row.runs_per_second:.1f}",
                f"{row.median_milliseconds:.2f}",
                f"{row.p99_milliseconds:.2f}",
                f"{row.runs_per_second / best:.2f}",
            ]
            for row in rows
        ]
        title = f"Serving {model}: {clients} clients, {thread_text(threads)} in a pool"
        sections += _table(title, header, cells)
    return sections


def markdown(results: Results) -> str:
    versions = ", ".join(f"{TITLES[name]} {version}" for name, version in results.versions.items())
    blocks = [f"`{results.command}` on {results.machine}. {versions}."]
    for threads, rows in results.speed_by_threads().items():
        blocks += _speed(threads, rows, list(results.versions))
    for share in results.peak:
        blocks += _peak(share)
    blocks += _memory(results.memory)
    blocks += _unseen_length(results.unseen_length)
    blocks += _many_lengths(results.many_lengths)
    blocks += _serving(results.serving)
    return "\n\n".join(blocks) + "\n"
