"""The chart of our ratios to the fastest peer."""

from collections.abc import Sequence
from pathlib import Path

import matplotlib as mpl
from matplotlib.figure import Figure

from benchmarks.report import Group


def draw(groups: Sequence[Group], path: Path) -> None:
    raced = [(group, group.mean) for group in groups if group.mean]
    figure = Figure(figsize=(8, 1.3 + 0.28 * len(raced)), layout="constrained")
    axes = figure.add_subplot()
    rows, means = range(len(raced)), [mean for _, mean in raced]
    axes.barh(rows, [m - 1 for m in means], 0.62, left=1, color="#9dc3e6", label="geometric mean")
    ratios = [ratio for group, _ in raced for ratio in group.ratios]
    places = [row for row, (group, _) in enumerate(raced) for _ in group.ratios]
    axes.scatter(ratios, places, s=12, color="#1f4e79", zorder=3, label="one input")
    targets = [group.target for group, _ in raced]
    axes.scatter(targets, rows, s=170, marker="|", color="#c55a11", zorder=2, label="target")
    axes.axvline(1, color="#444444", linewidth=1)

    axes.set_xscale("log", base=2)
    axes.set_xlim(min([1, *ratios]) / 1.2, max([2, *ratios, *targets]) * 1.2)
    axes.xaxis.set_major_formatter("{x:g}x")
    axes.set_xlabel("Speed relative to the fastest peer at equal quality")
    axes.set_ylim(len(raced) - 0.4, -0.6)
    axes.set_yticks(rows, [group.name for group, _ in raced])
    figures = axes.secondary_yaxis("right")
    figures.set_yticks(rows, [f"{mean:.1f}x" for mean in means], fontweight="bold")
    for side in (axes, figures):
        side.tick_params(axis="y", length=0)
        side.spines[["top", "left", "right"]].set_visible(False)
    axes.grid(axis="x", color="#e5e5e5")
    axes.set_axisbelow(True)
    figure.legend(loc="outside upper center", ncols=3, frameon=False)
    # Fixed identifiers and no date: the same results give the same file.
    with mpl.rc_context({"svg.hashsalt": "classica", "svg.fonttype": "none"}):
        figure.savefig(path, metadata={"Date": None})
