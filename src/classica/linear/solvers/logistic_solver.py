"""Chooses and runs a solver for a binary or multinomial logistic likelihood."""

from copy import copy
from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np
from scipy import special

from classica.linear.matrix.factor import MOST_GRAM_COLUMNS, Factor, blas_for
from classica.linear.solvers.curvature import SampledCurvature
from classica.linear.solvers.first_order import Standardiser, inner, lbfgs
from classica.linear.solvers.firth import firth_measure
from classica.linear.solvers.gradient_descent import Schedule, gradient_descent, with_factor
from classica.linear.solvers.irls import INFERENCE_TOLERANCE, irls
from classica.linear.solvers.likelihood import Likelihood, Rows, in_memory
from classica.linear.solvers.penalty import Penalty, Solution, require_finite
from classica.linear.solvers.separation import SeparationWatch, class_margins, one_sided_columns
from classica.linear.solvers.working_set import by_working_sets

# With a penalty there is no inference to serve, and Newton's method must pay its own way.
_MOST_PENALISED_NEWTON = 600
_MOST_TALL_NEWTON = 2000
_PENALISED_TOLERANCE = 1e-9

# Each name of a solver, with the method that it selects. All reach the same optimum.
METHODS = {
    "auto": "auto",
    "newton": "newton",
    "newton-cholesky": "newton",
    "lbfgs": "lbfgs",
    **dict.fromkeys(["liblinear", "newton-cg", "sag", "saga"], "auto"),
}


def _class_totals(rows: Likelihood, n_classes: int) -> np.ndarray:
    if n_classes > 2:
        return np.bincount(rows.y.astype(np.intp), rows.weights, n_classes)
    positive = rows.y.sum() if rows.weights is None else inner(rows.y, rows.weights)
    return np.array([rows.total_weight - positive, positive])


@dataclass
class LogisticSolver:
    rows: Rows
    n_classes: int
    method: str = "auto"
    max_iter: int | None = None
    tol: float | None = None
    schedule: Schedule | None = None

    def __post_init__(self) -> None:
        rows, width = self.rows, self.rows.design.width
        self.method = METHODS.get(self.method, self.method)
        self.blocks = 1 if self.n_classes == 2 else self.n_classes
        totals = rows.reduce(partial(_class_totals, n_classes=self.n_classes))
        shares = np.maximum(totals / totals.sum(), 1e-300)
        if not rows.design.intercept:
            shares = np.full(self.n_classes, 1 / self.n_classes)
        self.null_deviance = float(-2 * special.xlogy(totals, shares).sum())
        self.curvature = float(np.mean(shares * (1 - shares)))
        self.start = np.zeros(self.blocks * width)
        self.start[::width] = np.log(shares / shares[0])[-self.blocks :]

    def started_at(self, raw: np.ndarray, penalty: Penalty | None) -> Self | None:
        """A copy that starts from coefficients of the unshifted columns, if they beat `start`."""
        coefs = raw.copy()
        coefs[:, 0] += raw @ self.rows.design.shift
        if penalty is None and self.blocks > 1:
            coefs -= coefs[0]  # the first class is the reference
        warm = copy(self)
        warm.start = coefs.ravel()
        new, old = (
            (penalty or Penalty()).objective(start, self.rows.measure(start, False))
            for start in (warm.start, self.start)
        )
        return warm if new < old else None

    def elastic_net(self, C: float, l1_ratio: float) -> Penalty:
        design = self.rows.design
        strengths = np.tile(np.arange(design.width) >= design.intercept, self.blocks) / C
        return Penalty((1 - l1_ratio) * strengths, l1_ratio * strengths if l1_ratio else None)

    def penalised(self, penalty: Penalty, start: np.ndarray | None = None) -> Solution:
        start = self.start if start is None else start
        rows, design = self.rows, self.rows.design
        is_sifted = penalty.l1 is not None and self.method == "auto" and design.width > 500
        with blas_for(len(self.start), design.width):
            if self.schedule is not None:
                solution = self._descend(start, penalty)
            elif is_sifted and design.is_dense and isinstance(rows, Likelihood):
                solution = by_working_sets(rows, penalty, start, self._on_columns)
            else:
                solution = self._smoothly(start, penalty)
        return replace(solution, factor=None)

    def unpenalised(self) -> Solution | np.ndarray:
        """The maximum likelihood estimate, or if there is none, a direction of separation."""
        rows, design = self.rows, self.rows.design
        free = np.arange(design.width if self.blocks > 1 else 0, len(self.start))
        by_newton = self.schedule is None and self._takes_newton(MOST_GRAM_COLUMNS)
        if not by_newton and (direction := one_sided_columns(rows, self.n_classes)).any():
            return direction
        watch = SeparationWatch(partial(class_margins, rows), by_newton)
        if by_newton:
            with blas_for(len(self.start), design.width):
                solution = self._newton(self.start, Penalty(), INFERENCE_TOLERANCE, free, watch)
        else:
            solve = self._quasi_newton if self.schedule is None else self._descend
            solution = solve(self.start, Penalty(), watch)
            if self.blocks > 1:
                solution.coefs = solution.coefs - np.tile(
                    solution.coefs[: design.width], self.blocks
                )
            if watch.direction is None and len(self.start) <= MOST_GRAM_COLUMNS:
                # A first-order method cannot tell slow progress from separation, but Newton's can.
                watch = SeparationWatch(partial(class_margins, rows), True)
                irls(rows.measure, solution.coefs, Penalty(), design.context, free=free, stop=watch)
                solution = with_factor(rows, solution, free)
        return solution if watch.direction is None else watch.direction

    def firth(self) -> Solution:
        rows, context = in_memory(self.rows, "Firth's correction"), self.rows.design.context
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

    @property
    def _first_order_tolerance(self) -> float:
        return _PENALISED_TOLERANCE * (10 if len(self.start) > _MOST_TALL_NEWTON else 1)

    def _on_columns(
        self, rows: Likelihood, penalty: Penalty, start: np.ndarray, rough: bool
    ) -> Solution:
        return replace(self, rows=rows, tol=1e-3 if rough else self.tol)._smoothly(start, penalty)

    def _smoothly(self, start: np.ndarray, penalty: Penalty) -> Solution:
        """Newton's method where a Hessian costs few gradients, and else L-BFGS."""
        rows, design, size = self.rows, self.rows.design, len(start)
        is_tall = design.is_dense and design.width <= min(design.n_rows, MOST_GRAM_COLUMNS)
        takes_newton = self._takes_newton(_MOST_TALL_NEWTON if is_tall else _MOST_PENALISED_NEWTON)
        is_costly = size > 128 and design.n_rows * size**2 > 1e9
        samples = is_tall and is_costly and self.method == "auto" and penalty.l1 is None
        if not samples or not isinstance(rows, Likelihood):
            if takes_newton:
                return self._newton(start, penalty, _PENALISED_TOLERANCE)
            return self._quasi_newton(start, penalty)
        # Newton's method takes over once L-BFGS has cost as much as several of its steps.
        most = size // 3 if takes_newton and not self.max_iter else self.max_iter or 10_000
        if self.blocks > 1:
            # The optimum sums to zero over the classes, and no step may change that sum.
            start = start - np.tile(start.reshape(self.blocks, -1).mean(axis=0), self.blocks)
        curvature = SampledCurvature(rows, penalty, start, in_blocks=not takes_newton)
        solution = lbfgs(
            self.rows.measure,
            start,
            penalty,
            curvature,
            design.context,
            max_iter=most,
            tol=self.tol or self._first_order_tolerance,
            stop=curvature.follow,
        )
        if solution.converged or not takes_newton or self.max_iter:
            return solution
        finished = self._newton(solution.coefs, penalty, _PENALISED_TOLERANCE)
        return replace(finished, n_iter=solution.n_iter + finished.n_iter)

    def _newton(
        self,
        start: np.ndarray,
        penalty: Penalty,
        tol: float,
        free: np.ndarray | None = None,
        stop: SeparationWatch | None = None,
    ) -> Solution:
        return irls(
            self.rows.measure,
            start,
            penalty,
            self.rows.design.context,
            max_iter=self.max_iter or 200,
            tol=self.tol or tol,
            free=free,
            stop=stop,
        )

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
        return gradient_descent(
            in_memory(self.rows, 'solver="gd"'), start, penalty, curvature, self.schedule, stop
        )

    def _quasi_newton(
        self, start: np.ndarray, penalty: Penalty, stop: SeparationWatch | None = None
    ) -> Solution:
        rows = self.rows
        precondition = Standardiser.over(rows).with_curvature(self.curvature, penalty)
        is_wide = rows.reduce(lambda chunk: chunk.design.n_rows) < rows.design.width
        if penalty.l1 is None and rows.design.is_dense and is_wide:
            precondition = precondition.levelled()
        return lbfgs(
            rows.measure,
            start,
            penalty,
            precondition,
            rows.design.context,
            max_iter=self.max_iter or 10_000,
            tol=self.tol or self._first_order_tolerance,
            stop=stop,
        )
