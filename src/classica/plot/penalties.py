"""Coefficients and cross-validated errors along a penalty."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from classica.explain.outputs import require_fitted
from classica.linear.solvers.path import PathSettings
from classica.linear.solvers.path_solver import PathSolver
from classica.plot.canvas import (
    BLUE,
    GREY,
    INK,
    Axes,
    axes,
    legend,
    palette,
    panels,
    require_kind,
    zero_line,
)

_MOST_NAMED = 10


def lasso_path(
    model: Any,
    X: Any,
    y: Any = None,
    sample_weight: Any = None,
    *,
    ax: Axes | Sequence[Axes] | None = None,
) -> Any:
    """The coefficients of a lasso or an elastic net as the penalty falls, with the model's marked.

    The first ten to leave zero are named. A cross-validated model gets its curve in a second
    panel, unless `ax` is a single axes.

    >>> import classica as cl
    >>> from sklearn.datasets import load_diabetes
    >>> X, y = load_diabetes(return_X_y=True, as_frame=True)
    >>> path, errors = cl.plot.lasso_path(cl.LassoCV().fit(X, y), X, y)
    """
    require_kind(model, "dual_gap_", "lasso_path", "the lasso and the elastic net")
    model._require_one_target()
    is_tuned = hasattr(model, "mse_path_")
    alpha, ratio = (model.alpha_, model.l1_ratio_) if is_tuned else (model.alpha, model.l1_ratio)
    settings = PathSettings(ratio, model.positive, model.tol, model.max_iter)
    rows = model._rows(X, y, sample_weight)
    solver = PathSolver(replace(rows, y=rows.y[None]))
    if is_tuned:
        alphas = _errors_of(model)[0]
    else:
        top = solver.problem.alphas(settings, 1, 1)[0]
        alphas = np.geomspace(top, min(alpha or top, top / 1000), 100)
    slopes = solver.solve(alphas, settings).slopes

    has_curve = is_tuned and (ax is None or isinstance(ax, Sequence | np.ndarray))
    drawn = panels(ax, 1 + has_curve, 7.2, 3.1 if has_curve else 4.2, across=1)
    entered = np.flatnonzero(slopes.any(axis=0))
    order = entered[np.argsort((slopes[:, entered] != 0).argmax(axis=0), kind="stable")]
    named, panel = order[:_MOST_NAMED], drawn[0]
    others = panel.plot(alphas, slopes[:, order[_MOST_NAMED:]], color=GREY, linewidth=0.6)
    lines = [
        panel.plot(alphas, slopes[:, j], color=c)[0]
        for j, c in zip(named, palette(len(named)), strict=True)
    ]
    names = model.coef_names_
    legend(
        panel,
        lines + others[:1],
        [names[j] for j in named] + [f"{len(others)} others"] * bool(others),
    )
    zero_line(panel)
    _mark_penalty(panel, "alpha", alpha)
    panel.set_ylabel("Coefficient")
    if not has_curve:
        return panel
    cross_validation(model, ax=drawn[1]).set_title("")
    return drawn


def cross_validation(model: Any, *, ax: Axes | None = None) -> Axes:
    """The cross-validated error or score by penalty, with one standard error of the folds' mean.

    >>> import classica as cl
    >>> from sklearn.datasets import load_diabetes
    >>> ax = cl.plot.cross_validation(cl.LassoCV().fit(*load_diabetes(return_X_y=True)))
    """
    require_fitted(model, "plot.cross_validation")
    if hasattr(model, "mse_path_"):
        (penalties, folds), name, best = _errors_of(model), "alpha", model.alpha_
        title = "Mean squared error"
    elif hasattr(model, "Cs_"):
        ratio = model.l1_ratios_.tolist().index(model.l1_ratio_)
        penalties, folds, name, best = model.Cs_, model.scores_[:, ratio].T, "C", model.C_
        title = "Score" if model.scoring else "Minus the log loss"
    elif hasattr(model, "cv_results_") and model.scoring is None and np.ndim(model.alpha_) == 0:
        penalties, name, best = np.atleast_1d(model.alphas), "alpha", model.alpha_
        folds, title = model.cv_results_.reshape(-1, len(penalties)).T, "Mean squared error"
    else:
        raise TypeError(
            "plot.cross_validation is for LassoCV, ElasticNetCV, LogisticRegressionCV and "
            f"RidgeCV(store_cv_results=True), not this {type(model).__name__}."
        )
    ax, order = axes(ax), np.argsort(penalties)
    penalties, folds = penalties[order], folds[order]
    mean, error = folds.mean(axis=1), folds.std(axis=1) / np.sqrt(max(folds.shape[1] - 1, 1))
    ax.fill_between(penalties, mean - error, mean + error, color=BLUE, alpha=0.2, linewidth=0)
    ax.plot(penalties, mean, "o-" if len(mean) <= 30 else "-", color=BLUE, markersize=4)
    _mark_penalty(ax, name, best)
    ax.set_ylabel(f"{title} (± 1 se)")
    return ax


def _errors_of(model: Any) -> tuple[np.ndarray, np.ndarray]:
    """The alphas, and their errors by fold, at the chosen l1_ratio."""
    alphas, errors = model.alphas_, model.mse_path_
    if errors.ndim == 2:
        return alphas, errors
    k = list(model.l1_ratio).index(model.l1_ratio_)
    return alphas[k] if alphas.ndim == 2 else alphas, errors[k]


def _mark_penalty(ax: Axes, name: str, value: float) -> None:
    """The penalty weakens to the right."""
    ax.set_xscale("log")
    ax.xaxis.set_inverted(name == "alpha")
    if value > 0:
        ax.axvline(value, color=INK, linestyle="--", linewidth=1)
    ax.set_xlabel(name)
    ax.set_title(f"{name} = {value:.3g}", size="medium")
