"""Learning a categorical column's levels, and coding new rows by them."""

from typing import Any

import numpy as np

from classica.data.columns import Codes, Column, plain_value
from classica.data.schema import Levels
from classica.data.suspects import TYPING, spelling
from classica.errors import UnseenLevelWarning, listing, warn


def as_codes(column: Column) -> Codes:
    """The column with distinct, plain levels. Text is trimmed, and blank text is missing."""
    if isinstance(column, Codes):
        if all(type(v) is str and v and v == v.strip() for v in column.values):
            return column
        return column.renamed([_level(value) for value in column.values])
    missing = np.isnan(column.values)
    values = np.unique(column.values[~missing])
    codes = np.where(missing, -1, np.searchsorted(values, column.values))
    return Codes(codes, [int(v) if v.is_integer() else v for v in values.tolist()])


def _level(value: Any) -> Any:
    level = None if value is None else plain_value(value)
    return (level.strip() or None) if isinstance(level, str) else level


def learn_levels(column: Codes, weights: np.ndarray | None, missing_is_level: bool) -> Levels:
    """The levels that carry weight: in their declared order, else sorted."""
    totals = column.totals(weights)
    weight_of = dict(zip([None, *column.values], totals.tolist(), strict=True))
    values = [value for value in column.values if weight_of[value] > 0]
    if not column.ordered:
        values.sort(key=lambda value: (isinstance(value, str), value))
    if missing_is_level and totals[0] > 0:
        values.append(None)
    return Levels(values, np.array([weight_of[value] for value in values]) / totals.sum())


def code_by(column: Codes, levels: Levels) -> np.ndarray:
    """The column as the codes of `levels`, with NaN for any other value."""
    code_of = levels.code_of
    lookup = [code_of.get(value, np.nan) for value in (*column.values, None)]
    exact_type = np.float32 if len(levels) <= 2**24 else np.float64
    return np.array(lookup, exact_type).take(column.codes)


def code_new_rows(column: Codes, levels: Levels, name: str, missing_is_level: bool) -> np.ndarray:
    """As `code_by`, with a warning for the levels that the fit did not see."""
    code_of = levels.code_of
    if not all(value in code_of for value in column.values):
        column = _respelt(column.without_unused(), levels, name)
    unseen = [value for value in column.values if value not in code_of]
    if missing_is_level and None not in code_of and column.codes.min() < 0:
        unseen.insert(0, None)
    coded = code_by(column, levels)
    if unseen:
        n_rows = np.count_nonzero(np.isnan(coded) & (missing_is_level | (column.codes >= 0)))
        treatment = "get the average effect" if missing_is_level else "are treated as missing"
        warn(
            f"Column {name!r} has levels not seen in fit: {listing(unseen)}. "
            f"Their {n_rows} row(s) {treatment}.",
            UnseenLevelWarning,
        )
    return coded


def _respelt(column: Codes, levels: Levels, name: str) -> Codes:
    """Reads each unseen level that is spelt like exactly one known level as that one."""
    unseen = [v for v in column.values if isinstance(v, str) and v not in levels.code_of]
    known: dict[str, str | None] = {}
    for level in levels.values if unseen else ():
        if isinstance(level, str):
            key = spelling(level)
            known[key] = None if key in known else level
    meant = {value: level for value in unseen if (level := known.get(spelling(value)))}
    if not meant:
        return column
    warn(
        f"Column {name!r} has levels that differ from the fit's only {TYPING}: "
        f"{listing(list(meant))}. They are read as {listing(list(meant.values()))}.",
        UnseenLevelWarning,
    )
    return column.renamed([meant.get(value, value) for value in column.values])
