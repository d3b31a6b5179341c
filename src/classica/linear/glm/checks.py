"""Checks of a family's variance and of its share of zeros."""

from collections.abc import Iterator

import numpy as np
from scipy import special

from classica.linear.inference.findings import Finding
from classica.linear.inference.mixin import Scale
from classica.linear.solvers.likelihood import Likelihood

_BEYOND_CHANCE = -special.ndtri(1e-3)  # standard errors
_REMEDIES = {
    "poisson": 'Use family="negative_binomial" or "quasi_poisson".',
    "binomial": 'Use family="quasi_binomial".',
    "exponential": 'Use family="gamma".',
}


def count_findings(
    name: str, rows: Likelihood, coefs: np.ndarray, trials: np.ndarray | None, scale: Scale
) -> Iterator[Finding]:
    weights = np.ones(len(rows.y)) if rows.weights is None else rows.weights
    present = weights > 0
    y, weights = rows.y[present], weights[present]
    at = rows.family.at(y, rows.predictor(coefs)[present])
    copies = weights if scale.weights_are_counts else np.ones(len(y))
    if trials is not None and scale.weights_are_counts:
        copies = weights / trials[present]
    # Single trials cannot vary by more than their mean implies.
    if name in _REMEDIES and (name != "binomial" or trials is not None):
        squares = weights / copies * (y - at.mean) ** 2 / np.maximum(at.variance, 1e-300)
        yield from _overdispersion(name, squares, copies, scale)
    is_count = (weights == copies).all() and not (y % 1).any()
    if is_count and name in ("poisson", "negative_binomial"):
        theta = rows.family.parameter
        chances = np.exp(-theta * np.log1p(at.mean / theta) if theta else -at.mean)
        yield from _excess_zeros(name, y == 0, chances, copies)


def _overdispersion(
    name: str, squares: np.ndarray, copies: np.ndarray, scale: Scale
) -> Iterator[Finding]:
    """Pearson's statistic, judged by its spread over the rows, which small means make large."""
    total, n = copies @ squares, copies.sum()
    df = n if np.isnan(scale.df_residual) else scale.df_residual
    if not df > 0:
        return
    # On the log scale, since the spread grows with the dispersion itself.
    error = np.sqrt(max(copies @ (squares * n / max(total, 1e-300) - 1) ** 2 / n, 2) / df)
    if (dispersion := total / df) > 1.2 and np.log(dispersion) > _BEYOND_CHANCE * error:
        yield Finding(
            "overdispersion",
            f"The variance is {dispersion:.2f} times what the {name} family allows, so the "
            f"standard errors should be {np.sqrt(dispersion):.2f} times as large.",
            float(dispersion),
            _REMEDIES[name],
        )


def _excess_zeros(
    name: str, is_zero: np.ndarray, chances: np.ndarray, copies: np.ndarray
) -> Iterator[Finding]:
    seen, expected = copies @ is_zero, copies @ chances
    error = np.sqrt(copies @ (chances * (1 - chances)) + 1)
    if seen - expected > max(_BEYOND_CHANCE * error, 0.05 * expected, 0.005 * copies.sum()):
        first = 'Try family="negative_binomial", or model' if name == "poisson" else "Model"
        yield Finding(
            "excess zeros",
            f"There are {seen:.0f} zeros, where the model expects {expected:.0f}.",
            float(seen / max(expected, 1e-300)),
            f"{first} whether y is zero and how large it is apart.",
        )
