"""Chooses and runs a solver for a binary or multinomial logistic likelihood."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import special

from classica.linear.matrix.factor import MOST_GRAM_COLUMNS, Factor
from classica.linear.solvers.first_order import Standardiser, inner, lbfgs
from classica.linear.solvers.firth import firth_measure
from classica.linear.solvers.gradient_descent import Schedule, gradient_descent, with_factor
from classica.linear.solvers.irls import INFERENCE_TOLERANCE, irls
from classica.linear.solvers.likelihood import Likelihood
from classica.linear.solvers.penalty import Penalty, Solution, require_finite
from classica.linear.solvers.separation import SeparationWatch, one_sided_columns

# With a penalty there is no inference to serve, and Newton's method must pay its own way.
_MOST_PENALISED_NEWTON = 600


@dataclass
class LogisticSolver:
    rows: Likelihood
    n_classes: int
    method: str = "auto"
    max_iter: int | None = None
    tol: float | None = None
    schedule: Schedule | None = None

    def __post_init__(self) -> None:
        rows, width = self.rows, self.rows.design.width
        self.blocks = 1 if self.n_classes == 2 else self.n_classes
        if self.blocks == 1:
            positive = rows.y.sum() if rows.weights is None else inner(rows.y, rows.weights)
            totals = np.array([rows.total_weight - positive, positive])
        else:
            totals = np.bincount(rows.y.astype(np.intp), rows.weights, self.n_classes)
        shares = np.maximum(totals / totals.sum(), 1e-300)
        if not rows.design.intercept:
            shares = np.full(self.n_classes, 1 / self.n_classes)
        self.null_deviance = float(-2 * special.xlogy(totals, shares).sum())
        self.curvature = float(np.mean(shares * (1 - shares)))
        self.start = np.zeros(self.blocks * width)
        self.start[::width] = np.log(shares / shares[0])[-self.blocks :]

    def elastic_net(self, C: float, l1_ratio: float) -> Penalty:
        design = self.rows.design
        strengths = np.tile(np.arange(design.width) >= design.intercept, self.blocks) / C
        return Penalty((1 - l1_ratio) * strengths, l1_ratio * strengths if l1_ratio else None)

    def penalised(self, penalty: Penalty, start: np.ndarray | None = None) -> Solution:
        start = self.start if start is None else start
        if self.schedule is not None:
            solution = self._descend(start, penalty)
        elif self._takes_newton(_MOST_PENALISED_NEWTON):
            context = self.rows.design.context
            solution = irls(
                self.rows.measure,
                start,
                penalty,
                context,
                max_iter=self.max_iter or 200,
                tol=self.tol or 1e-10,
            )
        else:
            solution = self._quasi_newton(start, penalty)
        return replace(solution, factor=None)

    def unpenalised(self) -> Solution | np.ndarray:
        """The maximum likelihood estimate, or if there is none, a direction of separation."""
        rows, design = self.rows, self.rows.design
        free = np.arange(design.width if self.blocks > 1 else 0, len(self.start))
        by_newton = self.schedule is None and self._takes_newton(MOST_GRAM_COLUMNS)
        if not by_newton and (direction := one_sided_columns(rows, self.n_classes)).any():
            return direction
        watch = SeparationWatch(rows, by_newton)
        if by_newton:
            tol = self.tol or INFERENCE_TOLERANCE
            solution = irls(
                rows.measure,
                self.start,
                Penalty(),
                design.context,
                max_iter=self.max_iter or 200,
                tol=tol,
                free=free,
                stop=watch,
            )
        else:
            solve = self._quasi_newton if self.schedule is None else self._descend
            solution = solve(self.start, Penalty(), watch)
            if self.blocks > 1:
                solution.coefs = solution.coefs - np.tile(
                    solution.coefs[: design.width], self.blocks
                )
            if watch.direction is None and len(self.start) <= MOST_GRAM_COLUMNS:
                # A first-order method cannot tell slow progress from separation, but Newton's can.
                watch = SeparationWatch(rows, True)
                irls(rows.measure, solution.coefs, Penalty(), design.context, free=free, stop=watch)
                solution = with_factor(rows, solution, free)
        return solution if watch.direction is None else watch.direction

    def firth(self) -> Solution:
        rows, context = self.rows, self.rows.design.context
        require_finite(rows.measure(self.start, False))
        solution = irls(
            firth_measure(rows),
            self.start,
            Penalty(),
            context,
            max_iter=self.max_iter or 500,
            tol=self.tol or 1e-18,
        )
        assert solution.factor is not None
        statistics = rows.measure(solution.coefs, True)
        assert statistics.information is not None
        factor = Factor.of(statistics.information, context, solution.factor.kept)
        return replace(solution, statistics=statistics, factor=factor)

    def _takes_newton(self, most_coefficients: int) -> bool:
        return (
            len(self.start) <= most_coefficients
            if self.method == "auto"
            else self.method != "lbfgs"
        )

    def _descend(
        self, start: np.ndarray, penalty: Penalty, stop: SeparationWatch | None = None
    ) -> Solution:
        assert self.schedule is not None
        curvature = 0.25 if self.blocks == 1 else 0.5
        return gradient_descent(self.rows, start, penalty, curvature, self.schedule, stop)

    def _quasi_newton(
        self, start: np.ndarray, penalty: Penalty, stop: SeparationWatch | None = None
    ) -> Solution:
        rows = self.rows
        precondition = Standardiser.of(rows.design, rows.weights).with_curvature(
            self.curvature, penalty
        )
        return lbfgs(
            rows.measure,
            start,
            penalty,
            precondition,
            rows.design.context,
            max_iter=self.max_iter or 10_000,
            tol=self.tol or 1e-9,
            stop=stop,
        )
