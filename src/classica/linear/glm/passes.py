"""All that a GLM or GAM fit asks of its rows.

Each answer is a sum or an extreme over rows, so `Passes` works on any `Rows` whose chunks are
`Observations`. The solvers see the rows through it alone.
"""

import operator
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy import special

from classica.linear.glm.families import mean_of, saturated, saturated_binomial
from classica.linear.inference.evidence import Counts
from classica.linear.matrix.bordered import Bordered
from classica.linear.matrix.design import Design
from classica.linear.matrix.parts import Splines
from classica.linear.solvers.first_order import inner
from classica.linear.solvers.likelihood import Family, Likelihood, Rows, Statistics
from classica.linear.solvers.separation import typical_squares


@dataclass
class Observations(Likelihood):
    """One chunk. With trials, y is a share, and the weights include them."""

    trials: np.ndarray | None = None

    def under(self, family: Family) -> Likelihood:
        return Likelihood(self.design, family, self.y, self.weights, self.offset)

    def counts(self) -> Counts:
        """Trials make a row more precise; they do not repeat it."""
        weights, trials = self.weights, self.trials
        if trials is None or weights is None:
            return Counts.of(weights, len(self.y))
        if weights is trials:
            rows = np.count_nonzero(trials)
            return Counts(int(rows), float(rows), 0.0, int(rows))
        copies = np.divide(weights, trials, out=np.zeros(len(trials)), where=trials > 0)
        return Counts.of(copies.round(12), len(copies))

    def total(self, values: np.ndarray) -> float:
        return float(values.sum()) if self.weights is None else inner(values, self.weights)

    @cached_property
    def distinct(self) -> tuple[np.ndarray, np.ndarray]:
        """Counts repeat, and gamma functions are slow: the values of y, and their weights."""
        if self.y.max() < len(self.y) and np.array_equal(whole := self.y.astype(np.intp), self.y):
            weights = np.bincount(whole, self.weights).astype(np.float64)
            present = np.flatnonzero(weights)
            return present.astype(np.float64), weights[present]
        return self.y, np.ones(len(self.y)) if self.weights is None else self.weights


@dataclass
class Passes:
    rows: Rows

    def measure(self, family: Family, coefs: np.ndarray, with_information: bool) -> Statistics:
        return self._reduce(lambda chunk: chunk.under(family).measure(coefs, with_information))

    def measure_bordered(self, family: Family, coefs: np.ndarray, position: int) -> Statistics:
        """With the information as `Bordered`, about the design's part at this position."""

        def of(chunk: Observations) -> Statistics:
            rows = chunk.under(family)
            statistics = rows.measure(coefs, False)
            with np.errstate(all="ignore"):
                working = rows.row_information(coefs)
                if rows.weights is not None:
                    working = np.where(rows.weights > 0, working * rows.weights, 0)
                information: Any = Bordered.of(rows.design, working, position)
            return replace(statistics, information=information)

        return self._reduce(of)

    def measure_constant(self, family: Family, coefs: np.ndarray) -> Statistics:
        """For the model with only an intercept and the offset."""

        def of(chunk: Observations) -> Statistics:
            constant = Design([], chunk.design.n_rows, chunk.design.context)
            return replace(chunk.under(family), design=constant).measure(coefs, True)

        return self._reduce(of)

    def response_sums(self) -> np.ndarray:
        """The weighted sums of 1, y, the offset and its exponential."""

        def of(chunk: Observations) -> np.ndarray:
            weight, y, offset = chunk.total_weight, chunk.y, chunk.offset
            if offset is None:
                return np.array([weight, chunk.total(y), 0, weight])
            with np.errstate(over="ignore", invalid="ignore"):
                return np.array([weight, *map(chunk.total, (y, offset, np.exp(offset)))])

        return self._reduce(of)

    def counts(self) -> Counts:
        return self._reduce(Observations.counts)

    def column_sums(self) -> np.ndarray:
        return self._reduce(lambda chunk: chunk.design.column_sums(chunk.weights))

    def typical_squares(self) -> np.ndarray:
        """Each column's size, for a mild ridge penalty."""
        squares = typical_squares(self.rows)
        for part, columns in self.rows.design.spans():
            if isinstance(part, Splines):
                squares[columns] = 1  # as their values at the knots have
        return squares

    def margins(self, family: Family, direction: np.ndarray) -> tuple[float, float]:
        """The least and the most by which a direction moves a row towards a y that it can near
        but never reach. Any move of another row counts against it.
        """

        def of(chunk: Observations) -> np.ndarray:
            moves = chunk.design.predict(direction)
            margins = np.where(chunk.y == 0, -moves, -np.abs(moves))
            if family.distribution == "binomial":
                margins = np.where(chunk.y == 1, moves, margins)
            if chunk.weights is not None:
                margins = margins[chunk.weights > 0]
            return np.array([-margins.min(), margins.max()])

        against, most = self._reduce(of, np.maximum)
        return -against, most

    def shape_slopes(self, family: Family, coefs: np.ndarray) -> np.ndarray:
        """The first two derivatives of the negative binomial's log-likelihood by its shape."""
        theta = family.parameter

        def of(chunk: Observations) -> np.ndarray:
            values, weights = chunk.distinct
            first = inner(weights, special.digamma(values + theta) - special.digamma(theta))
            second = inner(weights, special.zeta(2, values + theta) - special.zeta(2, theta))
            mean = mean_of(family, chunk.predictor(coefs))
            scale = 1 / (mean + theta)
            miss = (mean - chunk.y) * scale
            first += chunk.total(miss - np.log1p(mean / theta))
            return np.array([first, second + chunk.total((mean / theta - miss) * scale)])

        return self._reduce(of)

    def saturated(self, family: Family, dispersion: float) -> float:
        """The log-likelihood if each mean were its y."""

        def of(chunk: Observations) -> float:
            if family.distribution in ("poisson", "negative_binomial"):
                values, weights = chunk.distinct
                return inner(weights, saturated(family, values, dispersion))
            if family.distribution != "binomial":
                return chunk.total(saturated(family, chunk.y, dispersion))
            if (trials := chunk.trials) is None:
                return 0.0
            return chunk.total(saturated_binomial(chunk.y, trials) / np.maximum(trials, 1e-300))

        return self._reduce(of)

    def _reduce(self, function: Callable[[Any], Any], merge: Any = operator.add) -> Any:
        return self.rows.reduce(function, merge)
