"""Plots of principal components."""

from typing import Any

import numpy as np

from classica.data.targets import read_labels
from classica.explain.features import sample_rows
from classica.plot.canvas import (
    BLUE,
    GREY,
    INK,
    MOST_POINTS,
    RED,
    Axes,
    axes,
    distinct_labels,
    dots,
    inches_of,
    legend,
    marker,
    matplotlib,
    palette,
    plain,
    require_kind,
    whole_ticks,
)
from classica.rules import integer


def scree(model: Any, *, ax: Axes | None = None) -> Axes:
    """Each principal component's share of the variance, and their running total.

    >>> import classica as cl
    >>> from sklearn.datasets import load_wine
    >>> ax = cl.plot.scree(cl.PCA(standardize=True).fit(load_wine().data))
    """
    require_kind(model, "explained_variance_ratio_", "scree", "PCA")
    ax, shares = axes(ax), model.explained_variance_ratio_
    numbers, few = np.arange(1, len(shares) + 1), len(shares) <= 40
    bars = ax.bar(numbers, shares, 0.8 if few else 1, color=BLUE)
    (total,) = ax.plot(numbers, shares.cumsum(), "o-" if few else "-", color=RED, markersize=4)
    ax.set(
        xlabel="Component",
        ylabel="Share of the variance",
        ylim=(0, 1.03),
        xlim=(0.4, len(shares) + 0.6),
    )
    ax.yaxis.set_major_formatter(matplotlib("ticker").PercentFormatter(1))
    whole_ticks(ax.xaxis)
    ax.legend([total, bars], ["Cumulative", "Each"], loc="center right", frameon=False)
    return ax


def biplot(
    model: Any,
    X: Any,
    y: Any = None,
    *,
    components: tuple[int, int] = (0, 1),
    max_arrows: int = 10,
    ax: Axes | None = None,
) -> Axes:
    """The rows' scores on two components, with an arrow for each of the most loaded columns.

    `y` colours the rows, by class or by value. The arrows are the loadings times the components'
    standard deviations, on a scale of their own.

    >>> import classica as cl
    >>> from sklearn.datasets import load_wine
    >>> X, y = load_wine(return_X_y=True, as_frame=True)
    >>> ax = cl.plot.biplot(cl.PCA(2, standardize=True).fit(X), X, y)
    """
    require_kind(model, "explained_variance_ratio_", "biplot", "PCA")
    integer(0).check("max_arrows", max_arrows)
    count, pair = len(model.components_), list(components)
    if len(pair) != 2 or not all(map(integer(0, count - 1).accepts, pair)) or count < 2:
        raise ValueError(
            f"components must be two of the model's {count}, counted from 0; got {components!r}."
        )
    table = model._read_table(X)
    shown = sample_rows(table.n_rows, MOST_POINTS)
    scores = model._scores(table.take(shown))[:, pair]
    ax = axes(ax, 7.2, 5.4)
    _draw_rows(ax, scores, y, table.n_rows, shown)
    ax.set(xlabel=component_title(model, pair[0]), ylabel=component_title(model, pair[1]))

    loadings = model.loadings(scaled=True)
    arrows = loadings.values[:, pair]
    longest = np.argsort(-np.hypot(*arrows.T), kind="stable")[:max_arrows]
    if len(longest) and arrows.any():
        reach = np.abs(scores).max(axis=0)
        tips = (
            0.85 * arrows[longest] / (np.abs(arrows[longest]) / np.where(reach > 0, reach, 1)).max()
        )
        _draw_arrows(ax, tips, distinct_labels([loadings.terms[j] for j in longest], 22), reach)
    return ax


def component_title(model: Any, k: int) -> str:
    return f"PC{k + 1} ({model.explained_variance_ratio_[k]:.0%} of the variance)"


def _draw_rows(ax: Axes, scores: np.ndarray, y: Any, n_rows: int, shown: np.ndarray) -> None:
    if y is None:
        dots(ax, *scores.T, color=GREY)
        return
    name, values = str(getattr(y, "name", None) or ""), np.asarray(y)
    if values.dtype.kind in "fiu" and values.shape == (n_rows,) and len(np.unique(values)) > 20:
        ax.figure.colorbar(dots(ax, *scores.T, c=values[shown]), ax=ax, label=plain(name))
        return
    classes, codes = read_labels(y, n_rows)
    colours = palette(len(classes))
    dots(ax, *scores.T, color=colours[codes[shown]], alpha=0.6)
    legend(ax, [marker(colour) for colour in colours], classes.tolist(), name)


def _draw_arrows(ax: Axes, tips: np.ndarray, labels: list[str], reach: np.ndarray) -> None:
    """Each label stands beside its tip, moved up or down until it clears those on its side."""
    reach = np.where(reach > 0, reach, 1)
    line = 2.2 * reach[1] * 0.19 / inches_of(ax)[1]
    letter = 2.9 * reach[0] * 0.07 / inches_of(ax)[0]
    taken: list[tuple[float, float, float]] = []
    for (x, y), label in zip(tips, labels, strict=True):
        side = 1 if x >= 0 else -1
        start = x + side * letter
        left, right = sorted([start, start + side * letter * len(label)])
        near = [height for a, b, height in taken if a < right and left < b]
        places = y + line / 4 * np.array(sorted(range(-80, 81), key=abs))
        height = next((p for p in places if all(abs(p - other) >= line for other in near)), y)
        taken.append((left, right, height))
        arrow = {"arrowstyle": "-|>", "color": INK, "shrinkA": 0, "shrinkB": 0, "linewidth": 1}
        ax.annotate("", (x, y), (0, 0), arrowprops=arrow)
        ax.plot([x, start], [y, height], color=INK, linewidth=0.4)
        box = {"facecolor": "white", "alpha": 0.7, "edgecolor": "none", "pad": 0.6}
        ax.text(
            start,
            height,
            label,
            ha="left" if side > 0 else "right",
            va="center",
            size="small",
            bbox=box,
        )
        ax.update_datalim([(left, height), (right, height)])
    ax.autoscale_view()
