"""Plots of Shapley values."""

from typing import Any

import numpy as np

from classica.data.table import Table
from classica.explain.features import Feature, middle_ranks, sample_rows
from classica.explain.shapley import ShapValues
from classica.plot.canvas import (
    BLUE,
    COUNT,
    GREY,
    INK,
    MOST_POINTS,
    RED,
    Axes,
    axes,
    capitalised,
    dots,
    legend,
    marker,
    matplotlib,
    output_title,
    palette,
    plain,
    row_axes,
    shortened,
    zero_line,
)
from classica.plot.rulers import Ruler
from classica.rules import integer

_MOST_IN_SWARM = 2000


def waterfall(
    explanation: ShapValues,
    row: int = 0,
    *,
    output: Any = None,
    max_columns: int = 10,
    ax: Axes | None = None,
) -> Axes:
    """How each column moves one row's output, from the base value at the bottom to the top.

    `output` chooses among several classes or outputs; by default it is the row's highest.

    >>> import classica as cl
    >>> from sklearn.datasets import load_diabetes
    >>> X, y = load_diabetes(return_X_y=True, as_frame=True)
    >>> why = cl.explain.shap_values(cl.RandomForestRegressor(20).fit(X, y), X[:1])
    >>> ax = cl.plot.waterfall(why)
    """
    _require_values(explanation, "waterfall")
    integer(-len(explanation.values), len(explanation.values) - 1).check("row", row)
    COUNT.check("max_columns", max_columns)
    if output is None and explanation.output_names:
        totals = explanation.base_values[row] + explanation.values[row].sum(axis=0)
        output = explanation.output_names[np.argmax(totals)]
    why = explanation.for_output(output)
    order = np.argsort(-np.abs(why.values[row]), kind="stable")
    top, rest = np.split(order, [max_columns + (len(order) == max_columns + 1)])
    one, steps = why.table.take(np.array([row])), why.values[row, top]
    features = [Feature.at(one.schema, j) for j in top.tolist()]
    names = [
        f"{shortened(f.name, 28)} = {shortened(f.describe(f.read(one)[0]), 20)}" for f in features
    ]
    if len(rest):
        names, steps = (
            [*names, f"{len(rest):,} other columns"],
            np.append(steps, why.values[row, rest].sum()),
        )

    ax, rows, base = row_axes(ax, names, 52), np.arange(len(steps)), why.base_values[row]
    ends = base + np.cumsum(steps[::-1])[::-1]
    starts = ends - steps
    ax.barh(rows, steps, 0.62, starts, color=np.where(steps > 0, RED, BLUE))
    ax.vlines(ends[1:], rows[1:] - 1.31, rows[1:] + 0.31, color=GREY, linewidth=0.8)
    margins = np.zeros(len(steps))
    if why.std_error is not None:
        margins[: len(top)] = why.std_error[row, top]
        ax.hlines(rows, ends - margins, ends + margins, color=INK, linewidth=1)
    rights = np.maximum(starts, ends + margins)
    for place, step, right in zip(rows, steps, rights, strict=True):
        text = f"{step:+,.0f}" if 1e3 <= abs(step) < 1e7 else f"{step:+.3g}"
        ax.annotate(
            text.replace("-", "\N{MINUS SIGN}"),
            (right, place),
            (3, 0),
            textcoords="offset points",
            va="center",
            size="small",
            bbox={"facecolor": "white", "edgecolor": "none", "pad": 0.5},
        )
    zero_line(ax, vertical=True, at=base)
    low, high = min(base, (ends - margins).min()), rights.max()
    span = high - low or abs(base) or 1
    ax.set_xlim(low - 0.04 * span, high + 0.2 * span)
    ax.locator_params(axis="x", nbins=6)
    ax.set_title(f"From the base value, {base:.5g}, to {ends[0]:.5g}", size="medium")
    ax.set_xlabel(capitalised(_title(why)) + ("" if why.std_error is None else " (± 1 se)"))
    return ax


def beeswarm(
    explanation: ShapValues, *, output: Any = None, max_columns: int = 12, ax: Axes | None = None
) -> Axes:
    """Each row's value for each of the most important columns, coloured by the row's rank in it.

    Levels and missing values have no rank, and are grey.

    >>> import classica as cl
    >>> from sklearn.datasets import load_diabetes
    >>> X, y = load_diabetes(return_X_y=True, as_frame=True)
    >>> ax = cl.plot.beeswarm(cl.explain.shap_values(cl.LinearRegression().fit(X, y), X))
    """
    _require_values(explanation, "beeswarm")
    COUNT.check("max_columns", max_columns)
    why = explanation.for_output(output)
    top = np.argsort(-why.importance, kind="stable")[:max_columns].tolist()
    shown = np.random.default_rng(0).permutation(sample_rows(len(why.values), _MOST_IN_SWARM))
    table, values = why.table.take(shown), why.values[np.ix_(shown, top)]
    ax = row_axes(ax, [why.feature_names[j] for j in top], height=0.38)
    shades = matplotlib("pyplot").get_cmap("coolwarm").with_extremes(bad="#6b6b6b")
    for place, j in enumerate(top):
        colours = shades(_shades_of(Feature.at(table.schema, j), table))
        dots(
            ax,
            values[:, place],
            place + _swarm(values[:, place], np.ptp(values)),
            color=colours,
            s=9,
        )
    zero_line(ax, vertical=True)
    scale = matplotlib("cm").ScalarMappable(cmap=shades)
    bar = ax.figure.colorbar(scale, ax=ax, aspect=40, ticks=[0, 1])
    bar.set_ticklabels(["Low", "High"])
    bar.set_label("The column's value", labelpad=-14)
    ax.set_xlabel(f"SHAP value ({_title(why)})")
    if len(top) < len(why.feature_names):
        ax.set_title(f"The top {len(top)} of {len(why.feature_names):,} columns", size="medium")
    return ax


def dependence(
    explanation: ShapValues,
    column: Any,
    *,
    by: Any = None,
    output: Any = None,
    ax: Axes | None = None,
) -> Axes:
    """A column's Shapley values against its own. `by` colours them by another, for interactions.

    >>> import classica as cl
    >>> from sklearn.datasets import load_diabetes
    >>> X, y = load_diabetes(return_X_y=True, as_frame=True)
    >>> why = cl.explain.shap_values(cl.RandomForestRegressor(20).fit(X, y), X)
    >>> ax = cl.plot.dependence(why, "bmi", by="s5")
    """
    _require_values(explanation, "dependence")
    why = explanation.for_output(output)
    shown = sample_rows(len(why.values), MOST_POINTS)
    table = why.table.take(shown)
    feature, other = (
        Feature.of(table.schema, column),
        None if by is None else Feature.of(table.schema, by),
    )
    ax = axes(ax)
    ruler = Ruler(feature, feature.read(table), ax)
    points = ruler.place(feature.read(table), jitter=True), why.values[shown, feature.position]
    if other is None:
        dots(ax, *points, color=BLUE)
    else:
        _coloured_dots(ax, points, other, other.read(table))
    zero_line(ax)
    ruler.label()
    ax.set_ylabel(f"SHAP value ({_title(why)})")
    return ax


def _coloured_dots(
    ax: Axes, points: tuple[np.ndarray, np.ndarray], feature: Feature, values: np.ndarray
) -> None:
    distinct, codes = np.unique(values, return_inverse=True)
    if feature.levels is not None or len(distinct) <= 4:
        colours = palette(len(distinct))
        dots(ax, *points, color=colours[codes])
        legend(ax, [marker(c) for c in colours], [*map(feature.describe, distinct)], feature.name)
        return
    ticks = np.nanquantile(values, [0.02, 0.5, 0.98], method="nearest")
    shades = matplotlib("pyplot").get_cmap("viridis").with_extremes(bad=GREY)
    drawn = dots(
        ax, *points, c=values, cmap=shades, vmin=ticks[0], vmax=ticks[2], plotnonfinite=True
    )
    bar = ax.figure.colorbar(drawn, ax=ax, label=plain(feature.name, 44), aspect=30)
    if feature.time:
        whole_days = ticks // 86400 * 86400 if np.ptp(ticks) > 4 * 86400 else ticks
        marks = [whole_days[0] + (whole_days[0] < ticks[0]) * 86400, *whole_days[1:]]
        bar.set_ticks(marks, labels=[*map(feature.describe, marks)])


def _require_values(explanation: Any, plot: str) -> None:
    if not isinstance(explanation, ShapValues):
        raise TypeError(
            f"plot.{plot} takes the result of explain.shap_values(model, X); "
            f"got {type(explanation).__name__}."
        )


def _title(why: ShapValues) -> str:
    return output_title(why.scale, why.output_names)


def _shades_of(feature: Feature, table: Table) -> np.ndarray:
    """From 0 for the lowest value to 1 for the highest; NaN where there is no order."""
    values, shades = feature.read(table), np.full(table.n_rows, np.nan)
    present = ~np.isnan(values)
    if present.any() and (feature.levels is None or feature.levels.values == [False, True]):
        ranks = middle_ranks(values[present])
        shades[present] = (ranks - ranks.min()) / np.ptp(ranks) if np.ptp(ranks) else 0.5
    return shades


def _swarm(values: np.ndarray, span: float) -> np.ndarray:
    """Offsets that pile up the points of each narrow bin on both sides of their line."""
    bins = np.floor(values / (span or 1) * 90)
    order = np.argsort(bins, kind="stable")
    layers = np.empty(len(values))
    layers[order] = np.arange(len(values)) - np.searchsorted(bins[order], bins[order])
    offsets = np.ceil(layers / 2) * (-1) ** layers
    return 0.4 * offsets / max(np.abs(offsets).max(), 5)
