"""How much a model's score relies on each column."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.base import is_classifier

from classica.data.table import Table
from classica.data.targets import read_labels, read_response, read_weights
from classica.errors import listing
from classica.explain.features import sample_rows, with_columns
from classica.explain.outputs import read_likelihood, read_rows
from classica.linear.cross_validation import SCORING
from classica.linear.inference.summary import _Table
from classica.linear.solvers.likelihood import GAUSSIAN
from classica.neural.rows import shuffled
from classica.rules import COMMON_RULES, fraction, integer
from classica.runtime.seeds import RandomState, seed_from

_CALLER = "explain.permutation_importance"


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
        By default, the accuracy, R², or for a GLM or GAM the share of the deviance explained.
    max_samples : the number of rows to use, or their share
    inputs : `offset`, `exposure` or `trials`, for a model that was fitted with it as an array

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
    predictor, table = read_rows(model, X, _CALLER, inputs)
    y, weights = _targets(
        model, X, y, read_weights(sample_weight, table.n_rows), table.n_rows, inputs
    )
    seed = seed_from(random_state)
    present = np.arange(table.n_rows) if weights is None else np.flatnonzero(weights)
    count = max_samples if isinstance(max_samples, Integral) else max(2, max_samples * len(present))
    rows = present[sample_rows(len(present), int(count), seed)]
    if len(rows) < table.n_rows:
        table, y, weights = table.take(rows), y[rows], None if weights is None else weights[rows]
    name, score = _scorer(predictor, scoring, y, weights)
    baseline, random = score(table), np.random.default_rng([seed, 1])
    falls = np.empty((table.schema.n_columns, n_repeats))
    for repeat in range(n_repeats):
        donors = shuffled(random, table.n_rows, weights)  # a heavy row gives its value more often
        for j in range(table.schema.n_columns):
            falls[j, repeat] = baseline - score(with_columns(table, {j: table.column(j)[donors]}))
    return Importances(falls, table.schema.names, name, baseline)


def _targets(
    model: Any, X: Any, y: Any, weights: np.ndarray | None, n_rows: int, inputs: dict[str, Any]
) -> tuple[np.ndarray, np.ndarray | None]:
    """y as the model predicts it, and the weights, which hold any binomial trials."""
    if hasattr(model, "inputs_") and not is_classifier(model):
        rows = read_likelihood(model, X, y, weights, _CALLER, inputs)
        return rows.y, rows.weights
    y = model._response(X, y) if hasattr(model, "formula") else y
    if not is_classifier(model):
        return read_response(y, n_rows, multi_output=True), weights
    classes, codes = read_labels(y, n_rows)
    if not set(classes.tolist()) & set(model.classes_.tolist()):
        raise ValueError(f"y has none of the model's classes, {listing(model.classes_.tolist())}.")
    return classes[codes], weights


def _scorer(
    model: Any, scoring: Any, y: np.ndarray, weights: np.ndarray | None
) -> tuple[str, Callable[[Table], float]]:
    if scoring is not None:
        from sklearn.metrics import get_scorer

        scorer, options = get_scorer(scoring), {} if weights is None else {"sample_weight": weights}
        name = scoring if isinstance(scoring, str) else "score"
        return name, lambda table: float(scorer(model, table, y, **options))
    if is_classifier(model):
        return "accuracy", lambda table: float(np.average(model.predict(table) == y, 0, weights))
    is_squared = not hasattr(model, "inputs_") or model.family_ == "gaussian"
    family = GAUSSIAN if is_squared else replace(model.evidence_.family, link="identity")

    def deviances(predicted: np.ndarray) -> np.ndarray:
        if predicted.size != y.size:
            raise ValueError("y and the model differ in their number of targets.")
        by_row = family.at(y.ravel(), predicted.ravel()).deviance.reshape(len(y), -1)
        return np.average(by_row, 0, weights)

    if not np.ptp(y, axis=0).all():
        raise ValueError('y is constant, so it has no R². Pass scoring="neg_mean_squared_error".')
    null = deviances(np.broadcast_to(np.average(y, 0, weights), y.shape))
    name = "R²" if is_squared else "deviance explained"
    return name, lambda table: float(1 - np.mean(deviances(model.predict(table)) / null))
