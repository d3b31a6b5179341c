"""What the models with one weight a column share."""

from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import ClassifierMixin, RegressorMixin

from classica.data.scaling import Scaler
from classica.model import Predictor


def solver_rows(matrix: Any, scaler: Scaler | None, has_intercept: bool) -> tuple[Any, Scaler]:
    """The rows that a solver works on, and the map that gave them.

    Only an intercept can absorb a shift, so without one the columns are just scaled. Sparse rows
    are never shifted: the solvers centre them without forming the result.
    """
    origin = np.zeros(matrix.shape[1])
    if scaler is None:
        return matrix, Scaler(origin, origin + 1)
    if sparse.issparse(matrix) or not has_intercept:
        scaler = Scaler(origin, scaler.scale)
    return scaler.apply(matrix), scaler


def to_raw(coefs: np.ndarray, mapping: Scaler) -> np.ndarray:
    """The same models, one a row with the intercept last, for the columns before `mapping`."""
    weights = coefs[:, :-1] / mapping.scale
    return np.column_stack([weights, coefs[:, -1] - np.einsum("mj,j->m", weights, mapping.mean)])


def to_mapped(coefs: np.ndarray, mapping: Scaler) -> np.ndarray:
    """The inverse of `to_raw`."""
    shift = np.einsum("mj,j->m", coefs[:, :-1], mapping.mean)
    return np.column_stack([coefs[:, :-1] * mapping.scale, coefs[:, -1] + shift])


class _LinearModel(Predictor):
    coef_: np.ndarray
    intercept_: np.ndarray

    def _set_coefs(self, coefs: np.ndarray) -> None:
        self.coef_ = (coefs[:, :-1] if hasattr(self, "classes_") else coefs[0, :-1]).copy()
        self.intercept_ = coefs[:, -1].copy()

    def _scores(self, X: Any) -> np.ndarray:
        matrix = self._read_table(X).matrix()
        coefs = self.coef_[0] if self.coef_.shape[:-1] == (1,) else self.coef_.T
        return np.asarray(matrix @ coefs + self.intercept_)

    def _check_fitted_state(self) -> None:
        shape: tuple[int, ...] = (len(self.schema_.encoded_sources()),)
        if hasattr(self, "classes_"):
            shape = (count_models(len(self.classes_)), *shape)
        if self.coef_.shape != shape or self.intercept_.shape != (shape[:-1] or (1,)):
            raise ValueError("the coefficients and the columns disagree")


def count_models(n_classes: int) -> int:
    """One for a regression or two classes, else one for each class against the rest."""
    return n_classes if n_classes > 2 else 1


class _LinearClassifier(ClassifierMixin, _LinearModel):
    classes_: np.ndarray

    def decision_function(self, X: Any) -> np.ndarray:
        """Each class's score against the rest; for two classes, only the second's."""
        return self._scores(X)

    def predict(self, X: Any) -> np.ndarray:
        """The class with the highest score."""
        scores = self._scores(X)
        return self.classes_.take(scores > 0 if scores.ndim == 1 else scores.argmax(axis=1))


class _LinearRegressor(RegressorMixin, _LinearModel):
    def predict(self, X: Any) -> np.ndarray:
        """The predicted targets."""
        return self._scores(X)
