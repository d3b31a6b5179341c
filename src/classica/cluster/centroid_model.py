"""What KMeans and MiniBatchKMeans share: their start, and all that is done with fitted centres."""

from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import ClassNamePrefixFeaturesOutMixin, ClusterMixin, TransformerMixin

from classica._core.kmeans import Rows, Settings, distances
from classica.cluster.density import NO_WEIGHTS
from classica.cluster.profiles import _Profiled
from classica.data.scaling import Scaler
from classica.data.table import Table
from classica.model import Predictor
from classica.neighbors.space import as_points, unit_of
from classica.rules import NON_NEGATIVE, SEQUENCE, integer, one_of
from classica.runtime.seeds import RandomState, seed_from

_STARTS = ("k-means++", "random")


class _CentroidModel(
    _Profiled, ClassNamePrefixFeaturesOutMixin, TransformerMixin, ClusterMixin, Predictor
):
    _rules = {
        "n_clusters": integer(1),
        "init": one_of(*_STARTS) | SEQUENCE,
        "n_init": one_of("auto") | integer(1),
        "max_iter": integer(1),
        "tol": NON_NEGATIVE,
    }
    _random_restarts = 10  # for n_init="auto"

    n_clusters: int
    init: Any
    n_init: int | str
    max_iter: int
    tol: float
    standardize: bool
    random_state: RandomState
    cluster_centers_: np.ndarray
    labels_: np.ndarray

    def predict(self, X: Any) -> np.ndarray:
        """The nearest centre of each row; the first, if several are equally near."""
        return self._assign(self._read_table(X))[0]

    def transform(self, X: Any) -> np.ndarray:
        """The distance from each row to each centre."""
        table = self._read_table(X)
        return distances(self._context(), self._points(table), self._centres(table))

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """Minus the inertia of the rows."""
        return -self._assign(self._read_weighted(X, sample_weight))[1]

    @property
    def _n_features_out(self) -> int:
        return len(self.cluster_centers_)

    def _begin(self, X: Any, sample_weight: Any) -> Table:
        table = self._learn_table(X, sample_weight)
        n_rows = table.n_rows if table.weights is None else np.count_nonzero(table.weights)
        if isinstance(self.init, str) or table.weights is None:
            self._require_enough_rows(int(n_rows))
        if not isinstance(table.data, list) and unit_of(table.data, 2) < 1e-140:
            raise ValueError(
                "The squared distances are too small for float64. Rescale the columns."
            )
        self._scaler_ = Scaler.learn(table.matrix(), table.weights) if self.standardize else None
        return table

    def _require_enough_rows(self, n_rows: int) -> None:
        if n_rows < self.n_clusters:
            raise ValueError(
                f"n_clusters={self.n_clusters} is more than the rows (n_samples={n_rows}). Ask "
                "for fewer clusters."
            )

    def _settings(self, table: Table, given: np.ndarray | None = None) -> Settings:
        if given is None and not isinstance(self.init, str):
            given = self._given_centres(table)
        start = _STARTS.index(self.init) if given is None else len(_STARTS)
        restarts = self._restarts() if given is None else 1
        values = NO_WEIGHTS if given is None else given
        seed = seed_from(self.random_state)
        return Settings(self.n_clusters, start, values, restarts, self.max_iter, self.tol, seed)

    def _restarts(self) -> int:
        if isinstance(self.n_init, str):
            return self._random_restarts if self.init == "random" else 1
        return self.n_init

    def _given_centres(self, table: Table) -> np.ndarray:
        is_frame = hasattr(self.init, "columns") or hasattr(self.init, "column_names")
        given = self._read_table(self.init).matrix() if is_frame else self.init
        centres = np.array(given.toarray() if sparse.issparse(given) else given, dtype=np.float64)
        shape = (self.n_clusters, len(self.schema_.encoded_sources()))
        if centres.shape != shape or not np.isfinite(centres).all():
            raise ValueError(
                f"init must be finite centres of shape {shape}, like cluster_centers_, or a frame "
                f"with a row for each cluster; its shape is {centres.shape}."
            )
        return self._scaled(centres, table)

    def _scaler_for(self, table: Table) -> Scaler | None:
        """Sparse rows are not centred, so their centres are not either."""
        if self._scaler_ and table.is_sparse:
            return Scaler(np.zeros_like(self._scaler_.mean), self._scaler_.scale)
        return self._scaler_

    def _scaled(self, matrix: Any, table: Table) -> Any:
        scaler = self._scaler_for(table)
        return as_points(scaler.apply(matrix) if scaler else matrix)

    def _points(self, table: Table) -> Any:
        return self._scaled(table.matrix(), table)

    def _centres(self, table: Table) -> np.ndarray:
        return self._scaled(np.asarray(self.cluster_centers_, dtype=np.float64), table)

    def _keep_centres(self, centres: np.ndarray, table: Table) -> None:
        scaler = self._scaler_for(table)
        self.cluster_centers_ = centres * scaler.scale + scaler.mean if scaler else centres

    def _rows(self, table: Table) -> tuple[Rows, np.ndarray]:
        weights = NO_WEIGHTS if table.weights is None else table.weights
        return Rows(self._context(), self._points(table)), weights

    def _assign(self, table: Table) -> tuple[np.ndarray, float]:
        rows, weights = self._rows(table)
        return rows.assign(self._context(), weights, self._centres(table))

    def _check_fitted_state(self) -> None:
        centres, width = self.cluster_centers_, len(self.schema_.encoded_sources())
        if centres.shape[1:] != (width,) or not len(centres) or not np.isfinite(centres).all():
            raise ValueError("the centres and the schema disagree")
        if self._scaler_ is not None and len(self._scaler_.mean) != width:
            raise ValueError("the scaler and the schema disagree")
