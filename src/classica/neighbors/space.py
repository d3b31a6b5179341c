"""Metrics: how rows become the points whose Minkowski distances the core measures."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from classica._core import Context
from classica._core.neighbors import IndexOptions, pairwise_distances
from classica.data.scaling import Scaler
from classica.data.table import is_smaller_dense
from classica.rules import DICT, NONE, Rule, integer, one_of, real
from classica.state import saveable

_POWERS = {
    "euclidean": 2.0,
    "l2": 2.0,
    "manhattan": 1.0,
    "cityblock": 1.0,
    "l1": 1.0,
    "chebyshev": math.inf,
    "infinity": math.inf,
    "cosine": 2.0,
    "haversine": 2.0,
    "precomputed": 1.0,
}
_REPORTS = {"cosine": 1, "haversine": 2}
# Every search is exact, so a request for a ball tree is served by the quickest that there is.
_ALGORITHMS = {"auto": 0, "kd_tree": 1, "brute": 2, "ball_tree": 0}

_POWER = real(1, ends="[]")

SEARCH_RULES = {
    "algorithm": one_of(*_ALGORITHMS),
    "leaf_size": integer(1),
    "metric": one_of("minkowski", *_POWERS),
    "metric_params": NONE
    | Rule(
        f"a dict whose only key is 'p', with {_POWER.text}",
        lambda v: DICT.accepts(v) and set(v) <= {"p"} and _POWER.accepts(v.get("p", 2)),
    ),
    "p": NONE | _POWER,
}


def as_points(matrix: Any) -> Any:
    """The layout that the core reads: C order, or CSR."""
    return matrix if sparse.issparse(matrix) else np.ascontiguousarray(matrix)


@saveable
@dataclass
class Space:
    """A metric, with what it has learnt from the training rows.

    Cosine and haversine distances are chords of the unit sphere, so the KD-tree serves them too.
    """

    metric: str
    p: float
    is_sparse: bool
    scaler: Scaler | None = None
    unit: float = 1.0  # a power of two that keeps |difference|^p within the range of float64

    @classmethod
    def learn(
        cls, matrix: Any, metric: str, p: float, standardize: bool, weights: np.ndarray | None
    ) -> "Space":
        is_sparse = sparse.issparse(matrix) and metric != "haversine"
        if is_sparse and metric != "precomputed":
            is_sparse = not is_smaller_dense(matrix)
        space = cls(metric, _POWERS.get(metric, float(p)), is_sparse)
        if space.is_precomputed and matrix.shape[0] != matrix.shape[1]:
            raise ValueError(
                "With metric='precomputed', X must be the square matrix of distances between the "
                f"training rows, but its shape is {matrix.shape}. To pass rows, name a metric."
            )
        if standardize:
            if metric in ("precomputed", "haversine") or (metric == "cosine" and is_sparse):
                kind = "sparse rows under 'cosine'" if metric == "cosine" else f"{metric=}"
                raise ValueError(f"standardize=True has no meaning for {kind}. Set it to False.")
            space.scaler = Scaler.learn(matrix, weights)
        elif metric not in ("precomputed", "haversine"):
            space.unit = unit_of(matrix, space.p)
        return space

    @property
    def is_precomputed(self) -> bool:
        return self.metric == "precomputed"

    def width(self, n_columns: int) -> int:
        """The number of coordinates of a point."""
        return n_columns + (self.metric in _REPORTS)

    def options(self, algorithm: str = "auto", leaf_size: int = 32, k: int = 1) -> IndexOptions:
        if algorithm == "kd_tree" and (self.is_sparse or self.is_precomputed):
            raise ValueError(
                "A KD-tree needs dense coordinates, not sparse rows or precomputed distances. Use "
                "algorithm='auto'."
            )
        report = _REPORTS.get(self.metric, 0)
        return IndexOptions(self.p, report, self.unit, _ALGORITHMS[algorithm], leaf_size, k)

    def embed(self, matrix: Any, context: Context) -> Any:
        """The points of some rows: sparse if the training rows were. It may be `matrix` itself."""
        if self.is_precomputed:
            if (matrix.data if sparse.issparse(matrix) else matrix).min(initial=0) < 0:
                raise ValueError(
                    "Negative values in data: with metric='precomputed', X must hold distances."
                )
            return as_points(matrix)
        if sparse.issparse(matrix) != self.is_sparse:
            matrix = sparse.csr_array(matrix) if self.is_sparse else matrix.toarray()
        if self.scaler:
            matrix = self.scaler.apply(matrix)
        if self.unit != 1:
            matrix = matrix.astype(np.float64) * (1 / self.unit)
        if self.metric == "cosine":
            return _sparse_directions(matrix) if self.is_sparse else _directions(matrix, context)
        return _on_globe(matrix) if self.metric == "haversine" else as_points(matrix)

    def _check_state(self) -> None:
        SEARCH_RULES["metric"].check("metric", self.metric)
        _POWER.check("p", self.p)
        real(0, ends="()").check("unit", self.unit)


def unit_of(matrix: Any, p: float) -> float:
    """1, or the size of a typical row if its power `p` is near the limits of float64."""
    values = matrix.data if sparse.issparse(matrix) else matrix
    sample = np.abs(values[:: len(values) // 64 + 1])
    sizes = sample if sample.ndim == 1 else sample.max(axis=1)
    sizes = np.sort(sizes[sizes > 0])
    exponent = math.frexp(sizes[len(sizes) // 2])[1] if len(sizes) else 0
    is_extreme = p < math.inf and abs(exponent) * p > 400
    return math.ldexp(1, max(-1020, min(exponent, 1020))) if is_extreme else 1.0


# A row of zeros has no direction. It gets an axis of its own, at cosine distance 1 from all others.
def _directions(matrix: np.ndarray, context: Context) -> np.ndarray:
    n_rows, n_columns = matrix.shape
    euclidean = Space("euclidean", 2, is_sparse=False).options()
    lengths = pairwise_distances(context, as_points(matrix), np.zeros((1, n_columns)), euclidean)
    points = np.empty((n_rows, n_columns + 1))
    np.divide(matrix, np.where(lengths > 0, lengths, 1), out=points[:, :-1])
    points[:, -1:] = lengths == 0
    return points


def _sparse_directions(matrix: Any) -> Any:
    values = matrix.data.astype(np.float64)
    rows = np.repeat(np.arange(matrix.shape[0]), np.diff(matrix.indptr))
    lengths = np.sqrt(np.bincount(rows, values**2, matrix.shape[0]))
    values /= np.where(lengths > 0, lengths, 1)[rows]
    directions = sparse.csr_array((values, matrix.indices, matrix.indptr), shape=matrix.shape)
    return sparse.hstack([directions, sparse.csr_array((lengths == 0)[:, None] * 1.0)], "csr")


def _on_globe(matrix: np.ndarray) -> np.ndarray:
    if matrix.shape[1] != 2:
        raise ValueError(
            "metric='haversine' takes two columns, latitude and longitude in radians; X has "
            f"{matrix.shape[1]}."
        )
    latitude, longitude = matrix.astype(np.float64).T
    if (farthest := np.abs(latitude).max()) > math.pi / 2 + 1e-6:
        raise ValueError(
            f"metric='haversine' takes latitude and then longitude in radians, but a latitude is "
            f"{farthest:g}. Convert degrees with numpy.radians."
        )
    ring = np.cos(latitude)
    return np.column_stack([ring * np.cos(longitude), ring * np.sin(longitude), np.sin(latitude)])
