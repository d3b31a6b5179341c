"""Solvers that need only gradients, so that a pass costs no more than reading the data."""

from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from classica._core import Context
from classica.linear.matrix.design import Design
from classica.linear.solvers.irls import Iterate
from classica.linear.solvers.likelihood import Measure, Rows
from classica.linear.solvers.penalty import Penalty, Solution, require_finite

_MEMORY = 12
# How the coefficients moved, how the gradient changed, and the product of the two.
_Step = tuple[np.ndarray, np.ndarray, float]


def inner(a: np.ndarray, b: np.ndarray) -> float:
    """Without BLAS, whose idle threads would spin on the cores that the next pass needs."""
    return float(np.einsum("i,i", a.ravel(), b.ravel()))


def _column_moments(design: Design, weights: np.ndarray | None) -> np.ndarray:
    return np.array([design.column_sums(weights), design.column_sums(weights, "square")])


@dataclass
class Standardiser:
    """Turns a gradient into the step that it would be if the columns were standardised."""

    mean: np.ndarray  # of each shifted column; zeros without an intercept
    squares: np.ndarray  # each column's weighted sum of squares about that mean

    @classmethod
    def of(cls, design: Design, weights: np.ndarray | None) -> Self:
        return cls._of_sums(_column_moments(design, weights), design.intercept)

    @classmethod
    def over(cls, rows: Rows) -> Self:
        sums = rows.reduce(lambda chunk: _column_moments(chunk.design, chunk.weights))
        return cls._of_sums(sums, rows.design.intercept)

    @classmethod
    def _of_sums(cls, moments: np.ndarray, intercept: bool) -> Self:
        sums, squares = moments
        if not np.isfinite(squares).all():
            raise FloatingPointError("the sums over the rows are not finite")
        mean = np.zeros(len(sums))
        if intercept:
            mean[1:] = sums[1:] / squares[0]
        centred = squares - squares[0] * mean**2
        return cls(mean, np.where(centred > 1e-13 * squares, centred, 0))

    def with_curvature(self, of_loss: float, penalty: Penalty) -> "Standardiser":
        """For a loss that curves by about `of_loss` in each row, under a diagonal penalty."""
        ridge = 0 if penalty.quadratic is None else penalty.quadratic[: len(self.mean)]
        return Standardiser(
            self.mean, np.where(self.squares > 0, of_loss * self.squares + ridge, 0)
        )

    def levelled(self) -> "Standardiser":
        """Scales only the unusually large columns.

        On wide data, equal scales keep the steps among the rows' own directions, where a ridge
        solution lies. Only the penalty would bring a step back from the others.
        """
        varies = self.squares > 0
        floor = 4 * np.median(self.squares[varies]) if varies.any() else 0
        return Standardiser(self.mean, varies * self.squares.clip(floor))

    @cached_property
    def reciprocals(self) -> np.ndarray:
        return np.divide(1, self.squares, out=np.zeros(len(self.mean)), where=self.squares > 0)

    def __call__(self, gradient: np.ndarray) -> np.ndarray:
        blocks = gradient.reshape(-1, len(self.mean))
        step = (blocks - blocks[:, :1] * self.mean) * self.reciprocals
        return self.recentred(step).reshape(gradient.shape)

    def squared_length(self, step: np.ndarray) -> float:
        """In the standardised coordinates."""
        blocks = step.reshape(-1, len(self.mean)).copy()
        blocks[:, 0] += np.einsum("kj,j->k", blocks, self.mean)
        return inner(blocks, blocks * self.squares)

    def recentred(self, step: np.ndarray) -> np.ndarray:
        """Makes each block's intercept offset the effect of its slopes at the mean, in place."""
        step[:, 0] -= np.einsum("kj,j->k", step, self.mean)
        return step


def lbfgs(
    measure: Measure,
    start: np.ndarray,
    penalty: Penalty,
    precondition: Callable[[np.ndarray], np.ndarray],
    context: Context,
    *,
    max_iter: int,
    tol: float,
    stop: Callable[[Iterate], bool] | None = None,
) -> Solution:
    """Limited-memory BFGS; with an L1 term, its orthant-wise form (Andrew and Gao 2007).

    `precondition` is given gradients as rows. It ends when three steps in a row each promise less
    than `tol` of the objective.
    """
    coefs, statistics = start, measure(start, False)
    require_finite(statistics)
    objective = penalty.objective(coefs, statistics)
    descent = statistics.score - penalty.pull(coefs)
    memory: deque[_Step] = deque(maxlen=_MEMORY)
    quiet = 0
    for n_iter in range(1, max_iter + 1):
        steepest = descent if penalty.l1 is None else _steepest(descent, coefs, penalty.l1)
        movable = None if penalty.l1 is None else (coefs != 0) | (steepest != 0) | (penalty.l1 == 0)
        step = _two_loops(steepest, memory, precondition, movable)
        if penalty.l1 is not None:
            orthant = np.sign(np.where(coefs == 0, steepest, coefs)) * (penalty.l1 > 0)
            step[(coefs == 0) & (step * orthant < 0)] = 0
        decrement = inner(steepest, step)
        context.advance(1)
        if stop is not None and stop(Iterate(coefs, objective, step, decrement)):
            break
        quiet = quiet + 1 if decrement <= tol * objective else 0
        if quiet == 3 or decrement <= 1e-15 * objective:
            return Solution(coefs, statistics, n_iter, True)
        for halvings in range(60):
            trial = coefs + 0.5**halvings * step
            if penalty.l1 is not None:
                trial[trial * orthant < 0] = 0
            at_trial = measure(trial, False)
            value = penalty.objective(trial, at_trial)
            if value <= objective * (1 + 1e-14) - 1e-4 * abs(inner(steepest, trial - coefs)):
                break
        else:
            break
        next_descent = at_trial.score - penalty.pull(trial)
        moved, change = trial - coefs, descent - next_descent
        memory.append((moved, change, inner(moved, change)))
        coefs, statistics, objective, descent = trial, at_trial, value, next_descent
    return Solution(coefs, statistics, n_iter, False)


def _steepest(descent: np.ndarray, coefs: np.ndarray, l1: np.ndarray) -> np.ndarray:
    at_zero = np.sign(descent) * np.maximum(np.abs(descent) - l1, 0)
    return np.where(coefs == 0, at_zero, descent - l1 * np.sign(coefs))


def _two_loops(
    descent: np.ndarray,
    memory: Sequence[_Step],
    precondition: Callable[[np.ndarray], np.ndarray],
    movable: np.ndarray | None,
) -> np.ndarray:
    """The inverse Hessian that the remembered steps imply, on the movable coefficients."""
    chosen = slice(None) if movable is None else np.flatnonzero(movable)

    if movable is not None:
        pairs = [(moved[chosen], change[chosen]) for moved, change, _ in memory]
        memory = [(moved, change, inner(moved, change)) for moved, change in pairs]
    curved = [(moved, change, curvature) for moved, change, curvature in memory if curvature > 0]
    rest, shares = descent[chosen].copy(), []
    for moved, change, curvature in reversed(curved):
        shares.append(inner(moved, rest) / curvature)
        rest -= shares[-1] * change
    # A factor costs about as much to apply to two vectors as to one.
    both = np.zeros((1 + bool(curved), len(descent)))
    both[0, chosen] = rest
    if curved:
        both[1, chosen] = curved[-1][1]
    guesses = precondition(both)
    direction = guesses[0, chosen]
    if curved:
        _, change, curvature = curved[-1]
        direction *= curvature / inner(change, guesses[1, chosen])
    for (moved, change, curvature), share in zip(curved, reversed(shares), strict=True):
        direction += (share - inner(change, direction) / curvature) * moved
    step = np.zeros(len(descent))
    step[chosen] = direction
    return step
