"""Accumulated local effects (Apley and Zhu 2020)."""

from typing import Any

import numpy as np
from scipy import sparse

from classica.data.table import Table
from classica.explain.dependence import Effect
from classica.explain.features import Feature, chunks, middle_ranks, with_columns
from classica.explain.outputs import Output, read_rows
from classica.rules import integer


def ale(
    model: Any,
    X: Any,
    feature: Any,
    *,
    n_bins: int = 20,
    response_method: str = "auto",
    **inputs: Any,
) -> Effect:
    """A column's effect, summed from small changes to each row. Its mean over the rows is 0.

    No row is moved far from its own value, so unlike partial dependence it stays among likely rows
    when columns are correlated. The grid is the edges of `n_bins` bins of equal count, or the
    levels, and then any missing value. The other parameters are those of `partial_dependence`.

    Examples
    --------
    >>> import classica as cl
    >>> X = [[0], [1], [2]]
    >>> cl.explain.ale(cl.LinearRegression().fit(X, [5, 7, 9]), X, 0).average.round(6) + 0
    array([[-2.,  0.,  2.]])
    """
    integer(1).check("n_bins", n_bins)
    model, table = read_rows(model, X, "explain.ale", inputs)
    output, column = Output.named(model, response_method), Feature.of(table.schema, feature)
    values = column.read(table)

    def change(rows: np.ndarray, start: np.ndarray, end: np.ndarray) -> np.ndarray:
        """Rows x outputs: how the output moves as the column goes from `start` to `end`."""
        parts = []
        for part in chunks(len(rows), table.schema.n_columns):
            some = table.take(rows[part])
            before, after = (
                output(with_columns(some, {column.position: v[part]})) for v in (start, end)
            )
            parts.append(after - before)
        return np.concatenate(parts)

    if np.isnan(values).all():
        raise ValueError(
            f"Column {column.name!r} is missing in every row, so it has no effect to show."
        )
    if column.levels is None:
        grid, effects = _of_numbers(values, n_bins, change)
    else:
        grid, effects = _of_levels(table, column, change)
    names = output.labels(effects.shape[1])
    return Effect(
        effects.T, None, output.scale, names, "accumulated local effect", [column], [grid], table
    )


def _accumulate(steps: np.ndarray, changes: np.ndarray, n_points: int) -> np.ndarray:
    """The running sum of the mean change in each step. Step k ends at point k."""
    sums = np.column_stack([np.bincount(steps, values, n_points) for values in changes.T])
    return np.cumsum(sums / np.maximum(np.bincount(steps, minlength=n_points), 1)[:, None], axis=0)


def _of_numbers(values: np.ndarray, n_bins: int, change: Any) -> tuple[np.ndarray, np.ndarray]:
    rows = np.flatnonzero(~np.isnan(values))
    present = values[rows]
    edges = np.unique(present)
    if len(edges) > n_bins + 1:
        edges = np.unique(
            np.quantile(present, np.linspace(0, 1, n_bins + 1), method="inverted_cdf")
        )
    steps = np.maximum(np.searchsorted(edges, present), min(1, len(edges) - 1))
    effects = _accumulate(steps, change(rows, edges[steps - 1], edges[steps]), len(edges))
    centre = np.array([np.interp(present, edges, curve).mean() for curve in effects.T])
    if len(rows) == len(values):
        return edges, effects - centre
    # A missing value has no neighbour, so it is compared with every row's own value.
    gap = change(rows, present, np.full(len(rows), np.nan)).mean(axis=0)
    share_missing = 1 - len(rows) / len(values)
    return np.append(edges, np.nan), np.vstack([effects - centre, gap]) - share_missing * gap


def _of_levels(table: Table, column: Feature, change: Any) -> tuple[np.ndarray, np.ndarray]:
    """Each row is moved to the levels on either side of its own, in an order of likeness."""
    levels, codes, counts = np.unique(column.read(table), return_inverse=True, return_counts=True)
    order = _by_likeness(table, column.position, codes, counts)
    ranks, chain, last = np.argsort(order), levels[order], len(levels) - 1
    steps = np.concatenate([ranks[codes], ranks[codes] + 1])
    kept = np.flatnonzero((steps >= min(1, last)) & (steps <= last))
    steps = steps[kept]
    changes = change(kept % table.n_rows, chain[steps - 1], chain[steps])
    effects = _accumulate(steps, changes, len(levels))[ranks]
    return levels, effects - counts @ effects / table.n_rows


def _by_likeness(table: Table, position: int, codes: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """The levels along the first principal axis of their means in the other columns."""
    profiles = [np.zeros((len(counts), 1))]
    for j in range(table.schema.n_columns):
        values = table.column(j)
        if j == position:
            continue
        if j in table.schema.levels:
            others = np.unique(values, return_inverse=True)[1]
            sums = sparse.coo_array((np.ones(len(codes)), (codes, others))).toarray()
        else:
            # Ranks are free of units and of outliers, and give missing values a place.
            sums = np.bincount(codes, 2 * middle_ranks(values))[:, None]
        profiles.append(sums / counts[:, None])
    means = np.hstack(profiles)
    scores = np.linalg.svd(means - means.mean(axis=0), full_matrices=False)[0][:, 0]
    return np.argsort(scores * (1 if scores[0] <= scores[-1] else -1), kind="stable")
