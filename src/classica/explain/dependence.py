"""Partial dependence (Friedman 2001) and individual curves (Goldstein et al. 2015)."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np

from classica._core.explain import sweep_means, sweep_rows
from classica.data.table import Table
from classica.data.targets import read_weights
from classica.explain.features import Feature, chunks, with_columns
from classica.explain.outputs import Output, read_rows
from classica.rules import DICT, NONE, Rule, integer, one_of, real

_MOST_POINTS = 10**6
_PERCENTILES = Rule(
    "a rising pair of numbers in [0, 1]",
    lambda v: np.shape(v) == (2,) and all(map(real(0, 1, "[]").accepts, v)) and v[0] < v[1],
)


@dataclass(repr=False, eq=False)
class Effect:
    """A model's output along one column or two. The arrays are shaped as in scikit-learn."""

    average: np.ndarray  # outputs x grid (x grid)
    individual: np.ndarray | None  # outputs x rows x grid (x grid)
    scale: str
    output_names: list[str] | None
    kind: str  # "partial dependence" or "accumulated local effect"
    features: list[Feature]
    grids: list[np.ndarray]  # as a Table holds the values
    table: Table  # the rows that were averaged

    @property
    def feature_names(self) -> list[str]:
        return [feature.name for feature in self.features]

    @property
    def grid_values(self) -> list[np.ndarray]:
        """For each column, its numbers, levels or times. A missing value is last."""
        return [f.readable(grid) for f, grid in zip(self.features, self.grids, strict=True)]

    def __getitem__(self, name: str) -> Any:
        return getattr(self, name)

    def to_frame(self, backend: Any = "pandas") -> Any:
        """A row for each point of the grid, in a frame of pandas, "polars" or "pyarrow"."""
        points = (values.ravel() for values in np.meshgrid(*self.grid_values, indexing="ij"))
        columns = {
            name: values.tolist() if values.dtype == object else values
            for name, values in zip(self.feature_names, points, strict=True)
        }
        titles = [f"{self.scale} of {name}" for name in self.output_names or []] or [self.scale]
        for title, values in zip(titles, self.average, strict=True):
            columns[title + "_" * (title in columns)] = values.ravel()
        return nw.from_dict(columns, backend=backend).to_native()

    def __repr__(self) -> str:
        axes = " x ".join(
            f"{len(g)} of {f.name}" for f, g in zip(self.features, self.grids, strict=True)
        )
        return f"<{self.kind.capitalize()} ({self.scale}) at {axes}>"


def partial_dependence(
    model: Any,
    X: Any,
    features: Any,
    *,
    kind: str = "average",
    grid_resolution: int = 100,
    percentiles: tuple[float, float] = (0.05, 0.95),
    custom_values: Mapping[Any, Any] | None = None,
    response_method: str = "auto",
    sample_weight: Any = None,
    **inputs: Any,
) -> Effect:
    """The mean output over the rows, as one column, or a pair, is set to each value of a grid.

    Parameters
    ----------
    features : a column's name or position, or a pair of them
    kind : "average"; or "individual" or "both", which also keep each row's curve
    grid_resolution, percentiles
        A column with more distinct numbers than this gets so many, evenly spaced between these
        percentiles. A categorical column gets its levels, and any column its missing value.
    custom_values : dict, optional
        By column, the values to use in place of that grid.
    response_method : "auto", "predict_proba", or "decision_function" for log odds or a GLM's link
    inputs : `offset` or `exposure`, for a model that was fitted with it as an array

    Examples
    --------
    >>> import classica as cl
    >>> X, y = [["a", 0], ["a", 1], ["b", 0], ["b", 1]], [0, 0, 0, 8]
    >>> effect = cl.explain.partial_dependence(cl.DecisionTreeRegressor().fit(X, y), X, 0)
    >>> effect.grid_values[0], effect.average[0]
    (array(['a', 'b'], dtype=object), array([0., 4.]))
    """
    one_of("average", "individual", "both").check("kind", kind)
    integer(2).check("grid_resolution", grid_resolution)
    _PERCENTILES.check("percentiles", percentiles)
    (NONE | DICT).check("custom_values", custom_values)
    model, table = read_rows(model, X, "explain.partial_dependence", inputs)
    output, weights = (
        Output.named(model, response_method),
        read_weights(sample_weight, table.n_rows),
    )
    chosen = [Feature.of(table.schema, c) for c in (features if np.ndim(features) else [features])]
    if len({feature.position for feature in chosen}) != len(chosen) or len(chosen) not in (1, 2):
        raise ValueError(f"features must be one column, or two different ones; got {features!r}.")
    given = {table.schema.position(c): values for c, values in (custom_values or {}).items()}
    counted = table if weights is None or weights.all() else table.take(weights > 0)
    grids = [
        f.coded(given[f.position])
        if f.position in given
        else f.grid(counted, grid_resolution, percentiles)
        for f in chosen
    ]
    shape = [len(grid) for grid in grids]
    if math.prod(shape) > _MOST_POINTS:
        raise ValueError(f"The grid has {math.prod(shape):,} points. Lower grid_resolution.")
    positions = np.array([feature.position for feature in chosen])
    points = np.array([axis.ravel() for axis in np.meshgrid(*grids, indexing="ij")])

    individual = None
    if kind == "average" and weights is None and output.factor is not None and not table.aside:
        means = sweep_means(model._context(), model._ensemble, table.data, positions, points)
        average = output.from_sums(means)
    else:
        shares = (
            np.full(table.n_rows, 1 / table.n_rows) if weights is None else weights / weights.sum()
        )
        average = np.zeros(1)
        for rows, curves in _curves(model, output, table, positions, points):
            average = average + np.einsum("i,igk->gk", shares[rows], curves)
            if kind != "average":
                if individual is None:
                    individual = np.empty((curves.shape[2], table.n_rows, *shape))
                individual[:, rows] = curves.transpose(2, 0, 1).reshape(-1, len(curves), *shape)
    names = output.labels(average.shape[1])
    return Effect(
        average.T.reshape(-1, *shape),
        individual,
        output.scale,
        names,
        "partial dependence",
        chosen,
        grids,
        table,
    )


def _curves(
    model: Any, output: Output, table: Table, positions: np.ndarray, points: np.ndarray
) -> Iterator[tuple[slice, np.ndarray]]:
    """Runs of rows, and their outputs as rows x points x outputs."""
    n_points = points.shape[1]
    if hasattr(model, "trees_"):
        for rows in chunks(table.n_rows, 4 * n_points * len(model._start)):
            some = table.take(rows)
            sums = sweep_rows(model._context(), model._ensemble, some.data, positions, points)
            if some.aside:
                sums += model._offsets(some)[:, None]
            outputs = output.from_sums(sums.reshape(-1, sums.shape[2]))
            yield rows, outputs.reshape(some.n_rows, n_points, -1)
        return
    for rows in chunks(table.n_rows, n_points * table.schema.n_columns):
        n_rows = rows.stop - rows.start
        copies = table.take(np.repeat(np.r_[rows], n_points))
        changed = with_columns(
            copies, dict(zip(positions.tolist(), np.tile(points, n_rows), strict=True))
        )
        yield rows, output(changed).reshape(n_rows, n_points, -1)
