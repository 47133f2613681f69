"""Draws the side-by-side times as a bar chart."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from bench.report import Results, thread_text
from bench.runtimes import TITLES
from bench.tasks.speed import Comparison

COLOURS = dict(
    zip(TITLES, ("#d1495b", "#1d3557", "#457b9d", "#7fb7be", "#8d99ae", "#c9b79c"), strict=True)
)


def _draw_panel(axes: Any, rows: Sequence[Comparison], names: Sequence[str]) -> None:
    """Bars are speeds over the fastest peer's, since models differ too much to share a scale."""
    width = 0.85 / len(names)
    for position, row in enumerate(rows):
        for place, name in enumerate(names):
            if name not in row.milliseconds:
                continue
            speed = row.milliseconds[row.fastest_peer() or name] / row.milliseconds[name]
            centre = position + (place - (len(names) - 1) / 2) * width
            bars = axes.bar(centre, speed, width, color=COLOURS[name])
            if name == "tenon":
                axes.bar_label(bars, fmt="%.2f", fontsize=8)
    axes.axhline(1, color="black", linewidth=0.6)
    axes.set_xticks(range(len(rows)), [row.model for row in rows], fontsize=8)
    axes.set_ylabel("Speed (fastest peer = 1)")
    axes.spines[["top", "right"]].set_visible(False)


def draw(results: Results, path: Path) -> None:
    import matplotlib
    from matplotlib.figure import Figure
    from matplotlib.patches import Patch

    panels = results.speed_by_threads()
    names = list(results.versions)
    figure = Figure(figsize=(10, 0.6 + 2.6 * len(panels)), layout="constrained")
    for index, (threads, rows) in enumerate(panels.items(), start=1):
        axes = figure.add_subplot(len(panels), 1, index)
        axes.set_title(thread_text(threads), loc="left", fontsize=10)
        _draw_panel(axes, rows, names)
    keys = [Patch(color=COLOURS[name], label=TITLES[name]) for name in names]
    figure.legend(handles=keys, loc="outside upper center", ncols=len(names), frameon=False)
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "tenon"}):
        figure.savefig(path, metadata={"Date": None})
