"""`standardize=True`: the column means and standard deviations that a model keeps."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from classica.state import saveable

_BLOCK_VALUES = 1 << 17


def column_moments(matrix: Any, weights: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
    """Each column's weighted mean and variance, in float64. A constant column's variance is 0."""
    n_rows, n_columns = matrix.shape
    shares = np.full(n_rows, 1 / n_rows) if weights is None else weights / weights.sum()
    # Measuring from a real row keeps offsets out of the squares, and constants exact.
    anchor = matrix[[int(shares.argmax())]]
    if sparse.issparse(matrix):
        origin = anchor.toarray()[0].astype(np.float64)
        entry_shares = np.repeat(shares, np.diff(matrix.indptr))

        def total(values: np.ndarray) -> np.ndarray:
            return np.bincount(matrix.indices, values, n_columns)

        is_full = total(entry_shares > 0) == np.count_nonzero(shares)
        zero_share = np.where(is_full, 0, np.maximum(1 - total(entry_shares), 0))
        shifted = matrix.data - origin[matrix.indices]
        mean = origin + (total(entry_shares * shifted) - zero_share * origin)
        squares = (matrix.data - mean[matrix.indices]) ** 2
        return mean, total(entry_shares * squares) + zero_share * mean**2

    step = max(1, _BLOCK_VALUES // max(n_columns, 1))
    blocks = [slice(start, start + step) for start in range(0, n_rows, step)]
    origin = anchor[0].astype(np.float64)
    mean = origin + sum(shares[rows] @ (matrix[rows] - origin) for rows in blocks)
    return mean, np.asarray(sum(shares[rows] @ (matrix[rows] - mean) ** 2 for rows in blocks))


@saveable
@dataclass
class Scaler:
    mean: np.ndarray
    scale: np.ndarray  # the standard deviation, or 1 for a constant column

    @classmethod
    def learn(cls, matrix: Any, weights: np.ndarray | None = None) -> "Scaler":
        mean, variance = column_moments(matrix, weights)
        return cls(mean, np.where(variance > 0, np.sqrt(variance), 1.0))

    def apply(self, matrix: Any) -> Any:
        """A standardised float64 copy. A sparse matrix is only scaled, so that it stays sparse."""
        if sparse.issparse(matrix):
            values = matrix.data / self.scale[matrix.indices]
            return sparse.csr_array((values, matrix.indices, matrix.indptr), shape=matrix.shape)
        scaled = np.subtract(matrix, self.mean, order="C")
        scaled /= self.scale
        return scaled

    def _check_state(self) -> None:
        if self.mean.ndim != 1 or self.mean.shape != self.scale.shape:
            raise ValueError("the scaler's means and scales disagree")
