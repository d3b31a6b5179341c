"""Rows, labels and column statistics, in the form that the solvers take."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from classica._core import Context
from classica._core.svm import column_stats
from classica.data.scaling import Scaler
from classica.data.table import Table
from classica.data.targets import apply_class_weight, read_labels
from classica.state import saveable


def row_major(matrix: Any) -> Any:
    """The matrix itself if it is sparse or its rows are contiguous, else a copy."""
    if sparse.issparse(matrix) or (matrix.strides[1] == matrix.itemsize and matrix.flags.aligned):
        return matrix
    return np.require(matrix, requirements="CA")


def read_classes(
    table: Table, y: Any, class_weight: Any
) -> tuple[np.ndarray, np.ndarray, np.ndarray | None]:
    """The classes, each row's position among them, and each row's weight times its class's."""
    classes, codes = read_labels(y, table.n_rows)
    weights = apply_class_weight(class_weight, classes, codes, table.weights)
    present = classes if weights is None else classes[np.bincount(codes, weights) > 0]
    if len(present) < 2:
        raise ValueError(
            f"y has only one class{'' if len(classes) == 1 else ' of positive weight'}, "
            f"{present.tolist()[0]!r}. A classifier needs rows of two classes or more."
        )
    return classes, codes, weights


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
        total = matrix.shape[0] if weights is None else weights.sum()
        return cls(*column_stats(context, matrix, weights), float(total))

    def merged(self, other: "ColumnStats") -> "ColumnStats":
        weight = self.weight + other.weight
        share, gap = other.weight / weight, other.mean - self.mean
        return ColumnStats(
            self.mean + share * gap,
            (1 - share) * (self.variance + share * gap**2) + share * other.variance,
            (1 - share) * self.density + share * other.density,
            weight,
        )

    def scaler(self) -> Scaler:
        return Scaler(self.mean, np.where(self.variance > 0, np.sqrt(self.variance), 1.0))
