"""Ordinary and weighted least squares."""

from typing import Any, Self

import numpy as np
from scipy import linalg, optimize

from classica.data.targets import read_response, read_weights
from classica.linear.base import LINEAR_RULES
from classica.linear.inference.evidence import Counts
from classica.linear.matrix.factor import MOST_GRAM_COLUMNS
from classica.linear.regressor import _Regressor, gaussian_rows
from classica.linear.solvers.gradient_descent import (
    DESCENT_RULES,
    Schedule,
    gradient_descent,
    with_factor,
)
from classica.linear.solvers.least_squares import least_squares, null_deviance, starting_point
from classica.linear.solvers.likelihood import Rows, in_memory
from classica.linear.solvers.penalty import Penalty, Solution
from classica.linear.solvers.wide import RowSpace, conjugate_gradients
from classica.model import fitting
from classica.rules import FLAG, one_of
from classica.runtime.seeds import RandomState

_CONSTRAINED = "The estimates are held at zero or above, so the usual standard errors do not hold."


class LinearRegression(_Regressor):
    """Least squares, with the inference of R's `lm`.

    Parameters
    ----------
    formula : str, optional
        Terms made from the columns, such as "log(size) + age * region".
    solver : "auto", "qr" or "gd"
        "auto" takes the normal equations where they are safe, and QR where they are not.
    positive : bool
        Keep the slopes at zero or above.
    learning_rate, batch_size, random_state
        For "gd". The rate is for standardised columns; without a batch size, all rows are one.
    max_iter, tol
        For "gd", and for the conjugate gradients that very wide sparse data gets.

    Attributes
    ----------
    coef_, intercept_, coef_names_, aliased_, n_iter_
    rank_ : int
        Of the columns, without the intercept; None where it is not computed.
    loss_history_ : array
        For "gd": half the mean squared error after each iteration.

    Examples
    --------
    >>> model = LinearRegression().fit([[0], [1], [2], [3]], [1.1, 2.9, 5.1, 6.9])
    >>> model.summary().std_error.round(3)
    array([0.106, 0.057])
    """

    _rules = {
        **LINEAR_RULES,
        **DESCENT_RULES,
        "solver": one_of("auto", "qr", "gd"),
        "positive": FLAG,
    }

    def __init__(
        self,
        *,
        fit_intercept: bool = True,
        formula: str | None = None,
        solver: str = "auto",
        positive: bool = False,
        learning_rate: float | str = "auto",
        batch_size: int | None = None,
        max_iter: int | None = None,
        tol: float | None = None,
        copy_X: bool = True,
        categorical_features: Any = None,
        n_jobs: int | None = None,
        random_state: RandomState = None,
        verbose: bool | int = False,
    ) -> None:
        self.fit_intercept = fit_intercept
        self.formula = formula
        self.solver = solver
        self.positive = positive
        self.learning_rate = learning_rate
        self.batch_size = batch_size
        self.max_iter = max_iter
        self.tol = tol
        self.copy_X = copy_X
        self.categorical_features = categorical_features
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    @fitting
    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Fit to one target or several. With a formula that has a left side, y may be left out."""
        table, y, target = self._learn_rows(X, y, sample_weight)
        y = read_response(y, table.n_rows, multi_output=True)
        with self._solving(table) as design:
            rows = gaussian_rows(design, y, table.weights)
            self._solve(rows, Counts.of(table.weights, table.n_rows), y, target)
        return self

    def predict_interval(
        self, X: Any, kind: str = "prediction", level: float = 0.95, sample_weight: Any = None
    ) -> np.ndarray:
        """The low and high end for each row: of a new y, or with "confidence", of its mean.

        `sample_weight` gives the new rows' precisions, if the fit had such weights.
        """
        one_of("prediction", "confidence").check("kind", kind)
        table = self._read_table(X, check=False)
        weights = read_weights(sample_weight, table.n_rows)
        if kind == "confidence":
            return self._predictor_interval(table, level)
        return self._predictor_interval(table, level, 1 if weights is None else weights)

    def _solve(self, rows: Rows, counts: Counts, y: np.ndarray, target: str) -> None:
        schedule = Schedule.of(self)
        if self.positive and self.solver == "gd":
            raise ValueError('positive=True does not work with solver="gd". Use solver="auto".')
        design, start = rows.design, starting_point(rows)
        wide, at_start, rank = counts.fewer_than(design.width), None, None
        by_gram = self.positive or self.solver == "qr"
        if schedule is not None:
            rows = in_memory(rows, 'solver="gd"')
            solution = with_factor(rows, gradient_descent(rows, start, Penalty(), 1, schedule))
            self.loss_history_ = solution.history
        elif wide and counts.rows <= MOST_GRAM_COLUMNS and not by_gram:
            space = RowSpace(in_memory(rows, "A fit with more columns than rows"), scaled=True)
            solution, rank = space.solve(np.zeros(len(start))), len(space.values)
        elif design.width > MOST_GRAM_COLUMNS and (wide or not design.is_dense) and not by_gram:
            solution = conjugate_gradients(
                rows, start, Penalty(), self.max_iter or 10_000, self.tol or 1e-10
            )
        else:
            at_start = rows.measure(start, True)
            solution = least_squares(rows, start, at_start, Penalty(), self.solver)
        if solution.factor is not None:
            rank = solution.factor.rank - design.intercept
        if self.positive:
            solution = _non_negative(rows, solution)
        solution.warn_if_unfinished()
        withheld = _CONSTRAINED if self.positive else None
        self._keep(rows, solution, counts, y, target, withheld, null_deviance(rows, at_start))
        self.rank_, self.n_iter_ = rank, solution.n_iter

    def _title(self) -> str:
        return f"Linear regression of {self.evidence_.target}"


def _non_negative(rows: Rows, free: Solution) -> Solution:
    """The nearest coefficients to the unconstrained ones, in the metric of the Gram matrix."""
    assert free.factor is not None
    assert free.statistics.information is not None
    factor, first = free.factor, int(rows.design.intercept)
    upper = linalg.solve_triangular(
        factor.lower, free.statistics.information[factor.kept], lower=True
    )
    targets = free.coefs @ upper.T
    slopes = upper[first:, first:]
    lengths = np.linalg.norm(slopes, axis=0)
    lengths[lengths == 0] = 1
    coefs = np.zeros(free.coefs.shape)
    for coef, target in zip(coefs, targets, strict=True):
        if slopes.size:
            coef[first:] = (
                optimize.nnls(slopes / lengths, target[first:], maxiter=30 * len(coef))[0] / lengths
            )
        if first:
            coef[0] = (target[0] - upper[0] @ coef) / upper[0, 0]
    return Solution(coefs, rows.measure(coefs, False), 1, True)
