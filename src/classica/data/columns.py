"""One column of a frame or an array, as numbers, times or codes, before any schema applies."""

import datetime
from dataclasses import dataclass, replace
from decimal import Decimal
from numbers import Real
from typing import Any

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

    def totals(self, weights: np.ndarray | None = None) -> np.ndarray:
        """The weight of the missing rows, and then of each value."""
        return np.bincount(np.add(self.codes, 1, dtype=np.intp), weights, len(self.values) + 1)

    def renamed(self, names: list[Any]) -> "Codes":
        """The column with a new name for each value. Equal names merge, and None is missing."""
        positions: dict[Any, int] = {}
        lookup = [-1 if v is None else positions.setdefault(v, len(positions)) for v in names]
        if len(positions) == len(names):
            return replace(self, values=names)
        codes = np.array([*lookup, -1], np.int32).take(self.codes)
        return replace(self, codes=codes, values=list(positions))

    def without_unused(self) -> "Codes":
        used = np.flatnonzero(self.totals()[1:])
        lookup = np.full(len(self.values) + 1, -1, np.int32)
        lookup[used] = np.arange(len(used))
        return replace(self, codes=lookup.take(self.codes), values=[self.values[k] for k in used])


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
    if type(value) is str:
        return value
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
    return from_objects(np.array(codes), list(positions))


def from_objects(codes: np.ndarray, values: list[Any]) -> Column:
    """Type a column by its distinct Python values."""
    if values and all(type(value) is str for value in values):
        return Codes(codes, values)
    if all(type(value) in (float, int) for value in values):
        return Numbers(np.array([*values, np.nan], np.float64).take(codes))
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
