"""Plots of partial dependence, accumulated local effects and the terms of a GAM."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from classica.data.schema import Schema
from classica.data.table import Table
from classica.explain.dependence import Effect
from classica.explain.features import Feature, sample_rows
from classica.explain.outputs import output_position
from classica.linear.gam.curves import Curve
from classica.plot.canvas import (
    BLUE,
    COUNT,
    Axes,
    axes,
    legend,
    output_title,
    palette,
    plain,
    require_kind,
    share_heights,
    small_panels,
    zero_line,
)
from classica.plot.rulers import curve, curves, rug, rulers_for, surface

_NEAR = 0.1  # of the columns' ranges


def partial_dependence(
    effect: Effect,
    *,
    output: Any = None,
    centred: bool = False,
    max_curves: int = 60,
    ax: Axes | None = None,
) -> Axes:
    """The result of `explain.partial_dependence`: a curve for each output, or a map of two columns.

    Any individual curves are drawn too, `max_curves` of them; `centred` starts them all at 0. They
    and the map need one `output` to be chosen if there are several.

    >>> import classica as cl
    >>> from sklearn.datasets import load_diabetes
    >>> X, y = load_diabetes(return_X_y=True, as_frame=True)
    >>> model = cl.RandomForestRegressor(20).fit(X, y)
    >>> ax = cl.plot.partial_dependence(cl.explain.partial_dependence(model, X, "bmi", kind="both"))
    """
    _require_effect(effect, "partial_dependence")
    COUNT.check("max_curves", max_curves)
    return _draw(effect, output, centred, max_curves, ax)


def ale(effect: Effect, *, output: Any = None, ax: Axes | None = None) -> Axes:
    """The result of `explain.ale`: a curve for each output, or for the one chosen.

    >>> import classica as cl
    >>> from sklearn.datasets import load_diabetes
    >>> X, y = load_diabetes(return_X_y=True, as_frame=True)
    >>> ax = cl.plot.ale(cl.explain.ale(cl.RandomForestRegressor(20).fit(X, y), X, "bmi"))
    """
    _require_effect(effect, "ale")
    ax = _draw(effect, output, False, 0, ax)
    zero_line(ax)
    return ax


def _require_effect(effect: Any, plot: str) -> None:
    if not isinstance(effect, Effect):
        raise TypeError(
            f"plot.{plot} takes the result of explain.{plot}(model, X, column); "
            f"got {type(effect).__name__}."
        )


def _draw(effect: Effect, output: Any, centred: bool, max_curves: int, ax: Axes | None) -> Axes:
    names, shown = effect.output_names, list(range(len(effect.average)))
    if output is not None or effect.individual is not None or len(effect.features) > 1:
        shown = [output_position(names, output)]
    title = output_title(effect.scale, names and [names[k] for k in shown])
    title = f"{effect.kind.capitalize()}{', centred' * centred}\n({title})"
    ax = axes(ax)
    rulers = rulers_for(effect.features, effect.grids, ax)
    if len(rulers) == 2:
        average = effect.average[shown[0]]
        surface(rulers, effect.grids, average - centred * average[0, 0], title)
        return ax

    (ruler,), (grid,) = rulers, effect.grids
    if effect.individual is not None:
        rows = effect.individual[shown[0], sample_rows(effect.individual.shape[1], max_curves)]
        places, rows = ruler.place(grid), (rows - centred * rows[:, :1]).T
        joined = ~np.isnan(places) & (ruler.has_slots | ~np.isnan(grid))
        faint: dict[str, Any] = {"color": BLUE, "alpha": 0.25}
        ax.plot(places[joined], rows[joined], linewidth=0.6, **faint)
        ax.plot(places[~joined], rows[~joined], "_", markersize=14, markeredgewidth=0.6, **faint)
    averages = effect.average[shown] - centred * effect.average[shown, :1]
    if effect.individual is not None:
        curve(ruler, grid, averages[0], color=palette(2)[1])
    elif len(handles := curves(ruler, grid, averages)) > 1:
        legend(ax, handles, names or [])
    rug(ruler, ruler.feature.read(effect.table))
    ruler.label()
    ax.set_ylabel(title)
    return ax


def terms(
    model: Any,
    X: Any = None,
    names: Any = None,
    *,
    level: float = 0.95,
    ax: Axes | Sequence[Axes] | None = None,
) -> Any:
    """What each term of a GAM adds to the linear predictor, with a pointwise band.

    `names` is one term or a list; by default each term of one or two columns gets a panel. `X`
    marks where the rows are, and greys the parts of a map that are far from all of them.

    >>> import classica as cl
    >>> from sklearn.datasets import load_diabetes
    >>> X, y = load_diabetes(return_X_y=True, as_frame=True)
    >>> ax = cl.plot.terms(cl.GAM().fit(X[["age", "bmi"]], y), X, "bmi")
    """
    require_kind(model, "term_curve", "terms", "GAM and GAMClassifier")
    table = None if X is None else model._read_table(X)
    wanted = [*model.term_columns_] if names is None else names if np.ndim(names) else [names]
    if names is None:
        wanted = [name for name in wanted if len(model.term_curve(name, 2).grid) <= 2]
    found = [model.term_curve(name, level=level) for name in wanted]
    if not found or any(len(term.grid) > 2 for term in found):
        raise ValueError(
            "plot.terms draws terms of one or two columns. Use plot.effects for the rest."
        )
    drawn = small_panels(ax, len(found))
    for panel, term in zip(drawn, found, strict=True):
        _draw_term(panel, term, model.schema_, table)
    is_curve = np.array([len(term.grid) == 1 for term in found])
    if ax is None and is_curve.any():
        share_heights(drawn[is_curve])
    return drawn if names is None or np.ndim(names) else drawn[0]


def _draw_term(ax: Axes, term: Curve, schema: Schema, table: Table | None) -> None:
    features = [Feature.at(schema, schema.names.index(name)) for name in term.grid]
    grids = [
        np.arange(len(values), dtype=np.float64) if feature.levels else values
        for feature, values in zip(features, term.grid.values(), strict=True)
    ]
    rulers = rulers_for(features, grids, ax)
    if len(rulers) == 2:
        effect = term.effect
        if table is not None:
            rows = table.take(sample_rows(table.n_rows, 2000))
            gaps = [
                (ruler.place(grid)[:, None] - ruler.place(ruler.feature.read(rows)))
                / (1 if ruler.has_slots else ruler.span)
                for ruler, grid in zip(rulers, grids, strict=True)
            ]
            is_near = np.array([(np.hypot(gap, gaps[1]) < _NEAR).any(axis=1) for gap in gaps[0]])
            effect = np.where(is_near | ~is_near.any(), effect, np.nan)
        surface(rulers, grids, effect, plain(term.term, 34), signed=True)
        return
    curve(rulers[0], grids[0], term.effect, (term.low, term.high), color=BLUE)
    if table is not None:
        rug(rulers[0], features[0].read(table))
    zero_line(ax)
    rulers[0].label()
    ax.set_ylabel(plain(term.term, 30))
