"""What each row has beside X and y: an offset, an exposure, and a number of trials."""

from dataclasses import dataclass
from numbers import Real
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np

from classica.data.table import Table
from classica.data.targets import read_numbers, read_response
from classica.errors import listing
from classica.state import saveable


@dataclass
class Observed:
    """y, and the other inputs of a call. Each is None, values, or the name of a column."""

    y: Any = None
    offset: Any = None
    exposure: Any = None
    trials: Any = None


@saveable
@dataclass
class Inputs:
    """How a fit was given its inputs: the name of a column, or None if as values."""

    sources: dict[str, str | None]

    @classmethod
    def of(cls, given: Observed) -> "Inputs":
        others = {k: v for k, v in vars(given).items() if k != "y" and v is not None}
        return cls({k: v if isinstance(v, str) else None for k, v in others.items()})

    @property
    def aside(self) -> list[str]:
        """The columns that a prediction needs, beside the features."""
        return [name for k, name in self.sources.items() if name is not None and k != "trials"]

    def read(self, kind: str, given: Observed, X: Any, table: Table) -> np.ndarray | None:
        values = getattr(given, kind)
        if values is None and kind in self.sources:
            values = self.sources[kind]
            if values is None:
                raise ValueError(
                    f"The model was fitted with an array as {kind}, so it needs {kind} for these "
                    f"rows too. Pass {kind}=..., or fit with the name of a column."
                )
        if values is None:
            return None
        name = kind
        if isinstance(values, str):
            name = f"The {kind} {values!r}"
            values = table.aside[values] if values in table.aside else _column(X, values, kind)
        elif isinstance(values, Real):
            values = np.full(table.n_rows, values)
        numbers = read_numbers(values, table.n_rows, name)
        bad = numbers <= 0 if kind == "exposure" else numbers < 0 if kind == "trials" else None
        if bad is not None and table.weights is not None:
            numbers, bad = np.where(bad, 1, numbers), bad & (table.weights > 0)
        if bad is not None and bad.any():
            problem = "zero or negative" if kind == "exposure" else "negative"
            raise ValueError(
                f"{name} is {problem} in {bad.sum()} row(s), the first at position "
                f"{bad.argmax()}. It must be positive: drop those rows, or correct them."
            )
        return numbers

    def _check_state(self) -> None:
        if not all(isinstance(name, str | None) for name in self.sources.values()):
            raise ValueError("the source of an offset is wrong")


def without_column(X: Any, name: Any) -> Any:
    frame = nw.from_native(X, pass_through=True)
    has_it = isinstance(name, str) and isinstance(frame, nw.DataFrame) and name in frame.columns
    return frame.drop(name).to_native() if has_it else X


def read_shares(
    y: Any, trials: np.ndarray | None, n_rows: int
) -> tuple[np.ndarray, np.ndarray | None]:
    """A binomial response as shares, and the trials. Two columns are successes and failures."""
    has_two = trials is None and np.shape(y)[1:] == (2,)
    y = read_response(y, n_rows, multi_output=has_two)
    if has_two:
        if y.min() < 0:
            raise ValueError("y has negative values. Its columns count successes and failures.")
        y, trials = y[:, 0], y.sum(axis=1)
    if trials is None:
        return y, None
    if (bad := (y < 0) | (y > trials)).any():
        raise ValueError(
            f"y is negative or above trials in {bad.sum()} row(s), the first at position "
            f"{bad.argmax()}. With trials, y counts the successes."
        )
    if not trials.any():
        raise ValueError("trials is zero in every row. Give some rows a positive number.")
    return np.divide(y, trials, out=np.zeros(n_rows), where=trials > 0), trials


def _column(X: Any, name: str, kind: str) -> np.ndarray:
    frame = nw.from_native(X, pass_through=True)
    names = frame.columns if isinstance(frame, nw.DataFrame) else []
    if name not in names:
        has = f"It has {listing(names, 10)}." if names else "Pass a frame that has it."
        raise ValueError(f"X lacks the column {name!r}, which is to be the {kind}. {has}")
    return frame.get_column(name).to_numpy()
