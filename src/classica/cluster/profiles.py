"""What the clusters look like in the user's own columns."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from classica.cluster.centres import centroids
from classica.cluster.tables import _Tabular
from classica.data.scaling import column_moments
from classica.data.table import Table
from classica.data.targets import read_weights
from classica.model import Model


@dataclass(repr=False, eq=False)
class Profiles(_Tabular):
    """Each cluster's mean of each column, or its share of each level of a categorical one.

    It prints the columns that tell the clusters apart first.
    """

    columns: list[str]
    clusters: np.ndarray  # the labels that have rows, with noise (-1) last
    sizes: np.ndarray  # rows, or their weight
    means: np.ndarray  # clusters x columns; a time is in seconds
    overall: np.ndarray
    explained: np.ndarray  # the share of each column's variance that lies between the clusters
    spreads: np.ndarray  # each column's standard deviation
    kinds: list[str]  # "number", "share", "datetime" or "duration"

    @classmethod
    def of(cls, table: Table, labels: np.ndarray) -> "Profiles":
        schema, matrix = table.schema, table.matrix()
        weights = np.ones(table.n_rows) if table.weights is None else table.weights
        noise = labels.max() + 1
        groups = np.where(labels < 0, noise, labels)
        sizes = np.bincount(groups, weights)
        present = np.flatnonzero(sizes)
        means, sizes = centroids(matrix, groups, weights)[present], sizes[present]
        overall, variance = column_moments(matrix, table.weights)
        between = sizes @ (means - overall) ** 2 / sizes.sum()
        explained = np.minimum(between / np.where(variance > 0, variance, np.inf), 1)
        kinds = [
            "share" if j in schema.levels else schema.times.get(j, "number")
            for j in schema.encoded_sources()
        ]
        clusters = np.where(present == noise, -1, present)
        names = schema.encoded_names()
        return cls(names, clusters, sizes, means, overall, explained, np.sqrt(variance), kinds)

    def _headings(self) -> list[str]:
        return [f"cluster {label}" if label >= 0 else "noise" for label in self.clusters]

    def _columns(self) -> dict[str, Any]:
        by_cluster = np.column_stack([self.sizes, self.means])
        return {
            "column": ["(rows)", *self.columns],
            **dict(zip(self._headings(), by_cluster, strict=True)),
            "all": np.r_[self.sizes.sum(), self.overall],
            "explained": np.r_[np.nan, self.explained],
        }

    def _lines(self, most: int) -> list[list[str]]:
        counts = [f"{size:,.6g}" if size % 1 else f"{size:,.0f}" for size in self.sizes]
        lines = [
            ["", *self._headings(), "all", "explained"],
            ["(rows)", *counts, f"{self.sizes.sum():,.12g}", ""],
        ]
        for j in np.argsort(-self.explained, kind="stable")[:most]:
            values = [*self.means[:, j], self.overall[j]]
            cells = [_show(value, self.kinds[j], self.spreads[j]) for value in values]
            lines.append([self.columns[j], *cells, f"{self.explained[j]:.0%}"])
        if len(self.columns) > most:
            lines.append([f"and {len(self.columns) - most} more", *[""] * (len(counts) + 2)])
        return lines


def _show(value: float, kind: str, spread: float) -> str:
    """To about a hundredth of the column's spread."""
    if kind == "share":
        return f"{value:.0%}"
    if kind == "datetime":
        unit = "D" if spread > 30 * 86400 else "s"
        return str(np.datetime64(round(value), "s").astype(f"datetime64[{unit}]"))
    decimals = 1 - math.floor(math.log10(spread)) if spread > 0 else 99
    plain = decimals < 8 and abs(value) < 1e15
    text = f"{value:z,.{max(decimals, 0)}f}" if plain else f"{value:.4g}"
    return f"{text} s" if kind == "duration" else text


class _Profiled(Model):
    def profiles(self, X: Any, sample_weight: Any = None) -> Profiles:
        """A table of the clusters that `predict` puts these rows in, in the columns of `X`."""
        if getattr(self, "metric", None) == "precomputed":
            raise ValueError("Precomputed distances have no columns to describe. Fit on the rows.")
        table = self._read_weighted(X, sample_weight)
        return Profiles.of(table, self.predict(table))

    def _read_weighted(self, X: Any, sample_weight: Any) -> Table:
        table = self._read_table(X)
        return Table(
            table.data, table.n_rows, table.schema, read_weights(sample_weight, table.n_rows)
        )
