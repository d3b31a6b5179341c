"""Searches for neighbours, without a target."""

from itertools import pairwise
from typing import Any, Self

import numpy as np
from scipy import sparse

from classica.files import FilePath, write_model
from classica.model import fitting
from classica.neighbors.base import GRAPH_MODE, _Neighbors
from classica.rules import real
from classica.state import saveable


class NearestNeighbors(_Neighbors):
    """Exact nearest neighbours and neighbours within a radius.

    Parameters
    ----------
    n_neighbors, radius
        The defaults of the searches.
    algorithm
        "kd_tree", "brute", or "auto", which tries a few searches and keeps the one with less work.
        All give the same answer. "ball_tree" stands for "auto".
    leaf_size
        The most points in a leaf of the tree.
    metric, p
        "minkowski" with the power `p`, "euclidean", "manhattan", "chebyshev", "cosine",
        "haversine" (latitude and longitude in radians) or "precomputed".
    metric_params
        A dict, whose "p" overrides `p`.
    standardize
        Whether each column is first scaled to unit variance.

    Examples
    --------
    >>> import classica as cl
    >>> cl.NearestNeighbors(n_neighbors=2).fit([[0], [3], [4]]).kneighbors([[1]])
    (array([[1., 2.]]), array([[0, 1]]))
    """

    _rules = {**_Neighbors._rules, "radius": real(0, ends="[]")}

    def __init__(
        self,
        *,
        n_neighbors: int = 5,
        radius: float = 1.0,
        algorithm: str = "auto",
        leaf_size: int = 32,
        metric: str = "minkowski",
        p: float = 2,
        metric_params: dict[str, float] | None = None,
        standardize: bool = False,
        categorical_features: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self.n_neighbors = n_neighbors
        self.radius = radius
        self.algorithm = algorithm
        self.leaf_size = leaf_size
        self.metric = metric
        self.p = p
        self.metric_params = metric_params
        self.standardize = standardize
        self.categorical_features = categorical_features
        self.n_jobs = n_jobs

    @fitting
    def fit(self, X: Any, y: Any = None) -> Self:
        """Keep the rows to search."""
        self._keep_rows(X)
        return self

    def radius_neighbors(
        self,
        X: Any = None,
        radius: Any = None,
        return_distance: bool = True,
        sort_results: bool = False,
    ) -> Any:
        """For each query, arrays of the distances and positions of the rows within `radius`.

        The boundary counts. The nearest come first, so `sort_results=True` always holds.
        """
        distances, rows, starts = self._within(X, self.radius if radius is None else radius)
        if return_distance:
            return _split(distances, starts), _split(rows, starts)
        return _split(rows, starts)

    def radius_neighbors_graph(
        self,
        X: Any = None,
        radius: Any = None,
        mode: str = "connectivity",
        sort_results: bool = False,
    ) -> sparse.csr_matrix:
        """A sparse matrix with a row for each query: 1, or the distance, at its neighbours."""
        GRAPH_MODE.check("mode", mode)
        return self._graph(*self._within(X, self.radius if radius is None else radius), mode)


@saveable
class KDTree:
    """A KD-tree of the rows of `X`, with the metrics of `NearestNeighbors` but "precomputed".

    Examples
    --------
    >>> import classica as cl
    >>> cl.KDTree([[0, 0], [3, 4], [6, 8]]).query([[0, 0]], k=2)
    (array([[0., 5.]]), array([[0, 1]]))
    """

    def __init__(
        self,
        X: Any,
        leaf_size: int = 32,
        metric: str = "minkowski",
        *,
        p: float = 2,
        standardize: bool = False,
        categorical_features: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self._search = NearestNeighbors(
            algorithm="kd_tree",
            leaf_size=leaf_size,
            metric=metric,
            p=p,
            standardize=standardize,
            categorical_features=categorical_features,
            n_jobs=n_jobs,
        ).fit(X)
        _ = self._search.algorithm_  # builds the tree now

    def query(self, X: Any, k: int = 1, return_distance: bool = True) -> Any:
        """The distances to the `k` nearest rows and their positions, nearest first."""
        return self._search.kneighbors(X, k, return_distance)

    def query_radius(
        self,
        X: Any,
        r: Any,
        return_distance: bool = False,
        count_only: bool = False,
        sort_results: bool = False,
    ) -> Any:
        """For each query, the positions of the rows within `r`, and then their distances.

        `r` is one number, or one for each query. The nearest always come first.
        """
        if count_only and return_distance:
            raise ValueError("count_only=True returns no distances. Set one of the two to False.")
        distances, rows, starts = self._search._within(X, r, count_only)
        if count_only:
            return np.diff(starts)
        if return_distance:
            return _split(rows, starts), _split(distances, starts)
        return _split(rows, starts)

    def save(self, path: FilePath) -> None:
        """Write the tree to a file, which `classica.load` opens."""
        write_model(self, path)

    def __len__(self) -> int:
        return self._search.n_samples_fit_

    def __repr__(self) -> str:
        return f"<KDTree of {len(self):,} rows, metric={self._search.metric!r}>"

    def _check_state(self) -> None:
        if not isinstance(self._search, NearestNeighbors):
            raise ValueError("the tree has no rows")
        self._search._require_fitted()


def _split(values: np.ndarray, starts: np.ndarray) -> np.ndarray:
    parts = (values[begin:end] for begin, end in pairwise(starts.tolist()))
    return np.fromiter(parts, dtype=object, count=len(starts) - 1)
