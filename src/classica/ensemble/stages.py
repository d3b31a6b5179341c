"""Predictions from trees that were added round by round."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy.special import log_expit, log_softmax
from sklearn.base import ClassifierMixin

from classica._core.boosting import probabilities
from classica.data.table import Table
from classica.ensemble.members import _Members
from classica.model import Row
from classica.tree.base import _TreeModel


class _Staged(_Members, _TreeModel):
    """A model whose scores are the sum of its rounds."""

    @property
    def _trees_per_round(self) -> int:
        return len(self._start) // self.trees_[0].width

    def _staged_sums(self, table: Table) -> Iterator[np.ndarray]:
        step, sums = self._trees_per_round, self._start
        for first in range(0, len(self.trees_), step):
            trees = self._compile(self.trees_[first : first + step], np.zeros_like(self._start))
            sums = sums + trees.sums(self._context(), table.data)
            yield sums


class _StagedClassifier(ClassifierMixin, _Staged):
    """It has one score for two classes, and otherwise one for each."""

    classes_: np.ndarray

    @property
    def n_classes_(self) -> int:
        return len(self.classes_)

    def decision_function(self, X: Any) -> np.ndarray:
        """For two classes the log-odds of the second; otherwise rows by classes."""
        return _squeezed(self._sums(X))

    def predict_proba(self, X: Any) -> np.ndarray:
        """Rows by classes, in the order of `classes_`."""
        return self._probabilities(self._sums(X))

    def predict_log_proba(self, X: Any) -> np.ndarray:
        logits = self._logits(self._sums(X))
        return log_expit(logits * [-1, 1]) if self.n_classes_ == 2 else log_softmax(logits, axis=1)

    def predict(self, X: Any) -> np.ndarray:
        """The most probable class of each row."""
        return self._winners(self._sums(X))

    def predict_one(self, row: Row) -> Any:
        """The class of one row: a dict by column name, or a sequence in the order of the fit."""
        sums = self._row_sums(row)
        return self.classes_.item(int(sums[0] > 0) if len(sums) == 1 else sums.index(max(sums)))

    def staged_decision_function(self, X: Any) -> Iterator[np.ndarray]:
        """`decision_function` after each round."""
        return map(_squeezed, self._staged_sums(self._read_table(X)))

    def staged_predict_proba(self, X: Any) -> Iterator[np.ndarray]:
        """`predict_proba` after each round."""
        return map(self._probabilities, self._staged_sums(self._read_table(X)))

    def staged_predict(self, X: Any) -> Iterator[np.ndarray]:
        """`predict` after each round."""
        return map(self._winners, self._staged_sums(self._read_table(X)))

    def _logits(self, sums: np.ndarray) -> np.ndarray:
        return sums

    def _probabilities(self, sums: np.ndarray) -> np.ndarray:
        return probabilities(self._context(), self._logits(sums))

    def _winners(self, sums: np.ndarray) -> np.ndarray:
        return self.classes_.take(sums[:, 0] > 0 if sums.shape[1] == 1 else sums.argmax(axis=1))

    def _check_fitted_state(self) -> None:
        super()._check_fitted_state()
        if self.classes_.shape != (max(2, len(self._start)),):
            raise ValueError("the classes and the trees disagree")


def _squeezed(sums: np.ndarray) -> np.ndarray:
    return sums[:, 0] if sums.shape[1] == 1 else sums


def require_two_classes(classes: np.ndarray, codes: np.ndarray, weights: np.ndarray | None) -> None:
    present = codes if weights is None else codes[weights > 0]
    if present.min() == present.max():
        raise ValueError(
            f"y has only one class with any weight, {classes.item(present[0])!r}. Boosting needs "
            "rows of two classes or more."
        )
