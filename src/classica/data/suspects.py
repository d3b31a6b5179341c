"""Text that would silently make a bad model: numbers, dates, identifiers and misspelt levels."""

import re
import unicodedata
from dataclasses import dataclass

import numpy as np

from classica.data.columns import Codes
from classica.errors import listing

_NEARLY_ALL = 0.9
_MANY = 20
TYPING = "in letter case, spacing or a final stop"  # what `spelling` ignores

# A class may be a sign such as "-", so only the words count as missing in y.
_WORDS_FOR_MISSING = {"NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null"}
_MARK_FOR_MISSING = re.compile(r"n[./]?a\.?|nan|null|none|#.+|[-\u2013\u2014?.]+", re.IGNORECASE)

_NUMBER = r"[\s$€£(+\u2212-]*[.,]?\d[\d.,'\u2019\s]*([eE][+-]?\d+)?[%)$€£\s]*"
_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DATE = (
    r"(\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{2,4}"
    rf"|\d\d?[-. ]+{_MONTH}[-, ]+\d{{2,4}}|{_MONTH} \d\d?,? \d{{4}})(,?[ T]\d.*)?"
)


@dataclass
class _Disguise:
    kind: str
    pattern: str
    remedy: str
    fewest_values: int = 1  # a few values such as "36 months" are fair levels


_DISGUISES = [
    _Disguise("dates", _DATE, "pandas.to_datetime, or str.to_datetime in polars"),
    _Disguise(
        "numbers",
        _NUMBER,
        "pandas.to_numeric; or give read_csv the file's decimal and thousands marks and its "
        "words for missing",
    ),
    _Disguise("times", r"\d\d?:\d\d(:[\d.]+)?(\s?[ap]m)?", "pandas.to_timedelta", _MANY + 1),
    _Disguise(
        "numbers with a unit",
        rf"[-+]?\d[\d.,]*\s[^\d\s]{{1,7}}|(EUR|USD|GBP|CHF)\s{_NUMBER}",
        "remove the unit, then pandas.to_numeric",
        _MANY + 1,
    ),
]


def spelling(text: str) -> str:
    """The text without the differences that typing makes."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split()).removesuffix(".")


def refuse_false_categories(column: Codes, name: str) -> None:
    counts = column.totals()[1:]
    n_present = counts.sum()
    declare = "or, if it is categorical, name it in categorical_features or give it a category type"
    if disguise := _describe_disguise(column.values, counts):
        raise ValueError(f"Column {name!r} is text, but {disguise} {declare}.")
    if n_present >= _MANY and len(counts) >= _NEARLY_ALL * n_present:
        raise ValueError(
            f"Column {name!r} has {len(counts)} distinct values in {n_present} rows, so it looks "
            f"like an identifier or free text. Drop it {declare}."
        )
    if twins := _twins(column.values):
        raise ValueError(
            f"Column {name!r} has levels that differ only {TYPING}: {twins}. "
            "Spell them alike (str.lower) or, if they do differ, name the column in "
            "categorical_features or give it a category type."
        )


def refuse_false_classes(classes: list[str], name: str) -> None:
    declare = "give y a category type, or pass numbers for the classes"
    if absent := [text for text in classes if text.strip() in {"", *_WORDS_FOR_MISSING}]:
        raise ValueError(
            f"{name} has missing values, written as {listing(absent)}. Drop those rows or, if "
            f"that is a class, {declare}."
        )
    if twins := _twins(classes):
        raise ValueError(
            f"{name} has classes that differ only {TYPING}: {twins}. Spell them "
            f"alike (str.strip, str.lower) or, if they do differ, {declare}."
        )


def refuse_unsplit_lines(name: str) -> None:
    """For a table whose only column is text."""
    if separator := re.search(r"[;\t|]", name):
        raise ValueError(
            f"X has one column, {name!r}, so its file was read with the wrong separator. Read it "
            f"again with the separator {separator[0]!r}."
        )


def examples_of_text(column: Codes) -> str:
    """For a message: first the values that keep the column from being numbers."""
    plain = re.compile(r"[\d.eE+-]*\d")
    return listing(sorted(column.values, key=lambda value: bool(plain.fullmatch(str(value)))), 3)


def _describe_disguise(values: list[object], counts: np.ndarray) -> str | None:
    """What the values are and how to convert them, if they are nearly all numbers or dates."""
    texts = [str(value).strip() for value in values]
    present = np.array([_MARK_FOR_MISSING.fullmatch(text) is None for text in texts], bool)
    n_with_digits = sum(map(bool, map(re.compile(r"\d").search, texts)))
    for disguise in _DISGUISES:
        if n_with_digits < disguise.fewest_values:
            continue
        pattern = re.compile(disguise.pattern, re.IGNORECASE)
        matches = np.array([pattern.fullmatch(text) is not None for text in texts]) & present
        if matches.sum() >= disguise.fewest_values and (
            matches.sum() >= _NEARLY_ALL * present.sum()
            or counts[matches].sum() >= _NEARLY_ALL * counts[present].sum()
        ):
            others = [values[i] for i in np.flatnonzero(~matches)]
            examples = [texts[i] for i in np.flatnonzero(matches)]
            odd = next((text for text in examples if re.search(r"[^\d.-]", text)), examples[0])
            return (
                f"nearly all of its values are {disguise.kind}, such as {odd!r}"
                + (f" (the others: {listing(others)})" if others else "")
                + f". Convert it ({disguise.remedy})"
            )
    return None


def _twins(values: list) -> str:
    first_with: dict[str, str] = {}
    for text in sorted(value for value in values if isinstance(value, str)):
        if (first := first_with.setdefault(spelling(text), text)) != text:
            return f"{first!r} and {text!r}"
    return ""
