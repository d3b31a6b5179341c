"""One column of a frame or an array, as numbers, times or codes, before any schema applies."""

import datetime
from dataclasses import dataclass
from decimal import Decimal
from numbers import Real
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np


@dataclass
class Numbers:
    values: np.ndarray  # float32 or float64, NaN where missing
    time: str | None = None  # "datetime" or "duration", if the values are seconds


@dataclass
class Codes:
    codes: np.ndarray  # positions in `values`, -1 where missing
    values: list[Any]
    declared: bool = False  # the column's type says that it is categorical
    ordered: bool = False  # `values` are in an order that the user gave


Column = Numbers | Codes


def as_floats(array: np.ndarray) -> np.ndarray:
    """Aligned float32 where that loses nothing, else float64. It copies only if it must."""
    if array.dtype.kind == "c":
        raise ValueError("Complex data not supported. Pass the real and imaginary parts apart.")
    narrow = array.dtype.itemsize <= (4 if array.dtype.kind == "f" else 2)
    floats = array.astype(np.float32 if narrow else np.float64, copy=False)
    return floats if floats.flags.aligned else floats.copy()


def is_missing(value: Any) -> bool:
    if value is None or type(value).__name__ in ("NAType", "NaTType"):
        return True
    return isinstance(value, float | np.generic | Decimal) and bool(value != value)


def plain_value(value: Any) -> Any:
    """A level or a column label as a value that a model file can hold."""
    if isinstance(value, np.number | np.bool_ | np.str_):
        value = value.item()
    return value if type(value) in (str, int, float, bool) else str(value)


def from_array(array: np.ndarray, name: str) -> Column:
    kind = array.dtype.kind
    if kind in "mM":
        elapsed = array - np.datetime64(0, "s") if kind == "M" else array
        return Numbers(elapsed / np.timedelta64(1, "s"), "datetime" if kind == "M" else "duration")
    if kind == "b":
        return Codes(array.astype(np.int8), [False, True], declared=True)
    if kind not in "OSUT":
        return Numbers(as_floats(array))
    positions: dict[Any, int] = {}
    try:
        codes = [positions.setdefault(value, len(positions)) for value in array.tolist()]
    except TypeError as error:
        raise TypeError(
            f"Column {name!r} holds a nested value ({error}): each argument must be a string, a "
            "number or a date. Flatten the column or drop it."
        ) from None
    return _from_objects(np.array(codes), list(positions))


def from_series(series: nw.Series[Any], name: str) -> Column:
    dtype = series.dtype
    if dtype.is_numeric():
        if dtype == nw.Decimal or dtype == nw.Int128 or dtype == nw.UInt128:
            series = series.cast(nw.Float64)
        return from_array(series.to_numpy(), name)
    categorical = dtype == nw.Categorical or dtype == nw.Enum
    if series.implementation.is_pandas_like() and not dtype.is_temporal():
        # narwhals has no factorize, and only pandas has columns of mixed objects.
        native = series.to_native()
        if hasattr(native, "cat"):
            return Codes(native.cat.codes.to_numpy(), list(native.cat.categories), True, True)
        if dtype == nw.String or dtype == nw.Boolean:
            codes, values = native.factorize()
            return _from_objects(codes, values.tolist())
        return from_array(np.asarray(native), name)
    if not categorical and dtype != nw.String:
        return from_array(series.to_numpy(), name)
    ordered = categorical and not (dtype == nw.Categorical and series.implementation.is_polars())
    text = series.cast(nw.String)
    distinct = series.cat.get_categories().cast(nw.String) if ordered else text.unique()
    values = distinct.drop_nulls().to_list()
    if not values:
        return Codes(np.full(len(series), -1), [], categorical)
    codes = text.replace_strict(values, range(len(values)), default=-1, return_dtype=nw.Int32)
    return Codes(codes.fill_null(-1).to_numpy(), values, categorical, ordered)


def _from_objects(codes: np.ndarray, values: list[Any]) -> Column:
    """Type a column by its distinct Python values."""
    if all(type(value) is str for value in values):
        return Codes(codes, values)
    missing = np.array([is_missing(value) for value in values] + [True])
    present = [value for value, gone in zip(values, missing, strict=False) if not gone]
    codes = np.where(missing, -1, np.cumsum(~missing) - 1)[codes]
    if not present:
        return Numbers(np.full(len(codes), np.nan))
    if all(isinstance(value, bool | np.bool_) for value in present):
        return Codes(codes, present, declared=True)
    for kinds, convert, time in _OBJECT_KINDS:
        if all(isinstance(value, kinds) for value in present):
            return Numbers(np.array([*map(convert, present), np.nan])[codes], time)
    return Codes(codes, present)


def _epoch_seconds(moment: Any) -> float:
    if getattr(moment, "tzinfo", None):
        moment = moment.astimezone(datetime.UTC).replace(tzinfo=None)
    return _seconds(np.datetime64(moment) - np.datetime64(0, "s"))


def _seconds(span: Any) -> float:
    return float(np.timedelta64(span) / np.timedelta64(1, "s"))


def _clock_seconds(clock: datetime.time) -> float:
    return clock.hour * 3600 + clock.minute * 60 + clock.second + clock.microsecond / 1e6


_OBJECT_KINDS: list[tuple[Any, Any, str | None]] = [
    (datetime.timedelta | np.timedelta64, _seconds, "duration"),
    (Real | Decimal | np.bool_, float, None),
    (datetime.date | np.datetime64, _epoch_seconds, "datetime"),
    (datetime.time, _clock_seconds, "duration"),
]
