"""Fits a family to rows: the start, IRLS, separation, and the negative binomial's shape."""

from dataclasses import dataclass, field, replace
from typing import Protocol

import numpy as np

from classica._core import Context
from classica.linear.glm.families import (
    LINKS,
    allows_zero,
    is_canonical,
    is_log_concave,
    is_unbounded,
)
from classica.linear.glm.passes import Passes
from classica.linear.inference.evidence import Counts
from classica.linear.matrix.bordered import many_levels
from classica.linear.matrix.factor import MOST_GRAM_COLUMNS, Factor
from classica.linear.solvers.first_order import Standardiser, lbfgs
from classica.linear.solvers.irls import INFERENCE_TOLERANCE, irls
from classica.linear.solvers.likelihood import GAUSSIAN, Family, Measure, Statistics
from classica.linear.solvers.penalty import Penalty, Solution
from classica.linear.solvers.separation import SeparationWatch

# Where a mean runs off to 0, the fit follows it until this share of the objective is left.
_LEFT_AT_LIMIT = 1e-9
# In units of the mean. Beyond it, a negative binomial is a Poisson distribution to four digits.
LARGEST_SHAPE = 1e4
_MOST_SHAPE_ROUNDS = 60
_FISHER_STEPS = 8
# With a penalty there is no inference to serve, and a Gram matrix must pay its own way.
_MOST_PENALISED = 1500
# Their information is the same at any coefficients.
_STEADY = (GAUSSIAN, Family("gamma", "log"))


class Tuner(Protocol):
    """Chooses a diagonal penalty as the fit goes, on top of a fixed one."""

    def __call__(self, fixed: Penalty, coefs: np.ndarray, statistics: Statistics) -> Penalty: ...

    def restart(self) -> None:
        """Called before each fit of a series."""

    def mild_ridge(self, squares: np.ndarray) -> np.ndarray:
        """The columns' typical squares, less those that its own penalty keeps finite."""


@dataclass
class GeneralisedSolver:
    """After `solve`, `family` has the estimated shape, and `penalty` any ridge that was added."""

    passes: Passes
    family: Family
    counts: Counts
    penalty: Penalty = field(default_factory=Penalty)
    tuner: Tuner | None = None
    max_iter: int | None = None
    tol: float | None = None

    separation: np.ndarray | None = None  # a direction in which the likelihood rises for ever
    shape_error: float = np.nan  # the standard error of an estimated shape; infinite at its limit
    null_deviance: float = np.nan
    _roughness: float = 0.0  # a tolerance that will do while the shape is still moving
    _information: np.ndarray | None = None  # of the last pass

    def __post_init__(self) -> None:
        design = self.passes.rows.design
        self.width, self.intercept, self.context = design.width, design.intercept, design.context

    def solve(self) -> Solution:
        self._sums, self._factor_part = self.passes.response_sums(), None
        is_newton = is_canonical(self.family) or is_log_concave(self.family)
        if is_newton and self.penalty.l1 is None:
            self._factor_part = (
                None if self.tuner else many_levels(self.passes.rows.design, self.counts.rows)
            )
        if self.family.distribution == "negative_binomial" and not self.family.parameter:
            solution = self._with_shape()
            self._fit_constant(self.family)
        else:
            solution = self._fit(self.family, self._start(self.family))
        if self.penalty.quadratic is not None and not self.tuner:
            return replace(solution, factor=None)
        if self.width > MOST_GRAM_COLUMNS:
            return replace(solution, factor=None)
        is_final = self._factor_part is None and not self._working.observed
        return solution if is_final else self._with_fisher_information(solution)

    def _with_fisher_information(self, solution: Solution) -> Solution:
        """The factor that inference needs. Aliased columns hand their effects to the others."""
        statistics = self.passes.measure(self.family, solution.coefs, True)
        gram, coefs = statistics.information, solution.coefs.copy()
        assert gram is not None
        free = None if solution.factor is None else solution.factor.kept
        factor = Factor.of(gram, self.context, free)
        if len(aliased := factor.aliased):
            coefs += factor.solve(coefs[aliased] @ gram[aliased])
            coefs[aliased] = 0
        return replace(solution, coefs=coefs, statistics=statistics, factor=factor)

    def _fit_constant(self, family: Family) -> float:
        """Set `null_deviance`, and return the best constant predictor."""
        weight, total, offsets, exposure = self._sums
        with np.errstate(all="ignore"):
            start = LINKS[family.link](total / weight) - offsets / weight
            if family.link == "log" and 0 < exposure < np.inf:
                start = np.log(total / exposure)
        if not np.isfinite(start):
            raise ValueError(
                f"The mean of y is {total / weight:g}, which the {family.link} link cannot reach. "
                "Check y, or choose another link."
            )
        try:
            null = irls(
                lambda coefs, _: self.passes.measure_constant(family, coefs),
                np.array([start]),
                Penalty(),
                Context(1),
            )
        except FloatingPointError:
            raise _no_start(family) from None
        at_null = null.statistics
        if not self.intercept:
            at_null = self.passes.measure_constant(family, np.zeros(1))
        self.null_deviance = float(at_null.deviance)
        return float(null.coefs[0])

    def _start(self, family: Family) -> np.ndarray:
        """The best constant, or without an intercept, the nearest that the columns come to it."""
        start, constant = np.zeros(self.width), self._fit_constant(family)
        if self.intercept:
            start[0] = constant
        elif self.width <= MOST_GRAM_COLUMNS and family != GAUSSIAN:
            gram = self.passes.measure(GAUSSIAN, start, True).information
            assert gram is not None
            if not np.isfinite(gram).all():
                raise FloatingPointError("the sums over the rows are not finite")
            start = constant * Factor.of(gram, self.context).solve(self.passes.column_sums())
            if not np.isfinite(self.passes.measure(family, start, False).deviance):
                raise _no_start(family)
        return start

    def _fit(self, family: Family, start: np.ndarray) -> Solution:
        most = (
            MOST_GRAM_COLUMNS if self.penalty.quadratic is None or self.tuner else _MOST_PENALISED
        )
        if self.width > most and self._factor_part is None:
            return self._quasi_newton(family, start)
        can_run_off = allows_zero(family) and is_unbounded(family)
        if self.separation is not None or self.penalty.quadratic is not None or not can_run_off:
            return self._irls(family, start)
        watch = SeparationWatch(lambda direction: self._margins(family, direction), True)
        stopped = self._irls(family, start, watch)
        if watch.direction is None:
            return stopped
        self.separation = watch.direction
        if family.distribution == "binomial":
            # As strong as one row, whatever the scale of fractional weights.
            row_weight = self.counts.weight / self.counts.rows if self.counts.fractional else 1
            squares = self.passes.typical_squares() * row_weight
            self.penalty = Penalty(self.tuner.mild_ridge(squares) if self.tuner else squares)
        else:
            # Each step of this length leaves 1/e of what there is to gain.
            left = stopped.statistics.score @ watch.direction / self.null_deviance
            steps = np.log(np.clip(left / _LEFT_AT_LIMIT, 1, 1 / _LEFT_AT_LIMIT))
            start = stopped.coefs + steps * watch.direction
            # What is left may be the whole deviance, if the other rows are fitted exactly.
            share = self.passes.measure(family, start, False).deviance / self.null_deviance
            self.tol = 10 * _LEFT_AT_LIMIT / np.clip(share, _LEFT_AT_LIMIT, 1)
        solution = self._irls(family, start)
        return replace(solution, n_iter=stopped.n_iter + solution.n_iter)

    def _margins(self, family: Family, direction: np.ndarray) -> tuple[float, float]:
        """The other coefficients follow those that run off by a little, which is no resistance."""
        least, most = self.passes.margins(family, direction)
        # In the thin tails of these links, Newton's steps are shorter.
        scale = 10 if family.link in ("probit", "cloglog") else 1
        slack = 3e-3 if self.tuner else 1e-5  # they also follow the penalty
        # A row far out moves much further than the rest, and must not excuse their resistance.
        return (0 if -slack * min(most, 1) < least < 0 else scale * least), scale * most

    def _irls(
        self, family: Family, start: np.ndarray, stop: SeparationWatch | None = None
    ) -> Solution:
        """Newton's method converges faster than Fisher's, but a tuner's model needs the latter.

        Where the likelihood is not concave, Fisher's method brings it near the optimum first.
        """
        most, is_concave = self.max_iter or 200, is_log_concave(family)
        if self.tuner or is_concave or is_canonical(family) or most <= _FISHER_STEPS:
            self._working = replace(family, observed=is_concave and not self.tuner)
            return self._iterate(self._measure, start, most, stop)
        self._working = family
        near = self._iterate(self._measure, start, _FISHER_STEPS, stop)
        if near.converged or near.factor is None or (stop and stop.direction is not None):
            return near
        self._working, kept = replace(family, observed=True), near.factor.kept

        def measure(coefs: np.ndarray, with_information: bool) -> Statistics:
            statistics = self._measure(coefs, with_information)
            if statistics.information is None or not np.isfinite(statistics.deviance):
                return statistics
            hessian = self.penalty.added_to(statistics.information)
            if Factor.of(hessian, self.context, kept).rank == len(kept):
                return statistics
            return self.passes.measure(family, coefs, True)

        solution = self._iterate(measure, near.coefs, most - _FISHER_STEPS, stop, kept)
        return replace(solution, n_iter=near.n_iter + solution.n_iter)

    def _measure(self, coefs: np.ndarray, with_information: bool) -> Statistics:
        if self._factor_part is not None and with_information:
            return self.passes.measure_bordered(self._working, coefs, self._factor_part)
        if self._factor_part is None and self._working in _STEADY and self._information is not None:
            statistics = self.passes.measure(self._working, coefs, False)
            return replace(statistics, information=self._information)
        statistics = self.passes.measure(self._working, coefs, with_information)
        self._information = statistics.information
        return statistics

    def _iterate(
        self,
        measure: Measure,
        start: np.ndarray,
        max_iter: int,
        stop: SeparationWatch | None,
        free: np.ndarray | None = None,
    ) -> Solution:
        def retune(coefs: np.ndarray, statistics: Statistics) -> Penalty:
            assert self.tuner is not None
            return self.tuner(self.penalty, coefs, statistics)

        return irls(
            measure,
            start,
            self.penalty,
            self.context,
            max_iter=max_iter,
            free=free,
            tol=max(self.tol or INFERENCE_TOLERANCE, self._roughness),
            stop=stop,
            retune=retune if self.tuner else None,
        )

    def _quasi_newton(self, family: Family, start: np.ndarray) -> Solution:
        constant = self.passes.measure_constant(family, start[:1]).information
        assert constant is not None
        curvature = constant[0, 0] / self._sums[0]
        return lbfgs(
            lambda coefs, _: self.passes.measure(family, coefs, False),
            start,
            self.penalty,
            Standardiser.over(self.passes.rows).with_curvature(curvature, self.penalty),
            self.context,
            max_iter=self.max_iter or 10_000,
            tol=self.tol or 1e-10,
        )

    def _with_shape(self) -> Solution:
        """Alternates a fit with a Newton step in log(shape); the two are nearly orthogonal."""
        poisson, self._roughness = Family("poisson", self.family.link), 1e-3
        solution = self._fit(poisson, self._start(poisson))
        weight, mean = self._sums[0], self._sums[1] / self._sums[0]
        largest = LARGEST_SHAPE * max(mean, 1)
        theta = mean / max(solution.statistics.pearson / weight - 1, 0.01)
        n_iter, settled, reach, last = solution.n_iter, False, 2.0, 0.0
        for _ in range(_MOST_SHAPE_ROUNDS):
            self.family = replace(self.family, parameter=float(theta))
            if self.tuner:
                self.tuner.restart()
            solution = self._fit(self.family, solution.coefs)
            n_iter += solution.n_iter
            first, second = self.passes.shape_slopes(self.family, solution.coefs)
            slope = theta * first + (self._volume_slope(solution) if self.tuner else 0)
            curvature = -theta * (theta * second + first)
            is_poisson = theta >= largest and slope > 0
            if is_poisson or slope**2 <= (1e-5 if self.tuner else 1e-14) * curvature:
                if settled := self._roughness <= (self.tol or INFERENCE_TOLERANCE):
                    self.shape_error = np.inf if is_poisson else float(1 / np.sqrt(-second))
                    break
                self._roughness = 0
                continue
            reach /= 2 if slope * last < 0 else 1
            last = slope / max(curvature, abs(slope) / reach)
            theta = min(theta * np.exp(last), largest)
            self._roughness = min(self._roughness, 1e-3 * last**2)
        return replace(solution, n_iter=n_iter, converged=solution.converged and settled)

    def _volume_slope(self, solution: Solution) -> float:
        """REML's further term, -log|H| / 2, differentiated by log(shape)."""
        assert solution.factor is not None
        step, theta = 1e-3, self.family.parameter
        above, below = (
            self.passes.measure(replace(self.family, parameter=shape), solution.coefs, True)
            for shape in (theta * np.exp(step), theta * np.exp(-step))
        )
        assert above.information is not None
        root = solution.factor.root()
        return float(-np.sum(root @ (above.information - below.information) * root) / (4 * step))


def _no_start(family: Family) -> ValueError:
    return ValueError(
        f"With the {family.link} link, no starting point gives each row a valid mean. Check the "
        "offset and the size of y, add an intercept, or use the family's default link."
    )
