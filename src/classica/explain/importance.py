"""How much a model's score relies on each column."""

from collections.abc import Callable
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.base import is_classifier

from classica.data.table import Table
from classica.data.targets import read_labels, read_response, read_weights
from classica.errors import listing
from classica.explain.features import sample_rows, with_columns
from classica.explain.outputs import read_rows
from classica.linear.cross_validation import SCORING
from classica.linear.inference.summary import _Table
from classica.neural.rows import shuffled
from classica.rules import COMMON_RULES, fraction, integer
from classica.runtime.seeds import RandomState, seed_from


@dataclass(repr=False, eq=False)
class Importances(_Table):
    """The fall in the score, as columns x repeats. It prints the largest first."""

    importances: np.ndarray
    feature_names: list[str]
    scoring: str
    baseline: float  # the score with nothing shuffled

    @property
    def importances_mean(self) -> np.ndarray:
        return self.importances.mean(axis=1)

    @property
    def importances_std(self) -> np.ndarray:
        return self.importances.std(axis=1)

    def __getitem__(self, name: str) -> Any:
        return getattr(self, name)

    @property
    def terms(self) -> list[str]:  # type: ignore[override]
        return [self.feature_names[j] for j in np.argsort(-self.importances_mean, kind="stable")]

    def _columns(self) -> dict[str, tuple[str, np.ndarray]]:
        order = np.argsort(-self.importances_mean, kind="stable")
        return {
            "mean": (f"Fall in {self.scoring}", self.importances_mean[order]),
            "std": ("Sd", self.importances_std[order]),
        }


def permutation_importance(
    model: Any,
    X: Any,
    y: Any = None,
    *,
    scoring: Any = None,
    n_repeats: int = 5,
    sample_weight: Any = None,
    max_samples: float = 1.0,
    random_state: RandomState = None,
    **inputs: Any,
) -> Importances:
    """How far the score falls when each column is shuffled. Use rows that the fit did not see.

    Parameters
    ----------
    y : the targets; None takes them from the left side of the model's formula
    scoring : the name of a scikit-learn score, or a scorer
        By default, the accuracy or R².
    max_samples : the number of rows to use, or their share
    inputs : `offset` or `exposure`, for a model that was fitted with it as an array

    Examples
    --------
    >>> import classica as cl
    >>> X = np.random.default_rng(0).random((200, 2))
    >>> model = cl.DecisionTreeClassifier().fit(X, X[:, 1] > 0.5)
    >>> found = cl.explain.permutation_importance(model, X, X[:, 1] > 0.5, random_state=0)
    >>> found.importances_mean.round(1)
    array([0. , 0.5])
    """
    SCORING.check("scoring", scoring)
    integer(1).check("n_repeats", n_repeats)
    (integer(2) | fraction()).check("max_samples", max_samples)
    COMMON_RULES["random_state"].check("random_state", random_state)
    model, table = read_rows(model, X, "explain.permutation_importance", inputs)
    y = model._response(X, y) if hasattr(model, "formula") else y
    if is_classifier(model):
        classes, codes = read_labels(y, table.n_rows)
        y = classes[codes]
    else:
        y = read_response(y, table.n_rows, multi_output=True)
    weights, seed = read_weights(sample_weight, table.n_rows), seed_from(random_state)

    present = np.arange(table.n_rows) if weights is None else np.flatnonzero(weights)
    count = max_samples if isinstance(max_samples, Integral) else max(2, max_samples * len(present))
    rows = present[sample_rows(len(present), int(count), seed)]
    if len(rows) < table.n_rows:
        table, y, weights = table.take(rows), y[rows], None if weights is None else weights[rows]
    name, score = _scorer(model, scoring, y, weights)
    baseline, random = score(table), np.random.default_rng([seed, 1])
    falls = np.empty((table.schema.n_columns, n_repeats))
    for repeat in range(n_repeats):
        donors = shuffled(random, table.n_rows, weights)  # a heavy row gives its value more often
        for j in range(table.schema.n_columns):
            falls[j, repeat] = baseline - score(with_columns(table, {j: table.column(j)[donors]}))
    return Importances(falls, table.schema.names, name, baseline)


def _scorer(
    model: Any, scoring: Any, y: np.ndarray, weights: np.ndarray | None
) -> tuple[str, Callable[[Table], float]]:
    if scoring is not None:
        from sklearn.metrics import get_scorer

        scorer, options = get_scorer(scoring), {} if weights is None else {"sample_weight": weights}
        name = scoring if isinstance(scoring, str) else "score"
        return name, lambda table: float(scorer(model, table, y, **options))
    if is_classifier(model):
        if not np.isin(np.unique(y), model.classes_).any():
            raise ValueError(
                f"y has none of the model's classes, {listing(model.classes_.tolist())}."
            )
        return "accuracy", lambda table: float(
            np.average(model.predict(table) == y, weights=weights)
        )
    targets = y.reshape(len(y), -1)

    def mean_squares(predicted: np.ndarray) -> np.ndarray:
        return np.average((targets - predicted.reshape(-1, targets.shape[1])) ** 2, 0, weights)

    variances = mean_squares(np.average(targets, 0, weights))
    if not variances.all():
        raise ValueError('y is constant, so it has no R². Pass scoring="neg_mean_squared_error".')
    return "R²", lambda table: float(1 - np.mean(mean_squares(model.predict(table)) / variances))
