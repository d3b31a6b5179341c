"""Products with centred, scaled and weighted rows that are not formed."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

_BLOCK_VALUES = 1 << 18


def centre_full_columns(matrix: Any, mean: np.ndarray) -> tuple[Any, np.ndarray]:
    """Centre a sparse matrix's mostly non-zero columns. Also returns the means that are left.

    Only those columns can have a mean above their spread, which would cancel if subtracted late.
    """
    n_rows, width = matrix.shape
    is_full = 2 * np.bincount(matrix.indices, minlength=width) > n_rows
    full = np.flatnonzero(is_full)
    if len(full) == 0:
        return matrix, mean
    parts = np.tile(mean[full], n_rows), np.tile(full, n_rows), np.arange(n_rows + 1) * len(full)
    return matrix - sparse.csr_array(parts, shape=matrix.shape), np.where(is_full, 0, mean)


class Centred:
    """Z = sqrt(weights) (X - mean) / scale, in float64."""

    def __init__(
        self, matrix: Any, mean: np.ndarray, scale: np.ndarray | None, weights: np.ndarray | None
    ) -> None:
        self.is_sparse = sparse.issparse(matrix)
        if self.is_sparse:
            matrix, mean = centre_full_columns(matrix.astype(np.float64, copy=False), mean)
            if scale is not None:
                matrix, mean, scale = matrix @ sparse.diags_array(1 / scale), mean / scale, None
        self.matrix, self.mean, self.scale = matrix, mean, scale
        self.roots = None if weights is None else np.sqrt(weights)[:, None]
        self.n_rows, self.width = matrix.shape

    @cached_property
    def whole(self) -> np.ndarray:
        """Z itself, for when there are few rows."""
        return self._block(slice(None))

    def blocks(self, height: int = 256) -> Iterator[np.ndarray]:
        """Z, by dense blocks of at least `height` rows."""
        step = max(_BLOCK_VALUES // self.width, height)
        return (self._block(slice(i, i + step)) for i in range(0, self.n_rows, step))

    def times(self, vectors: np.ndarray) -> np.ndarray:
        """Z V."""
        if not self.is_sparse:
            return self.whole @ vectors
        return self._weigh(self.matrix @ vectors - self.mean @ vectors)

    def transposed_times(self, vectors: np.ndarray) -> np.ndarray:
        """Z'U."""
        if not self.is_sparse:
            return (vectors.T @ self.whole).T
        weighted = self._weigh(vectors)
        return self.matrix.T @ weighted - np.outer(self.mean, weighted.sum(axis=0))

    def scatter_times(self, vectors: np.ndarray) -> np.ndarray:
        """Z'Z V."""
        if self.is_sparse:
            return self.transposed_times(self.times(vectors))
        return np.transpose(sum((block @ vectors).T @ block for block in self.blocks()))

    def row_products(self) -> np.ndarray:
        """ZZ'."""
        if not self.is_sparse:
            return self.whole @ self.whole.T
        along = self.matrix @ self.mean - self.mean @ self.mean / 2
        products = (self.matrix @ self.matrix.T).toarray() - along - along[:, None]
        return self._weigh(self._weigh(products).T)

    def _weigh(self, rows: np.ndarray) -> np.ndarray:
        return rows if self.roots is None else rows * self.roots

    def _block(self, rows: slice) -> np.ndarray:
        block = (self.matrix[rows].toarray() if self.is_sparse else self.matrix[rows]) - self.mean
        if self.scale is not None:
            block /= self.scale
        if self.roots is not None:
            block *= self.roots[rows]
        return block
