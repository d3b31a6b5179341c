"""Support vector classification with a kernel."""

import math
from typing import Any, Self

import numpy as np
from scipy.special import expit
from sklearn.base import ClassifierMixin
from sklearn.utils.metaestimators import available_if

from classica._core import Context
from classica.model import fitting
from classica.rules import FLAG, one_of, real
from classica.runtime.progress import running
from classica.runtime.seeds import RandomState, seed_from
from classica.svm import pairs
from classica.svm.inputs import read_classes
from classica.svm.kernel_base import KERNEL_RULES, _KernelModel, compile_predictor, linear_scores
from classica.svm.probability import couple, fit_sigmoid

__all__ = ["SVC"]

_FOLDS = 5


def _has_probabilities(model: "SVC") -> bool:
    if not model.probability or (hasattr(model, "schema_") and not hasattr(model, "probA_")):
        raise AttributeError("Probabilities need a fit with probability=True.")
    return True


class SVC(ClassifierMixin, _KernelModel):
    """A support vector classifier, with a machine for each pair of classes.

    Parameters
    ----------
    C : The cost of a row that crosses the margin. `inf` asks for a hard margin.
    kernel : "rbf", "linear", "poly", "sigmoid" or "precomputed".
    degree, coef0 : Of the polynomial kernel; the sigmoid kernel also has `coef0`.
    gamma : A number; "scale", one over the sum of the columns' variances; or "auto", one over the
        number of columns.
    probability : Whether to calibrate `predict_proba`, by five more fits.
    tol : How far the optimality conditions may be violated.
    cache_size : Megabytes for kernel rows, over all threads.
    class_weight : "balanced", or a dict of factors for the classes' costs.
    max_iter : The most steps for one machine; -1 for ten million, or 100 a row if that is more.
    decision_function_shape : "ovr" for a score for each class, "ovo" for one for each pair.
    break_ties : Whether a tied vote goes to the higher scores, and not to the first class.
    standardize : Whether the kernel sees columns of mean 0 and variance 1.

    Attributes
    ----------
    support_, support_vectors_, n_support_, dual_coef_, intercept_, coef_ : As in scikit-learn.
    margin_ : Each machine's margin width, 2 / |w|, in the kernel's feature space.

    Examples
    --------
    >>> import classica as cl
    >>> model = cl.SVC(kernel="linear", C=float("inf")).fit([[0], [1], [4], [6]], [0, 0, 1, 1])
    >>> model.support_, model.margin_.round(2)
    (array([1, 2], dtype=int32), array([3.]))
    """

    _rules = {
        **KERNEL_RULES,
        "C": real(0, math.inf, "(]"),
        "break_ties": FLAG,
        "decision_function_shape": one_of("ovr", "ovo"),
        "probability": FLAG,
    }

    def __init__(
        self,
        *,
        C: float = 1.0,
        kernel: str = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        shrinking: bool = True,
        probability: bool = False,
        tol: float = 1e-3,
        cache_size: float = 200,
        class_weight: Any = None,
        max_iter: int = -1,
        decision_function_shape: str = "ovr",
        break_ties: bool = True,
        standardize: bool = False,
        categorical_features: Any = None,
        n_jobs: int | None = None,
        random_state: RandomState = None,
        verbose: bool | int = False,
    ) -> None:
        self.C = C
        self.kernel = kernel
        self.degree = degree
        self.gamma = gamma
        self.coef0 = coef0
        self.shrinking = shrinking
        self.probability = probability
        self.tol = tol
        self.cache_size = cache_size
        self.class_weight = class_weight
        self.max_iter = max_iter
        self.decision_function_shape = decision_function_shape
        self.break_ties = break_ties
        self.standardize = standardize
        self.categorical_features = categorical_features
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    @fitting
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit to rows and their classes."""
        table = self._learn_table(X, sample_weight)
        self.classes_, codes, weights = read_classes(table, y, self.class_weight)
        matrix = self._learn_kernel(table)
        k = len(self.classes_)
        total = k * (k - 1) // 2 * (1 + _FOLDS * self.probability)
        with running(self.n_jobs, self.verbose, total, "machine") as context:
            machines = self._solve(context, matrix, codes, k, weights)
            if self.probability:
                self._calibrate(context, matrix, codes, weights, table.weights)
        self._keep(machines, matrix)
        vector_classes = codes[machines.support]
        self.n_support_ = np.bincount(vector_classes, minlength=k).astype(np.int32)
        self.dual_coef_ = pairs.to_dual_coef(machines.multipliers, vector_classes, k)
        self.margin_ = machines.margins
        self.n_iter_ = machines.iterations
        return self

    def decision_function(self, X: Any) -> np.ndarray:
        """For two classes, the second's score. For more, see `decision_function_shape`."""
        scores = self._machine_scores(self._read_matrix(X))
        if len(self.classes_) == 2:
            return scores[:, 0]
        if self.decision_function_shape == "ovo":
            return scores
        return pairs.class_scores(scores, len(self.classes_))

    def predict(self, X: Any) -> np.ndarray:
        """The class that wins the most pairs."""
        matrix, k = self._read_matrix(X), len(self.classes_)
        if self._coefs_ is None:
            ties = bool(self.break_ties)
            return self.classes_[self._predictor.classify(self._context(), matrix, k, ties)]
        winners = np.empty(matrix.shape[0], np.intp)
        tally = pairs.class_scores if self.break_ties else pairs.count_votes
        step = 2**20 // len(self.intercept_) + 64
        for start in range(0, len(winners), step):
            rows = slice(start, start + step)
            scores = self._machine_scores(matrix if len(winners) <= step else matrix[rows])
            winners[rows] = scores[:, 0] > 0 if k == 2 else tally(scores, k).argmax(axis=1)
        return self.classes_[winners]

    @available_if(_has_probabilities)
    def predict_proba(self, X: Any) -> np.ndarray:
        """Calibrated probabilities. Near a border, the likeliest class may not be `predict`'s."""
        scores = self._machine_scores(self._read_matrix(X))
        return couple(expit(-(self.probA_ * scores + self.probB_)), len(self.classes_))

    @available_if(_has_probabilities)
    def predict_log_proba(self, X: Any) -> np.ndarray:
        """The logarithm of `predict_proba`."""
        with np.errstate(divide="ignore"):
            return np.log(self.predict_proba(X))

    def _multipliers(self) -> Any:
        return pairs.from_dual_coef(self.dual_coef_, self.n_support_)

    def _calibrate(
        self, context: Context, matrix: Any, codes: np.ndarray, costs: Any, weights: Any
    ) -> None:
        """Fit each machine's sigmoid to scores that were held out of its fit.

        Class weights move the borders but not the frequencies, so the sigmoids leave them out.
        """
        k = len(self.classes_)
        costs = np.ones(len(codes)) if costs is None else costs
        weights = np.ones(len(codes)) if weights is None else weights
        order = np.random.default_rng(seed_from(self.random_state)).permutation(
            np.flatnonzero(costs)
        )
        order = order[np.argsort(codes[order], kind="stable")]
        first, second = pairs.pairs_of(k)
        # Each row's score against each other class.
        held_out = np.zeros((len(codes), k))
        machine_of = np.zeros((k, k), np.intp)
        machine_of[first, second] = machine_of[second, first] = np.arange(len(first))
        for fold in range(_FOLDS):
            fold_costs = costs.copy()
            fold_costs[order[fold::_FOLDS]] = 0
            fit = self._solve(context, matrix, codes, k, fold_costs)
            if fit.coefs is None:
                predictor = compile_predictor(
                    self.kernel_, matrix, fit.support, fit.multipliers, fit.intercepts
                )
            for rows in np.array_split(order[fold::_FOLDS], len(order) * len(first) // 2**23 + 1):
                if fit.coefs is None:
                    scores = predictor.score(context, matrix[rows])
                else:
                    scores = linear_scores(matrix[rows], fit.coefs, fit.intercepts)
                held_out[rows] = np.take_along_axis(scores, machine_of[codes[rows]], axis=1)

        members = np.split(order, np.searchsorted(codes[order], np.arange(1, k)))
        sigmoids = []
        for a, b in zip(first, second, strict=True):
            rows = np.concatenate([members[a], members[b]])
            scores = np.concatenate([held_out[members[a], b], held_out[members[b], a]])
            sigmoids.append(fit_sigmoid(scores, codes[rows] == a, weights[rows]))
        self.probA_, self.probB_ = np.transpose(sigmoids).copy()

    def _check_fitted_state(self) -> None:
        super()._check_fitted_state()
        if self.n_support_.shape != self.classes_.shape or len(self.classes_) < 2:
            raise ValueError("the classes and their support vectors disagree")
