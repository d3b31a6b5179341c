"""Separation: when some direction splits the classes, no finite estimate exists."""

from collections.abc import Callable

import numpy as np

from classica.linear.solvers.first_order import Standardiser
from classica.linear.solvers.irls import Iterate
from classica.linear.solvers.likelihood import Likelihood, Rows


def typical_squares(rows: Rows) -> np.ndarray:
    """Each column's variance; for one that is mostly constant, a quarter of its usual jump squared.

    A ridge penalty of this size ignores units, and does not let rare dummies run away.
    """
    nonzero = rows.reduce(lambda chunk: chunk.design.column_sums(chunk.weights, "nonzero"))
    total = rows.total_weight
    squares = Standardiser.over(rows).squares / total
    squares /= np.clip(4 * nonzero / total, np.finfo(float).tiny, 1)
    squares[: rows.design.intercept] = 0
    return squares


class SeparationWatch:
    """Stops a solver once its course proves separation (Albert and Anderson 1984).

    Near a finite optimum, Newton's steps shrink quadratically. Under separation they keep their
    length, and line up with a direction that hurts no row.
    """

    def __init__(
        self, margins: Callable[[np.ndarray], tuple[float, float]], follows_newton: bool
    ) -> None:
        self._margins, self.follows_newton = margins, follows_newton
        self.direction: np.ndarray | None = None
        self._iterates = 0
        self._first_objective = self._last_decrement = np.inf

    def __call__(self, at: Iterate) -> bool:
        self._iterates += 1
        if self._iterates == 1:
            self._first_objective = at.objective
        is_slow = self._iterates > 4 and at.decrement > 0.1 * self._last_decrement
        self._last_decrement = at.decrement
        is_due = self.follows_newton or self._iterates % 4 == 0
        if is_due and at.objective < 0.2 * self._first_objective and self._margins(at.coefs)[0] > 0:
            self.direction = at.coefs
        elif self.follows_newton and is_slow:
            least, most = self._margins(at.step)
            is_free = at.decrement <= 1e-10 * self._first_objective
            if most > 0.5 and (least >= -1e-9 * most or is_free):
                self.direction = at.step
        return self.direction is not None


def class_margins(rows: Rows, coefs: np.ndarray) -> tuple[float, float]:
    """The least and the most by which a row's own class leads another."""
    return rows.reduce(
        lambda chunk: _class_margins(chunk, coefs), lambda a, b: (min(a[0], b[0]), max(a[1], b[1]))
    )


def _class_margins(rows: Likelihood, coefs: np.ndarray) -> tuple[float, float]:
    present = slice(None) if rows.weights is None else rows.weights > 0
    eta, y = rows.predictor(coefs)[present], rows.y[present]
    if eta.ndim == 1:
        margins = np.multiply(eta, 2 * y.astype(np.int8) - 1, out=eta)
    else:
        is_own = y[:, None] == np.arange(eta.shape[1])
        margins = (eta[is_own][:, None] - eta)[~is_own]
    return margins.min(), margins.max()


def one_sided_columns(rows: Rows, n_classes: int) -> np.ndarray:
    """A direction made of the columns that separate by themselves, without solving anything.

    Such a column is constant within some class, and departs from that value to one side only.
    """

    def sizes_by_class(chunk: Likelihood) -> np.ndarray:
        weights = 1.0 if chunk.weights is None else chunk.weights
        return np.array(
            [
                chunk.design.column_sums(weights * (chunk.y == k), "absolute")
                for k in range(n_classes)
            ]
        )

    sizes = rows.reduce(sizes_by_class)
    sums = rows.reduce(lambda chunk: chunk.design.column_sums(chunk.weights))
    is_one_sided = np.abs(sums) > (1 - 1e-12) * sizes.sum(axis=0)
    return np.where(is_one_sided & (sizes == 0).any(axis=0), np.sign(sums), 0)


def columns_involved(direction: np.ndarray, squares: np.ndarray) -> np.ndarray:
    """The design's columns that have a real part in the direction, the largest first."""
    sizes = np.abs(direction.reshape(-1, len(squares))).max(axis=0) * np.sqrt(squares)
    order = np.argsort(-sizes, kind="stable")
    return order[sizes[order] > 0.1 * sizes.max()]
