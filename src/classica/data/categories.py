"""Learning a categorical column's levels, and coding new rows by them."""

import re

import numpy as np

from classica.data.columns import Codes, Column, Numbers, plain_value
from classica.data.schema import Levels
from classica.errors import UnseenLevelWarning, listing, warn

_NEARLY_ALL = 0.9
_FEWEST_ROWS_FOR_IDENTIFIERS = 20
_DISGUISES = {
    "dates": (
        re.compile(r"\s*(\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{2,4})([ T]\d.*)?\s*"),
        "pandas.to_datetime",
    ),
    "numbers": (
        re.compile(r"[\s$€£(+\u2212-]*[.,]?\d[\d.,'\s]*([eE][+-]?\d+)?[%)$€£\s]*"),
        "pandas.to_numeric",
    ),
}


def as_codes(column: Column) -> Codes:
    if isinstance(column, Codes):
        return column
    missing = np.isnan(column.values)
    values = np.unique(column.values[~missing])
    codes = np.where(missing, -1, np.searchsorted(values, column.values))
    return Codes(codes, [int(v) if v.is_integer() else v for v in values.tolist()])


def refuse_false_categories(column: Codes, name: str) -> None:
    """Text that is really numbers, dates or an identifier would silently make a bad model."""
    counts = np.bincount(column.codes.astype(np.intp) + 1, minlength=len(column.values) + 1)[1:]
    n_present = counts.sum()
    if n_present == 0:
        return
    declare = "or, if it is categorical, name it in categorical_features or give it a category type"
    for kind, (pattern, converter) in _DISGUISES.items():
        matches = np.array([pattern.fullmatch(str(value)) is not None for value in column.values])
        if max(matches.mean(), counts[matches].sum() / n_present) >= _NEARLY_ALL:
            others = [column.values[i] for i in np.flatnonzero(~matches)]
            raise ValueError(
                f"Column {name!r} is text, but nearly all of its values are {kind}, such as "
                f"{column.values[matches.argmax()]!r}"
                + (f" (the others: {listing(others)})" if others else "")
                + f". Convert it ({converter}) {declare}."
            )
    if n_present >= _FEWEST_ROWS_FOR_IDENTIFIERS and len(counts) >= _NEARLY_ALL * n_present:
        raise ValueError(
            f"Column {name!r} has {len(counts)} distinct values in {n_present} rows, so it looks "
            f"like an identifier or free text. Drop it {declare}."
        )


def learn_levels(column: Codes, weights: np.ndarray | None, missing_is_level: bool) -> Levels:
    """The levels that carry weight: in their declared order, else sorted."""
    totals = np.bincount(column.codes.astype(np.intp) + 1, weights, len(column.values) + 1)
    weight_of: dict[object, float] = {}
    for value, total in zip(map(plain_value, column.values), totals[1:].tolist(), strict=True):
        if total > 0:
            weight_of[value] = weight_of.get(value, 0) + total
    values = list(weight_of)
    if not column.ordered:
        values.sort(key=lambda value: (isinstance(value, str), value))
    if missing_is_level and totals[0] > 0:
        values.append(None)
        weight_of[None] = totals[0]
    return Levels(values, np.array([weight_of[value] for value in values]) / totals.sum())


def code_by(column: Codes, levels: Levels) -> Numbers:
    """The column as the codes of `levels`, with NaN for any other value."""
    code_of = {value: code for code, value in enumerate(levels.values)}
    lookup = [code_of.get(value, np.nan) for value in (*map(plain_value, column.values), None)]
    exact_type = np.float32 if len(levels) <= 2**24 else np.float64
    return Numbers(np.array(lookup, exact_type).take(column.codes))


def warn_of_unseen(column: Codes, coded: Numbers, name: str, missing_is_level: bool) -> None:
    unknown = column.codes[np.isnan(coded.values)]
    if not missing_is_level:
        unknown = unknown[unknown >= 0]
    if len(unknown):
        unseen = [
            None if code < 0 else plain_value(column.values[code]) for code in np.unique(unknown)
        ]
        treatment = "get the average effect" if missing_is_level else "are treated as missing"
        warn(
            f"Column {name!r} has levels not seen in fit: {listing(unseen)}. "
            f"Their {len(unknown)} row(s) {treatment}.",
            UnseenLevelWarning,
        )
