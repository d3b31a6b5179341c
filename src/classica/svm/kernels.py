"""The kernel of a fitted model."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from classica.data.scaling import ColumnStats
from classica.state import saveable

# In the order of the core's KernelKind.
KERNELS = ("linear", "rbf", "poly", "sigmoid", "precomputed")


@saveable
@dataclass
class Kernel:
    """A kernel on the points (x - center) / scale."""

    name: str
    gamma: float = 1.0
    coef0: float = 0.0
    degree: int = 3
    center: np.ndarray | None = None
    scale: np.ndarray | None = None

    @classmethod
    def learn(cls, model: Any, stats: ColumnStats, standardize: bool, is_sparse: bool) -> "Kernel":
        scale = stats.scaler().scale if standardize else None
        gamma = model.gamma
        if gamma == "scale":
            spread = np.count_nonzero(stats.variance) if standardize else stats.variance.sum()
            gamma = 1 / spread if spread > 0 else 1
        elif gamma == "auto":
            gamma = 1 / len(stats.mean)
        center = stats.mean if standardize else None
        if model.kernel in ("linear", "rbf"):
            # These ignore a shift, so the centre only has to keep offsets out of the products.
            center = np.where(stats.density > 0.9, stats.mean, 0) if is_sparse else stats.mean
        return cls(model.kernel, float(gamma), float(model.coef0), int(model.degree), center, scale)

    def options(self) -> dict[str, Any]:
        return {**vars(self), "kind": KERNELS.index(self.name)}


def checked_gram(matrix: Any) -> np.ndarray:
    """A precomputed training kernel, as a dense matrix."""
    if matrix.shape[0] != matrix.shape[1]:
        raise ValueError(
            "A precomputed kernel must be a square matrix, with a value for each pair of training "
            f"rows; X has shape {matrix.shape}. Pass the kernel matrix, or choose another kernel."
        )
    gram = matrix.toarray() if sparse.issparse(matrix) else matrix
    some = slice(None, None, len(gram) // 16 + 1)
    if np.abs(gram[some] - gram[:, some].T).max() > 1e-4 * np.abs(gram[some]).max():
        raise ValueError(
            "A precomputed kernel must be symmetric, and X is not. Pass the kernel of the training "
            "rows with themselves."
        )
    return gram
