"""The rows that a workload runs on: splitting and scaling."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import numpy as np

Task = Literal["regression", "binary", "multiclass"]
TRAINING_SHARE = 0.8


@dataclass(frozen=True)
class Data:
    """Arrays, pandas frames or sparse rows. Class labels are 0, 1, ..."""

    X: Any
    y: Any = None
    X_test: Any = None
    y_test: Any = None
    task: Task = "regression"
    extras: dict[str, Any] = field(default_factory=dict)
    """Anything else that contenders share, such as starting centres. Never sliced."""

    @property
    def is_classification(self) -> bool:
        return self.task != "regression"

    def head(self, n: int) -> "Data":
        parts = {name: getattr(self, name) for name in ("X", "y", "X_test", "y_test")}
        return replace(self, **{k: v[:n].copy() for k, v in parts.items() if v is not None})


@dataclass(frozen=True)
class Dataset:
    """A recipe for `Data`; calling it with a scale loads the rows."""

    name: str
    task: Task
    load: Callable[[float], tuple[Any, Any]]
    """Returns X and y in random row order. Only a generated set heeds its size factor."""
    generated: bool = False
    held_out: bool = False
    n_rows: int | None = None
    n_test_rows: int | None = None
    steps: tuple[Callable[[Data], Data], ...] = ()

    def split(self) -> "Dataset":
        """Keep 80% of the rows in `X` and put the others in `X_test`."""
        return replace(self, held_out=True)

    def rows(self, n: int, test: int | None = None) -> "Dataset":
        """Use `n` rows in `X`, and `test` in `X_test`, at scale 1."""
        return replace(self, name=f"{self.name}, {n:,} rows", n_rows=n, n_test_rows=test)

    def map(self, step: Callable[[Data], Data]) -> "Dataset":
        """Apply `step` after loading: to standardise, say, or to make the rows sparse."""
        return replace(self, steps=(*self.steps, step))

    def __call__(self, scale: float = 1.0) -> Data:
        size = max(scale, 1.0) if self.generated else 1.0
        X, y = self.load(size)

        def part(start: int, stop: int, wanted: int | None) -> tuple[Any, Any]:
            # Rows repeat only within their own part, so no held-out row is ever trained on.
            n = max(1, round((wanted or (stop - start) / size) * scale))
            rows = start + np.arange(n) % (stop - start)
            return X.iloc[rows].reset_index(drop=True) if hasattr(X, "iloc") else X[rows], y[rows]

        border = int(TRAINING_SHARE * len(y)) if self.held_out else len(y)
        X_train, y_train = part(0, border, self.n_rows)
        X_test, y_test = part(border, len(y), self.n_test_rows) if self.held_out else (None, None)
        data = Data(X_train, y_train, X_test, y_test, self.task)
        for step in self.steps:
            data = step(data)
        return data
