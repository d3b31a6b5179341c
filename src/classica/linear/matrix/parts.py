"""The kinds of column that a design is made of. None is ever expanded to rows by columns."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from classica.data.table import Table

RowSet = slice | np.ndarray


@dataclass
class Dense:
    """One column, or a 2-D array of them, in float32 or float64 with any strides."""

    values: np.ndarray

    @property
    def width(self) -> int:
        return 1 if self.values.ndim == 1 else self.values.shape[1]

    def take(self, rows: RowSet) -> Self:
        return replace(self, values=self.values[rows])


class Block:
    """Columns of which few are non-zero in a row. Each kind has a twin in the core."""

    @property
    def core_width(self) -> int:
        raise NotImplementedError

    @property
    def kept(self) -> np.ndarray:
        """Which of the core's columns belong to the design, in the design's order."""
        return np.arange(self.core_width)

    @property
    def width(self) -> int:
        return len(self.kept)

    def for_core(self) -> tuple[Any, ...]:
        """The kind's name, and the arguments that the binding reads for it."""
        raise NotImplementedError

    def take(self, rows: RowSet) -> Self:
        raise NotImplementedError

    def complete(self, coefs: np.ndarray) -> None:
        """Fill in the coefficients (outputs x core_width) of columns that are not kept."""


@dataclass
class SparseRows(Block):
    matrix: Any  # a canonical CSR array
    columns: np.ndarray | None = None  # the positions of those in use; by default, all

    @property
    def kept(self) -> np.ndarray:
        return super().kept if self.columns is None else self.columns

    @property
    def core_width(self) -> int:
        return int(self.matrix.shape[1])

    def for_core(self) -> tuple[Any, ...]:
        return ("sparse", self.matrix)

    def take(self, rows: RowSet) -> Self:
        return replace(self, matrix=self.matrix[rows])


@dataclass
class Coded(Block):
    """The dummies of a categorical column, or of the cells that several of them cross into.

    Each column has one more level, its last, for values that the fit did not see. They get the
    average effect of the others.
    """

    codes: np.ndarray  # positions in the grid of cells, as floats; NaN is the last
    shares: list[np.ndarray]  # for each column, those of its levels
    cells: np.ndarray  # the positions that have a coefficient
    factor: np.ndarray | None = None  # float64; multiplies each row

    @classmethod
    def crossing(
        cls, codes: list[np.ndarray], shares: list[np.ndarray], kept: list[np.ndarray]
    ) -> Self:
        """The cells of the `kept` levels of each column; the last column varies fastest."""
        if math.prod(len(of_levels) + 1 for of_levels in shares) > 2**27:
            raise ValueError("An interaction has too many cells. Merge levels, or leave it out.")
        joint, cells = codes[0], kept[0]
        if len(codes) > 1:
            joint = np.nan_to_num(joint.astype(np.float64), nan=len(shares[0]))
        for column, of_levels, levels in zip(codes[1:], shares[1:], kept[1:], strict=True):
            joint = joint * (len(of_levels) + 1) + np.nan_to_num(column, nan=len(of_levels))
            cells = np.add.outer(cells * (len(of_levels) + 1), levels).ravel()
        return cls(joint, shares, cells)

    @property
    def core_width(self) -> int:
        return math.prod(len(of_levels) + 1 for of_levels in self.shares)

    @property
    def kept(self) -> np.ndarray:
        return self.cells

    def for_core(self) -> tuple[Any, ...]:
        return ("coded", self.codes, self.core_width - 1, self.factor)

    def take(self, rows: RowSet) -> Self:
        factor = None if self.factor is None else np.ascontiguousarray(self.factor[rows])
        return replace(self, codes=self.codes[rows], factor=factor)

    def complete(self, coefs: np.ndarray) -> None:
        grid = coefs.reshape(len(coefs), *(len(of_levels) + 1 for of_levels in self.shares))
        for axis, of_levels in enumerate(self.shares, start=1):
            along = grid.swapaxes(axis, -1)
            along[..., -1] = along[..., :-1] @ of_levels


@dataclass
class Splines(Block):
    """The products of some columns' cubic B-splines, times `basis`; see core/linear/splines.h."""

    margins: list[tuple[np.ndarray, np.ndarray, np.ndarray]]  # a column, its knots and pieces
    basis: np.ndarray  # core_width x width
    codes: np.ndarray | None = None  # each of `levels`, and then any other code, has its own copy
    levels: int = 0
    factor: np.ndarray | None = None  # float64; multiplies each row

    @property
    def core_width(self) -> int:
        return (self.levels + 1) * math.prod(len(knots) + 2 for _, knots, _ in self.margins)

    @property
    def kept(self) -> np.ndarray:
        return np.arange(self.basis.shape[1])

    def for_core(self) -> tuple[Any, ...]:
        return (self.margins, self.codes, self.levels, self.factor)

    def take(self, rows: RowSet) -> Self:
        return replace(
            self,
            margins=[(x[rows], knots, pieces) for x, knots, pieces in self.margins],
            codes=None if self.codes is None else self.codes[rows],
            factor=None if self.factor is None else np.ascontiguousarray(self.factor[rows]),
        )

    def complete(self, coefs: np.ndarray) -> None:
        coefs[:] = coefs[:, : self.width] @ self.basis.T


Part = Dense | Block


def parts_of(table: Table, kept_levels: Callable[[int], np.ndarray]) -> list[Part]:
    """A table's columns, in order. `kept_levels(j)` are the codes of column j that get a dummy."""
    levels = table.schema.levels
    if not levels and not isinstance(table.data, list):
        return [SparseRows(table.data) if table.is_sparse else Dense(table.data)]
    return [
        Coded(table.column(j), [levels[j].shares], kept_levels(j))
        if j in levels
        else Dense(table.column(j))
        for j in range(table.schema.n_columns)
    ]
