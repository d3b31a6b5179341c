"""Rows that have been through the intake."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from scipy import sparse

from classica._core import Context
from classica._core.data import any_nonfinite
from classica.data.schema import Schema
from classica.errors import listing


@dataclass
class Table:
    """Numbers, all float32 or float64, and the schema that gives them meaning.

    `data` is a 2-D array with any strides, a canonical CSR array, or a list of 1-D columns. It may
    be the user's own memory, so it is never written to. A categorical column holds level codes,
    with NaN for a level that the fit did not see.
    """

    data: Any
    n_rows: int
    schema: Schema
    weights: np.ndarray | None = None  # float64, non-negative, not all zero
    aside: dict[Any, np.ndarray] = field(default_factory=dict)

    @property
    def is_sparse(self) -> bool:
        return sparse.issparse(self.data)

    def column(self, j: int) -> np.ndarray:
        if isinstance(self.data, list):
            return self.data[j]
        return self.data[:, [j]].toarray()[:, 0] if self.is_sparse else self.data[:, j]

    def take(self, rows: np.ndarray | slice) -> "Table":
        """The table of some rows, given as positions, a mask or a slice."""
        data = [c[rows] for c in self.data] if isinstance(self.data, list) else self.data[rows]
        n_rows = len(np.broadcast_to(0, self.n_rows)[rows])
        weights = None if self.weights is None else self.weights[rows]
        aside = {label: values[rows] for label, values in self.aside.items()}
        return Table(data, n_rows, self.schema, weights, aside)

    def matrix(self, drop_first: bool = False) -> Any:
        """One 2-D array, or the CSR array, with each categorical column as its dummies.

        An unseen level gets the dummies' training means, which is the average effect.
        """
        levels = self.schema.levels
        if not levels and not isinstance(self.data, list):
            return self.data
        columns = [self.column(j) for j in range(self.schema.n_columns)]
        numbers = [c for j, c in enumerate(columns) if j not in levels]
        narrow = bool(numbers) and all(c.dtype == np.float32 for c in numbers)
        shape = (self.n_rows, len(self.schema.encoded_sources(drop_first)))
        matrix = np.empty(shape, np.float32 if narrow else np.float64, order="F")
        start = 0
        for j, column in enumerate(columns):
            if j not in levels:
                matrix[:, start] = column
                start += 1
                continue
            codes = np.arange(drop_first, len(levels[j]), dtype=column.dtype)
            dummies = matrix[:, start : start + len(codes)]
            np.equal(codes[:, None], column, out=dummies.T)
            dummies[np.isnan(column)] = levels[j].shares[drop_first:]
            start += len(codes)
        return matrix

    def require_finite(self, context: Context, allow_nan: bool = False) -> None:
        """Refuse infinite numbers and, unless `allow_nan`, missing ones, naming their columns."""
        levels = self.schema.levels
        if isinstance(self.data, list) or levels:
            blocks = [self.column(j) for j in range(self.schema.n_columns) if j not in levels]
        else:
            blocks = [self.data.data if self.is_sparse else self.data]
        if not any(_any_nonfinite(context, block, allow_nan) for block in blocks):
            return
        if where := self._locate(np.isinf):
            raise ValueError(
                f"X has infinite values (inf) in {where}. Replace them with finite numbers"
                + (", or with NaN if they are missing." if allow_nan else " or drop those rows.")
            )
        raise ValueError(
            f"X has missing values (NaN) in {self._locate(np.isnan)}. Drop or impute them "
            "(sklearn.impute.SimpleImputer), or use a tree, forest or boosting model, which "
            "takes them as they are."
        )

    def _locate(self, is_bad: np.ufunc) -> str:
        if self.is_sparse:
            entries = self.data.tocoo()
            bad = is_bad(entries.data)
            columns, n_bad = np.unique(entries.col[bad]).tolist(), len(np.unique(entries.row[bad]))
        else:
            columns, rows = [], np.zeros(self.n_rows, dtype=bool)
            for j in range(self.schema.n_columns):
                if j not in self.schema.levels and (bad := is_bad(self.column(j))).any():
                    columns.append(j)
                    rows |= bad
            n_bad = int(rows.sum())
        if not columns:
            return ""
        names = self.schema.names
        return f"{n_bad} of {self.n_rows} rows, in column {listing([names[j] for j in columns])}"


def is_smaller_dense(matrix: Any) -> bool:
    """Whether a tall CSR matrix has so few zeros that an array is no larger, as well as faster."""
    n_rows, n_columns = matrix.shape
    stored = matrix.data.nbytes + matrix.indices.nbytes + matrix.indptr.nbytes
    return n_rows >= 2000 and n_rows * n_columns * matrix.dtype.itemsize <= stored


def _any_nonfinite(context: Context, block: np.ndarray, allow_nan: bool) -> bool:
    if block.flags.forc:
        return any_nonfinite(context, block, allow_nan)
    return bool(np.isinf(block).any() if allow_nan else not np.isfinite(block).all())
