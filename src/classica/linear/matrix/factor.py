"""The Cholesky factor of a Gram matrix, without the columns that earlier ones explain."""

from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.linalg import blas, lapack

from classica._core import Context, linear
from classica.runtime.threads import serial_blas
from classica.state import saveable

# Beyond this many columns, solvers avoid a Gram matrix where they can.
MOST_GRAM_COLUMNS = 4096
_BLOCKING_PAYS_FROM = 256
_CLEARLY_INDEPENDENT = 1e-7


def blas_for(n_coefs: int, width: int) -> AbstractContextManager[None]:
    """For factoring between passes. BLAS starts no threads for few coefficients, and only the
    factors of a very wide design repay them.
    """
    return serial_blas if n_coefs > 32 and width <= 2000 else nullcontext()


@saveable
@dataclass
class Factor:
    """lower @ lower.T is the matrix on its `kept` rows and columns. The others are aliased.

    Rank is judged on each column's own scale, so units do not matter.
    """

    size: int
    kept: np.ndarray
    lower: np.ndarray

    @classmethod
    def of(cls, gram: np.ndarray, context: Context, free: np.ndarray | None = None) -> Self:
        """Factor a Gram matrix, or only the columns at the positions `free`."""
        size = len(gram)
        varies = gram.diagonal() > 0
        columns = varies.nonzero()[0] if free is None else free[varies[free]]
        if len(columns) < size:
            gram = gram[columns[:, None], columns]
        if len(columns) >= _BLOCKING_PAYS_FROM:
            upper, failed = lapack.dpotrf(gram.T)
            if (
                not failed
                and (upper.diagonal() ** 2 > _CLEARLY_INDEPENDENT * gram.diagonal()).all()
            ):
                return cls(size, columns, upper.T)
        kept, lower = linear.factor_in_order(context, gram)
        return cls(size, columns[kept], lower)

    @property
    def rank(self) -> int:
        return len(self.kept)

    @property
    def aliased(self) -> np.ndarray:
        return np.delete(np.arange(self.size), self.kept)

    def solve(self, right: np.ndarray) -> np.ndarray:
        """The solution for a vector, or for each row of a matrix, with zeros where aliased."""
        if self.rank == self.size > 0:
            return self._solve_kept(right)
        solution = np.zeros(right.shape)
        if self.rank:
            solution[..., self.kept] = self._solve_kept(right[..., self.kept])
        return solution

    def _solve_kept(self, right: np.ndarray) -> np.ndarray:
        upper = self.lower.T
        if len(upper) < _BLOCKING_PAYS_FROM or not 0 < right.size <= 3 * len(upper):
            return lapack.dpotrs(upper, right.T)[0].T
        # LAPACK would repack the whole factor, which a few vectors do not repay.
        halfway = (blas.dtrsv(upper, vector, trans=1) for vector in np.atleast_2d(right))
        return np.reshape([blas.dtrsv(upper, vector) for vector in halfway], right.shape)

    def root(self) -> np.ndarray:
        """R, of rank x size, such that R'R is the inverse, with zeros where aliased."""
        root = np.zeros((self.rank, self.size))
        if self.rank:
            root[:, self.kept] = lapack.dtrtri(self.lower.T)[0].T
        return root

    def condition(self) -> float:
        """An estimate of the condition number, with each column scaled to length 1."""
        if not self.rank:
            return 1.0
        scaled = self.lower.T / np.sqrt(np.vecdot(self.lower, self.lower))
        reciprocal = lapack.dpocon(scaled, 1.0)[0]
        return 1 / reciprocal if reciprocal > 0 else np.inf

    def _check_state(self) -> None:
        in_range = (
            self.kept.dtype.kind == "i" and ((self.kept >= 0) & (self.kept < self.size)).all()
        )
        if not in_range or self.kept.ndim != 1 or self.lower.shape != (self.rank, self.rank):
            raise ValueError("the factor and its columns disagree")
