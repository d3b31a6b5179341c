"""k-means, on all the rows at once or in batches."""

import math
from typing import Any, Self

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from classica._core.kmeans import Settings
from classica.cluster.centroid_model import _CentroidModel
from classica.data.table import Table
from classica.errors import warn
from classica.model import fitting
from classica.rules import FLAG, NONE, integer, one_of, real
from classica.runtime.progress import running
from classica.runtime.seeds import RandomState


class KMeans(_CentroidModel):
    """Centres that minimise the squared distance from each row to the nearest one.

    Parameters
    ----------
    init
        "k-means++" (followed by swaps that improve it), "random", or the centres: an array like
        `cluster_centers_`, or a frame of rows.
    n_init
        The restarts, of which the best is kept. "auto" is 10 for "random", else 1; given centres
        run once.
    max_iter, tol
        A run stops when no label changes, or when the centres' squared moves add up to `tol` times
        the columns' mean variance.
    algorithm
        "auto" and "elkan" skip far centres by the triangle inequality, and "lloyd" doesn't. All
        give the same bits.
    standardize
        Whether each column is first scaled to unit variance. `cluster_centers_` stays in the
        columns' own units; `inertia_`, `transform` and `score` are in the scaled ones.

    Attributes
    ----------
    cluster_centers_, labels_, inertia_, n_iter_
        A categorical column has a coordinate for each level: its share of the cluster.

    Examples
    --------
    >>> import classica as cl
    >>> cl.KMeans(2, random_state=0).fit([[0], [2], [10], [12]]).inertia_
    4.0
    """

    _rules = {**_CentroidModel._rules, "algorithm": one_of("auto", "lloyd", "elkan")}

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        init: Any = "k-means++",
        n_init: int | str = "auto",
        max_iter: int = 300,
        tol: float = 1e-4,
        algorithm: str = "auto",
        copy_x: bool = True,
        standardize: bool = False,
        categorical_features: Any = None,
        random_state: RandomState = None,
        n_jobs: int | None = None,
        verbose: bool = False,
    ) -> None:
        self.n_clusters = n_clusters
        self.init = init
        self.n_init = n_init
        self.max_iter = max_iter
        self.tol = tol
        self.algorithm = algorithm
        self.copy_x = copy_x
        self.standardize = standardize
        self.categorical_features = categorical_features
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

    @fitting
    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Find the centres."""
        table = self._begin(X, sample_weight)
        settings = self._settings(table)
        rows, weights = self._rows(table)
        with running(self.n_jobs, self.verbose) as context:
            centres, self.labels_, self.inertia_, self.n_iter_, converged = rows.fit(
                context, weights, settings, self.algorithm != "lloyd"
            )
        self._keep_centres(centres, table)
        self._warn_if_unsound(converged, np.bincount(self.labels_))
        return self

    def _warn_if_unsound(self, converged: bool, sizes: np.ndarray) -> None:
        if not converged:
            warn(
                f"k-means was still moving after max_iter={self.max_iter} iterations. Raise it.",
                ConvergenceWarning,
            )
        elif (found := np.count_nonzero(sizes)) < self.n_clusters:
            warn(
                f"Only {found} of the {self.n_clusters} clusters have rows, probably because there "
                "are so few distinct ones. Lower n_clusters.",
                ConvergenceWarning,
            )


class MiniBatchKMeans(_CentroidModel):
    """k-means from random batches of rows, or from a stream through `partial_fit`.

    Parameters
    ----------
    max_iter
        The most passes over the rows.
    max_no_improvement
        Stops after this many batches without a lower smoothed inertia. None never does.
    tol
        Stops when one batch moves the centres less than this, as in `KMeans`.
    reassignment_ratio
        A centre with under this share of the heaviest one's weight moves to a row of the batch,
        unless it holds a small cluster far from the others.
    n_init
        The starts, of which the best is run. "auto" is 3 for "random", else 1.
    compute_labels
        Whether to set `labels_` and `inertia_`, which takes a pass over the rows.

    The others are those of `KMeans`. With `standardize`, the first batch of a stream sets the
    scales.

    Examples
    --------
    >>> import classica as cl
    >>> model = cl.MiniBatchKMeans(2, init=[[0], [9]]).partial_fit([[0], [10]])
    >>> model.partial_fit([[2], [12]]).cluster_centers_.ravel()
    array([ 1., 11.])
    """

    _rules = {
        **_CentroidModel._rules,
        "batch_size": integer(1),
        "compute_labels": FLAG,
        "max_no_improvement": NONE | integer(1),
        "reassignment_ratio": real(0, 1),
    }
    _random_restarts = 3

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        init: Any = "k-means++",
        n_init: int | str = "auto",
        max_iter: int = 100,
        batch_size: int = 1024,
        tol: float = 0.0,
        max_no_improvement: int | None = 10,
        reassignment_ratio: float = 0.01,
        compute_labels: bool = True,
        standardize: bool = False,
        categorical_features: Any = None,
        random_state: RandomState = None,
        n_jobs: int | None = None,
        verbose: bool = False,
    ) -> None:
        self.n_clusters = n_clusters
        self.init = init
        self.n_init = n_init
        self.max_iter = max_iter
        self.batch_size = batch_size
        self.tol = tol
        self.max_no_improvement = max_no_improvement
        self.reassignment_ratio = reassignment_ratio
        self.compute_labels = compute_labels
        self.standardize = standardize
        self.categorical_features = categorical_features
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

    @fitting
    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Find the centres from batches of the rows, drawn by weight."""
        table = self._begin(X, sample_weight)
        settings = self._settings(table)
        rows, weights = self._rows(table)
        with running(self.n_jobs, self.verbose, unit="batch") as context:
            centres, self._totals_, self.n_steps_, self._unchecked_ = rows.fit_batches(
                context, weights, settings
            )
        self._keep_centres(centres, table)
        self.n_iter_ = math.ceil(self.n_steps_ * min(self.batch_size / table.n_rows, 1))
        if self.compute_labels:
            self.labels_, self.inertia_ = rows.assign(self._context(), weights, centres)
        return self

    @fitting
    def partial_fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Take one step on all of these rows. The first call also chooses the start."""
        context = self._context()
        is_first = not self.__sklearn_is_fitted__()
        table = self._begin(X, sample_weight) if is_first else self._read_weighted(X, sample_weight)
        rows, weights = self._rows(table)
        if is_first:
            settings = self._settings(table)
            state = (rows.start(context, weights, settings), np.zeros(self.n_clusters), 0, 0)
        else:
            state = (self._centres(table), self._totals_, self.n_steps_, self._unchecked_)
            settings = self._settings(table, state[0])
        centres, self._totals_, self.n_steps_, self._unchecked_ = rows.learn_batch(
            context, weights, settings, *state
        )
        self._keep_centres(centres, table)
        if self.compute_labels:
            self.labels_, self.inertia_ = rows.assign(context, weights, centres)
        return self

    def _settings(self, table: Table, given: np.ndarray | None = None) -> Settings:
        settings = super()._settings(table, given)
        settings.set_batches(self.batch_size, self.max_no_improvement or 0, self.reassignment_ratio)
        return settings

    def _check_fitted_state(self) -> None:
        super()._check_fitted_state()
        if self._totals_.shape != self.cluster_centers_.shape[:1]:
            raise ValueError("the centres and their weights disagree")
