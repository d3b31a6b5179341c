"""Tests of whether a smooth term is zero, which allow for its having been penalised."""

import numpy as np
from scipy import optimize, special


def wald_test(
    coefs: np.ndarray, covariance: np.ndarray, gram: np.ndarray, rank: float, df: float
) -> tuple[float, float]:
    """Wood (2013): the fitted values, in the `rank` directions in which they vary most.

    A fractional rank mixes two directions, so that the statistic keeps a mean of `rank` and a
    variance of twice that. Returns χ², or F if `df` is finite, and the p-value.
    """
    sizes, axes = np.linalg.eigh(gram)
    root = (axes * np.sqrt(np.maximum(sizes, 0))).T
    variances, axes = np.linalg.eigh(root @ covariance @ root.T)
    usable = np.flatnonzero(variances > 1e-13 * variances[-1])[::-1]
    if not len(usable):
        return np.nan, np.nan
    scores = (root @ coefs) @ axes[:, usable] / np.sqrt(variances[usable])
    rank = min(max(rank, 1), len(scores))
    whole, fraction = int(rank), rank % 1
    statistic, cross = scores[:whole] @ scores[:whole], 0.0
    if fraction:
        statistic += fraction * scores[whole] ** 2
        cross = np.sqrt(2 * fraction * (1 - fraction)) * scores[whole - 1] * scores[whole]
    # The sign of an eigenvector is arbitrary, so the p-values of both are averaged.
    both = np.maximum(statistic + np.array([cross, -cross]), 0)
    if np.isinf(df):
        return statistic, special.chdtrc(rank, both).mean()
    return statistic / rank, special.fdtrc(rank, df, both / rank).mean()


def variance_test(
    coefs: np.ndarray, inverse: np.ndarray, penalty: np.ndarray, dispersion: float, df: float
) -> tuple[float, float, float]:
    """The score test of a variance of zero (Lin 1997), for a term that is penalised throughout.

    Such a term is often shrunk to nothing, where Wald's test fails. `inverse` is its block of the
    inverse of the penalised information. Returns the degrees of freedom, χ² or F, and p.
    """
    scale = np.sqrt(penalty)
    precision = np.linalg.inv(inverse * np.outer(scale, scale))
    scores = precision @ (scale * coefs)
    weights = np.linalg.eigvalsh(precision - np.eye(len(coefs)))
    weights = weights[weights > 1e-13]
    if not len(weights) or not dispersion > 0:
        return np.nan, np.nan, np.nan
    ratio, weights = scores @ scores / dispersion / weights.sum(), weights / weights.sum()
    own_df = 1 / (weights @ weights)
    return own_df, ratio * (own_df if np.isinf(df) else 1), _upper_tail(weights, ratio, df)


def _upper_tail(weights: np.ndarray, ratio: float, df: float) -> float:
    """P(sum of weights * χ²(1) > ratio * χ²(df) / df), by saddlepoint (Kuonen 1999)."""
    df = min(df, 1e8)
    if ratio < 1e-12:
        return 1.0
    weights, counts = np.append(weights, -ratio / df), np.append(np.ones(len(weights)), df)

    def slope(t: float) -> float:
        return counts @ (weights / (1 - 2 * t * weights))

    low, high = (1 - 1e-13) / (2 * weights[-1]), (1 - 1e-13) / (2 * weights.max())
    if slope(high) < 0:
        return 0.0
    t = optimize.brentq(slope, low, high, maxiter=500)
    w = np.sign(t) * np.sqrt(max(counts @ np.log1p(-2 * t * weights), 0))
    if abs(w) < 1e-4:  # the formula's limit at the mean
        return float(
            special.ndtr(-8 * (counts @ weights**3) / 6 / (2 * counts @ weights**2) ** 1.5)
        )
    v = t * np.sqrt(2 * counts @ (weights / (1 - 2 * t * weights)) ** 2)
    return float(special.ndtr(-(w + np.log(v / w) / w)))
