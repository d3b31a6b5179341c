"""Rows on the scale that a layer of units takes, made dense a block at a time."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, Self

import numpy as np
from scipy import sparse

from classica.data.scaling import Scaler
from classica.state import saveable

_TRAINING_BLOCK_VALUES = 1 << 17  # stays in the second cache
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
        scaler = Scaler.learn(matrix, weights)
        origin, unit = scaler.mean, scaler.scale * sigma
        return cls(origin.astype(matrix.dtype), unit.astype(matrix.dtype), binary=False)

    def encode(self, block: np.ndarray) -> np.ndarray:
        values = np.subtract(block, self.origin, order="C")
        values /= self.unit
        if self.binary:
            values.clip(0, 1, out=values)
        return values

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

    def take(self, rows: np.ndarray | slice) -> np.ndarray:
        if isinstance(rows, slice) or sparse.issparse(self.matrix):
            block = dense(self.matrix[rows])
        else:
            if not self.matrix.flags.c_contiguous:  # scattered rows would miss the cache each value
                self.matrix = np.ascontiguousarray(self.matrix)
            block = self.matrix.take(rows, axis=0)
        return (self.coding.encode(block) if self.coding else block).astype(self.dtype, copy=False)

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

    def batches(self, order: np.ndarray, size: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """The positions and values of each mini-batch. All have about the same size."""
        count = -(-len(order) // size)
        borders = (np.arange(count + 1) * len(order) // count).tolist()
        per_block = max(_TRAINING_BLOCK_VALUES // (size * self.matrix.shape[1]), 1)
        for first in range(0, count, per_block):
            near = borders[first : first + per_block + 1]
            block = self.take(order[near[0] : near[-1]])
            for start, stop in pairwise(near):
                yield order[start:stop], block[start - near[0] : stop - near[0]]


def shuffled(rng: np.random.Generator, n_rows: int, weights: np.ndarray | None) -> np.ndarray:
    """An epoch's rows: each once, or with weights about in proportion (systematic resampling)."""
    if weights is None:
        return rng.permutation(n_rows)
    present = np.flatnonzero(weights)
    cumulative = np.cumsum(weights[present])
    spots = (rng.permutation(len(present)) + rng.random()) * (cumulative[-1] / len(present))
    return present[np.searchsorted(cumulative[:-1], spots, side="right")]
