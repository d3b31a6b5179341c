"""Folds and scores for the models that choose their own penalty."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.metrics import get_scorer
from sklearn.model_selection import check_cv
from sklearn.utils.metadata_routing import get_routing_for_object

from classica.linear.classifier import probabilities, winners
from classica.linear.solvers.likelihood import Likelihood
from classica.rules import NONE, TEXT, Rule, integer

FOLDS = (
    NONE
    | integer(2)
    | Rule(
        "a splitter or a sequence of (train, test) pairs",
        lambda v: not isinstance(v, str) and (hasattr(v, "split") or hasattr(v, "__iter__")),
    )
)
L1_RATIOS = Rule(
    "a sequence of numbers in [0, 1]", lambda v: penalty_grid("[").accepts(v) and max(v) <= 1
)
SCORING = NONE | TEXT | Rule("a scorer", callable)

# From the linear predictor, y and the weights of some rows; higher is better.
Scorer = Callable[[np.ndarray, np.ndarray, np.ndarray | None], float]


def penalty_grid(lowest: str) -> Rule:
    def accepts(value: Any) -> bool:
        grid = np.asarray(value)
        if grid.dtype.kind not in "iuf" or grid.ndim != 1 or not grid.size:
            return False
        return bool(np.isfinite(grid).all() and (grid > 0 if lowest == "(" else grid >= 0).all())

    return Rule(f"a sequence of numbers in {lowest}0, inf)", accepts)


class _CrossValidated(BaseEstimator):
    cv: Any

    def get_metadata_routing(self) -> Any:
        """Unless `set_fit_request` says otherwise, `groups` is requested if `cv` needs it."""
        request = get_routing_for_object(super().get_metadata_routing())
        if request.fit.requests["groups"] is None:
            is_needed = get_routing_for_object(self.cv).consumes("split", ["groups"])
            request.fit.add_request(param="groups", alias=bool(is_needed))
        return request


class Folds:
    """The training and test rows of each fold, without those of zero weight, one fold at a time."""

    def __init__(
        self,
        cv: Any,
        y: np.ndarray,
        weights: np.ndarray | None,
        groups: Any,
        stratify: bool = False,
    ) -> None:
        self.splitter, self.weights = check_cv(cv, y, classifier=stratify), weights
        self.arguments = (np.broadcast_to(0, (len(y), 1)), y, groups)

    def __len__(self) -> int:
        return int(self.splitter.get_n_splits(*self.arguments))

    def __iter__(self) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        any_usable = False
        for fold in self.splitter.split(*self.arguments):
            train, test = map(self._present, fold)
            if len(train) and len(test):
                any_usable = True
                yield train, test
        if not any_usable:
            raise ValueError(
                "No fold has weight in both its training and its test rows. Change cv."
            )

    def _present(self, rows: Any) -> np.ndarray:
        rows = np.asarray(rows)
        if rows.dtype.kind not in "iu" or rows.min(initial=0) < 0:
            rows = np.arange(len(self.arguments[1]))[rows] if len(rows) else np.arange(0)
        return rows if self.weights is None else rows[self.weights[rows] > 0]


def only(rows: Likelihood, positions: np.ndarray) -> Likelihood:
    """With no weight outside these rows. Nothing is copied, and a pass skips runs of such rows."""
    weights = np.zeros(rows.design.n_rows)
    np.add.at(weights, positions, 1.0)
    if rows.weights is not None:
        weights *= rows.weights
    return replace(rows, weights=weights)


class _Regressor(RegressorMixin, BaseEstimator):
    """Lets a scorer see predictions that are already made: they are its X."""

    def predict(self, eta: np.ndarray) -> np.ndarray:
        return eta


class _Classifier(ClassifierMixin, BaseEstimator):
    def __init__(self, classes: np.ndarray, threshold: float) -> None:
        self.classes = self.classes_ = classes
        self.threshold = threshold

    def decision_function(self, eta: np.ndarray) -> np.ndarray:
        return eta

    def predict_proba(self, eta: np.ndarray) -> np.ndarray:
        return probabilities(eta)

    def predict(self, eta: np.ndarray) -> np.ndarray:
        return self.classes_[winners(eta, self.threshold)]


def scorer_for(scoring: Any, classes: np.ndarray | None = None, threshold: float = 0.5) -> Scorer:
    scorer = get_scorer(scoring)
    model = _Regressor() if classes is None else _Classifier(classes, threshold)

    def score(eta: np.ndarray, y: np.ndarray, weights: np.ndarray | None) -> float:
        labels = y if classes is None else classes[y.astype(np.intp)]
        return scorer(model, eta, labels, **({} if weights is None else {"sample_weight": weights}))

    return score
