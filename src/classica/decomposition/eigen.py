"""The leading eigenpairs of a positive semi-definite matrix, or of a product with one."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import linalg

Operator = Callable[[np.ndarray], np.ndarray]

_EPSILON = np.finfo(np.float64).eps
_BLOCKS_BEFORE_RESTART = 6


class Pairs(NamedTuple):
    values: np.ndarray  # falling
    vectors: np.ndarray  # in columns

    def first(self, count: int) -> "Pairs":
        return Pairs(self.values[:count], self.vectors[:, :count])

    def is_resolved(self, share: float = 1e-10) -> bool:
        """Whether the last value is well above the rounding error of the first."""
        return bool(self.values[-1] > share * self.values[0])


def block_size(count: int) -> int:
    return count + max(count // 4, 4)


def dense_cost(size: int) -> float:
    """The time that `by_lapack` takes, as the operations of a matrix product."""
    return 8.0 * size**3


def step_cost(size: int, count: int) -> float:
    """The same for one step of `by_krylov`, without its call to the operator."""
    block = block_size(count)
    return 200.0 * size * block**2 + 2 * dense_cost(4 * block) + 2e7


def by_lapack(matrix: np.ndarray, count: int) -> Pairs:
    size = len(matrix)
    if 8 * count < size:
        subset = size - count, size - 1
        values, vectors = linalg.eigh(matrix, subset_by_index=subset, check_finite=False)
        if len(values) == count:  # bisection may return fewer from a cluster of equal values
            return Pairs(values[::-1], vectors[:, ::-1])
    values, vectors = np.linalg.eigh(matrix)
    return Pairs(values[::-1], vectors[:, ::-1]).first(count)


def by_krylov(
    times: Operator, size: int, count: int, tol: float, most_steps: int, rng: np.random.Generator
) -> tuple[Pairs, bool]:
    """Block Lanczos from a random start, with thick restarts. Also returns whether it converged.

    Each step adds the residuals of the leading Ritz pairs to the basis, until each residual is
    under `tol` times its value. A block finds all the vectors of a repeated value.
    """
    block = min(block_size(count), size)
    basis = images = np.empty((0, size))  # by rows
    projected = np.empty((0, 0))
    new = rng.standard_normal((block, size))
    for _ in range(most_steps):
        new = _orthonormal_to(basis, new)
        basis, images = np.vstack([basis, new]), np.vstack([images, times(new.T).T])
        border = images[len(projected) :] @ basis.T
        projected = np.pad(projected, (0, len(new)))
        projected[len(basis) - len(new) :] = border  # eigh reads the lower triangle
        values, mixes = by_lapack(projected, len(projected))
        ritz = mixes[:, :block].T @ basis
        residuals = mixes[:, :block].T @ images - values[:block, None] * ritz
        limits = tol * np.abs(values[:block]) + 100 * _EPSILON * values[0]
        is_open = np.sqrt(np.einsum("ij,ij->i", residuals, residuals)) > limits
        converged = not is_open[:count].any() or len(basis) == size
        if converged:
            break
        new = residuals[is_open]
        if len(basis) + len(new) > _BLOCKS_BEFORE_RESTART * block:
            kept = mixes[:, : 2 * block].T
            basis, images, projected = kept @ basis, kept @ images, np.diag(values[: 2 * block])
    return Pairs(values[:count], ritz[:count].T), converged


def _orthonormal_to(basis: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Orthonormal rows that extend the basis to span these. Twice is enough (Parlett 1980)."""
    rows = rows / np.sqrt(np.einsum("ij,ij->i", rows, rows))[:, None]
    for _ in range(2):
        rows -= (rows @ basis.T) @ basis
        values, mixes = np.linalg.eigh(rows @ rows.T)
        independent = values > 1e-12
        rows = (mixes[:, independent] / np.sqrt(values[independent])).T @ rows
    return rows
