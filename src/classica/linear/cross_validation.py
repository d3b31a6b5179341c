"""Folds and scores for the models that choose their own penalty."""

from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.metrics import get_scorer
from sklearn.model_selection import check_cv

from classica.linear.classifier import probabilities, winners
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


def split(
    cv: Any, y: np.ndarray, weights: np.ndarray | None, groups: Any, stratified: bool = False
) -> list[tuple[np.ndarray, np.ndarray]]:
    """The training and test rows of each fold, without those of zero weight."""
    positions = np.arange(len(y))
    splitter = check_cv(cv, y, classifier=stratified)
    folds = [
        (positions[train], positions[test])
        for train, test in splitter.split(positions[:, None], y, groups)
    ]
    if weights is not None:
        folds = [(train[weights[train] > 0], test[weights[test] > 0]) for train, test in folds]
    if not (usable := [(train, test) for train, test in folds if len(train) and len(test)]):
        raise ValueError("No fold has weight in both its training and its test rows. Change cv.")
    return usable


def weights_of(rows: np.ndarray, weights: np.ndarray | None, n_rows: int) -> np.ndarray:
    """Weights that are zero outside these rows. A pass skips runs of such rows."""
    counts = np.bincount(rows, minlength=n_rows).astype(np.float64)
    return counts if weights is None else counts * weights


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
