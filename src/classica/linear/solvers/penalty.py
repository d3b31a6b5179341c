"""What the iterative solvers minimise, and what they return."""

from dataclasses import dataclass

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from classica.errors import warn
from classica.linear.matrix.factor import Factor
from classica.linear.solvers.likelihood import Statistics


@dataclass
class Penalty:
    """The objective is deviance / 2 + b'Sb / 2 + sum(l1 * |b|)."""

    quadratic: np.ndarray | None = None  # S, or its diagonal
    l1: np.ndarray | None = None

    def pull(self, coefs: np.ndarray) -> np.ndarray:
        """Sb, the gradient of the quadratic part."""
        if self.quadratic is None:
            return np.zeros(coefs.shape)
        return self.quadratic * coefs if self.quadratic.ndim == 1 else coefs @ self.quadratic

    def absolute(self, coefs: np.ndarray) -> float:
        return 0.0 if self.l1 is None else float((self.l1 * np.abs(coefs)).sum())

    def objective(self, coefs: np.ndarray, statistics: Statistics) -> float:
        squares = 0 if self.quadratic is None else (coefs * self.pull(coefs)).sum()
        return float(np.sum(statistics.deviance) + squares) / 2 + self.absolute(coefs)

    def added_to(self, information: np.ndarray) -> np.ndarray:
        if self.quadratic is None:
            return information
        if self.quadratic.ndim == 2:
            return information + self.quadratic
        total = information.copy()
        np.fill_diagonal(total, information.diagonal() + self.quadratic)
        return total


@dataclass
class Solution:
    coefs: np.ndarray
    statistics: Statistics  # at the coefficients, or one negligible step before them
    n_iter: int
    converged: bool
    factor: Factor | None = None  # of the information plus the quadratic penalty
    history: np.ndarray | None = None  # the objective after each iteration

    def warn_if_unfinished(self, remedy: str = "Raise max_iter.") -> None:
        if not self.converged:
            warn(
                f"The solver stopped short of the optimum after {self.n_iter} iterations. {remedy}",
                ConvergenceWarning,
            )


def require_finite(statistics: Statistics) -> None:
    """Raise FloatingPointError, which estimators turn into a message about the data."""
    sums = [statistics.deviance, statistics.score]
    if statistics.information is not None:
        sums.append(statistics.information.diagonal())
    if not np.isfinite(np.concatenate(sums, axis=None)).all():
        raise FloatingPointError("the sums over the rows are not finite")
