"""Residual plots."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import special
from sklearn.base import is_regressor

from classica.data.targets import read_response
from classica.explain.features import sample_rows
from classica.explain.outputs import read_likelihood, require_fitted, require_inputs
from classica.linear.inference.sandwich import row_variances
from classica.linear.solvers.likelihood import Likelihood
from classica.plot.canvas import BLUE, GREY, MOST_POINTS, RED, Axes, dots, small_panels, zero_line
from classica.rules import NONE, one_of


@dataclass
class _Fit:
    positions: np.ndarray  # of the rows in the user's data
    fitted: np.ndarray
    residual: np.ndarray
    standardised: np.ndarray
    is_gaussian: bool = True
    leverage: np.ndarray | None = None

    def shown(self) -> np.ndarray:
        """A sample of the rows, and all that stand out."""
        sizes = [self.standardised**2] + ([] if self.leverage is None else [self.leverage])
        extremes = [np.argsort(size)[-200:] for size in sizes]
        return np.unique(np.concatenate([sample_rows(len(self.fitted), MOST_POINTS), *extremes]))


def residuals(
    model: Any,
    X: Any,
    y: Any = None,
    sample_weight: Any = None,
    *,
    kind: str | None = None,
    ax: Axes | Sequence[Axes] | None = None,
    **inputs: Any,
) -> Any:
    """Residuals of a regressor or a two-class logistic model: some panels, or one `kind`.

    "fitted" shows curvature, "normal" the tails, "binned" the same as "fitted" for counts and
    classes, "spread" unequal variances, and "leverage" the rows that move the fit most. `inputs`
    is any `offset`, `exposure` or `trials` that the fit had as an array.

    >>> import classica as cl
    >>> from sklearn.datasets import load_diabetes
    >>> X, y = load_diabetes(return_X_y=True)
    >>> len(cl.plot.residuals(cl.LinearRegression().fit(X, y), X, y))
    4
    """
    require_fitted(model, "plot.residuals")
    (NONE | one_of(*_PANELS)).check("kind", kind)
    if hasattr(model, "evidence_") and len(getattr(model, "classes_", [])) <= 2:
        fit = _linear_fit(
            model, read_likelihood(model, X, y, sample_weight, "plot.residuals", inputs)
        )
    else:
        require_inputs(model, inputs, "plot.residuals")
        fit = _other_fit(model, X, y, sample_weight)
    if kind == "leverage" and fit.leverage is None:
        raise ValueError("Leverages are for linear models without a penalty. Choose another kind.")
    kinds = ["fitted", "normal" if fit.is_gaussian else "binned"]
    kinds += [] if hasattr(model, "classes_") else ["spread"]
    kinds = [kind] if kind else kinds + ["leverage"] * (fit.leverage is not None)
    drawn = small_panels(ax, len(kinds))
    for panel, name in zip(drawn, kinds, strict=True):
        _PANELS[name](panel, fit)
    return drawn[0] if kind else drawn


def _other_fit(model: Any, X: Any, y: Any, sample_weight: Any) -> _Fit:
    if not is_regressor(model):
        raise TypeError(
            "plot.residuals is for regressors and for logistic regression of two classes, not "
            f"this {type(model).__name__}."
        )
    if sample_weight is not None:
        raise ValueError("Only a linear model's residuals depend on sample_weight. Leave it out.")
    fitted = model.predict(X)
    if fitted.ndim > 1:
        raise ValueError("This model has several targets. For residuals, fit one at a time.")
    errors = read_response(y, len(fitted)) - fitted
    return _Fit(np.arange(len(errors)), fitted, errors, errors / (errors.std() or 1))


def _linear_fit(model: Any, rows: Likelihood) -> _Fit:
    weights = np.ones(len(rows.y)) if rows.weights is None else rows.weights
    positions, evidence, scale = np.flatnonzero(weights), model.evidence_, model._scale()
    rows = rows.take(positions)
    at = rows.family.at(rows.y, rows.predictor(evidence.coefs))
    # A counted copy of a row is as noisy as one, but a share of many trials is less so.
    are_trials = rows.family.distribution == "binomial" and is_regressor(model)
    weights = (
        np.ones(len(positions))
        if scale.weights_are_counts and not are_trials
        else weights[positions]
    )
    pearson = (rows.y - at.mean) * np.sqrt(weights / np.maximum(at.variance, np.finfo(float).tiny))
    dispersion = scale.dispersion if scale.dispersion > 0 else np.mean(pearson**2) or 1
    is_gaussian = evidence.family.distribution == "gaussian"
    fit = _Fit(positions, at.mean, pearson, pearson / np.sqrt(dispersion), is_gaussian)
    if evidence.factor is not None:
        information = weights * rows.row_information(evidence.coefs)
        fit.leverage = information * row_variances(rows.design, evidence.factor.root())
        fit.standardised /= np.sqrt(np.maximum(1 - fit.leverage, 1e-12))
    return fit


def _bins(x: np.ndarray, count: int) -> list[np.ndarray]:
    """Groups of about equal size along x. Tied values stay together."""
    order = np.argsort(x)
    cuts = np.searchsorted(x[order], x[order[len(x) * np.arange(1, count) // count]])
    return np.split(order, np.unique(cuts[cuts > 0]))


def _cloud(ax: Axes, fit: _Fit, values: np.ndarray) -> None:
    """Values against the fitted ones, with a line through the means of bins."""
    shown = fit.shown()
    dots(ax, fit.fitted[shown], values[shown], color=BLUE, alpha=0.45)
    bins = _bins(fit.fitted, int(np.clip(len(values) // 40, 2, 20)))
    ax.plot([fit.fitted[b].mean() for b in bins], [values[b].mean() for b in bins], color=RED)
    ax.set_xlabel("Fitted value")


def _fitted(ax: Axes, fit: _Fit) -> None:
    _cloud(ax, fit, fit.residual)
    zero_line(ax)
    ax.set_ylabel("Residual" if fit.is_gaussian else "Pearson residual")


def _spread(ax: Axes, fit: _Fit) -> None:
    _cloud(ax, fit, np.sqrt(np.abs(fit.standardised)))
    ax.set_ylabel("√|standardised residual|")


def _normal(ax: Axes, fit: _Fit) -> None:
    n, shown = len(fit.fitted), fit.shown()
    expected = special.ndtri((fit.standardised.argsort().argsort() + 0.5) / n)
    dots(ax, expected[shown], fit.standardised[shown], color=BLUE)
    ax.axline((0, 0), slope=1, color=GREY, linewidth=0.8)
    ax.set(xlabel="Normal quantile", ylabel="Standardised residual")


def _binned(ax: Axes, fit: _Fit) -> None:
    bins = _bins(fit.fitted, int(np.clip(np.sqrt(len(fit.fitted)), 2, 60)))
    middles, margins = [fit.fitted[b].mean() for b in bins], 2 / np.sqrt([len(b) for b in bins])
    ax.fill_between(middles, -margins, margins, color=GREY, alpha=0.25, linewidth=0)
    ax.plot(middles, [fit.standardised[b].mean() for b in bins], "o", color=BLUE, markersize=4)
    zero_line(ax)
    ax.set(xlabel="Fitted value", ylabel="Mean of a bin (band: ± 2 se)")


def _leverage(ax: Axes, fit: _Fit) -> None:
    """The three rows of the largest Cook's distance are named by their positions."""
    assert fit.leverage is not None
    shown = fit.shown()
    dots(ax, fit.leverage[shown], fit.standardised[shown], color=BLUE, alpha=0.45)
    influence = fit.standardised**2 * fit.leverage / np.maximum(1 - fit.leverage, 1e-12)
    top = np.argsort(-influence)[:3]
    for i, shape in zip(top, "os^", strict=False):
        ax.plot(
            fit.leverage[i],
            fit.standardised[i],
            shape,
            color=RED,
            markersize=5,
            label=f"row {fit.positions[i]}",
        )
    ax.legend(
        loc="lower center",
        bbox_to_anchor=(0.5, 0.98),
        ncols=3,
        frameon=False,
        fontsize="small",
        handletextpad=0,
        columnspacing=0.8,
    )
    zero_line(ax)
    ax.locator_params(axis="x", nbins=4)
    ax.set(xlabel="Leverage", ylabel="Standardised residual")


_PANELS = {
    "fitted": _fitted,
    "normal": _normal,
    "binned": _binned,
    "spread": _spread,
    "leverage": _leverage,
}
