"""A cheap likeness of the Hessian, which makes L-BFGS blind to the columns' correlations."""

from dataclasses import replace

import numpy as np

from classica.linear.matrix.factor import Factor
from classica.linear.solvers.irls import Iterate
from classica.linear.solvers.likelihood import Likelihood
from classica.linear.solvers.penalty import Penalty

_ROWS_PER_COEFFICIENT = 6
_FIRST_REFRESH = 4


class SampledCurvature:
    """The Hessian over a few rows, under a ridge penalty. If `shared`, one block serves each class.

    Rows are drawn in proportion to their curvature. Gradients still come from all rows, so the
    sample changes the speed of a fit and not its optimum.
    """

    def __init__(self, rows: Likelihood, penalty: Penalty, start: np.ndarray, shared: bool) -> None:
        assert penalty.quadratic is not None
        self.rows, self.shared = rows, shared
        self.size = rows.design.width if shared else len(start)
        self.ridge = Penalty(penalty.quadratic[: self.size])
        self._iterates, self._due = 0, _FIRST_REFRESH
        self._refresh(start)

    def __call__(self, gradient: np.ndarray) -> np.ndarray:
        return self._factor.solve(gradient.reshape(-1, self.size)).reshape(gradient.shape)

    def follow(self, at: Iterate) -> bool:
        """As the solver's `stop`: samples again, ever more rarely as the curvature settles."""
        self._iterates += 1
        if self._iterates == self._due:
            self._due *= 3
            self._refresh(at.coefs)
        return False

    def _refresh(self, coefs: np.ndarray) -> None:
        curvatures = self.rows.row_information(coefs)
        if not np.isfinite(curvatures).all():
            raise FloatingPointError("the predictors are not finite")
        chosen, weights = self._draw(np.maximum(curvatures, 1e-100))
        sample = replace(self.rows.take(chosen), weights=weights)
        if self.shared:
            hessian = sample.design.gram(weights * curvatures[chosen])
        else:
            hessian = sample.measure(coefs, True).information  # type: ignore[assignment]
        # A column that the factor took for aliased would never move.
        np.fill_diagonal(hessian, hessian.diagonal() * (1 + 1e-9))
        if not np.isfinite(hessian.diagonal()).all():
            raise FloatingPointError("the sums over the rows are not finite")
        self._factor = Factor.of(self.ridge.added_to(hessian), sample.design.context)

    def _draw(self, curvatures: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """A systematic sample, and the weights with which it stands for all rows."""
        weights = np.ones(len(curvatures)) if self.rows.weights is None else self.rows.weights
        shares = weights * curvatures
        count = max(_ROWS_PER_COEFFICIENT * self.size, 2000)
        chances = np.minimum(shares * (count / shares.sum()), 1)
        chosen = np.flatnonzero(np.diff(np.floor(np.cumsum(chances) + 0.5), prepend=0))
        return chosen, weights[chosen] / chances[chosen]
