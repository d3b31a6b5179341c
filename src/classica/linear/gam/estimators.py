"""Generalised additive models, for a mean and for classes."""

from typing import Any, Self

import numpy as np
from scipy import special
from sklearn.base import ClassifierMixin, clone

from classica.data.table import Table
from classica.data.targets import read_labels
from classica.linear.classifier import (
    THRESHOLD,
    check_threshold,
    positions_among,
    probabilities,
    winners,
)
from classica.linear.gam.base import ADDITIVE_RULES, _AdditiveModel
from classica.linear.glm.families import FAMILY_RULES, choose_family
from classica.linear.glm.inference import _MeanModel
from classica.linear.glm.inputs import Observed
from classica.linear.solvers.likelihood import BINOMIAL
from classica.model import fitting


class GAM(_MeanModel, _AdditiveModel):
    """A generalised additive model: a sum of smooth curves, each as smooth as the data suggest.

    Without a formula, each numeric column has a curve (a line, if it has under five values), and
    each categorical one an effect for each level.

    Parameters
    ----------
    family, link, offset, exposure, power, theta, max_iter, tol
        As in `GLM`.
    formula : str, optional
        Such as "s(age) + s(day, cyclic=True) + te(lat, lon) + s(x, by=group) + re(shop) + region".
    k : int
        The number of knots of each curve that does not set its own, as in "s(age, k=20)".
    method : "reml" or "gcv"
        The criterion that chooses each term's smoothness.

    Attributes
    ----------
    edf_ : dict
        The effective degrees of freedom of each smooth term.
    term_columns_ : dict
        The columns that each term reads, in the order of `predict_terms`.
    coef_, intercept_, coef_names_, n_iter_, log_likelihood_, theta_, separated_
        As in `GLM`.

    Examples
    --------
    >>> x = np.linspace(0, 6, 200)
    >>> model = GAM().fit(x[:, None], np.sin(x))
    >>> model.predict([[1.5], [4.7]]).round(1)
    array([ 1., -1.])
    """

    _rules = {**ADDITIVE_RULES, **FAMILY_RULES}

    def __init__(
        self,
        family: str = "gaussian",
        link: str | None = None,
        *,
        formula: str | None = None,
        k: int = 10,
        method: str = "reml",
        fit_intercept: bool = True,
        offset: str | None = None,
        exposure: str | None = None,
        power: float | None = None,
        theta: float | None = None,
        max_iter: int | None = None,
        tol: float | None = None,
        categorical_features: Any = None,
        n_jobs: int | None = None,
        verbose: bool | int = False,
    ) -> None:
        self.family = family
        self.link = link
        self.formula = formula
        self.k = k
        self.method = method
        self.fit_intercept = fit_intercept
        self.offset = offset
        self.exposure = exposure
        self.power = power
        self.theta = theta
        self.max_iter = max_iter
        self.tol = tol
        self.categorical_features = categorical_features
        self.n_jobs = n_jobs
        self.verbose = verbose

    @fitting
    def fit(
        self,
        X: Any,
        y: Any = None,
        sample_weight: Any = None,
        *,
        offset: Any = None,
        exposure: Any = None,
        trials: Any = None,
    ) -> Self:
        """Fit. The arguments are those of `GLM.fit`."""
        family = choose_family(self.family, self.link, self.power, self.theta)
        self.family_ = self.family
        given = Observed(y, offset, exposure, trials)
        self._fit(X, *self._learn_observed(X, given, sample_weight), family)
        return self


class GAMClassifier(ClassifierMixin, _AdditiveModel):
    """An additive logistic model. Of three or more classes, it fits each against the rest.

    Parameters
    ----------
    formula, k, method, max_iter, tol
        As in `GAM`.
    threshold : float
        Of two classes, `predict` gives the second where its probability is above this.

    Attributes
    ----------
    classes_, and those of `GAM`
        Terms and curves are on the scale of the log odds of the second class.
    estimators_ : list of GAMClassifier
        Only with three or more classes: the model of each, which has its summary and curves.

    Examples
    --------
    >>> x = np.linspace(-3, 3, 300)
    >>> y = np.where(np.abs(x) + np.sin(40 * x) > 1.5, "edge", "middle")
    >>> GAMClassifier().fit(x[:, None], y).predict([[-3], [0], [3]]).tolist()
    ['edge', 'middle', 'edge']
    """

    _rules = {**ADDITIVE_RULES, "threshold": THRESHOLD}

    classes_: np.ndarray
    estimators_: list["GAMClassifier"]

    def __init__(
        self,
        *,
        formula: str | None = None,
        k: int = 10,
        method: str = "reml",
        fit_intercept: bool = True,
        threshold: float = 0.5,
        max_iter: int | None = None,
        tol: float | None = None,
        categorical_features: Any = None,
        n_jobs: int | None = None,
        verbose: bool | int = False,
    ) -> None:
        self.formula = formula
        self.k = k
        self.method = method
        self.fit_intercept = fit_intercept
        self.threshold = threshold
        self.max_iter = max_iter
        self.tol = tol
        self.categorical_features = categorical_features
        self.n_jobs = n_jobs
        self.verbose = verbose

    @fitting
    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Fit. With a formula that has a left side, y may be left out."""
        self.family_ = "binomial"
        table, given, target = self._learn_observed(X, Observed(y), sample_weight)
        classes, codes = read_labels(given.y, table.n_rows)
        present = self._learn_classes(classes, np.bincount(codes, table.weights))
        if len(present) == 2:
            self._fit(X, table, Observed(classes[codes]), target, BINOMIAL)
            return self
        self.estimators_ = [self._one_against_rest(X, table, codes == k, target) for k in present]
        self.n_iter_ = max(model.n_iter_ for model in self.estimators_)
        return self

    def decision_function(self, X: Any) -> np.ndarray:
        """The log odds of the second class; with more classes, of each against the rest."""
        table = self._read_table(X, check=False)
        if len(self.classes_) == 2:
            return self.predict_link(table)
        return np.column_stack([model.predict_link(table) for model in self.estimators_])

    def predict_proba(self, X: Any) -> np.ndarray:
        """Each row's probability of each of `classes_`."""
        eta = self.decision_function(X)
        return probabilities(eta if eta.ndim == 1 else special.log_expit(eta))

    def predict(self, X: Any) -> np.ndarray:
        """The most probable class; of two, the second where its probability is over `threshold`."""
        eta = self.decision_function(X)
        check_threshold(self.threshold, self.classes_)
        return self.classes_[winners(eta, self.threshold)]

    def _learn_classes(self, classes: np.ndarray, totals: np.ndarray) -> np.ndarray:
        """Set `classes_`, to those that have weight. Returns their positions."""
        present = np.flatnonzero(totals)
        self.classes_ = classes[present]
        if len(present) < 2:
            raise ValueError(
                f"y has only one class, {self.classes_.tolist()[0]!r}. A classifier needs "
                "two or more."
            )
        check_threshold(self.threshold, self.classes_)
        return present

    def _one_against_rest(
        self, X: Any, table: Table, y: np.ndarray, target: str
    ) -> "GAMClassifier":
        model = self._for_one_class()
        model._fit(X, table, Observed(y), target, BINOMIAL)
        return model

    def _for_one_class(self) -> "GAMClassifier":
        model = clone(self)
        vars(model).update(vars(self))
        model.classes_ = np.array([False, True])
        return model

    def _read_y(self, y: Any, table: Table) -> np.ndarray:
        return positions_among(self.classes_, y, table).astype(np.float64)

    def _subject(self) -> str:
        return f"{self.evidence_.target} = {self.classes_.tolist()[1]!r}"

    def _notes(self) -> list[str]:
        reference, modelled = self.classes_.tolist()
        return [f"Estimates are log odds of {modelled!r} against {reference!r}.", *super()._notes()]

    def _require_one_target(self) -> None:
        self._require_fitted()
        if len(self.classes_) > 2:
            raise SeveralModelsError(
                "With three or more classes there is a model for each. Ask one of estimators_."
            )

    def _check_fitted_state(self) -> None:
        if len(self.classes_) == 2:
            return super()._check_fitted_state()
        is_binary = [type(m) is GAMClassifier and len(m.classes_) == 2 for m in self.estimators_]
        if len(is_binary) != len(self.classes_) or not all(is_binary):
            raise ValueError("the models and the classes disagree")
        return None


class SeveralModelsError(ValueError, AttributeError):
    """Also an AttributeError, so that `hasattr` is false for what only one class's model has."""
