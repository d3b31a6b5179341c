"""Prediction from the targets of the nearest training rows."""

from collections.abc import Callable
from typing import Any, Self

import numpy as np
from sklearn.base import ClassifierMixin, RegressorMixin

from classica.data.targets import read_labels, read_response
from classica.model import Predictor, fitting
from classica.neighbors.base import _Neighbors
from classica.rules import NONE, Rule, one_of


class _KNeighbors(_Neighbors, Predictor):
    _rules = {
        **_Neighbors._rules,
        "weights": one_of("uniform", "distance") | NONE | Rule("a function", callable),
    }

    def __init__(
        self,
        n_neighbors: int = 5,
        *,
        weights: str | Callable[[np.ndarray], np.ndarray] | None = "uniform",
        algorithm: str = "auto",
        leaf_size: int = 32,
        p: float = 2,
        metric: str = "minkowski",
        metric_params: dict[str, float] | None = None,
        standardize: bool = False,
        categorical_features: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self.n_neighbors = n_neighbors
        self.weights = weights
        self.algorithm = algorithm
        self.leaf_size = leaf_size
        self.p = p
        self.metric = metric
        self.metric_params = metric_params
        self.standardize = standardize
        self.categorical_features = categorical_features
        self.n_jobs = n_jobs

    def _voters(self, X: Any) -> tuple[np.ndarray, np.ndarray | None]:
        """Each query's neighbours, and their weights unless those are equal."""
        distances, rows = self.kneighbors(X)
        if callable(self.weights):
            weights = np.asarray(self.weights(distances), dtype=np.float64)
            is_valid = weights.shape == rows.shape and (np.isfinite(weights) & (weights >= 0)).all()
            if not is_valid or not weights.any(axis=1).all():
                raise ValueError(
                    "The weights function must return a finite, non-negative weight for each "
                    "distance, and a positive one in each row."
                )
            return rows, weights
        if self.weights != "distance":
            return rows, None
        # Relative to the nearest: exact matches get 1, and leave nothing for the others.
        ones = np.ones_like(distances)
        return rows, np.divide(distances[:, :1], distances, out=ones, where=distances > 0)


class KNeighborsClassifier(ClassifierMixin, _KNeighbors):
    """The vote of the nearest training rows. A tie goes to the class of the nearer neighbour.

    `weights` is "uniform", "distance" (the inverse of it) or a function of the distances. The other
    parameters are those of `NearestNeighbors`. `predict(None)` gives each training row's
    leave-one-out prediction.

    Examples
    --------
    >>> import classica as cl
    >>> cl.KNeighborsClassifier(2).fit([[0], [3], [9]], ["a", "b", "b"]).predict_one([2])
    'b'
    """

    @fitting
    def fit(self, X: Any, y: Any) -> Self:
        """Keep the rows and their classes."""
        self.classes_, self._codes_ = read_labels(y, self._keep_rows(X).n_rows)
        return self

    def predict(self, X: Any) -> np.ndarray:
        """The class with the most votes."""
        rows, weights = self._voters(X)
        step = max(1, 2**20 // len(self.classes_))
        blocks = [slice(start, start + step) for start in range(0, len(rows), step)]
        winners = [self._vote(rows[b], None if weights is None else weights[b])[1] for b in blocks]
        return self.classes_[np.concatenate(winners)]

    def predict_proba(self, X: Any) -> np.ndarray:
        """Each class's share of the vote. The winner of a tie is ahead by the last bit."""
        votes, winners = self._vote(*self._voters(X))
        shares = votes / votes.sum(axis=1, keepdims=True)
        tied = np.flatnonzero(shares.argmax(axis=1) != winners)
        shares[tied, winners[tied]] = np.nextafter(shares[tied, winners[tied]], 1)
        return shares

    def _vote(self, rows: np.ndarray, weights: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
        n_classes, queries = len(self.classes_), np.arange(len(rows))
        codes = self._codes_[rows]
        cells = codes + n_classes * queries[:, None]
        flat_weights = None if weights is None else weights.ravel()
        votes = np.bincount(cells.ravel(), flat_weights, len(rows) * n_classes)
        return votes.reshape(-1, n_classes), codes[queries, votes[cells].argmax(axis=1)]

    def _check_fitted_state(self) -> None:
        super()._check_fitted_state()
        codes = self._codes_
        if codes.shape != (self.n_samples_fit_,) or codes.dtype.kind != "i":
            raise ValueError("the rows and their classes disagree")
        if codes.min() < 0 or codes.max() >= len(self.classes_):
            raise ValueError("a row has no class")


class KNeighborsRegressor(RegressorMixin, _KNeighbors):
    """The mean target of the nearest training rows. `y` may have several columns.

    The parameters are those of `KNeighborsClassifier`.

    Examples
    --------
    >>> import classica as cl
    >>> cl.KNeighborsRegressor(2).fit([[0], [3], [9]], [1, 2, 7]).predict_one([2])
    1.5
    """

    @fitting
    def fit(self, X: Any, y: Any) -> Self:
        """Keep the rows and their targets."""
        self._targets_ = read_response(y, self._keep_rows(X).n_rows, multi_output=True).copy()
        return self

    def predict(self, X: Any) -> np.ndarray:
        """The weighted mean of the neighbours' targets."""
        rows, weights = self._voters(X)
        if weights is None:
            return self._targets_[rows].sum(axis=1) / rows.shape[1]
        shares = weights / weights.sum(axis=1, keepdims=True)
        return np.einsum("ij,ij...->i...", shares, self._targets_[rows])

    def _check_fitted_state(self) -> None:
        super()._check_fitted_state()
        if len(self._targets_) != self.n_samples_fit_:
            raise ValueError("the rows and their targets disagree")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags
