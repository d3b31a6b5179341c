"""A regression's coefficients, and its predictions along a column."""

from collections.abc import Sequence
from itertools import combinations
from typing import Any

import numpy as np

from classica.data.table import Table
from classica.explain.features import Feature, typical_row, variations
from classica.explain.outputs import Output, read_rows
from classica.linear.inference.summary import Summary
from classica.linear.regression import LinearRegression
from classica.plot.canvas import (
    BLUE,
    COUNT,
    Axes,
    capitalised,
    legend,
    matplotlib,
    output_title,
    plain,
    require_kind,
    row_axes,
    share_heights,
    small_panels,
    zero_line,
)
from classica.plot.rulers import Ruler, curves, rug
from classica.rules import real

_MOST_PANELS = 12
_MOST_CURVES = 8


def coefficients(
    source: Any, *, ratios: bool = True, max_terms: int = 30, ax: Axes | None = None
) -> Axes:
    """A linear model's coefficients with their intervals; odds or rate ratios where it has them.

    `source` is the model or its `summary(...)`, which can set the level, the units and robust
    errors. `ratios=False` keeps the coefficients. Of too many terms, the strongest are shown.

    >>> import classica as cl
    >>> from sklearn.datasets import load_diabetes
    >>> X, y = load_diabetes(return_X_y=True, as_frame=True)
    >>> ax = cl.plot.coefficients(cl.LinearRegression().fit(X, y))
    """
    COUNT.check("max_terms", max_terms)
    if hasattr(source, "term_curve"):
        source = source.summary()  # of a GAM, only the parametric terms
    elif not isinstance(source, Summary):
        require_kind(source, "coef_", "coefficients", "linear models")
        if hasattr(source, "summary") and source.evidence_.coefs.ndim == 1:
            source = source.summary()
    names, figures, strengths, title = _estimates(source, ratios)
    if not names:
        raise ValueError("The model has no coefficient to show. For smooth terms, use plot.terms.")
    top = np.sort(np.argsort(-strengths, kind="stable")[:max_terms])
    estimate, low, high = figures[:, top]
    ax, rows = row_axes(ax, [names[j] for j in top], 40), np.arange(len(top))
    is_ratio = title != "Coefficient"
    if is_ratio:
        _ratio_scale(ax, figures[:, top])
    zero_line(ax, vertical=True, at=is_ratio)
    ax.hlines(rows, low, high, color=BLUE, linewidth=1.5)
    ax.plot(estimate, rows, "o", color=BLUE, markersize=5)
    for row in rows[np.isnan(estimate)]:
        ax.text(
            0.02,
            row,
            "not estimable",
            transform=ax.get_yaxis_transform(),
            size="small",
            va="center",
        )
    ax.set_xlabel(
        title + (f", with its {source.level:.0%} interval" if np.isfinite(low).any() else "")
    )
    if len(top) < len(names):
        ax.set_title(f"The strongest {len(top)} of {len(names):,} terms", size="medium")
    return ax


def _estimates(source: Any, ratios: bool) -> tuple[list[str], np.ndarray, np.ndarray, str]:
    """The names; the estimates, low ends and high ends; their strengths; and what they are."""
    if not isinstance(source, Summary):
        coefs = np.atleast_2d(source.coef_)
        names = getattr(source, "coef_names_", None) or source.schema_.encoded_names()
        if len(coefs) > 1:
            labels = getattr(source, "classes_", np.arange(len(coefs))).tolist()
            if hasattr(source, "support_"):
                labels = [f"{a} against {b}" for a, b in combinations(labels, 2)]
            names = [f"{label}: {name}" for label in labels for name in names]
        figures = coefs.ravel() * np.array([[1], [np.nan], [np.nan]])
        return names, figures, np.abs(coefs.ravel()), "Coefficient"
    kept = [j for j, term in enumerate(source.terms) if term.rpartition(": ")[2] != "Intercept"]
    figures, title = np.array([source.estimate, source.ci_low, source.ci_high]), "Coefficient"
    if ratios and source.ratios:
        figures = np.array(list(source.ratios.values()))
        title = next(iter(source.ratios)).replace("_", " ").capitalize()
    strengths = np.abs(source.estimate if np.isnan(source.statistic).all() else source.statistic)
    return [source.terms[j] for j in kept], figures[:, kept], np.nan_to_num(strengths[kept]), title


def _ratio_scale(ax: Axes, ratios: np.ndarray) -> None:
    """A logarithmic axis with plain numbers."""
    ticker, usable = matplotlib("ticker"), np.append(ratios[(ratios > 0) & (ratios < np.inf)], 1)
    decades = np.ptp(np.log10(usable))
    ax.set_xscale("log")
    if decades < 3:
        ax.xaxis.set_major_locator(
            ticker.AutoLocator() if decades < 0.8 else ticker.LogLocator(subs=(1, 2, 5))
        )
    ax.xaxis.set_major_formatter(ticker.StrMethodFormatter("{x:g}"))
    ax.xaxis.set_minor_locator(ticker.NullLocator())


def effects(
    model: Any,
    X: Any,
    columns: Any = None,
    *,
    by: Any = None,
    level: float = 0.95,
    ax: Axes | Sequence[Axes] | None = None,
    **inputs: Any,
) -> Any:
    """The prediction along a column, with the others at their median or commonest level.

    A list of `columns`, or None for all, gives a panel for each. `by` draws a curve for each level
    of another column, or for three of its quantiles. Models with inference get confidence bands.
    `inputs` is the `offset` or `exposure` of a model that was fitted with it as an array.

    >>> import classica as cl
    >>> from sklearn.datasets import load_diabetes
    >>> X, y = load_diabetes(return_X_y=True, as_frame=True)
    >>> ax = cl.plot.effects(cl.LinearRegression().fit(X, y), X, "bmi", by="sex")
    """
    model, table = read_rows(model, X, "plot.effects", inputs)
    real(0, 1, "()").check("level", level)
    output = Output.of(model)
    groups = None if by is None else Feature.of(table.schema, by)
    features = chosen_features(table, columns, groups)
    drawn = small_panels(ax, len(features))
    for panel, feature in zip(drawn, features, strict=True):
        handles, names = _draw_effect(panel, model, output, table, feature, groups, level)
    if ax is None:
        share_heights(drawn)
    if len(handles) > 1:
        legend(
            drawn[1 if len(drawn) == 4 else min(len(drawn), 3) - 1],
            handles,
            names,
            groups.name if groups else "",
        )
    return drawn if columns is None or np.ndim(columns) else drawn[0]


def chosen_features(table: Table, columns: Any, besides: Feature | None = None) -> list[Feature]:
    """One column or a list; by default all of them, if they are few."""
    schema, taken = table.schema, besides and besides.position
    if columns is None:
        if schema.n_columns > _MOST_PANELS:
            raise ValueError(
                f"The model has {schema.n_columns} columns. Name those to draw in columns=."
            )
        features = [Feature.at(schema, j) for j in range(schema.n_columns) if j != taken]
    else:
        features = [Feature.of(schema, c) for c in (columns if np.ndim(columns) else [columns])]
    if not features or any(feature.position == taken for feature in features):
        raise ValueError("Name a column to draw, other than that in by=.")
    return features


def _draw_effect(
    ax: Axes,
    model: Any,
    output: Output,
    table: Table,
    feature: Feature,
    groups: Feature | None,
    level: float,
) -> tuple[list[Any], list[str]]:
    grid = feature.grid(table, 100, (0, 1))
    ruler, names, values = Ruler(feature, grid, ax), [], []
    bands: list[np.ndarray | None] = []
    typical = typical_row(table)
    for name, held in _groups(groups, table, len(grid)):
        rows = variations(typical, {feature.position: grid, **held})
        outputs = output(rows).T
        labels = [""] if len(outputs) == 1 else output.labels(len(outputs)) or []
        names += [", ".join(filter(None, [name, label])) for label in labels]
        values += list(outputs)
        bands += [_band(model, rows, level)] if len(outputs) == 1 else [None] * len(outputs)
    handles = curves(ruler, grid, values, bands)
    rug(ruler, feature.read(table))
    ruler.label()
    if output.names is None and hasattr(model, "evidence_"):
        ax.set_ylabel(f"Predicted {plain(model.evidence_.target, 24)}")
    else:
        ax.set_ylabel(capitalised(output_title(output.scale, output.names)))
    return handles, names


def _groups(
    feature: Feature | None, table: Table, n_rows: int
) -> list[tuple[str, dict[int, np.ndarray]]]:
    """The name of each curve, and the column that it holds at one value."""
    if feature is None:
        return [("", {})]
    column = feature.read(table)
    values, counts = np.unique(column, return_counts=True)
    if feature.levels is None and len(values) > 4:
        values = np.unique(np.nanquantile(column, [0.1, 0.5, 0.9], method="nearest"))
    else:
        values = np.sort(values[np.argsort(-counts, kind="stable")[:_MOST_CURVES]])
    return [(feature.describe(v), {feature.position: np.full(n_rows, v)}) for v in values]


def _band(model: Any, rows: Table, level: float) -> np.ndarray | None:
    """The low and high ends of the mean's confidence interval, where the model has one."""
    has_inference = hasattr(model, "evidence_") and hasattr(model, "predict_interval")
    if not has_inference or model._why_no_inference(model._scale(), robust=False):
        return None
    confidence = {"kind": "confidence"} if isinstance(model, LinearRegression) else {}
    return model.predict_interval(rows, level=level, **confidence).T
