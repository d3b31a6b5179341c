"""The elastic net along a falling sequence of penalties, for one target.

With W the total weight, it minimises

    sum(w (y - Xb)^2) / (2 W) + alpha l1_ratio |b|_1 + alpha (1 - l1_ratio) |b|^2 / 2
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from classica._core import Context, linear
from classica.errors import warn
from classica.linear.matrix.gram import Gram
from classica.linear.solvers.least_squares import starting_point
from classica.linear.solvers.likelihood import Rows, Statistics
from classica.linear.solvers.penalty import require_finite

Solved = tuple[np.ndarray, float, int, bool]


@dataclass
class PathSettings:
    l1_ratio: float
    positive: bool
    tol: float
    max_iter: int

    def options(self, alpha: float, weight: float) -> linear.ElasticNetOptions:
        l1, l2 = weight * alpha * self.l1_ratio, weight * alpha * (1 - self.l1_ratio)
        return linear.ElasticNetOptions(l1, l2, bool(self.positive), self.tol, self.max_iter)

    def excess(self, gradient: np.ndarray) -> np.ndarray:
        """What must stay under the L1 penalty for a coefficient to stay at zero."""
        return gradient if self.positive else np.abs(gradient)


@dataclass
class Path:
    slopes: np.ndarray  # penalties x columns
    gaps: np.ndarray  # per unit of weight
    n_iter: np.ndarray
    converged: np.ndarray

    @classmethod
    def of(cls, solved: list[Solved], weight: float) -> Self:
        slopes, gaps, n_iter, converged = map(np.array, zip(*solved, strict=True))
        return cls(slopes, gaps / weight, n_iter, converged)

    def warn_if_unfinished(self) -> None:
        if not self.converged.all():
            warn(
                "Coordinate descent stopped short of the optimum, with a duality gap of "
                f"{self.gaps[~self.converged].max():.3g}. Raise max_iter or alpha.",
                ConvergenceWarning,
            )


class Problem:
    """The sums that every solver starts from, with the intercept eliminated.

    `statistics` are those at `start`. If they have the information, they are all that is needed.
    """

    def __init__(
        self, statistics: Statistics, start: np.ndarray, sums: np.ndarray | None, weight: float
    ) -> None:
        """`sums` are those of the design's columns, or None if it has no intercept."""
        require_finite(statistics)
        self.statistics, self.weight = statistics, weight
        self.first = int(sums is not None)
        score = statistics.score[0]
        residual_mean = self.first * score[0] / weight
        self.y_mean = self.first * start[0, 0] + residual_mean
        self.mean = np.zeros(len(score)) if sums is None else sums[1:] / weight
        self.moments = score[self.first :] - self.mean * (weight * residual_mean)
        self.total = max(float(statistics.deviance[0]) - weight * residual_mean**2, 0.0)

    @classmethod
    def of(cls, rows: Rows, with_gram: bool) -> Self:
        start = starting_point(rows)
        statistics, sums = rows.measure(start, with_gram), None
        if rows.design.intercept and statistics.information is not None:
            sums = statistics.information[0]
        elif rows.design.intercept:
            sums = rows.reduce(lambda chunk: chunk.design.column_sums(chunk.weights))
        return cls(statistics, start, sums, rows.total_weight)

    def alphas(self, settings: PathSettings, count: int, eps: float) -> np.ndarray:
        """From the least penalty that zeroes every slope, down to `eps` of it."""
        if settings.l1_ratio == 0:
            raise ValueError(
                "With l1_ratio=0 no penalty zeroes the slopes. Give the alphas, or use RidgeCV."
            )
        top = settings.excess(self.moments).max(initial=0) / (self.weight * settings.l1_ratio)
        return (top * (1 + 1e-14) or 1.0) * np.geomspace(1, eps, count)

    def column_lengths(self) -> np.ndarray | None:
        """About their means; None without the Gram matrix."""
        if self.statistics.information is None:
            return None
        squares = self.statistics.information.diagonal()[self.first :]
        centred = squares - self.weight * self.mean**2
        return np.sqrt(np.where(centred > 1e-13 * squares, centred, 0))

    def with_intercepts(self, slopes: np.ndarray) -> np.ndarray:
        """The design's coefficients, for each row of slopes."""
        if not self.first:
            return slopes
        return np.column_stack([self.y_mean - np.einsum("kj,j->k", slopes, self.mean), slopes])

    def solve_by_gram(
        self,
        alphas: np.ndarray,
        settings: PathSettings,
        context: Context,
        start: np.ndarray | None = None,
    ) -> Path:
        gram = self.statistics.information
        assert gram is not None
        solver = linear.GramDescent(self.total)
        solver.add_columns(
            Gram.of_sums(gram, np.zeros(len(gram))).scatter if self.first else gram, self.moments
        )
        if start is not None:
            solver.start_from(start)
        return Path.of(
            [solver.solve(context, settings.options(a, self.weight)) for a in alphas], self.weight
        )
