"""Least squares and ridge where X'X is the wrong tool: many columns, or more columns than rows."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from scipy import linalg, sparse

from classica.linear.matrix.factor import Factor
from classica.linear.solvers.first_order import Standardiser, inner
from classica.linear.solvers.likelihood import Likelihood, Rows
from classica.linear.solvers.penalty import Penalty, Solution


class RowSpace:
    """The weighted, centred columns A, through the eigenvectors of A A'.

    Rows of zero weight are left out. With `scaled`, each column has length 1.
    """

    def __init__(self, rows: Likelihood, scaled: bool = False) -> None:
        if rows.weights is not None and not rows.weights.all():
            rows = rows.take(np.flatnonzero(rows.weights))
        self.rows, design = rows, rows.design
        self.columns = Standardiser.of(design, rows.weights)
        self.roots = np.ones(design.n_rows) if rows.weights is None else np.sqrt(rows.weights)
        self.factors = self.columns.reciprocals.copy() if scaled else np.ones(design.width)
        self.factors[: design.intercept] = 0
        self.constant = design.intercept * self.roots / np.linalg.norm(self.roots)
        self.y_mean = design.intercept * np.average(rows.y, axis=1, weights=rows.weights)
        self.y = (rows.y - self.y_mean[:, None]) * self.roots
        # There are only as many directions as rows, so the largest columns of that number matter.
        squares = self.columns.squares * self.factors
        leading = np.sort(squares[squares > 0])[-design.n_rows :]
        self.giants = np.flatnonzero(squares > 1e7 * leading.min(initial=np.inf))
        self.values, self.vectors = self._spectrum(squares)

    def _spectrum(self, squares: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        A: Any = self.rows.design.matrix()
        if sparse.issparse(A):
            A = sparse.diags_array(self.roots) @ A @ sparse.diags_array(np.sqrt(self.factors))
        else:
            A -= self.columns.mean
            A *= self.roots[:, None]
            A *= np.sqrt(self.factors)
        if len(self.giants):
            values, vectors = self._graded_spectrum(A, squares)
        else:
            kernel = A @ A.T
            kernel = self._centred(
                self._centred(kernel.toarray() if sparse.issparse(kernel) else kernel).T
            )
            values, vectors = linalg.eigh(kernel, driver="evd", check_finite=False)
            values[values < 1e-13 * max(values[-1], 0)] = 0
        return values[values > 0], vectors[:, values > 0]

    def _graded_spectrum(self, A: Any, squares: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """In A A', the giant columns would round the others away, so this goes through QR."""
        n_rows = A.shape[0]
        upper = np.zeros((0, n_rows))
        order = np.argsort(-squares)
        for columns in np.array_split(order, -(-len(order) // (4 * n_rows))):
            block = A[:, columns].toarray() if sparse.issparse(A) else A[:, columns]
            upper = linalg.qr(np.vstack([upper, self._centred(block.T)]), mode="raw")[1]
        _, singular, vectors = np.linalg.svd(upper, full_matrices=False)
        return np.where(singular > 1e-15 * singular[0], singular**2, 0), vectors.T

    def _centred(self, vectors: np.ndarray) -> np.ndarray:
        return vectors - np.outer(vectors @ self.constant, self.constant)

    def solve(self, alphas: np.ndarray) -> Solution:
        """Ridge with a penalty for each target; at 0, the shortest least squares solution."""
        design = self.rows.design
        duals = self._centred(
            self.y @ self.vectors / (self.values + alphas[:, None]) @ self.vectors.T
        )
        coefs = design.products(duals * self.roots) * self.factors
        coefs[:, 0] += self.y_mean - coefs @ self.columns.mean
        if len(self.giants):
            self._refit_giants(coefs, alphas)
        return Solution(coefs, self.rows.measure(coefs, False), 1, True)

    def _refit_giants(self, coefs: np.ndarray, alphas: np.ndarray) -> None:
        """Their coefficients cancel to nothing in A'dual, so solve for them, given the rest."""
        design, giants = self.rows.design, self.giants
        directions = np.zeros((len(giants), design.width))
        directions[np.arange(len(giants)), giants] = 1
        directions[:, 0] -= self.columns.mean[giants]
        gram = design.products(design.predict(directions).T, self.rows.weights) @ directions.T
        coefs -= coefs[:, giants] @ directions
        scores = self.rows.measure(coefs, False).score @ directions.T
        for coef, score, alpha in zip(coefs, scores, alphas, strict=True):
            coef += (
                Factor.of(gram + alpha * np.eye(len(giants)), design.context).solve(score)
                @ directions
            )

    def leave_one_out(self, alphas: np.ndarray) -> np.ndarray:
        """Each row's residual in the ridge fit without it, as rows x targets x alphas."""
        left = alphas / (self.values[:, None] + alphas)  # of each direction, what the fit leaves
        along = self.y @ self.vectors
        residuals = np.stack([self.vectors @ (target[:, None] * left) for target in along], axis=1)
        diagonal = self.vectors**2 @ left
        if len(self.values) < len(self.roots) - self.rows.design.intercept:
            residuals += (self.y - along @ self.vectors.T).T[:, :, None]
            diagonal += np.maximum(1 - self.constant**2 - np.sum(self.vectors**2, axis=1), 0)[
                :, None
            ]
        return residuals / (diagonal * self.roots[:, None])[:, None]


def conjugate_gradients(
    rows: Rows, start: np.ndarray, penalty: Penalty, max_iter: int, tol: float
) -> Solution:
    """On the normal equations, preconditioned by standardising, one target at a time.

    It ends when the standardised gradient has shrunk to `tol` of its first length.
    """
    design = rows.design
    precondition = Standardiser.over(rows).with_curvature(1, penalty)
    coefs, most, converged = start.copy(), 1, True
    for coef, descent in zip(coefs, rows.measure(start, False).score, strict=True):
        direction = precondition(descent)
        size = first_size = inner(descent, direction)
        n_iter = 0
        while size > tol**2 * first_size and n_iter < max_iter:
            curved = penalty.pull(direction) + rows.reduce(partial(_gram_times, direction))
            length = size / inner(direction, curved)
            coef += length * direction
            descent = descent - length * curved
            step = precondition(descent)
            size, last_size = inner(descent, step), size
            direction = step + size / last_size * direction
            n_iter += 1
            design.context.advance(1)
        most, converged = max(most, n_iter), converged and size <= tol**2 * first_size
    return Solution(coefs, rows.measure(coefs, False), most, converged)


def _gram_times(vector: np.ndarray, rows: Likelihood) -> np.ndarray:
    """X'WXv in one pass, as minus the score of a target of zero."""
    return -replace(rows, y=np.zeros(rows.design.n_rows)).measure(vector, False).score
