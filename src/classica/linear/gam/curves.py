"""A term's effect over a grid of its columns."""

from dataclasses import dataclass
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np

from classica.data.schema import Schema
from classica.data.table import Table


@dataclass(repr=False, eq=False)
class Curve:
    """What a term adds to the linear predictor, with a pointwise band.

    `grid` has the values of each of the term's columns: numbers (a time is in seconds, since 1970
    if it is a date), or the names of levels. The other arrays have an axis for each, in that order.
    """

    term: str
    grid: dict[str, np.ndarray]
    effect: np.ndarray
    std_error: np.ndarray
    low: np.ndarray
    high: np.ndarray
    level: float

    def to_frame(self, backend: Any = "pandas") -> Any:
        """A row for each point of the grid, in a frame of pandas, "polars" or "pyarrow"."""
        points = np.meshgrid(*self.grid.values(), indexing="ij")
        columns = dict(zip(self.grid, points, strict=True))
        columns |= {name: getattr(self, name) for name in ("effect", "std_error", "low", "high")}
        return nw.from_dict({k: v.ravel() for k, v in columns.items()}, backend=backend).to_native()

    def __repr__(self) -> str:
        axes = " x ".join(f"{len(values)} of {name}" for name, values in self.grid.items())
        return f"Curve of {self.term} at {axes}"


def grid_table(
    schema: Schema,
    ranges: np.ndarray,
    varied: list[int],
    held: dict[int, int],
    n_points: int | None,
) -> tuple[dict[str, np.ndarray], Table]:
    """All combinations of the varied columns. The others are at a value that the fit has seen."""
    numeric = sum(j not in schema.levels for j in varied)
    n_points = n_points or (100 if numeric < 2 else 40 if numeric == 2 else 12)
    grid, axes = {}, []
    for j in varied:
        if j in schema.levels:
            axes.append(np.arange(len(schema.levels[j]), dtype=np.float64))
            grid[schema.names[j]] = np.array(schema.levels[j].names)
        else:
            axes.append(np.linspace(ranges[j, 0], ranges[j, 1], n_points))
            grid[schema.names[j]] = axes[-1]
    points = [axis.ravel() for axis in np.meshgrid(*axes, indexing="ij")]
    n_rows = len(points[0])
    columns = [np.full(n_rows, float(held.get(j, low))) for j, (low, _) in enumerate(ranges)]
    for j, values in zip(varied, points, strict=True):
        columns[j] = values
    return grid, Table(columns, n_rows, schema)
