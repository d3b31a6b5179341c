"""Reading y and the weights."""

from collections.abc import Mapping
from typing import Any, TypeGuard

import numpy as np
from scipy import sparse
from sklearn.exceptions import DataConversionWarning

from classica._core import Context
from classica._core.data import any_nonfinite
from classica.data.columns import Codes, Column, from_array, is_missing
from classica.data.series import from_series, is_series
from classica.data.suspects import examples_of_text, refuse_false_classes
from classica.errors import listing, warn


def read_numbers(values: Any, n_rows: int, name: str) -> np.ndarray:
    """One finite float64 for each row, such as a weight or an offset."""
    array = _as_rows(values, n_rows, name)
    if array.ndim != 1:
        raise ValueError(f"{name} must be 1D, with one value a row; its shape is {array.shape}.")
    return _finite_floats(array, name)


def read_weights(sample_weight: Any, n_rows: int) -> np.ndarray | None:
    if sample_weight is None:
        return None
    if isinstance(sample_weight, int | float | np.number):
        sample_weight = np.full(n_rows, sample_weight)
    weights = read_numbers(sample_weight, n_rows, "sample_weight")
    if weights.min() < 0:
        raise ValueError(
            f"sample_weight is negative in {np.sum(weights < 0)} row(s). A weight counts how "
            "often a row occurs, so it must be zero or more."
        )
    if not weights.any():
        raise ValueError("sample_weight is zero in every row. Give some rows a positive weight.")
    return weights


def read_response(y: Any, n_rows: int, multi_output: bool = False) -> np.ndarray:
    """A regression target as finite float64: 1-D, or 2-D if `multi_output` and y is."""
    array = _as_rows(y, n_rows, "y")
    if not (multi_output and array.ndim == 2 and array.shape[1] > 0):
        array = _one_column(array)
    return _finite_floats(array, _name_of(y))


def read_labels(y: Any, n_rows: int) -> tuple[np.ndarray, np.ndarray]:
    """The sorted classes, and each row's position among them as int32."""
    name = _name_of(y)
    if is_series(y) and len(y) == n_rows and _is_text(column := from_series(y, "y")):
        return _text_labels(column, name, object)
    labels = _one_column(_as_rows(y, n_rows, "y"))
    if labels.dtype.kind in "OUT":
        if _is_text(column := from_array(labels, "y")):
            return _text_labels(column, name, labels.dtype)
        labels = _typed_labels(labels, name)
    if labels.dtype.kind in "fc" and (_finite_floats(labels, name) % 1).any():
        raise ValueError(
            "Unknown label type: y is continuous, and a classifier needs classes. Use a "
            "regressor, or cut y into classes."
        )
    if labels.dtype.kind in "biuf" and labels.min() >= 0 and labels.max() < 1024:
        small = labels.astype(np.intp, copy=False)  # counting is much faster than sorting
        present = np.bincount(small) > 0
        positions = np.cumsum(present, dtype=np.int32) - np.int32(1)
        codes = small.astype(np.int32) if present.all() else positions.take(small)
        return np.flatnonzero(present).astype(labels.dtype), codes
    classes, codes = np.unique(labels, return_inverse=True)
    return classes, codes.astype(np.int32)


def apply_class_weight(
    class_weight: Any, classes: np.ndarray, codes: np.ndarray, weights: np.ndarray | None
) -> np.ndarray | None:
    """The row weights times those of their classes: None, "balanced" or a dict by class."""
    if class_weight is None:
        return weights
    factors = class_factors(class_weight, classes, codes, weights)[codes]
    return factors if weights is None else factors * weights


def class_factors(
    class_weight: Any, classes: np.ndarray, codes: np.ndarray, weights: np.ndarray | None
) -> np.ndarray:
    """The weight of each class."""
    totals = np.bincount(codes, weights, len(classes))
    if isinstance(class_weight, Mapping):
        known = classes.tolist()
        unknown = [label for label in class_weight if label not in known]
        # A fold may lack a class. But an unknown key beside an unweighted class is a slip.
        if unknown and any(label not in class_weight for label in known):
            raise ValueError(
                f"class_weight names {listing(unknown)}, but the classes are {listing(known)}."
            )
        factors = np.array([class_weight.get(label, 1) for label in known], dtype=np.float64)
        if not (np.isfinite(factors) & (factors >= 0)).all():
            raise ValueError(f"class_weight must be finite and not negative; got {class_weight}.")
    else:
        even_share = totals.sum() / np.count_nonzero(totals)
        factors = np.divide(even_share, totals, out=np.zeros(len(totals)), where=totals > 0)
    if not factors[totals > 0].any():
        raise ValueError("class_weight leaves every row with zero weight. Raise one of them.")
    return factors


def _as_rows(values: Any, n_rows: int, name: str) -> np.ndarray:
    if values is None:
        raise ValueError("This model requires y to be passed, but the target y is None.")
    if sparse.issparse(values):
        raise TypeError(f"{name} is sparse. Pass {name}.toarray().")
    if np.ma.is_masked(values):
        raise _missing_error(name, np.ma.count_masked(values))
    try:
        array = np.asarray(values)
    except ValueError as error:
        raise ValueError(f"{name} is ragged: every row must have the same length.") from error
    if array.dtype.kind == "U" and isinstance(values, list | tuple) and "nan" in array:
        array = np.asarray(values, dtype=object)  # numpy has made text of a NaN
    if array.ndim == 0 or len(array) != n_rows:
        raise ValueError(
            f"X has {n_rows} rows, but {name} has shape {array.shape}: inconsistent numbers of "
            f"samples. Give one value of {name} for each row."
        )
    return array


def _one_column(array: np.ndarray) -> np.ndarray:
    if array.ndim == 2 and array.shape[1] == 1:
        warn(
            "A column-vector y was passed when a 1d array was expected. Pass y.ravel(), or one "
            "column of a frame.",
            DataConversionWarning,
        )
        return array[:, 0]
    if array.ndim != 1:
        raise ValueError(f"y should be a 1d array, one target a row; its shape is {array.shape}.")
    return array


def _finite_floats(array: np.ndarray, name: str) -> np.ndarray:
    if array.dtype.kind not in "biuf":
        column = from_array(array.ravel(), name)
        if isinstance(column, Codes) or column.time:
            found = examples_of_text(column) if isinstance(column, Codes) else f"{column.time}s"
            raise ValueError(
                f"{name} must hold numbers, but it has {found}. Convert it to numbers"
                + (", or use a classifier." if name.split()[0] == "y" else ".")
            )
        array = column.values.reshape(array.shape)
    floats = np.ascontiguousarray(array, dtype=np.float64)
    if any_nonfinite(Context(1), floats, False):
        if n_missing := np.isnan(floats).sum():
            raise _missing_error(name, n_missing)
        raise ValueError(
            f"{name} has {np.isinf(floats).sum()} infinite (inf) value(s). Drop those rows."
        )
    return floats


def _name_of(y: Any) -> str:
    label = getattr(y, "name", None)
    return f"y (column {label!r})" if label and isinstance(label, str) else "y"


def _is_text(column: Column) -> TypeGuard[Codes]:
    return isinstance(column, Codes) and all(isinstance(value, str) for value in column.values)


def _text_labels(column: Codes, name: str, dtype: Any) -> tuple[np.ndarray, np.ndarray]:
    if column.codes.min() < 0:
        raise _missing_error(name, np.sum(column.codes < 0))
    if column.declared:
        column = column.without_unused()
    else:
        refuse_false_classes(column.values, name)
    classes, positions = np.unique(np.array(column.values, dtype), return_inverse=True)
    return classes, positions.astype(np.int32).take(column.codes)


def _typed_labels(labels: np.ndarray, name: str) -> np.ndarray:
    """Python objects, not all text, as an array of numbers."""
    rows = labels.tolist()
    distinct = list(set(rows))
    if any(map(is_missing, distinct)):
        raise _missing_error(name, sum(map(is_missing, rows)))
    typed = np.array(rows)
    if typed.dtype.kind not in "biuf":
        raise ValueError(
            f"Unknown label type: {name} has {listing(distinct)}. Make the classes all text or "
            "all whole numbers."
        )
    return typed


def _missing_error(name: str, count: object) -> ValueError:
    return ValueError(
        f"{name} has {count} missing (NaN) value(s), from empty cells or empty rows. Drop those "
        "rows, or fill them."
    )
