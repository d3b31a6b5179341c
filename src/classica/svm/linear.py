"""Linear support vector machines."""

from typing import Any, Self

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from classica._core.svm import fit_linear
from classica.data.scaling import ColumnStats, row_major
from classica.data.table import Table
from classica.data.targets import read_response
from classica.errors import warn
from classica.model import fitting
from classica.rules import FLAG, NON_NEGATIVE, POSITIVE, ParameterError, integer, one_of
from classica.runtime.progress import running
from classica.runtime.seeds import RandomState, seed_from
from classica.svm.inputs import read_classes
from classica.svm.linear_base import (
    _LinearClassifier,
    _LinearModel,
    _LinearRegressor,
    count_models,
    solver_rows,
    to_raw,
)

__all__ = ["LinearSVC", "LinearSVR"]

_SOLVERS = {"auto": 0, False: 1, True: 2}
_RULES = {
    "C": POSITIVE,
    "dual": one_of("auto") | FLAG,
    "fit_intercept": FLAG,
    "max_iter": integer(1),
    "tol": POSITIVE,
}


class _LinearSVM(_LinearModel):
    def _solve(
        self, table: Table, y: np.ndarray, n_classes: int, weights: Any, **objective: Any
    ) -> None:
        options = {
            "squared": self.loss.startswith("squared"),
            "tolerance": self.tol,
            "max_iterations": self.max_iter,
            "cost": self.C,
            "fit_intercept": bool(self.fit_intercept),
            "solver": _SOLVERS[self.dual],
            # The optimum is unique, so a fit without a seed need not vary.
            "seed": 0 if self.random_state is None else seed_from(self.random_state),
            **objective,
        }
        matrix = row_major(table.matrix())
        with running(self.n_jobs, self.verbose, count_models(n_classes), "model") as context:
            self.scaler_ = None
            if self.standardize:
                self.scaler_ = ColumnStats.of(context, matrix, table.weights).scaler()
            matrix, mapping = solver_rows(matrix, self.scaler_, self.fit_intercept)
            coefs, intercepts, iterations, converged = fit_linear(
                context, matrix, y, n_classes, weights, options
            )
        coefs = np.column_stack([coefs.reshape(len(intercepts), -1), intercepts])
        self._set_coefs(to_raw(coefs, mapping))
        self.n_iter_ = int(iterations.max())
        if not converged.all():
            warn(
                f"{type(self).__name__} stopped short of its optimum after {self.n_iter_} "
                "iterations. Raise max_iter or tol, lower C, or set standardize=True.",
                ConvergenceWarning,
            )


class LinearSVC(_LinearClassifier, _LinearSVM):
    """A linear support vector classifier, one class against the rest.

    It minimises the penalty plus `C` times the sum of the losses. The intercept is not penalised,
    and the columns may have any scales.

    Parameters
    ----------
    penalty : "l2" for half the squared weights, or "l1", which needs the squared hinge.
    loss : "squared_hinge" or "hinge".
    dual : False for Newton's method, True to start with dual coordinate descent, or "auto".
    tol : How far the objective may be from its least value, as a share of it.
    C : The cost of a unit of loss.
    class_weight : "balanced", or a dict of factors for the classes' costs.
    standardize : Whether the penalty is on the weights of standardised columns. `coef_` is always
        for the columns as given.

    Examples
    --------
    >>> import classica as cl
    >>> model = cl.LinearSVC().fit([[0], [1], [3], [4]], ["low", "low", "high", "high"])
    >>> model.predict_one([3.5])
    'high'
    """

    _rules = {
        **_RULES,
        "penalty": one_of("l2", "l1"),
        "loss": one_of("squared_hinge", "hinge"),
        "multi_class": one_of("ovr"),
    }

    def __init__(
        self,
        penalty: str = "l2",
        loss: str = "squared_hinge",
        *,
        dual: bool | str = "auto",
        tol: float = 1e-6,
        C: float = 1.0,
        multi_class: str = "ovr",
        fit_intercept: bool = True,
        class_weight: Any = None,
        max_iter: int = 1000,
        standardize: bool = False,
        categorical_features: Any = None,
        n_jobs: int | None = None,
        random_state: RandomState = None,
        verbose: bool | int = False,
    ) -> None:
        self.penalty = penalty
        self.loss = loss
        self.dual = dual
        self.tol = tol
        self.C = C
        self.multi_class = multi_class
        self.fit_intercept = fit_intercept
        self.class_weight = class_weight
        self.max_iter = max_iter
        self.standardize = standardize
        self.categorical_features = categorical_features
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    @fitting
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit to rows and their classes."""
        is_l1 = self.penalty == "l1"
        if is_l1 and (self.loss == "hinge" or _SOLVERS[self.dual] == _SOLVERS[True]):
            raise ParameterError(
                "penalty='l1' needs loss='squared_hinge' and dual='auto' or False."
            )
        table = self._learn_table(X, sample_weight)
        self.classes_, codes, weights = read_classes(table, y, self.class_weight)
        self._solve(table, codes, len(self.classes_), weights, l1_penalty=is_l1, epsilon=0.0)
        return self


class LinearSVR(_LinearRegressor, _LinearSVM):
    """Linear support vector regression.

    Parameters
    ----------
    epsilon : Errors up to this size cost nothing.
    loss : "epsilon_insensitive" or "squared_epsilon_insensitive".

    The others are those of `LinearSVC`.

    Examples
    --------
    >>> import classica as cl
    >>> model = cl.LinearSVR().fit([[0], [1], [2], [3], [4]], [1, 3, 5, 7, 90])
    >>> model.coef_.round(3)
    array([2.])
    """

    _rules = {
        **_RULES,
        "epsilon": NON_NEGATIVE,
        "loss": one_of("epsilon_insensitive", "squared_epsilon_insensitive"),
    }

    def __init__(
        self,
        *,
        epsilon: float = 0.0,
        tol: float = 1e-6,
        C: float = 1.0,
        loss: str = "epsilon_insensitive",
        fit_intercept: bool = True,
        dual: bool | str = "auto",
        max_iter: int = 1000,
        standardize: bool = False,
        categorical_features: Any = None,
        n_jobs: int | None = None,
        random_state: RandomState = None,
        verbose: bool | int = False,
    ) -> None:
        self.epsilon = epsilon
        self.tol = tol
        self.C = C
        self.loss = loss
        self.fit_intercept = fit_intercept
        self.dual = dual
        self.max_iter = max_iter
        self.standardize = standardize
        self.categorical_features = categorical_features
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    @fitting
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit to rows and their targets."""
        table = self._learn_table(X, sample_weight)
        targets = read_response(y, table.n_rows)
        self._solve(table, targets, 0, table.weights, l1_penalty=False, epsilon=self.epsilon)
        return self
