"""Tests and intervals from estimates and their covariance."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from classica._core import Context
from classica.linear.inference.summary import Summary, TermTests
from classica.linear.matrix.factor import Factor


def critical_value(level: float, df: float) -> float:
    """Of Student's t, or of the normal distribution if `df` is infinite."""
    tail = (1 - level) / 2
    return float(-special.ndtri(tail) if np.isinf(df) else -special.stdtrit(df, tail))


@dataclass
class Wald:
    estimate: np.ndarray  # NaN where aliased
    covariance: np.ndarray | None  # None if there is no inference
    df: float  # infinite if the dispersion is known
    is_robust: bool = False

    def table(self, title: str, terms: list[str], level: float) -> Summary:
        error = np.full(len(terms), np.nan)
        if self.covariance is not None:
            variances = np.maximum(self.covariance.diagonal(), 0)
            error = np.where(np.isnan(self.estimate), np.nan, np.sqrt(variances))
        with np.errstate(divide="ignore", invalid="ignore"):
            statistic = self.estimate / error
        known = np.isinf(self.df)
        below = -np.abs(statistic)
        p_value = 2 * (special.ndtr(below) if known else special.stdtr(self.df, below))
        margin = critical_value(level, self.df) * error
        low, high = self.estimate - margin, self.estimate + margin
        name = "z" if known else "t"
        return Summary(
            title,
            terms,
            self.estimate,
            error,
            statistic,
            p_value,
            low,
            high,
            name,
            level,
            self.covariance,
        )

    def test(self, columns: np.ndarray) -> tuple[int, float, float]:
        """Whether these coefficients are all zero: the degrees of freedom, F or χ², and p."""
        assert self.covariance is not None
        columns = columns[~np.isnan(self.estimate[columns])]
        factor = Factor.of(self.covariance[columns[:, None], columns], Context(1))
        size = len(columns)
        if not 0 < size == factor.rank:
            return size, np.nan, np.nan
        squares = self.estimate[columns] @ factor.solve(self.estimate[columns])
        if np.isinf(self.df):
            return size, squares, special.chdtrc(size, squares)
        return size, squares / size, special.fdtrc(size, self.df, squares / size)

    def joint_tests(self, groups: dict[str, np.ndarray]) -> TermTests | None:
        if self.covariance is None or not groups:
            return None
        df, statistic, p_value = np.array([self.test(columns) for columns in groups.values()]).T
        return TermTests(list(groups), df, statistic, p_value, "χ²" if np.isinf(self.df) else "F")


def criteria(log_likelihood: float, n_parameters: float, n: float) -> dict[str, float]:
    return {
        "log_likelihood": log_likelihood,
        "aic": 2 * n_parameters - 2 * log_likelihood,
        "bic": float(np.log(n)) * n_parameters - 2 * log_likelihood,
    }
