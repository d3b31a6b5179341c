"""Chooses the strength of each penalty, by Newton's method on REML or GCV.

Before each IRLS step, the criterion is minimised for that step's weighted least squares problem
(Wood, Goude and Shaw 2015). It needs only the sums of a pass, and never the rows.
"""

from dataclasses import dataclass, field

import numpy as np
from scipy.linalg import lapack

from classica._core import Context
from classica.linear.matrix.factor import Factor
from classica.linear.solvers.likelihood import Statistics
from classica.linear.solvers.penalty import Penalty

# In units of log-likelihood, for a step of 1 in the logarithm of a strength.
_FLAT = 1e-3
_LONGEST_STEP = 5.0
_MOST_STEPS = 60
# A strength stops where its penalty is this many times the information, or this many times less.
_RANGE = np.log(1e7)
_NEAR = 0.02  # of the penalised deviance
# After this many choices, a strength moves this far at most in each.
_FREE_CALLS, _LATER_REACH = 3, 2.0


@dataclass
class _Point:
    """The criterion at some log strengths, and its derivatives by them."""

    value: float
    gradient: np.ndarray
    hessian: np.ndarray

    def __add__(self, other: "_Point") -> "_Point":
        return _Point(
            *(a + b for a, b in zip(vars(self).values(), vars(other).values(), strict=True))
        )

    def times(self, factor: float) -> "_Point":
        return _Point(factor * self.value, factor * self.gradient, factor * self.hessian)

    def log(self, floor: float) -> "_Point":
        value = max(self.value, 0) + floor
        gradient = self.gradient / value
        return _Point(np.log(value), gradient, self.hessian / value - gradient[:, None] * gradient)


@dataclass
class _WorkingModel:
    """Least squares about `coefs`, without the aliased columns."""

    gram: np.ndarray
    score: np.ndarray
    squares: float  # the residuals' sum at `coefs`
    coefs: np.ndarray
    penalties: np.ndarray
    fixed: np.ndarray
    n: float
    has_dispersion: bool
    method: str
    floor: float  # sums of squares below this are rounding

    def at(self, logs: np.ndarray) -> _Point | None:
        each = np.exp(logs)[:, None] * self.penalties
        own = each.sum(axis=0)
        total, hessian = own + self.fixed, self.gram.copy()
        hessian.flat[:: len(total) + 1] += total
        upper, failed = lapack.dpotrf(hessian.T, overwrite_a=True)
        if failed:
            return None
        log_determinant = 2 * np.log(upper.diagonal()).sum()
        root = lapack.dtrtri(upper, overwrite_c=True)[0]
        inverse = root @ root.T
        descent = self.score - total * self.coefs
        step = inverse @ descent
        coefs = self.coefs + step
        penalised = self.squares + total @ self.coefs**2 - descent @ step
        if self.method == "gcv":
            return self._gcv(each, total, inverse, coefs, penalised - total @ coefs**2)

        pulls = each * coefs
        slopes = pulls @ coefs
        misfit = _Point(penalised, slopes, np.diag(slopes) - 2 * pulls @ inverse @ pulls.T)
        sizes = np.where(total > 0, total, 1)
        shares = each / sizes
        slopes = each @ inverse.diagonal() - shares.sum(axis=1)
        bends = np.diag(slopes) - each @ inverse**2 @ each.T + shares @ shares.T
        volume = _Point(log_determinant - np.log(sizes).sum(), slopes, bends)
        if self.has_dispersion:
            misfit = misfit.log(self.floor).times(max(self.n - np.count_nonzero(total == 0), 0))
        return (misfit + volume).times(0.5)

    def _gcv(
        self,
        each: np.ndarray,
        total: np.ndarray,
        inverse: np.ndarray,
        coefs: np.ndarray,
        squares: float,
    ) -> _Point | None:
        """n/2 times the logarithm of GCV; or if the dispersion is known, half of AIC."""
        moves = -(each * coefs) @ inverse
        pull = total * coefs
        slopes = -2 * moves @ pull
        cross = (each * (inverse @ pull)) @ moves.T
        bends = np.diag(slopes) + 2 * (moves @ self.gram @ moves.T + cross + cross.T)
        misfit = _Point(squares, slopes, bends)
        spread = inverse - inverse * total @ inverse
        slopes = -each @ spread.diagonal()
        bends = np.diag(slopes) + 2 * each @ (inverse * spread) @ each.T
        edf = _Point(len(total) - total @ inverse.diagonal(), slopes, bends)
        if not self.has_dispersion:
            return misfit.times(0.5) + edf
        if edf.value >= self.n:
            return None
        left = _Point(self.n - edf.value, -slopes, -bends)
        return (misfit.log(self.floor) + left.log(0).times(-2)).times(self.n / 2)


@dataclass
class Smoothing:
    """The tuner of a GAM's fit. `penalty` is the diagonal that it chose last."""

    penalties: np.ndarray  # the diagonal of each
    n: float
    has_dispersion: bool
    is_linear: bool  # whether the working model is the model itself
    method: str
    context: Context
    _fixed: Penalty | None = None

    penalty: np.ndarray = field(init=False)
    _logs: np.ndarray = field(init=False)  # of the strengths
    _move: np.ndarray = field(init=False)  # their last change
    _reach: np.ndarray = field(init=False)  # the limit of their next
    _kept: np.ndarray = field(init=False)  # the columns that are not aliased
    _floor: float = field(init=False)

    def __call__(self, fixed: Penalty, coefs: np.ndarray, statistics: Statistics) -> Penalty:
        gram = statistics.information
        assert gram is not None
        ridge = np.zeros(len(coefs)) if fixed.quadratic is None else fixed.quadratic
        if fixed is not self._fixed:
            self._fixed = fixed
            self._begin(gram, ridge, statistics.pearson)
        if not self.is_linear and not self._is_near_optimum(coefs, statistics):
            return Penalty(self.penalty)
        kept = self._kept
        model = _WorkingModel(
            gram if len(kept) == len(gram) else gram[kept[:, None], kept],
            statistics.score[kept],
            statistics.pearson,
            coefs[kept],
            self.penalties[:, kept],
            ridge[kept],
            self.n,
            self.has_dispersion,
            self.method,
            1e-13 * statistics.pearson + self._floor,
        )
        move = self._minimise(model) - self._logs
        self._logs = self._logs + move
        self._limit_reach(move)
        self.penalty = np.exp(self._logs) @ self.penalties + ridge
        return Penalty(self.penalty)

    def _is_near_optimum(self, coefs: np.ndarray, statistics: Statistics) -> bool:
        """Far from it, the working model says little, and the step control needs a fixed goal."""
        assert statistics.information is not None
        hessian = Penalty(self.penalty).added_to(statistics.information)
        descent = statistics.score - self.penalty * coefs
        gain = descent @ Factor.of(hessian, self.context, self._kept).solve(descent)
        return bool(gain <= _NEAR * (statistics.deviance + self.penalty @ coefs**2))

    def _limit_reach(self, move: np.ndarray) -> None:
        """The working model follows the strengths, which can make them swing back and forth."""
        self._calls += 1
        if self._calls >= _FREE_CALLS:
            swing = np.maximum(np.abs(move), np.abs(self._move))
            reach = np.where(move * self._move < 0, swing / 2, 1.5 * self._reach)
            self._reach = np.clip(reach, _LATER_REACH * 0.8**self._calls, _LATER_REACH)
        self._move = move

    def restart(self) -> None:
        """The family has changed, so that the strengths may move freely again."""
        self._calls, self._reach = 0, np.full(len(self.penalties), np.inf)

    def mild_ridge(self, squares: np.ndarray) -> np.ndarray:
        return np.where(self.penalties.any(axis=0), 0, squares)

    def _begin(self, gram: np.ndarray, ridge: np.ndarray, squares: float) -> None:
        """Each strength starts where it halves the typical coefficient."""
        diagonal = np.maximum(gram.diagonal(), 1e-12 * np.median(gram.diagonal()) + 1e-300)
        present = self.penalties > 0
        ratios = np.log(diagonal) - np.log(np.where(present, self.penalties, 1))
        self._logs = np.sum(ratios, axis=1, where=present) / present.sum(axis=1)
        self._low = np.min(ratios, axis=1, where=present, initial=np.inf) - _RANGE
        self._high = np.max(ratios, axis=1, where=present, initial=-np.inf) + _RANGE
        self.penalty = np.exp(self._logs) @ self.penalties + ridge
        self._kept = Factor.of(Penalty(self.penalty).added_to(gram), self.context).kept
        self._floor = 1e-24 * squares + 1e-300
        self.restart()

    def _minimise(self, model: _WorkingModel) -> np.ndarray:
        logs, point = self._logs, model.at(self._logs)
        while point is None and (logs < self._high).any():
            logs = np.minimum(logs + _LONGEST_STEP, self._high)
            point = model.at(logs)
        low = np.maximum(logs - self._reach, self._low)
        high = np.minimum(logs + self._reach, self._high)
        for _ in range(_MOST_STEPS):
            if point is None:
                break
            gradient = point.gradient
            is_held = np.where(gradient > 0, logs <= low, logs >= high)
            slopes = np.where(is_held, 0, np.abs(gradient))
            if not slopes.max(initial=0) > _FLAT:
                break
            moving = np.flatnonzero(slopes > _FLAT / 10)
            values, axes = np.linalg.eigh(point.hessian[moving[:, None], moving])
            along = gradient[moving] @ axes
            curvatures = np.maximum(np.abs(values), np.abs(along) / _LONGEST_STEP + 1e-300)
            step = np.zeros(len(logs))
            step[moving] = -axes @ (along / curvatures)
            for length in 0.5 ** np.arange(8):
                trial = np.clip(logs + length * step, low, high)
                if (found := model.at(trial)) is not None and found.value < point.value:
                    break
            else:
                break
            logs, point = trial, found
        return logs
