"""Rows on the scale that a layer of units takes, made dense a block at a time."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, Self

import numpy as np
from scipy import sparse

from classica._core import Context
from classica._core.neural import gather
from classica.data.scaling import Scaler
from classica.runtime.threads import serial_blas
from classica.state import saveable

Source = tuple[Any, ...]

_BLOCK_VALUES = 1 << 20


def dense(matrix: Any) -> np.ndarray:
    return matrix.toarray() if sparse.issparse(matrix) else matrix


@saveable
@dataclass
class Coding:
    """A visible unit's value is (x - origin) / unit. A binary unit's is clipped to [0, 1]."""

    origin: np.ndarray
    unit: np.ndarray
    binary: bool

    @classmethod
    def by_range(cls, matrix: Any, weights: np.ndarray | None) -> Self:
        present = matrix if weights is None or weights.all() else matrix[weights > 0]
        low, high = dense(present.min(axis=0)).ravel(), dense(present.max(axis=0)).ravel()
        return cls(low, np.where(high > low, high - low, 1), binary=True)

    @classmethod
    def by_spread(cls, matrix: Any, weights: np.ndarray | None, sigma: float) -> Self:
        with serial_blas:
            scaler = Scaler.learn(matrix, weights)
        origin, unit = scaler.mean, scaler.scale * sigma
        return cls(origin.astype(matrix.dtype), unit.astype(matrix.dtype), binary=False)

    def decode(self, values: np.ndarray) -> np.ndarray:
        return values * self.unit + self.origin

    def _check_state(self) -> None:
        if self.origin.ndim != 1 or self.origin.shape != self.unit.shape:
            raise ValueError("the columns' origins and units disagree")


@dataclass
class Rows:
    """A dense or sparse matrix, read through a coding and in the float type of the weights."""

    matrix: Any
    coding: Coding | None
    dtype: np.dtype
    context: Context

    def take(self, rows: np.ndarray | slice) -> np.ndarray:
        if isinstance(rows, slice) and not self.coding:
            return dense(self.matrix[rows]).astype(self.dtype, copy=False)
        return gather(self.context, self._source(rows))

    def map(self, function: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
        """Apply a function of rows to all of them."""
        n_rows, width = self.matrix.shape
        step = max(_BLOCK_VALUES // max(width, 256), 16)
        first = function(self.take(slice(step)))
        if n_rows <= step:
            return first
        result = np.empty((n_rows, *first.shape[1:]), first.dtype)
        result[:step] = first
        for start in range(step, n_rows, step):
            result[start : start + step] = function(self.take(slice(start, start + step)))
        return result

    def runs(self, order: np.ndarray, size: int) -> Iterator[tuple[Source, int, np.ndarray]]:
        """Mini-batches of about equal size, in runs that are small enough to make dense.

        Each run has its rows, its start in `order`, and its batches' borders from there.
        """
        if not sparse.issparse(self.matrix):  # or each value of a scattered row misses the cache
            self.matrix = np.ascontiguousarray(self.matrix)
        count = -(-len(order) // size)
        borders = np.arange(count + 1) * len(order) // count
        step = max(4 * _BLOCK_VALUES // (size * self.matrix.shape[1]), 1)
        for first in range(0, count, step):
            run = borders[first : first + step + 1]
            yield self._source(order[run[0] : run[-1]]), run[0], run - run[0]

    def batches(self, order: np.ndarray, size: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """The positions and values of each mini-batch."""
        for (matrix, positions, *coding), start, borders in self.runs(order, size):
            for first, stop in pairwise(borders.tolist()):
                batch = gather(self.context, (matrix, positions[first:stop], *coding))
                yield order[start + first : start + stop], batch

    def _source(self, rows: np.ndarray | slice) -> Source:
        """The rows as the core reads them: in place if it can, or else from a copy."""
        matrix, coding = self.matrix, self.coding
        is_readable = not sparse.issparse(matrix) and matrix.flags.c_contiguous
        if isinstance(rows, slice) or not is_readable or matrix.dtype != self.dtype:
            matrix = np.ascontiguousarray(dense(matrix[rows]), self.dtype)
            rows = np.arange(len(matrix))
        return matrix, rows, *((coding.origin, coding.unit, coding.binary) if coding else ())


def shuffled(rng: np.random.Generator, n_rows: int, weights: np.ndarray | None) -> np.ndarray:
    """An epoch's rows: each once, or with weights about in proportion (systematic resampling)."""
    if weights is None:
        return rng.permutation(n_rows)
    present = np.flatnonzero(weights)
    cumulative = np.cumsum(weights[present])
    spots = (rng.permutation(len(present)) + rng.random()) * (cumulative[-1] / len(present))
    return present[np.searchsorted(cumulative[:-1], spots, side="right")]
