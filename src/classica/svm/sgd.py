"""Linear models trained by stochastic gradient descent."""

from typing import Any, Self

import numpy as np
from scipy.special import expit, log_expit, softmax
from sklearn.utils.metaestimators import available_if

from classica.data.targets import apply_class_weight, read_labels, read_response
from classica.errors import listing
from classica.model import fitting
from classica.rules import ParameterError, one_of
from classica.runtime.seeds import RandomState
from classica.svm.inputs import read_classes
from classica.svm.linear_base import _LinearClassifier, _LinearRegressor
from classica.svm.sgd_base import _SGD, LOSSES, REGRESSION_LOSSES, SGD_RULES

__all__ = ["SGDClassifier", "SGDRegressor"]


def _has_probabilities(model: "SGDClassifier") -> bool:
    if model.loss not in ("log_loss", "modified_huber"):
        raise AttributeError("Probabilities need loss='log_loss' or 'modified_huber'.")
    return True


class SGDClassifier(_LinearClassifier, _SGD):
    """A linear classifier trained one row at a time, one class against the rest.

    It minimises the mean loss plus `alpha` times the penalty.

    Parameters
    ----------
    loss : "hinge", "log_loss", "squared_hinge", "modified_huber", "perceptron", or one of
        `SGDRegressor`'s.
    penalty : "l2", "l1", "elasticnet" with the share `l1_ratio` of L1, or None.
    max_iter : The most epochs.
    tol : Stop after `n_iter_no_change` epochs that gain less than this; None runs every epoch.
    learning_rate : "auto" adapts to each column's scale and cannot overshoot. "constant",
        "optimal", "invscaling" (with `power_t`) and "adaptive" are scikit-learn's.
    eta0 : The first step: 0.01 by default, or set by `alpha` for "optimal". For "auto", a factor on
        the step that it chooses.
    early_stopping : Whether to judge the gain by the loss on `validation_fraction` of the rows.
    average : Whether to return the mean of the iterates, or the step to start that mean at.
    standardize : Whether to train on standardised columns. `coef_` is always for the columns as
        given.

    Examples
    --------
    >>> import classica as cl
    >>> model = cl.SGDClassifier(random_state=0).fit([[150], [160], [180], [190]], list("sstt"))
    >>> model.predict_one([185])
    't'
    """

    _rules = {**SGD_RULES, "loss": one_of(*LOSSES)}

    def __init__(
        self,
        loss: str = "hinge",
        *,
        penalty: str | None = "l2",
        alpha: float = 1e-4,
        l1_ratio: float | None = 0.15,
        fit_intercept: bool = True,
        max_iter: int = 1000,
        tol: float | None = 1e-3,
        shuffle: bool = True,
        epsilon: float = 0.1,
        learning_rate: str = "auto",
        eta0: float | None = None,
        power_t: float = 0.5,
        early_stopping: bool = False,
        validation_fraction: float = 0.1,
        n_iter_no_change: int = 5,
        class_weight: Any = None,
        warm_start: bool = False,
        average: bool | int = False,
        standardize: bool = False,
        categorical_features: Any = None,
        n_jobs: int | None = None,
        random_state: RandomState = None,
        verbose: bool | int = False,
    ) -> None:
        self.loss = loss
        self.penalty = penalty
        self.alpha = alpha
        self.l1_ratio = l1_ratio
        self.fit_intercept = fit_intercept
        self.max_iter = max_iter
        self.tol = tol
        self.shuffle = shuffle
        self.epsilon = epsilon
        self.learning_rate = learning_rate
        self.eta0 = eta0
        self.power_t = power_t
        self.early_stopping = early_stopping
        self.validation_fraction = validation_fraction
        self.n_iter_no_change = n_iter_no_change
        self.class_weight = class_weight
        self.warm_start = warm_start
        self.average = average
        self.standardize = standardize
        self.categorical_features = categorical_features
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    @fitting
    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        coef_init: Any = None,
        intercept_init: Any = None,
    ) -> Self:
        """Fit to rows and their classes, from `coef_init` and `intercept_init` if given."""
        table = self._read_batch(X, sample_weight)
        classes, codes, weights = read_classes(table, y, self.class_weight)
        self._set_classes(classes)
        self._start_from(coef_init, intercept_init, len(classes))
        self._train(table, codes, len(classes), weights, partial=False)
        return self

    @fitting
    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """Run one epoch on these rows. The first call must list every class in `classes`."""
        if self.class_weight == "balanced":
            raise ParameterError(
                "partial_fit cannot know the classes' shares, so class_weight='balanced' is not "
                "supported. Pass a dict of weights."
            )
        if classes is not None:
            self._set_classes(read_labels(classes, len(classes))[0])
        if len(getattr(self, "classes_", ())) < 2:
            raise ValueError(
                "classes must be passed on the first call to partial_fit, with more than one class."
            )
        table = self._read_batch(X, sample_weight)
        present, codes = read_labels(y, table.n_rows)
        position_of = {label: code for code, label in enumerate(self.classes_.tolist())}
        if unknown := [label for label in present.tolist() if label not in position_of]:
            raise ValueError(f"y has {listing(unknown)}, which the first call's classes lack.")
        codes = np.array([position_of[label] for label in present.tolist()], np.int32)[codes]
        weights = apply_class_weight(self.class_weight, self.classes_, codes, table.weights)
        self._train(table, codes, len(self.classes_), weights, partial=True)
        return self

    @available_if(_has_probabilities)
    def predict_proba(self, X: Any) -> np.ndarray:
        """Each class's probability against the rest, scaled to sum to one."""
        scores = self._scores(X)
        if scores.ndim == 1:
            scores = np.column_stack([-scores, scores])
        if self.loss == "log_loss":
            return expit(scores) if scores.shape[1] == 2 else softmax(log_expit(scores), axis=1)
        shares = np.clip(scores, -1, 1) + 1
        shares[~shares.any(axis=1)] = 1
        return shares / shares.sum(axis=1, keepdims=True)

    @available_if(_has_probabilities)
    def predict_log_proba(self, X: Any) -> np.ndarray:
        """The logarithm of `predict_proba`."""
        with np.errstate(divide="ignore"):
            return np.log(self.predict_proba(X))

    def _set_classes(self, classes: np.ndarray) -> None:
        if hasattr(self, "classes_") and self.classes_.tolist() != classes.tolist():
            raise ValueError(
                f"The classes are {listing(classes.tolist())}, but this model was started on "
                f"{listing(self.classes_.tolist())}. Fit a new model."
            )
        self.classes_ = classes


class SGDRegressor(_LinearRegressor, _SGD):
    """A linear regression trained one row at a time.

    Parameters
    ----------
    loss : "squared_error", "huber", "epsilon_insensitive" or "squared_epsilon_insensitive".
    epsilon : Where the Huber loss turns linear, or the size of error that costs nothing.
    tol : As a share of the loss of an error of one standard deviation of y.

    The others are those of `SGDClassifier`.

    Examples
    --------
    >>> import classica as cl
    >>> heights = [[height] for height in range(150, 200)]
    >>> model = cl.SGDRegressor(random_state=0).fit(heights, [0.9 * h - 85 for [h] in heights])
    >>> model.coef_.round(2)
    array([0.9])
    """

    _rules = {**SGD_RULES, "loss": one_of(*REGRESSION_LOSSES)}

    def __init__(
        self,
        loss: str = "squared_error",
        *,
        penalty: str | None = "l2",
        alpha: float = 1e-4,
        l1_ratio: float | None = 0.15,
        fit_intercept: bool = True,
        max_iter: int = 1000,
        tol: float | None = 1e-3,
        shuffle: bool = True,
        epsilon: float = 0.1,
        learning_rate: str = "auto",
        eta0: float | None = None,
        power_t: float = 0.25,
        early_stopping: bool = False,
        validation_fraction: float = 0.1,
        n_iter_no_change: int = 5,
        warm_start: bool = False,
        average: bool | int = False,
        standardize: bool = False,
        categorical_features: Any = None,
        n_jobs: int | None = None,
        random_state: RandomState = None,
        verbose: bool | int = False,
    ) -> None:
        self.loss = loss
        self.penalty = penalty
        self.alpha = alpha
        self.l1_ratio = l1_ratio
        self.fit_intercept = fit_intercept
        self.max_iter = max_iter
        self.tol = tol
        self.shuffle = shuffle
        self.epsilon = epsilon
        self.learning_rate = learning_rate
        self.eta0 = eta0
        self.power_t = power_t
        self.early_stopping = early_stopping
        self.validation_fraction = validation_fraction
        self.n_iter_no_change = n_iter_no_change
        self.warm_start = warm_start
        self.average = average
        self.standardize = standardize
        self.categorical_features = categorical_features
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    @fitting
    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        coef_init: Any = None,
        intercept_init: Any = None,
    ) -> Self:
        """Fit to rows and their targets, from `coef_init` and `intercept_init` if given."""
        table = self._read_batch(X, sample_weight)
        self._start_from(coef_init, intercept_init, 0)
        self._train(table, read_response(y, table.n_rows), 0, table.weights, partial=False)
        return self

    @fitting
    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Run one epoch on these rows."""
        table = self._read_batch(X, sample_weight)
        self._train(table, read_response(y, table.n_rows), 0, table.weights, partial=True)
        return self
