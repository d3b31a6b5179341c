"""What a model remembers about its input columns."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from classica.errors import listing
from classica.state import saveable


@saveable
@dataclass
class Levels:
    """The levels of a categorical column. Code i is values[i], and the reference level is first.

    A model that cannot take missing values has None as its last level, if the fit had any.
    """

    __slots__ = ("__dict__", "_code_of")  # a slot is not saved

    values: list[Any]
    shares: np.ndarray  # of the training weight

    @property
    def code_of(self) -> dict[Any, int]:
        if not hasattr(self, "_code_of"):
            self._code_of = {value: code for code, value in enumerate(self.values)}
        return self._code_of

    def __len__(self) -> int:
        return len(self.values)

    @property
    def names(self) -> list[str]:
        return ["(missing)" if value is None else str(value) for value in self.values]

    def _check_state(self) -> None:
        if self.shares.shape != (len(set(self.values)),) or len(self) != len(self.shares):
            raise ValueError("a column's levels and their shares disagree")


@saveable
@dataclass
class Schema:
    """The feature columns, by position. Those in neither `levels` nor `times` are numbers."""

    n_columns: int
    # All of the frame's column labels, those set aside too; None after a fit on an array.
    input_labels: list[Any] | None = None
    levels: dict[int, Levels] = field(default_factory=dict)
    # "datetime" (held as seconds since 1970, UTC) or "duration" (seconds).
    times: dict[int, str] = field(default_factory=dict)
    # Labels of numeric columns that the model reads, but not as features.
    aside: list[Any] = field(default_factory=list)
    # Whether a missing category is a level like any other, and not a missing value.
    missing_is_level: bool = False

    def __post_init__(self) -> None:
        # A byte for each column, so that a small file cannot make a model allocate for very many.
        self.ballast = np.zeros(self.n_columns, np.uint8)

    @property
    def labels(self) -> list[Any]:
        """How a frame or a dict names each feature."""
        if self.input_labels is None:
            return [f"x{j}" for j in range(self.n_columns)]
        return [label for label in self.input_labels if label not in self.aside]

    @property
    def names(self) -> list[str]:
        return [str(label) for label in self.labels]

    def position(self, column: Any) -> int:
        """The position of a feature given by name or by position."""
        labels = self.labels
        if column in labels:
            return labels.index(column)
        if isinstance(column, int | np.integer) and 0 <= column < self.n_columns:
            return int(column)
        raise ValueError(f"There is no column {column!r}. The columns are {listing(labels, 20)}.")

    def encoded_sources(self, drop_first: bool = False) -> np.ndarray:
        """For each column of `Table.matrix`, the position of the feature that it comes from."""
        widths = np.ones(self.n_columns, dtype=np.intp)
        for j, levels in self.levels.items():
            widths[j] = max(len(levels) - drop_first, 0)
        return np.repeat(np.arange(self.n_columns), widths)

    def encoded_names(self, drop_first: bool = False) -> list[str]:
        """The names of the columns of `Table.matrix`, such as "island[Dream]"."""
        encoded = []
        for j, name in enumerate(self.names):
            if j in self.levels:
                encoded += [f"{name}[{level}]" for level in self.levels[j].names[drop_first:]]
            else:
                encoded.append(name)
        return encoded

    def _check_state(self) -> None:
        if not isinstance(self.n_columns, int) or self.ballast.shape != (self.n_columns,):
            raise ValueError("the number of columns is wrong")
        if self.input_labels is not None and len(self.labels) != self.n_columns:
            raise ValueError("the column names and their number disagree")
        if any(j not in range(self.n_columns) for j in (*self.levels, *self.times)):
            raise ValueError("the schema describes a column that it lacks")
        if not all(isinstance(levels, Levels) for levels in self.levels.values()):
            raise ValueError("a categorical column has no levels")
