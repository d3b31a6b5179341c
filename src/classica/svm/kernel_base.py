"""What SVC and SVR share: the call to the solver, and scores from its result."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning

from classica._core import Context
from classica._core.svm import KernelPredictor, fit_kernel
from classica.data.scaling import ColumnStats, Scaler, row_major
from classica.data.table import Table
from classica.errors import warn
from classica.model import Predictor, derived
from classica.rules import FLAG, NON_NEGATIVE, POSITIVE, ParameterError, integer, one_of, real
from classica.svm.kernels import KERNELS, Kernel, checked_gram

KERNEL_RULES = {
    "cache_size": real(0, 2**30, "(]"),
    "coef0": real(ends="()"),
    "degree": integer(0),
    "gamma": one_of("scale", "auto") | NON_NEGATIVE,
    "kernel": one_of(*KERNELS),
    "max_iter": integer(-1, 2**62),
    "shrinking": FLAG,
    "tol": POSITIVE,
}


@dataclass
class Machines:
    """A solver's result."""

    multipliers: Any  # CSR: machines by support vectors
    support: np.ndarray  # their rows, by class and then in order
    intercepts: np.ndarray
    coefs: Any  # for the linear kernel: machines by columns, dense or CSR
    margins: np.ndarray
    iterations: np.ndarray


def compile_predictor(
    kernel: Kernel, rows: Any, support: np.ndarray, multipliers: Any, intercepts: np.ndarray
) -> KernelPredictor:
    return KernelPredictor(kernel.options(), row_major(rows), support, multipliers, intercepts)


def linear_scores(matrix: Any, coefs: Any, intercepts: np.ndarray) -> np.ndarray:
    products = matrix @ coefs.T
    return (products.toarray() if sparse.issparse(products) else products) + intercepts


class _KernelModel(Predictor):
    support_: np.ndarray
    support_vectors_: Any
    dual_coef_: np.ndarray
    intercept_: np.ndarray
    n_support_: np.ndarray

    @property
    def gamma_(self) -> float:
        """The value of gamma in use."""
        self._require_fitted()
        return self.kernel_.gamma

    @property
    def coef_(self) -> np.ndarray:
        """For the linear kernel, each machine's weights on the columns as given."""
        self._require_fitted()
        coefs = self._coefs_
        if coefs is None:
            raise AttributeError("coef_ exists only for kernel='linear'")
        return coefs.toarray() if sparse.issparse(coefs) else coefs

    def _learn_kernel(self, table: Table) -> Any:
        """Set `kernel_`, and return the training matrix."""
        matrix = row_major(table.matrix())
        if self.kernel == "precomputed":
            if self.standardize:
                raise ParameterError("A precomputed kernel cannot be standardised.")
            self.kernel_ = Kernel("precomputed")
            return checked_gram(matrix)
        stats = ColumnStats.of(self._context(), matrix, table.weights)
        self.kernel_ = Kernel.learn(self, stats, self.standardize, sparse.issparse(matrix))
        return matrix

    def _solve(
        self, context: Context, matrix: Any, y: np.ndarray, n_classes: int, weights: Any
    ) -> Machines:
        kernel, scale = self.kernel_, self.kernel_.scale
        if kernel.name == "linear" and scale is not None:
            matrix = Scaler(np.zeros(len(scale)), scale).apply(matrix)
            kernel = replace(kernel, center=kernel.center / scale, scale=None)
        options = {
            **kernel.options(),
            "cost": self.C,
            "epsilon": getattr(self, "epsilon", 0.0),
            "tolerance": self.tol,
            "max_iterations": self.max_iter if self.max_iter >= 0 else max(10**7, 100 * len(y)),
            "cache_bytes": int(self.cache_size * 2**20),
            "shrinking": bool(self.shrinking),
        }
        *terms, intercepts, squared_norms, coefs, iterations, converged, support = fit_kernel(
            context, matrix, y, n_classes, weights, options
        )
        if not converged.all():
            self._report_limit(int(iterations.max()))

        multipliers = sparse.csr_array(tuple(terms), shape=(len(intercepts), len(support)))
        with np.errstate(divide="ignore", invalid="ignore"):
            margins = 2 / np.sqrt(squared_norms)
        machines = Machines(multipliers, support, intercepts, None, margins, iterations)
        if kernel.name == "linear":
            _add_coefs(machines, coefs, matrix, kernel.center, scale)
        return machines

    def _report_limit(self, iterations: int) -> None:
        if np.isinf(self.C):
            raise ValueError(
                f"C=inf asks for a hard margin, but {iterations:,} iterations found none: the "
                "classes are not separable, or only barely. Set a finite C, or raise max_iter."
            )
        warn(
            f"{type(self).__name__} stopped short of its optimum after {iterations:,} iterations. "
            "Set standardize=True, lower C, or raise max_iter or tol.",
            ConvergenceWarning,
        )

    def _keep(self, machines: Machines, matrix: Any) -> None:
        self.support_ = machines.support
        is_precomputed = self.kernel_.name == "precomputed"
        self.support_vectors_ = np.empty((0, 0)) if is_precomputed else matrix[machines.support]
        self.intercept_ = machines.intercepts
        self._coefs_ = machines.coefs

    def _multipliers(self) -> Any:
        """Machines by support vectors, in CSR."""
        return sparse.csr_array(self.dual_coef_)

    def _vectors(self) -> tuple[Any, np.ndarray]:
        """Rows, and the positions of the support vectors, as the core's predictor takes them."""
        if self.kernel_.name == "precomputed":
            return np.empty((0, self._width())), self.support_
        return self.support_vectors_, np.arange(len(self.support_))

    @derived
    def _predictor(self) -> KernelPredictor:
        rows, support = self._vectors()
        return compile_predictor(self.kernel_, rows, support, self._multipliers(), self.intercept_)

    def _read_matrix(self, X: Any) -> Any:
        matrix = self._read_table(X).matrix()
        if self.kernel_.name == "precomputed" and sparse.issparse(matrix):
            return matrix.toarray()
        return row_major(matrix)

    def _machine_scores(self, matrix: Any) -> np.ndarray:
        if self._coefs_ is not None:
            return linear_scores(matrix, self._coefs_, self.intercept_)
        return self._predictor.score(self._context(), matrix)

    def _width(self) -> int:
        return len(self.schema_.encoded_sources())

    def _check_fitted_state(self) -> None:
        n_classes = len(getattr(self, "classes_", "ab"))
        n_machines, n_vectors = n_classes * (n_classes - 1) // 2, len(self.support_)
        width, kernel = self._width(), self.kernel_
        if kernel.name == "precomputed":
            vectors_fit = ((self.support_ >= 0) & (self.support_ < width)).all()
        else:
            vectors_fit = self.support_vectors_.shape == (n_vectors, width)
        if not (
            vectors_fit
            and kernel.name in KERNELS
            and self.support_.dtype == np.int32
            and self.support_.shape == (n_vectors,)
            and self.dual_coef_.shape == (n_classes - 1, n_vectors)
            and self.intercept_.shape == (n_machines,)
            and (self.n_support_ >= 0).all()
            and self.n_support_.sum() == n_vectors
            and (self._coefs_ is None or self._coefs_.shape == (n_machines, width))
            and all(
                part is None or part.shape == (width,) for part in (kernel.center, kernel.scale)
            )
        ):
            raise ValueError("the support vectors, their coefficients and the columns disagree")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = self.kernel == "precomputed"
        return tags


def _add_coefs(machines: Machines, coefs: Any, matrix: Any, center: Any, scale: Any) -> None:
    """Give linear machines their weights, and an intercept for rows that are not centred."""
    if coefs.size:
        coefs = coefs.reshape(len(machines.intercepts), -1)
    elif sparse.issparse(matrix):
        coefs = machines.multipliers @ matrix[machines.support]
        coefs = coefs.toarray() if np.prod(coefs.shape) <= 2**23 else coefs
    else:
        coefs = machines.multipliers @ (matrix[machines.support] - center)
    machines.intercepts = machines.intercepts - coefs @ center
    machines.coefs = coefs if scale is None else coefs @ sparse.diags_array(1 / scale)
