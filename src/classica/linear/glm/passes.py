"""All that a GLM or GAM fit asks of its rows.

Each answer is a sum or an extreme over rows, so the answers of separate chunks merge. The solvers
see the rows through `Passes` alone.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import numpy as np
from scipy import special

from classica.linear.glm.families import saturated, saturated_binomial
from classica.linear.matrix.design import Design
from classica.linear.matrix.parts import Splines
from classica.linear.solvers.first_order import Standardiser, inner
from classica.linear.solvers.likelihood import GAUSSIAN, Family, Likelihood, Statistics
from classica.linear.solvers.separation import typical_squares


class Passes(Protocol):
    def measure(self, family: Family, coefs: np.ndarray, with_information: bool) -> Statistics:
        """The deviance, Pearson's statistic, the score and the information."""

    def measure_constant(self, family: Family, coefs: np.ndarray) -> Statistics:
        """The same, for the model with only an intercept and the offset."""

    def response_sums(self) -> np.ndarray:
        """The weighted sums of 1, y, the offset and its exponential."""

    def column_sums(self) -> np.ndarray:
        """The weighted sum of each column."""

    def standardiser(self) -> Standardiser:
        """Each column's mean and spread, from column sums."""

    def typical_squares(self) -> np.ndarray:
        """Each column's size for a mild ridge penalty, from column sums."""

    def margins(self, family: Family, direction: np.ndarray) -> tuple[float, float]:
        """The least and the most by which a direction moves a row towards its y, without end."""

    def shape_slopes(self, family: Family, coefs: np.ndarray) -> np.ndarray:
        """The first two derivatives of the negative binomial's log-likelihood by its shape."""

    def saturated(self, family: Family, dispersion: float) -> float:
        """The log-likelihood if each mean were its y."""


@dataclass
class RowPasses:
    """Passes over rows in memory. With trials, y is a share, and the weights include them."""

    design: Design
    y: np.ndarray
    weights: np.ndarray | None = None
    offset: np.ndarray | None = None
    trials: np.ndarray | None = None

    def likelihood(self, family: Family) -> Likelihood:
        return Likelihood(self.design, family, self.y, self.weights, self.offset)

    def measure(self, family: Family, coefs: np.ndarray, with_information: bool) -> Statistics:
        return self.likelihood(family).measure(coefs, with_information)

    def measure_constant(self, family: Family, coefs: np.ndarray) -> Statistics:
        constant = Design([], self.design.n_rows, self.design.context)
        return Likelihood(constant, family, self.y, self.weights, self.offset).measure(coefs, True)

    def response_sums(self) -> np.ndarray:
        weight = len(self.y) if self.weights is None else self.weights.sum()
        if self.offset is None:
            return np.array([weight, self._sum(self.y), 0, weight])
        with np.errstate(over="ignore", invalid="ignore"):
            return np.array([weight, *map(self._sum, (self.y, self.offset, np.exp(self.offset)))])

    def column_sums(self) -> np.ndarray:
        return self.design.column_sums(self.weights)

    def standardiser(self) -> Standardiser:
        return Standardiser.of(self.design, self.weights)

    def typical_squares(self) -> np.ndarray:
        squares = typical_squares(self.likelihood(GAUSSIAN))
        for part, columns in self.design.spans():
            if isinstance(part, Splines):
                squares[columns] = 1  # as their values at the knots have
        return squares

    def margins(self, family: Family, direction: np.ndarray) -> tuple[float, float]:
        moves = self.design.predict(direction)
        margins = np.where(self.y == 0, -moves, -np.abs(moves))
        if family.distribution == "binomial":
            margins = np.where(self.y == 1, moves, margins)
        if self.weights is not None:
            margins = margins[self.weights > 0]
        return margins.min(), margins.max()

    def shape_slopes(self, family: Family, coefs: np.ndarray) -> np.ndarray:
        theta, (values, weights) = family.parameter, self._distinct
        first = inner(weights, special.digamma(values + theta) - special.digamma(theta))
        second = inner(weights, special.zeta(2, values + theta) - special.zeta(2, theta))
        mean = family.at(self.y, self.likelihood(family).predictor(coefs)).mean
        scale = 1 / (mean + theta)
        miss = (mean - self.y) * scale
        first += self._sum(miss - np.log1p(mean / theta))
        return np.array([first, second + self._sum((mean / theta - miss) * scale)])

    def saturated(self, family: Family, dispersion: float) -> float:
        if family.distribution != "binomial":
            is_discrete = family.distribution in ("poisson", "negative_binomial")
            if is_discrete:
                values, weights = self._distinct
                return inner(weights, saturated(family, values, dispersion))
            return self._sum(saturated(family, self.y, dispersion))
        if self.trials is None:
            return 0.0
        return self._sum(saturated_binomial(self.y, self.trials) / np.maximum(self.trials, 1e-300))

    @cached_property
    def _distinct(self) -> tuple[np.ndarray, np.ndarray]:
        """Counts repeat, and gamma functions are slow: the values of y, and their weights."""
        if self.y.max() < len(self.y) and np.array_equal(whole := self.y.astype(np.intp), self.y):
            weights = np.bincount(whole, self.weights).astype(np.float64)
            present = np.flatnonzero(weights)
            return present.astype(np.float64), weights[present]
        return self.y, np.ones(len(self.y)) if self.weights is None else self.weights

    def _sum(self, values: np.ndarray) -> float:
        return float(values.sum()) if self.weights is None else inner(values, self.weights)
