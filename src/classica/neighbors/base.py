"""The base of the models that search their training rows."""

from typing import Any

import numpy as np
from scipy import sparse

from classica._core.neighbors import Finder
from classica.data.table import Table
from classica.model import Model, derived
from classica.neighbors.space import SEARCH_RULES, Space
from classica.rules import NON_NEGATIVE, NONE, integer, one_of

GRAPH_MODE = one_of("connectivity", "distance")
_BLUR_ZEROS = ("bsr", "dia", "dok")


class _MetricModel(Model):
    """A model with a metric. Its rows become points in `_space_`."""

    metric: str
    metric_params: dict[str, float] | None
    p: float
    algorithm: str
    leaf_size: int
    standardize: bool

    def _learn_table(self, X: Any, *args: Any, **kwargs: Any) -> Table:
        self._require_stored_distances(X)
        return super()._learn_table(X, *args, **kwargs)

    def _require_stored_distances(self, X: Any) -> None:
        """In a sparse matrix of distances, a stored 0 is a twin, and an absent value is far."""
        if self.metric == "precomputed" and sparse.issparse(X) and X.format in _BLUR_ZEROS:
            raise TypeError(
                f"The sparse format {X.format!r} adds or drops stored zeros, which are distances "
                "with metric='precomputed'. Build the matrix as CSR or COO."
            )

    def _learn_points(self, table: Table) -> Any:
        matrix = table.matrix()
        p = (self.metric_params or {}).get("p", self.p or 2)
        self._space_ = Space.learn(matrix, self.metric, p, self.standardize, table.weights)
        self._space_.options(self.algorithm)  # refuses a tree that cannot be built
        return self._space_.embed(matrix, self._context())

    def _read_points(self, X: Any) -> Any:
        self._require_stored_distances(X)
        matrix = self._read_table(X).matrix()
        return self._space_.embed(matrix, self._context())

    def _build_finder(self, points: Any, k: int) -> Finder:
        if self._space_.is_precomputed:
            return Finder()
        options = self._space_.options(self.algorithm, self.leaf_size, k)
        return Finder(self._context(), points, options)

    def _own_copy(self, points: Any, table: Table) -> Any:
        """The points, safe from later changes to the user's array."""
        given = table.data
        is_shared = sparse.issparse(points) or (
            isinstance(given, np.ndarray) and np.may_share_memory(points, given)
        )
        return points.copy() if is_shared else points

    def _check_points(self, points: Any) -> None:
        self._check_parameters()
        values = points.data if sparse.issparse(points) else points
        width = self._space_.width(len(self.schema_.encoded_sources()))
        if points.ndim != 2 or points.shape[1] != width or values.dtype not in ("f4", "f8"):
            raise ValueError("the training rows and the schema disagree")
        if sparse.issparse(points) != self._space_.is_sparse or not np.isfinite(values).all():
            raise ValueError("the training rows are of the wrong kind, or not finite")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = tags.input_tags.positive_only = self.metric == "precomputed"
        return tags


class _Neighbors(_MetricModel):
    """Keeps the training rows, and finds the nearest. The index is built by the first search."""

    _rules = {**SEARCH_RULES, "n_neighbors": integer(1)}

    n_neighbors: int

    def kneighbors(
        self, X: Any = None, n_neighbors: int | None = None, return_distance: bool = True
    ) -> Any:
        """The distances to the nearest training rows and their positions, nearest first.

        Of equally distant rows, the earlier comes first. Without `X`, the queries are the training
        rows, and none is its own neighbour.
        """
        (NONE | integer(1)).check("n_neighbors", n_neighbors)
        k = n_neighbors or self.n_neighbors
        queries = self._queries(X)
        if k > self.n_samples_fit_ - (X is None):
            raise ValueError(
                f"n_neighbors = {k} is too many: the fit had n_samples = {self.n_samples_fit_} "
                f"rows{', and none is its own neighbour' if X is None else ''}. Ask for fewer."
            )
        distances, rows = self._finder.nearest(self._context(), queries, k, X is None)
        return (distances, rows) if return_distance else rows

    def kneighbors_graph(
        self, X: Any = None, n_neighbors: int | None = None, mode: str = "connectivity"
    ) -> sparse.csr_matrix:
        """A sparse matrix with a row for each query: 1, or the distance, at its neighbours."""
        GRAPH_MODE.check("mode", mode)
        distances, rows = self.kneighbors(X, n_neighbors)
        starts = np.arange(0, rows.size + 1, rows.shape[1])
        return self._graph(distances.ravel(), rows.ravel(), starts, mode)

    @property
    def n_samples_fit_(self) -> int:
        """The number of training rows."""
        self._require_fitted()
        return int(self._points_.shape[0])

    @property
    def algorithm_(self) -> str:
        """The search in use: "kd_tree" or "brute"."""
        return "kd_tree" if self._finder.uses_tree else "brute"

    def _keep_rows(self, X: Any) -> Table:
        table = self._learn_table(X)
        points = self._learn_points(table)
        self._points_ = points if self._space_.is_precomputed else self._own_copy(points, table)
        return table

    def _queries(self, X: Any) -> Any:
        self._require_fitted()
        return self._points_ if X is None else self._read_points(X)

    def _within(
        self, X: Any, radius: Any, count_only: bool = False
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        queries = self._queries(X)
        radii = np.asarray(radius, dtype=np.float64).ravel()
        if len(radii) not in (1, queries.shape[0]) or not (radii >= 0).all():
            raise ValueError(
                f"radius must be {NON_NEGATIVE.text}, or one for each query; got {radius!r}."
            )
        return self._finder.within(self._context(), queries, radii, X is None, count_only)

    def _graph(
        self, distances: np.ndarray, rows: np.ndarray, starts: np.ndarray, mode: str
    ) -> sparse.csr_matrix:
        values = distances if mode == "distance" else np.ones(len(rows))
        return sparse.csr_matrix((values, rows, starts), (len(starts) - 1, self.n_samples_fit_))

    @derived
    def _finder(self) -> Finder:
        return self._build_finder(self._points_, self.n_neighbors)

    def _check_fitted_state(self) -> None:
        self._check_points(self._points_)
        if self._space_.is_precomputed and self._points_.shape[0] != self._points_.shape[1]:
            raise ValueError("the distance matrix is not square")
        if not self._space_.is_sparse:
            self._points_ = np.ascontiguousarray(self._points_)
