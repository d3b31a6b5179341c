"""`standardize=True`: the column means and standard deviations that a model keeps."""

import functools
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from classica._core import Context
from classica._core.svm import column_stats
from classica.state import saveable

_BLOCK_VALUES = 1 << 20


def _is_row_major(matrix: Any) -> bool:
    return sparse.issparse(matrix) or (
        matrix.strides[1] == matrix.itemsize and matrix.flags.aligned
    )


def row_major(matrix: Any) -> Any:
    """The matrix itself if it is sparse or its rows are contiguous, else a copy."""
    return matrix if _is_row_major(matrix) else np.require(matrix, requirements=["C", "A"])


@saveable
@dataclass
class ColumnStats:
    """Each column's weighted mean, variance and share of non-zero values."""

    mean: np.ndarray
    variance: np.ndarray
    density: np.ndarray
    weight: float

    @classmethod
    def of(cls, context: Context, matrix: Any, weights: np.ndarray | None) -> "ColumnStats":
        n_rows, n_columns = matrix.shape
        step = _BLOCK_VALUES // max(n_columns, 1) + 1
        if n_rows <= step or _is_row_major(matrix):
            total = n_rows if weights is None else weights.sum()
            return cls(*column_stats(context, row_major(matrix), weights), float(total))
        # Other layouts are copied a block at a time.
        blocks = (slice(start, start + step) for start in range(0, n_rows, step))
        parts = (
            cls.of(context, matrix[rows], None if weights is None else weights[rows])
            for rows in blocks
            if weights is None or weights[rows].any()
        )
        return functools.reduce(cls.merged, parts)

    def merged(self, other: "ColumnStats") -> "ColumnStats":
        weight = self.weight + other.weight
        share, gap = other.weight / weight, other.mean - self.mean
        return ColumnStats(
            self.mean + share * gap,
            (1 - share) * (self.variance + share * gap**2) + share * other.variance,
            (1 - share) * self.density + share * other.density,
            weight,
        )

    def scaler(self) -> "Scaler":
        return Scaler(self.mean, np.where(self.variance > 0, np.sqrt(self.variance), 1.0))


def column_moments(matrix: Any, weights: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
    """Each column's weighted mean and variance, in float64. A constant column's variance is 0."""
    stats = ColumnStats.of(Context(1), matrix, weights)
    return stats.mean, stats.variance


@saveable
@dataclass
class Scaler:
    mean: np.ndarray
    scale: np.ndarray  # the standard deviation, or 1 for a constant column

    @classmethod
    def learn(cls, matrix: Any, weights: np.ndarray | None = None) -> "Scaler":
        return ColumnStats.of(Context(1), matrix, weights).scaler()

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
