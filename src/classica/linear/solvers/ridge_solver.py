"""Ridge regression: the choice of method, and leave-one-out residuals for many penalties."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy import linalg

from classica.linear.inference.evidence import Counts
from classica.linear.matrix.factor import MOST_GRAM_COLUMNS, Factor
from classica.linear.solvers.least_squares import least_squares, starting_point
from classica.linear.solvers.likelihood import Rows, Statistics, in_memory
from classica.linear.solvers.penalty import Penalty, Solution, require_finite
from classica.linear.solvers.wide import RowSpace, conjugate_gradients

_MOST_SPARSE_COLUMNS = 1000


@dataclass
class RidgeSolver:
    """Keeps what does not depend on the penalty."""

    rows: Rows
    method: str = "auto"
    max_iter: int | None = None
    tol: float | None = None
    direct: bool = False  # whether leave-one-out will be asked for, which needs a factorisation

    def __post_init__(self) -> None:
        design = self.rows.design
        self.start = starting_point(self.rows)
        self.counts = Counts.over(self.rows)
        most = MOST_GRAM_COLUMNS if self.direct else _MOST_SPARSE_COLUMNS
        fits = design.is_dense or min(self.counts.rows, design.width) <= most
        self.iterates = self.method == "sparse_cg" or (self.method == "auto" and not fits)
        self.space: RowSpace | None = None
        self.at_start: Statistics | None = None
        if not self.iterates and self.counts.rows < design.width:
            self.space = RowSpace(in_memory(self.rows, "A fit with more columns than rows"))
        elif not self.iterates:
            self.at_start = self.rows.measure(self.start, True)
            require_finite(self.at_start)

    def solve(self, alphas: np.ndarray) -> Solution:
        """With one penalty for each target."""
        if self.space is not None:
            return self.space.solve(alphas)
        coefs, solutions = np.empty(self.start.shape), []
        for alpha in np.unique(alphas):
            solutions.append(self._solve_all(alpha))
            coefs[alphas == alpha] = solutions[-1].coefs[alphas == alpha]
        if len(solutions) == 1:
            return solutions[0]
        n_iter, converged = max(s.n_iter for s in solutions), all(s.converged for s in solutions)
        return Solution(coefs, self.rows.measure(coefs, False), n_iter, converged)

    def _solve_all(self, alpha: float) -> Solution:
        rows, penalty = self.rows, self._penalty(alpha)
        if self.at_start is None:
            return conjugate_gradients(
                rows, self.start, penalty, self.max_iter or 10_000, self.tol or 1e-7
            )
        return least_squares(rows, self.start, self.at_start, penalty, self.method)

    def _penalty(self, alpha: float) -> Penalty:
        design = self.rows.design
        return Penalty(alpha * (np.arange(design.width) >= design.intercept))

    def leave_one_out(self, alphas: np.ndarray) -> Iterator[tuple[slice | np.ndarray, np.ndarray]]:
        """Some rows, and their residuals in the fits without them, as rows x targets x alphas."""
        rows = in_memory(self.rows, "Leave-one-out")
        if self.space is not None:
            present = slice(None) if rows.weights is None else np.flatnonzero(rows.weights)
            yield present, self.space.leave_one_out(alphas)
            return
        assert self.at_start is not None
        basis, inverses = self._diagonalised(alphas)
        along = self.at_start.score @ basis.T  # targets x directions
        steps = (along[:, None] * inverses).reshape(-1, len(basis)) @ basis
        coefs = np.repeat(self.start, len(alphas), axis=0) + steps
        for chunk in rows.design.chunks(len(basis) + len(coefs)):
            some = rows.take(chunk)
            coordinates = some.design.predict(basis)
            leverage = np.square(coordinates, out=coordinates) @ inverses.T
            if some.weights is not None:
                leverage *= some.weights[:, None]
            fitted = some.design.predict(coefs).reshape(len(leverage), len(along), -1)
            yield chunk, (some.y.T[:, :, None] - fitted) / np.maximum(1 - leverage, 1e-15)[:, None]

    def _diagonalised(self, alphas: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """B and d, such that (X'WX + alpha P)^-1 is B' diag(d[a]) B for each alpha.

        Whitening by a middling penalty first keeps columns of very different scales exact.
        """
        assert self.at_start is not None
        assert self.at_start.information is not None
        middle = np.sqrt(alphas.min() * alphas.max())
        penalty = self._penalty(middle)
        root = Factor.of(
            penalty.added_to(self.at_start.information), self.rows.design.context
        ).root()
        shares, rotation = linalg.eigh(penalty.pull(root) @ root.T, check_finite=False)
        shares = np.clip(shares, 0, 1)
        return rotation.T @ root, 1 / (1 - shares + np.outer(alphas / middle, shares))
