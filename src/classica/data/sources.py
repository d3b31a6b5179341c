"""Whatever the user passed as X, opened as a frame, a dense array or a CSR array."""

import functools
from collections import Counter
from collections.abc import Mapping
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from narwhals import dependencies
from scipy import sparse

from classica.data.columns import Column, as_floats, from_array, plain_value
from classica.data.series import from_series
from classica.errors import listing

# Up to this many rows, one copy of a frame costs less than a visit to each column.
_SHORT_FRAME = 2048


class ArraySource:
    """`block` is the whole input as floats, or None if it must be read column by column."""

    labels: list[Any] | None = None

    def __init__(self, array: Any) -> None:
        self.array = array
        self.shape = array.shape

    def block(self, positions: list[int] | None = None) -> Any:
        if sparse.issparse(self.array):
            return self.array
        return as_floats(self.array) if self.array.dtype.kind in "biufc" else None

    def column(self, j: int, name: str) -> Column:
        if sparse.issparse(self.array):
            raise ValueError(
                f"Column {name!r} is categorical or set aside, which a sparse matrix cannot "
                "express. Pass a frame or a dense array."
            )
        return from_array(self.array[:, j], name)


class FrameSource:
    """A pandas, polars or pyarrow frame."""

    def __init__(self, frame: Any) -> None:
        self.frame = frame
        self.shape = frame.shape
        self._is_pandas = dependencies.is_pandas_dataframe(frame)
        if self._is_pandas:
            labels = frame.columns.tolist()
        else:
            labels = frame.column_names if dependencies.is_pyarrow_table(frame) else frame.columns
        self.labels = [plain_value(label) for label in labels]
        if len(set(self.labels)) < len(labels):
            repeated = [label for label, count in Counter(self.labels).items() if count > 1]
            raise ValueError(f"X has several columns named {listing(repeated)}. Rename them.")

    def block(self, positions: list[int] | None = None) -> np.ndarray | None:
        """A pandas frame of one plain number type is usually an array already."""
        if not self._is_pandas:
            return None
        frame = self.frame if positions is None else self.frame.iloc[:, positions]
        types = set(frame.dtypes.tolist())
        plain = all(isinstance(dtype, np.dtype) and dtype.kind in "iuf" for dtype in types)
        if plain and (len(types) == 1 or (types and len(frame) <= _SHORT_FRAME)):
            return as_floats(frame.to_numpy())
        return None

    def column(self, j: int, name: str) -> Column:
        return from_series(self._series[j], name)

    @functools.cached_property
    def _series(self) -> list[Any]:
        if self._is_pandas:
            return [series for _, series in self.frame.items()]
        is_arrow = dependencies.is_pyarrow_table(self.frame)
        return self.frame.columns if is_arrow else self.frame.get_columns()


Source = ArraySource | FrameSource


def open_source(X: Any) -> Source:
    source: Source
    if type(X) is np.ndarray:
        source = ArraySource(X)
    elif sparse.issparse(X):
        source = ArraySource(_canonical_csr(X) if X.ndim == 2 else X)
    elif (
        dependencies.is_pandas_dataframe(X)
        or dependencies.is_polars_dataframe(X)
        or dependencies.is_pyarrow_table(X)
    ):
        source = FrameSource(X)
    elif isinstance(frame := nw.from_native(X, pass_through=True), nw.DataFrame):
        source = FrameSource(frame.to_pandas())
    elif isinstance(frame, nw.LazyFrame):
        raise TypeError("X is a lazy frame. Collect it first.")
    else:
        source = ArraySource(_as_array(X))

    if len(source.shape) != 2:
        raise ValueError(
            f"X must be a 2D table of rows and columns, but its shape is {source.shape}. Reshape "
            "your data: X.reshape(-1, 1) for one column, or predict_one for one row."
        )
    for size, unit in zip(source.shape, ("sample(s)", "feature(s)"), strict=True):
        if size == 0:
            raise ValueError(
                f"X is empty: 0 {unit} (shape={source.shape}) while a minimum of 1 is required."
            )
    if max(source.shape) >= 2**31:
        raise ValueError(f"X has shape {source.shape}; the limit is {2**31 - 1} rows or columns.")
    return source


def _as_array(X: Any) -> np.ndarray:
    if isinstance(X, Mapping) or (isinstance(X, list) and X and isinstance(X[0], Mapping)):
        raise TypeError("X holds dicts. Make a data frame of them, or use predict_one for one.")
    if isinstance(X, np.ma.MaskedArray):
        return np.ma.filled(as_floats(X) if X.dtype.kind in "biufc" else X.astype(object), np.nan)
    try:
        array = np.asarray(X)
    except ValueError as error:
        raise ValueError("X is ragged: every row must have the same number of values.") from error
    # numpy would turn the numbers of a mixed list into text.
    return np.asarray(X, dtype=object) if array.dtype.kind in "SU" else array


def _canonical_csr(X: Any) -> Any:
    """A CSR array of floats with valid, sorted and distinct indices. It shares what it can."""
    if X.format in ("csr", "csc"):
        X = type(X)((X.data, X.indices, X.indptr), shape=X.shape)
        X.check_format(full_check=True)
    csr = sparse.csr_array(X)
    csr.data = as_floats(csr.data)
    if not csr.has_canonical_format:
        csr = csr.copy()
        csr.sum_duplicates()
    return csr
