"""The terms of a model, as summaries and diagnostics see them."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal, Self

import numpy as np


@dataclass
class Term:
    """Columns of a design that are named, tested and explained together."""

    name: str
    columns: list[str]
    kind: Literal["numeric", "categorical", "compound"]
    sources: frozenset[int]  # the positions of the table's columns that it reads
    levels: list[str] | None = None  # of a categorical term, one for each column
    reference: str | None = None  # its level without a column

    @classmethod
    def of_levels(cls, name: str, source: int, levels: list[str], kept: np.ndarray) -> Self:
        shown = [levels[code] for code in kept]
        dropped = np.setdiff1d(np.arange(len(levels)), kept)
        reference = levels[dropped[0]] if len(dropped) else None
        columns = [f"{name}[{level}]" for level in shown]
        return cls(name, columns, "categorical", frozenset([source]), shown, reference)


def located(terms: list[Term], intercept: bool) -> Iterator[tuple[Term, np.ndarray]]:
    """Each term, with the positions of its columns in the design."""
    start = int(intercept)
    for term in terms:
        yield term, np.arange(start, start + len(term.columns))
        start += len(term.columns)
