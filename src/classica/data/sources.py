"""Whatever the user passed as X, opened as a frame, a dense array or a CSR array."""

from collections.abc import Mapping
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from scipy import sparse

from classica.data.columns import Column, as_floats, from_array, from_series, plain_value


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
    def __init__(self, frame: nw.DataFrame[Any]) -> None:
        self.frame = frame
        self.shape = frame.shape
        self._own_labels = frame.columns
        self.labels = [plain_value(label) for label in self._own_labels]

    def block(self, positions: list[int] | None = None) -> np.ndarray | None:
        """A pandas frame of one plain float type is usually an array already."""
        if not self.frame.implementation.is_pandas():
            return None
        native = self.frame.to_native()
        if positions is not None:
            native = native.iloc[:, positions]
        types = set(native.dtypes)
        if len(types) == 1 and isinstance(only := types.pop(), np.dtype) and only.kind in "iuf":
            return as_floats(native.to_numpy())
        return None

    def column(self, j: int, name: str) -> Column:
        return from_series(self.frame.get_column(self._own_labels[j]), name)


Source = ArraySource | FrameSource


def open_source(X: Any) -> Source:
    source: Source
    if type(X) is np.ndarray:
        source = ArraySource(X)
    elif sparse.issparse(X):
        source = ArraySource(_canonical_csr(X) if X.ndim == 2 else X)
    elif isinstance(frame := nw.from_native(X, pass_through=True), nw.DataFrame):
        source = FrameSource(frame)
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
