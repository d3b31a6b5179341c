"""One column of a table as the user knows it, and tables with some columns changed."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from classica.data.columns import is_missing
from classica.data.intake import read_table
from classica.data.schema import Levels, Schema
from classica.data.table import Table
from classica.errors import listing

_MOST_CELLS = 1 << 21  # in a table of made-up rows


@dataclass
class Feature:
    """Its values are those of a `Table`: numbers, seconds or level codes, and NaN if missing."""

    position: int
    name: str
    levels: Levels | None
    time: str | None

    @classmethod
    def of(cls, schema: Schema, column: Any) -> "Feature":
        """By name or by position."""
        return cls.at(schema, schema.position(column))

    @classmethod
    def at(cls, schema: Schema, j: int) -> "Feature":
        name = f"x{j}" if schema.input_labels is None else str(schema.labels[j])
        return cls(j, name, schema.levels.get(j), schema.times.get(j))

    def read(self, table: Table) -> np.ndarray:
        return table.column(self.position).astype(np.float64, copy=False)

    def readable(self, values: np.ndarray) -> np.ndarray:
        """Levels (None if missing), datetimes, durations or numbers."""
        if self.levels is not None:
            codes = np.nan_to_num(values, nan=len(self.levels)).astype(np.intp)
            return np.array([*self.levels.values, None], dtype=object)[codes]
        if self.time is None:
            return values
        spans = np.round(values * 1e6).astype("timedelta64[us]")
        return np.datetime64(0, "us") + spans if self.time == "datetime" else spans

    def coded(self, values: Any) -> np.ndarray:
        """The inverse of `readable`."""
        schema = Schema(
            1,
            levels={0: self.levels} if self.levels else {},
            times={0: self.time} if self.time else {},
        )
        given = np.asarray(values, dtype=None if self.levels is None else object)
        if given.ndim != 1 or not len(given):
            raise ValueError(f"The values of {self.name!r} must be a flat list; got {values!r}.")
        if self.levels and (
            unknown := [v for v in given if v not in self.levels.values and not is_missing(v)]
        ):
            raise ValueError(
                f"Column {self.name!r} has no level {listing(unknown)}. "
                f"It has {listing(self.levels.values, 20)}."
            )
        return read_table(given[:, None], schema).column(0).astype(np.float64)

    def describe(self, value: float, digits: int = 5) -> str:
        if np.isnan(value):
            return "(missing)"
        if self.levels is not None:
            return self.levels.names[int(value)]
        if self.time == "datetime":
            return str(np.datetime_as_string(np.datetime64(round(value), "s"), unit="auto"))
        number = f"{value:,.0f}" if 10**digits <= abs(value) < 1e12 else f"{value:.{digits}g}"
        return number + (" s" if self.time else "")

    def grid(self, table: Table, size: int, percentiles: tuple[float, float]) -> np.ndarray:
        """The values to try, with NaN last if some are missing.

        They are the levels or, if they are few, the distinct numbers; else evenly spaced ones,
        which are whole if the column's are.
        """
        values = self.read(table)
        present = values[~np.isnan(values)]
        grid = np.arange(len(self.levels), dtype=float) if self.levels else np.unique(present)
        if self.levels is None and len(grid) > size:
            low, high = np.quantile(present, percentiles)
            if low == high:  # nearly all the rows have one value
                low, high = grid[0], grid[-1]
            spaced = np.linspace(low, high, size)
            grid = np.unique(np.rint(spaced) if (grid == np.rint(grid)).all() else spaced)
        return grid if len(present) == len(values) else np.append(grid, np.nan)


def typical_value(values: np.ndarray, are_codes: bool = False) -> float:
    """The commonest level, or a median that is one of the values."""
    values = values[~np.isnan(values)]
    if not len(values):
        return np.nan
    if are_codes:
        return float(np.bincount(values.astype(np.intp)).argmax())
    return float(np.quantile(values, 0.5, method="lower"))


def cells_of(table: Table) -> np.ndarray:
    """The table as a new float64 array, with codes for levels."""
    if isinstance(table.data, list):
        return np.array(table.data, np.float64).T
    return np.array(table.data.toarray() if table.is_sparse else table.data, np.float64)


def with_columns(table: Table, columns: Mapping[int, np.ndarray]) -> Table:
    """The table with other values in some columns. The rest are shared, unless it is sparse."""
    if table.is_sparse:
        entries = table.data.tocoo()
        kept = ~np.isin(entries.col, list(columns))
        parts = [(entries.data[kept], entries.row[kept], entries.col[kept])]
        for j, values in columns.items():
            rows = np.flatnonzero(values)
            parts.append((values[rows], rows, np.full(len(rows), j)))
        values, rows, places = map(np.concatenate, zip(*parts, strict=True))
        return replace(table, data=type(table.data)((values, (rows, places)), entries.shape))
    width = table.schema.n_columns
    return replace(
        table, data=[columns[j] if j in columns else table.column(j) for j in range(width)]
    )


def typical_row(table: Table) -> Table:
    """One row, with each column's typical value."""
    schema = table.schema
    row, columns = np.zeros((1, schema.n_columns)), np.arange(schema.n_columns)
    if table.is_sparse:  # the median of any other column is 0
        columns = np.flatnonzero(2 * np.bincount(table.data.indices) >= table.n_rows)
    for j in columns.tolist():
        row[0, j] = typical_value(table.column(j), j in schema.levels)
    aside = {label: np.array([typical_value(values)]) for label, values in table.aside.items()}
    return Table(row, 1, schema, None, aside)


def variations(row: Table, columns: Mapping[int, np.ndarray]) -> Table:
    """Copies of one row, with the given values in some columns."""
    n_copies = len(next(iter(columns.values())))
    return with_columns(row.take(np.zeros(n_copies, np.intp)), columns)


def sample_rows(n_rows: int, most: int, seed: int = 0) -> np.ndarray:
    """The positions of all the rows, or of `most` random ones, in order."""
    if n_rows <= most:
        return np.arange(n_rows)
    return np.sort(np.random.default_rng(seed).choice(n_rows, most, replace=False))


def middle_ranks(values: np.ndarray) -> np.ndarray:
    """From 0 to 1. Equal values share theirs, and NaN is the highest."""
    ordered = np.sort(values)
    return (np.searchsorted(ordered, values) + np.searchsorted(ordered, values, "right")) / (
        2 * max(len(values), 1)
    )


def chunks(n_items: int, cells_each: int) -> Iterator[slice]:
    """Runs of items that are small to hold at once."""
    step = max(1, _MOST_CELLS // max(cells_each, 1))
    return (slice(start, min(start + step, n_items)) for start in range(0, n_items, step))
