"""What HDBSCAN and DBSCAN share: the checks of their input, and DBSCAN itself."""

from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.base import ClusterMixin

from classica._core.density import dbscan
from classica.data.table import Table
from classica.model import fitting
from classica.neighbors.base import _MetricModel
from classica.neighbors.space import SEARCH_RULES
from classica.rules import POSITIVE, integer
from classica.runtime.progress import running

NO_WEIGHTS = np.empty(0)


class _DensityModel(ClusterMixin, _MetricModel):
    labels_: np.ndarray

    def _learn_points(self, table: Table) -> Any:
        points = super()._learn_points(table)
        if self._space_.is_precomputed:
            (_require_both_halves if sparse.issparse(points) else _require_distances)(points)
        return points


class DBSCAN(_DensityModel):
    """Clusters of rows that have `min_samples` rows within `eps`, in memory linear in the rows.

    A row that is not such a core row joins the cluster of the nearest one within `eps`, or is noise
    (-1). `min_samples` counts the row itself. The search parameters are those of
    `NearestNeighbors`.

    Attributes
    ----------
    labels_, core_sample_indices_
        Each row's cluster, and the positions of the core rows.
    components_
        A copy of the core rows, unless the distances were precomputed.

    Examples
    --------
    >>> import classica as cl
    >>> cl.DBSCAN(eps=1, min_samples=2).fit_predict([[0], [1], [5], [9], [10]])
    array([ 0,  0, -1,  1,  1])
    """

    _rules = {**SEARCH_RULES, "eps": POSITIVE, "min_samples": integer(1)}

    def __init__(
        self,
        eps: float = 0.5,
        *,
        min_samples: int = 5,
        metric: str = "euclidean",
        p: float = 2,
        algorithm: str = "auto",
        leaf_size: int = 32,
        metric_params: dict[str, float] | None = None,
        standardize: bool = False,
        categorical_features: Any = None,
        n_jobs: int | None = None,
        verbose: bool = False,
    ) -> None:
        self.eps = eps
        self.min_samples = min_samples
        self.metric = metric
        self.p = p
        self.algorithm = algorithm
        self.leaf_size = leaf_size
        self.metric_params = metric_params
        self.standardize = standardize
        self.categorical_features = categorical_features
        self.n_jobs = n_jobs
        self.verbose = verbose

    @fitting
    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Cluster the rows. A weight counts as that many equal rows."""
        table = self._learn_table(X, sample_weight)
        points = self._learn_points(table)
        weights = NO_WEIGHTS if table.weights is None else table.weights
        options = self._space_.options(self.algorithm, self.leaf_size)
        with running(self.n_jobs, self.verbose) as context:
            self.labels_, core_distances = dbscan(
                context,
                points,
                self._space_.is_precomputed,
                weights,
                options,
                self.min_samples,
                self.eps,
            )
        is_core = core_distances <= self.eps
        self.core_sample_indices_ = np.flatnonzero(
            is_core & (weights > 0) if len(weights) else is_core
        )
        if not self._space_.is_precomputed:
            self.components_ = table.take(self.core_sample_indices_).matrix()
        return self


def _require_both_halves(graph: Any) -> None:
    """A row's neighbours are its stored values, so a triangle would hide half of them."""
    rows = np.flatnonzero(np.diff(graph.indptr))
    first, last = graph.indices[graph.indptr[rows]], graph.indices[graph.indptr[rows + 1] - 1]
    if (first < rows).any() != (last > rows).any():
        raise ValueError(
            "With metric='precomputed', X must be symmetric, but only one triangle of it is "
            "stored. Pass X + X.T."
        )


def _require_distances(matrix: np.ndarray) -> None:
    """Refuse what is plainly no matrix of distances, a square at a time."""
    starts = range(0, len(matrix), 256)
    tolerance = 1e-3 * matrix[:: len(matrix) // 64 + 1].mean()
    if matrix.diagonal().max() > tolerance:
        raise ValueError(
            "With metric='precomputed', each row's distance to itself must be 0, but the diagonal "
            f"has {matrix.diagonal().max():g}. If X holds similarities, turn them into distances."
        )
    for i in starts:
        for j in starts[: i // 256 + 1]:
            square, mirrored = matrix[i : i + 256, j : j + 256], matrix[j : j + 256, i : i + 256].T
            if np.abs(square - mirrored).max() > tolerance:
                raise ValueError(
                    "With metric='precomputed', X must be symmetric. Pass (X + X.T) / 2."
                )
