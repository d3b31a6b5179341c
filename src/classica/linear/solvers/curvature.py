"""A cheap likeness of the Hessian, which makes L-BFGS blind to the columns' correlations."""

from dataclasses import replace

import numpy as np
from scipy import special

from classica.linear.matrix.factor import Factor
from classica.linear.solvers.irls import Iterate
from classica.linear.solvers.likelihood import Likelihood
from classica.linear.solvers.penalty import Penalty

_ROWS_PER_COEFFICIENT = 6
_ROWS_PER_CLASS_COEFFICIENT = 2
_FIRST_REFRESH = 4
_SETTLED = 1e-6
_MOST_FACTOR_VALUES = 1 << 24


class SampledCurvature:
    """The Hessian over a few rows, under a ridge penalty that is the same for each class.

    Rows are drawn in proportion to their curvature. Gradients still come from all rows, so the
    sample changes the speed of a fit and not its optimum.

    With `in_blocks`, the curvature between classes is left out. One block serves them all at first,
    and each gets its own once the fit has run long enough to repay that.
    """

    def __init__(
        self, rows: Likelihood, penalty: Penalty, start: np.ndarray, in_blocks: bool
    ) -> None:
        assert penalty.quadratic is not None
        self.rows, self.in_blocks = rows, in_blocks
        self.size = rows.design.width if in_blocks else len(start)
        self.ridge = Penalty(penalty.quadratic[: self.size])
        self._iterates, self._due = 0, _FIRST_REFRESH
        self._refresh(start)

    def __call__(self, gradient: np.ndarray) -> np.ndarray:
        if len(self._factors) == 1:
            return self._factors[0].solve(gradient.reshape(-1, self.size)).reshape(gradient.shape)
        # Moving all classes alike changes no probability, so steps leave that direction out.
        blocks = gradient.reshape(-1, len(self._factors), self.size)
        blocks = blocks - blocks.mean(axis=1, keepdims=True)
        steps = np.stack([f.solve(blocks[:, k]) for k, f in enumerate(self._factors)], axis=1)
        return (steps - steps.mean(axis=1, keepdims=True)).reshape(gradient.shape)

    def follow(self, at: Iterate) -> bool:
        """As the solver's `stop`: samples again, ever more rarely as the curvature settles."""
        self._iterates += 1
        if self._iterates == self._due:
            self._due *= 3
            # Near the optimum, the steps that are left cost less than a sample.
            if at.decrement > _SETTLED * at.objective:
                self._refresh(at.coefs)
        return False

    def _refresh(self, coefs: np.ndarray) -> None:
        self._factors: list[Factor] = []
        if self._repays_class_blocks(len(coefs) // self.size):
            count = _ROWS_PER_CLASS_COEFFICIENT * self.size
            for p in special.softmax(self.rows.predictor(coefs), axis=1).T:
                self._factors.append(self._factor(coefs, p * (1 - p), max(count, 1000)))
        else:
            count = max(_ROWS_PER_COEFFICIENT * self.size, 2000)
            self._factors.append(self._factor(coefs, self.rows.row_information(coefs), count))

    def _repays_class_blocks(self, n_blocks: int) -> bool:
        """They cost about as much as size² / (4 rows) passes."""
        is_due = self.size**2 <= 16 * self.rows.design.n_rows * self._iterates
        return is_due and n_blocks > 1 and n_blocks * self.size**2 <= _MOST_FACTOR_VALUES

    def _factor(self, coefs: np.ndarray, curvatures: np.ndarray, count: int) -> Factor:
        if not np.isfinite(curvatures).all():
            raise FloatingPointError("the predictors are not finite")
        chosen, weights = self._draw(np.maximum(curvatures, 1e-100), count)
        sample = replace(self.rows.take(chosen), weights=weights)
        if self.in_blocks:
            hessian = sample.design.gram(weights * curvatures[chosen])
        else:
            hessian = sample.measure(coefs, True).information  # type: ignore[assignment]
        # A column that the factor took for aliased would never move.
        np.fill_diagonal(hessian, hessian.diagonal() * (1 + 1e-9))
        if not np.isfinite(hessian.diagonal()).all():
            raise FloatingPointError("the sums over the rows are not finite")
        return Factor.of(self.ridge.added_to(hessian), sample.design.context)

    def _draw(self, curvatures: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
        """A systematic sample, and the weights with which it stands for all rows."""
        weights = np.ones(len(curvatures)) if self.rows.weights is None else self.rows.weights
        shares = weights * curvatures
        chances = np.minimum(shares * (count / shares.sum()), 1)
        chosen = np.flatnonzero(np.diff(np.floor(np.cumsum(chances) + 0.5), prepend=0))
        return chosen, weights[chosen] / chances[chosen]
