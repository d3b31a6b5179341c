"""Support vector regression with a kernel."""

from typing import Any, Self

import numpy as np
from sklearn.base import RegressorMixin

from classica.data.targets import read_response
from classica.model import fitting
from classica.rules import NON_NEGATIVE, POSITIVE
from classica.runtime.progress import running
from classica.svm.kernel_base import KERNEL_RULES, _KernelModel

__all__ = ["SVR"]


class SVR(RegressorMixin, _KernelModel):
    """Support vector regression.

    Parameters
    ----------
    C : The cost of a unit of error beyond `epsilon`.
    epsilon : Errors up to this size cost nothing.
    tol : How far the optimality conditions may be violated. If the standard deviation of y is under
        1, `tol` is a share of it.

    The others are those of `SVC`.

    Examples
    --------
    >>> import classica as cl
    >>> model = cl.SVR(C=10).fit([[0], [1], [2], [3]], [0, 1, 1, 0])
    >>> round(model.predict_one([1]), 1)
    0.9
    """

    _rules = {**KERNEL_RULES, "C": POSITIVE, "epsilon": NON_NEGATIVE}

    def __init__(
        self,
        *,
        kernel: str = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        tol: float = 1e-3,
        C: float = 1.0,
        epsilon: float = 0.1,
        shrinking: bool = True,
        cache_size: float = 200,
        max_iter: int = -1,
        standardize: bool = False,
        categorical_features: Any = None,
        n_jobs: int | None = None,
        verbose: bool | int = False,
    ) -> None:
        self.kernel = kernel
        self.degree = degree
        self.gamma = gamma
        self.coef0 = coef0
        self.tol = tol
        self.C = C
        self.epsilon = epsilon
        self.shrinking = shrinking
        self.cache_size = cache_size
        self.max_iter = max_iter
        self.standardize = standardize
        self.categorical_features = categorical_features
        self.n_jobs = n_jobs
        self.verbose = verbose

    @fitting
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit to rows and their targets."""
        table = self._learn_table(X, sample_weight)
        targets = read_response(y, table.n_rows)
        matrix = self._learn_kernel(table)
        with running(self.n_jobs, self.verbose, 1, "machine") as context:
            machines = self._solve(context, matrix, targets, 0, table.weights)
        self._keep(machines, matrix)
        self.n_support_ = np.array([len(self.support_)], np.int32)
        self.dual_coef_ = machines.multipliers.toarray()
        self.n_iter_ = int(machines.iterations[0])
        return self

    def predict(self, X: Any) -> np.ndarray:
        """The predicted targets."""
        return self._machine_scores(self._read_matrix(X))[:, 0]
