"""What a fit learnt to rely on, and how its loss fell."""

from typing import Any

import numpy as np

from classica.explain.outputs import require_fitted
from classica.plot.canvas import (
    BLUE,
    COUNT,
    INK,
    RED,
    Axes,
    axes,
    row_axes,
    whole_ticks,
    zero_line,
)
from classica.rules import one_of

# A model's training and held-out histories, and what one of their steps is.
_HISTORIES = [
    ("train_score_", "validation_score_", "Round"),
    ("loss_curve_", "validation_curve_", "Epoch"),
    ("loss_history_", "", "Step"),
]


def importances(source: Any, *, max_columns: int = 20, ax: Axes | None = None) -> Axes:
    """The most important columns, as bars.

    `source` is a tree model, for its impurity importances, or the result of
    `explain.permutation_importance`, `oob_permutation_importance` or `explain.shap_values`.

    >>> import classica as cl
    >>> from sklearn.datasets import load_wine
    >>> X, y = load_wine(return_X_y=True, as_frame=True)
    >>> ax = cl.plot.importances(cl.RandomForestClassifier(20).fit(X, y))
    """
    COUNT.check("max_columns", max_columns)
    names, values, spreads, title = _importances_of(source)
    top = np.argsort(-values, kind="stable")[:max_columns]
    ax = row_axes(ax, [names[j] for j in top])
    whiskers = None if spreads is None else spreads[top]
    ax.barh(range(len(top)), values[top], 0.7, color=BLUE, xerr=whiskers, error_kw={"lw": 1})
    zero_line(ax, vertical=True)
    ax.set_xlabel(title)
    if len(top) < len(values):
        ax.set_title(f"The top {len(top)} of {len(values):,} columns", size="medium")
    return ax


def _importances_of(source: Any) -> tuple[list[str], np.ndarray, np.ndarray | None, str]:
    if hasattr(source, "importances_mean") and hasattr(source, "feature_names"):
        change = f"Fall in {source.scoring}" if hasattr(source, "scoring") else "Rise in error"
        title = f"{change} when shuffled (± 1 sd)"
        return source.feature_names, source.importances_mean, source.importances_std, title
    if hasattr(source, "base_values"):
        return source.feature_names, source.importance, None, f"Mean |SHAP value| ({source.scale})"
    require_fitted(source, "plot.importances")
    if not hasattr(source, "feature_importances_"):
        raise TypeError(
            f"{type(source).__name__} has no importances of its own. Pass the result of "
            "explain.permutation_importance(model, X, y)."
        )
    return (
        source.schema_.names,
        source.feature_importances_,
        None,
        "Share of the loss removed by splits",
    )


def loss(model: Any, measure: str | None = None, *, ax: Axes | None = None) -> Axes:
    """The training loss by round or epoch, and the held-out loss with its lowest point.

    For a Boltzmann machine or a stack of them, `measure` is a key of `history_`; by default the
    reconstruction error.

    >>> import classica as cl
    >>> from sklearn.datasets import load_digits
    >>> ax = cl.plot.loss(cl.BernoulliRBM(16, n_iter=5).fit(load_digits().data / 16))
    """
    require_fitted(model, "plot.loss")
    curves, step, title = _curves_of(model, measure)
    ax = axes(ax)
    for k, (name, values) in enumerate(curves.items()):
        steps = np.arange(1, len(values) + 1)
        colour = {"Training": BLUE, "Held out": RED}.get(name, f"C{k}")
        ax.plot(
            steps,
            values,
            "o-" if len(values) <= 30 else "-",
            color=colour,
            markersize=3,
            label=name,
        )
        if name == "Held out":
            best = int(np.nanargmin(values))
            ax.plot(steps[best], values[best], "o", color=INK, label=f"Lowest, at {steps[best]}")
    ax.set(xlabel=step, ylabel=title)
    whole_ticks(ax.xaxis)
    if len(curves) > 1:
        ax.legend(frameon=False)
    return ax


def _curves_of(model: Any, measure: str | None) -> tuple[dict[str, Any], str, str]:
    machines = getattr(model, "rbms_", [model] if hasattr(model, "history_") else [])
    if machines:
        measure = measure or "reconstruction_error"
        one_of(*machines[0].history_).check("measure", measure)
        curves = {f"Layer {k + 1}": m.history_[measure] for k, m in enumerate(machines)}
        return curves, "Epoch", measure.replace("_", " ").capitalize()
    if measure is not None:
        raise ValueError("measure is for Boltzmann machines. Leave it out.")
    for training, held_out, step in _HISTORIES:
        found = {
            "Training": getattr(model, training, None),
            "Held out": getattr(model, held_out, None),
        }
        if curves := {name: v for name, v in found.items() if v is not None and len(v)}:
            return curves, step, "Loss"
    raise TypeError(
        'plot.loss is for gradient boosting, linear models with solver="gd", Boltzmann machines '
        f"and deep belief networks. This {type(model).__name__} keeps no history of its loss."
    )
