"""HDBSCAN: clusters at every density, chosen by their stability."""

import math
from typing import Any, Self

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from classica._core.density import SelectionOptions, extract, linkage, spanning_tree
from classica._core.neighbors import Finder
from classica.cluster.centres import centroids, medoids
from classica.cluster.density import NO_WEIGHTS, _DensityModel
from classica.cluster.profiles import _Profiled
from classica.model import Predictor, derived, fitting
from classica.neighbors.space import SEARCH_RULES, as_points
from classica.rules import FLAG, NON_NEGATIVE, NONE, integer, one_of
from classica.runtime.progress import running

_SELECTION_RULES = {
    "min_cluster_size": integer(2),
    "cluster_selection_epsilon": NON_NEGATIVE,
    "max_cluster_size": NONE | integer(1),
    "cluster_selection_method": one_of("eom", "leaf"),
    "allow_single_cluster": FLAG,
}
_CONDENSED_ROW = [("parent", "i8"), ("child", "i8"), ("lambda_val", "f8"), ("child_size", "f8")]


class HDBSCAN(_Profiled, _DensityModel, Predictor):
    """Clusters of any shape and density, with the rest labelled as noise (-1).

    Parameters
    ----------
    min_cluster_size
        The fewest rows that make a cluster.
    min_samples
        A row's core distance reaches this many rows, itself included. More gives smoother
        densities and more noise. The default is `min_cluster_size`.
    cluster_selection_epsilon
        Clusters that part at a shorter distance stay together.
    max_cluster_size
        A larger cluster gives way to those inside it.
    cluster_selection_method
        "eom" takes the most stable clusters, and "leaf" the finest.
    allow_single_cluster
        Whether all the rows may form one cluster.
    algorithm
        "kd_tree" (Borůvka's method), "brute" (Prim's) or "auto". The clusters are the same.
    store_centers
        "centroid", "medoid" or "both", for `centroids_` and `medoids_`.
    metric, p, leaf_size, standardize
        As in `NearestNeighbors`.

    Attributes
    ----------
    labels_, probabilities_, outlier_scores_
        Each row's cluster, its strength of membership, and its GLOSH score, from 0 to 1.
    cluster_persistence_
        Each cluster's stability, from 0 to 1.
    core_distances_
        Each row's core distance.
    minimum_spanning_tree_
        Rows of (row, row, mutual reachability distance), shortest first.

    Examples
    --------
    >>> import classica as cl
    >>> model = cl.HDBSCAN(3).fit([[0], [1], [2], [3], [20], [21], [22], [23], [90]])
    >>> model.labels_, model.predict([[21.5], [50]])
    (array([ 0,  0,  0,  0,  1,  1,  1,  1, -1]), array([ 1, -1]))
    """

    _rules = {
        **SEARCH_RULES,
        **_SELECTION_RULES,
        "min_samples": NONE | integer(1),
        "store_centers": NONE | one_of("centroid", "medoid", "both"),
    }

    def __init__(
        self,
        min_cluster_size: int = 5,
        min_samples: int | None = None,
        cluster_selection_epsilon: float = 0.0,
        max_cluster_size: int | None = None,
        metric: str = "euclidean",
        *,
        p: float = 2,
        algorithm: str = "auto",
        leaf_size: int = 32,
        cluster_selection_method: str = "eom",
        allow_single_cluster: bool = False,
        store_centers: str | None = None,
        metric_params: dict[str, float] | None = None,
        copy: bool = True,
        standardize: bool = False,
        categorical_features: Any = None,
        n_jobs: int | None = None,
        verbose: bool = False,
    ) -> None:
        self.min_cluster_size = min_cluster_size
        self.min_samples = min_samples
        self.cluster_selection_epsilon = cluster_selection_epsilon
        self.max_cluster_size = max_cluster_size
        self.metric = metric
        self.p = p
        self.algorithm = algorithm
        self.leaf_size = leaf_size
        self.cluster_selection_method = cluster_selection_method
        self.allow_single_cluster = allow_single_cluster
        self.store_centers = store_centers
        self.metric_params = metric_params
        self.copy = copy
        self.standardize = standardize
        self.categorical_features = categorical_features
        self.n_jobs = n_jobs
        self.verbose = verbose

    @fitting
    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Cluster the rows. A weight counts as that many equal rows."""
        table = self._learn_table(X, sample_weight)
        points, are_distances = self._learn_points(table), self.metric == "precomputed"
        if self.store_centers and are_distances:
            raise ValueError("store_centers needs rows, not precomputed distances. Set it to None.")
        self._weights_ = NO_WEIGHTS if table.weights is None else table.weights.copy()
        self._min_samples_ = self.min_samples or self.min_cluster_size
        total = table.n_rows if table.weights is None else table.weights.sum()
        if total < self._min_samples_ * (1 - 1e-9):
            raise ValueError(
                f"min_samples (by default min_cluster_size) is {self._min_samples_}, but the rows "
                f"count for only n_samples = {total:g}. Lower it; a weight counts as so many rows."
            )
        options = self._space_.options(self.algorithm, self.leaf_size)
        with running(self.n_jobs, self.verbose, total=2 * table.n_rows - 1) as context:
            self.minimum_spanning_tree_, self.core_distances_ = spanning_tree(
                context, points, are_distances, self._weights_, options, self._min_samples_
            )
        if are_distances and (n_short := np.isinf(self.core_distances_).sum()):
            raise ValueError(
                f"{n_short} row(s) of X store too few distances for min_samples="
                f"{self._min_samples_}. Store more neighbours of each row, or lower min_samples."
            )
        if not are_distances and np.isinf(self.minimum_spanning_tree_[-1:]).any():
            raise ValueError(
                "A distance is too large for float64. Rescale the columns, or lower p."
            )
        self._points_ = None if are_distances else self._own_copy(points, table)
        self._rows_ = None
        if self.store_centers:
            matrix = table.matrix()
            self._rows_ = self._points_ if matrix is points else matrix.copy()
        self._select()
        return self

    def reselect(self, **parameters: Any) -> Self:
        """A copy with other clusters from the same spanning tree, at a small share of a fit's cost.

        It takes `min_cluster_size`, `cluster_selection_method`, `cluster_selection_epsilon`,
        `max_cluster_size` and `allow_single_cluster`. `min_samples` stays as it was in the fit.
        """
        self._require_fitted()
        if others := sorted(parameters.keys() - _SELECTION_RULES.keys()):
            raise TypeError(
                f"{others[0]} needs a new fit. reselect takes {list(_SELECTION_RULES)}."
            )
        model = object.__new__(type(self))
        model.__dict__.update(vars(self), min_samples=self._min_samples_, **parameters)
        model._derived = {}
        model._check_parameters()
        model._select()
        return model

    def dbscan_clustering(self, cut_distance: float, min_cluster_size: int = 5) -> np.ndarray:
        """The labels from cutting the hierarchy at one distance: DBSCAN without border rows."""
        self._require_fitted()
        NON_NEGATIVE.check("cut_distance", cut_distance)
        integer(1).check("min_cluster_size", min_cluster_size)
        edges, n = self.minimum_spanning_tree_, len(self.labels_)
        ends = edges[edges[:, 2] < cut_distance, :2].T.astype(np.int64)
        graph = sparse.coo_array((np.ones(ends.shape[1]), tuple(ends)), (n, n))
        parts = connected_components(graph, directed=False)[1]
        is_large = np.bincount(parts, self._row_weights()) >= min_cluster_size * (1 - 1e-12)
        is_core = self.core_distances_ < cut_distance
        is_large &= np.bincount(parts, is_core) > 0
        return np.where(is_large, is_large.cumsum() - 1, -1)[parts]

    def predict(self, X: Any) -> np.ndarray:
        """The cluster that each new row would join if the clusters stayed as they are, or -1."""
        return self.predict_with_strength(X)[0]

    def predict_with_strength(self, X: Any) -> tuple[np.ndarray, np.ndarray]:
        """The labels of `predict`, and strengths of membership on the scale of `probabilities_`."""
        queries = self._read_points(X)
        present, finder = self._search
        if self._points_ is None and len(present) < len(self.labels_):
            queries = as_points(queries[:, present])
        k, labels, strengths = self._neighbors_to_ask(), [], []
        step = max(1, 2**22 // k)
        for start in range(0, queries.shape[0], step):
            distances, rows = finder.nearest(
                self._context(), queries[start : start + step], k, False
            )
            placed = self._place(distances, present[rows])
            labels.append(placed[0])
            strengths.append(placed[1])
        return np.concatenate(labels), np.concatenate(strengths)

    @property
    def single_linkage_tree_(self) -> np.ndarray:
        """The hierarchy in scipy's form: rows of (node, node, distance, weight)."""
        self._require_fitted()
        return linkage(self.minimum_spanning_tree_, self._weights_)

    @property
    def condensed_tree_(self) -> np.ndarray:
        """Records of (parent, child, lambda_val, child_size), where lambda is 1 / distance.

        The rows are the nodes below their number n, and the clusters those from n, the root, on.
        """
        tree, n = self._extracted, len(self.labels_)
        parents, births, _, sizes, _ = tree["clusters"][1:].T
        records = np.empty(n + len(parents), _CONDENSED_ROW)
        records["parent"] = n + np.r_[tree["cluster_of_row"], parents]
        records["child"] = np.r_[:n, n + 1 : len(records) + 1]
        records["lambda_val"] = np.r_[tree["level_of_row"], births]
        records["child_size"] = np.r_[self._row_weights(), sizes]
        return records[np.lexsort((records["lambda_val"], records["parent"]))]

    @property
    def cluster_nodes_(self) -> np.ndarray:
        """The node of `condensed_tree_` that each label stands for."""
        return self._extracted["selected"] + len(self.labels_)

    def _extract(self) -> dict[str, np.ndarray]:
        options = SelectionOptions(
            self._selection_["cluster_selection_method"] == "leaf",
            self._selection_["cluster_selection_epsilon"],
            self._selection_["max_cluster_size"] or math.inf,
            self._selection_["allow_single_cluster"],
        )
        size = self._selection_["min_cluster_size"]
        edges = self.minimum_spanning_tree_
        return extract(edges, self.core_distances_, self._weights_, size, options)

    _extracted = derived(_extract)

    def _select(self) -> None:
        self._selection_ = {name: getattr(self, name) for name in _SELECTION_RULES}
        chosen = self._extract()
        self.labels_ = chosen["labels"]
        self.probabilities_ = chosen["probabilities"]
        self.outlier_scores_ = chosen["outlier_scores"]
        self.cluster_persistence_ = chosen["persistence"]
        if self._rows_ is None:
            return
        weights = self.probabilities_ * self._row_weights()
        if self.store_centers != "medoid":
            self.centroids_ = centroids(self._rows_, self.labels_, weights)
        if self.store_centers != "centroid":
            self.medoid_indices_ = medoids(
                self._points_, self.labels_, weights, self._space_, self._context()
            )
            rows = self._rows_[self.medoid_indices_]
            self.medoids_ = rows if isinstance(rows, np.ndarray) else rows.toarray()

    def _row_weights(self) -> np.ndarray:
        return self._weights_ if len(self._weights_) else np.ones(len(self.labels_))

    @derived
    def _search(self) -> tuple[np.ndarray, Finder]:
        """The rows that have weight, and their index."""
        present, points = np.flatnonzero(self._row_weights()), self._points_
        if points is not None and len(present) < len(self.labels_):
            points = points[present]
        return present, self._build_finder(points, 2 * self._min_samples_)

    def _neighbors_to_ask(self) -> int:
        present = self._search[0]
        lightness = max(1, len(present) / self._weights_.sum()) if len(self._weights_) else 1
        return min(math.ceil(2 * self._min_samples_ * lightness), len(present))

    def _place(self, distances: np.ndarray, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Hang each new row from the neighbour that is nearest in mutual reachability."""
        tree, queries = self._extracted, np.arange(len(rows))
        weights = self._weights_[rows] if len(self._weights_) else np.ones(rows.shape[1])[None]
        too_few = np.sum(1 + weights.cumsum(axis=1) < self._min_samples_, axis=1)
        cores = distances[queries, np.minimum(too_few, rows.shape[1] - 1)]
        lengths = np.maximum(distances, self.core_distances_[rows])
        is_known = distances[:, 0] == 0  # a training row keeps its place
        best = np.where(is_known, 0, lengths.argmin(axis=1))
        hosts = rows[queries, best]
        with np.errstate(divide="ignore", over="ignore"):
            levels = np.where(is_known, np.inf, 1 / np.maximum(lengths[queries, best], cores))
        levels = np.minimum(levels, tree["level_of_row"][hosts])

        labels = self.labels_[hosts]
        labels[levels < np.append(tree["entry_levels"], 0)[labels]] = -1
        deaths = np.append(tree["clusters"][tree["selected"], 2], np.inf)[labels]
        return labels, np.minimum(levels / deaths, 1)

    def _check_fitted_state(self) -> None:
        n = len(self.labels_)
        if self._points_ is not None:
            self._check_points(self._points_)
        n_points = self.n_features_in_ if self._points_ is None else self._points_.shape[0]
        shapes = (self.minimum_spanning_tree_.shape, self.core_distances_.shape, n_points)
        if shapes != ((n - 1, 3), (n,), n) or len(self._weights_) not in (0, n):
            raise ValueError("the spanning tree and the rows disagree")
        if not np.array_equal(self.labels_, self._extract()["labels"]):
            raise ValueError("the labels don't follow from the spanning tree")
