"""Fitting principal components."""

from contextlib import nullcontext
from dataclasses import KW_ONLY, dataclass, replace
from numbers import Integral
from typing import Any, Self

import numpy as np

from classica import rules
from classica.data.scaling import column_moments
from classica.data.table import Table
from classica.data.targets import read_weights
from classica.decomposition import solvers
from classica.decomposition.centred import Centred
from classica.decomposition.dimension import likeliest_dimension
from classica.decomposition.eigen import Pairs
from classica.decomposition.projection import _Projection
from classica.linear.matrix.gram import Gram
from classica.model import fitting
from classica.runtime.seeds import RandomState, seed_from
from classica.runtime.threads import serial_blas

_SERIAL_WIDTHS = range(26, 1000)  # where LAPACK would wake threads, and gain little by them
_DEFAULT_TOL = 1e-7
_FLOAT64 = np.dtype(np.float64)
_WIDTH_FOR_FLOAT32 = 64  # below it, float64 products take no longer than reading the rows


@dataclass(eq=False, repr=False)
class PCA(_Projection):
    """Principal component analysis. Every solver gives the exact components, to a tolerance.

    Parameters
    ----------
    n_components : a count, a share of the variance such as 0.95, None for all, or "mle" for
        the count of the highest evidence (Minka 2000).
    standardize : scale each column to variance 1 first.
    whiten : scale each score to variance 1.
    svd_solver : "auto", "covariance_eigh", "full" (an SVD), or "krylov", which scikit-learn's
        names "randomized" and "arpack" also select.
    tol : the Krylov solver's relative residual; 0 stands for 1e-7.

    Attributes
    ----------
    components_ : a unit vector in each row. Its largest entry is positive.
    explained_variance_, explained_variance_ratio_, singular_values_ : for each component.
    mean_, scale_ : for each column; `scale_` is None without `standardize`.
    noise_variance_ : the mean variance of the components that were left out.
    svd_solver_ : the solver that was used.

    Examples
    --------
    >>> X = np.array([[1.0, 10], [2, 20], [3, 31], [4, 39]])
    >>> PCA(1, standardize=True).fit(X).explained_variance_ratio_.round(3)
    array([0.999])
    """

    n_components: int | float | str | None = None
    _: KW_ONLY
    standardize: bool = False
    whiten: bool = False
    svd_solver: str = "auto"
    tol: float = 0.0
    copy: bool = True
    categorical_features: Any = None
    n_jobs: int | None = None
    random_state: RandomState = None

    _rules = {
        "n_components": rules.NONE | rules.integer(1) | rules.fraction("()") | rules.one_of("mle"),
        "whiten": rules.FLAG,
        "svd_solver": rules.one_of(
            "auto", "covariance_eigh", "full", "krylov", "randomized", "arpack"
        ),
        "tol": rules.real(0, 1),
    }

    @fitting
    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        return self._fit(self._learn_table(X, sample_weight, check=False))

    @fitting
    def fit_transform(self, X: Any, y: Any = None, sample_weight: Any = None) -> np.ndarray:
        table = self._learn_table(X, sample_weight, check=False)
        return self._fit(table)._scores(table)

    @fitting
    def partial_fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Add rows. The result is that of one `fit` on all the rows so far."""
        if self.svd_solver not in ("auto", "covariance_eigh"):
            raise ValueError("partial_fit needs svd_solver='auto' or 'covariance_eigh'.")
        if not self.__sklearn_is_fitted__():
            table = self._learn_table(X, sample_weight, check=False)
            return self._fit_gram(self._gram(table, _FLOAT64), table.n_rows)
        table = self._read_table(X, check=False)
        if self.gram_ is None:
            raise ValueError(
                f"partial_fit cannot continue a fit by the {self.svd_solver_!r} solver. Fit "
                "with svd_solver='covariance_eigh', or use partial_fit from the start."
            )
        _require_known_levels(table)
        table = replace(table, weights=read_weights(sample_weight, table.n_rows))
        merged = self.gram_ + self._gram(table, _FLOAT64)
        return self._fit_gram(merged, self.n_samples_ + table.n_rows)

    def _fit_gram(self, gram: Gram, n_rows: int) -> Self:
        """Fit from the merged statistics of chunks, whose columns are those of `schema_`."""
        self.n_samples_: int = n_rows
        # Early chunks may hold fewer rows than the components wanted.
        width = len(gram.mean)
        most = width if isinstance(self.n_components, Integral) else min(width, n_rows)
        return self._from_gram(gram, most, _FLOAT64, None)

    def _fit(self, table: Table) -> Self:
        self.n_samples_ = table.n_rows
        if table.weights is not None and not table.weights.all():
            table.require_finite(self._context())
            table = table.take(table.weights > 0)
        n_rows, width = table.n_rows, len(table.schema.encoded_sources())
        weight = n_rows if table.weights is None else float(table.weights.sum())
        if weight <= 1:
            raise ValueError(
                f"A variance needs more than 1 sample, but X has {weight:g}. A sample_weight "
                "counts how often its row occurs, so if these are shares, multiply them by n."
            )
        most, solver = min(n_rows, width), self.svd_solver
        steps = None
        if solver == "auto":
            n_values = table.data.nnz if table.is_sparse else None
            steps = solvers.steps_to_try(self._request(most, 1.0), n_rows, width, n_values)
        is_direct = solver == "covariance_eigh" or (solver == "auto" and n_rows >= width)
        if is_direct and not steps:
            return self._by_covariance(table, most)

        table.require_finite(self._context())
        matrix = table.matrix()
        self.gram_ = None
        self.mean_, variances = column_moments(matrix, table.weights)
        total = self._learn_scale(variances * weight, weight)
        rows, request = (
            Centred(matrix, self.mean_, self.scale_, table.weights),
            self._request(most, total),
        )
        if solver == "full":
            return self._keep("full", solvers.by_svd(rows, request), total, weight, most)
        if steps != 0 and (pairs := solvers.by_krylov(rows, request, steps)):
            return self._keep("krylov", pairs, total, weight, most)
        if is_direct:
            return self._by_covariance(table, most)
        return self._keep("row_eigh", solvers.by_row_products(rows, request), total, weight, most)

    def _by_covariance(self, table: Table, most: int) -> Self:
        data = table.data
        is_broad = isinstance(data, np.ndarray) and data.shape[1] >= _WIDTH_FOR_FLOAT32
        dtype = data.dtype if is_broad else _FLOAT64
        return self._from_gram(self._gram(table, dtype), most, dtype, table)

    def _gram(self, table: Table, dtype: np.dtype) -> Gram:
        with np.errstate(invalid="ignore", over="ignore"):
            gram = Gram.of_table(table, self._context(), dtype == np.float32)
        squares = gram.scatter.diagonal()
        if not np.isfinite(squares).all() or table.weights is not None:
            table.require_finite(self._context())
        # The squares of very large or small float32 values need the range of float64.
        is_constant = (squares == 0) & ((gram.mean == 0) | (np.abs(gram.mean) > 1e-6))
        if dtype == np.float32 and not (is_constant | (squares > 1e-25) & (squares < 1e35)).all():
            return self._gram(table, _FLOAT64)
        return gram

    def _from_gram(self, gram: Gram, most: int, dtype: np.dtype, table: Table | None) -> Self:
        self.gram_, self.mean_ = gram, gram.mean
        total = self._learn_scale(np.maximum(gram.scatter.diagonal(), 0), gram.weight)
        scale = self.scale_
        scatter = gram.scatter if scale is None else gram.scatter / scale / scale[:, None]

        def from_rows(vectors: np.ndarray) -> np.ndarray:
            assert table is not None
            return Centred(table.matrix(), gram.mean, scale, table.weights).scatter_times(vectors)

        request = self._request(most, total)
        with serial_blas if len(scatter) in _SERIAL_WIDTHS else nullcontext():
            pairs = solvers.by_covariance(scatter, request, dtype, from_rows if table else None)
        return self._keep("covariance_eigh", pairs, total, gram.weight, most)

    def _learn_scale(self, squares: np.ndarray, weight: float) -> float:
        """From each column's centred sum of squares. Returns their total after scaling."""
        if not np.isfinite(squares.sum()):
            raise ValueError("The squares of X overflow. Divide it by a large constant.")
        self.scale_ = None
        if self.standardize:
            self.scale_ = np.where(squares > 0, np.sqrt(squares / _degrees(weight)), 1)
            squares = squares / self.scale_**2
        return float(squares.sum())

    def _request(self, most: int, total: float) -> solvers.Request:
        wanted = None if isinstance(self.n_components, str) else self.n_components
        if isinstance(wanted, Integral) and wanted > most:
            raise ValueError(
                f"n_components={wanted} is more than the {most} that the data has, which is the "
                f"lesser of its rows and its feature(s). Ask for at most {most}."
            )
        return solvers.Request(
            count=int(wanted) if isinstance(wanted, Integral) else most,
            enough=None if wanted is None or isinstance(wanted, Integral) else wanted * total,
            tol=self.tol or _DEFAULT_TOL,
            make_rng=lambda: np.random.default_rng(seed_from(self.random_state or 0)),
        )

    def _keep(self, solver: str, pairs: Pairs, total: float, weight: float, most: int) -> Self:
        values, axes = pairs.values, np.ascontiguousarray(pairs.vectors.T)
        if self.n_components == "mle":
            if weight <= axes.shape[1]:
                raise ValueError(
                    "n_components='mle' needs more rows than columns. Give a count, or a share."
                )
            count = likeliest_dimension(values, weight)
            values, axes = values[:count], axes[:count]
        sizes = np.abs(axes)
        # Of entries that tie for the largest, the first decides, so that rounding cannot.
        deciding = (sizes >= sizes.max(axis=1, keepdims=True) * (1 - 1e-5)).argmax(axis=1)
        self.components_ = axes * np.sign(axes[np.arange(len(axes)), deciding])[:, None]
        self.n_components_ = len(values)
        self.svd_solver_ = solver
        self.singular_values_ = np.sqrt(values)
        self.explained_variance_ = values / _degrees(weight)
        self.explained_variance_ratio_ = values / (total or 1)
        rest, n_left = max(total - float(values.sum()), 0), most - len(values)
        self.noise_variance_ = rest / _degrees(weight) / n_left if n_left and values[-1] else 0.0
        return self


def _require_known_levels(table: Table) -> None:
    for j in table.schema.levels:
        if np.isnan(table.column(j)).any():
            raise ValueError(
                f"Column {table.schema.names[j]!r} has a level that the first rows lacked. Put "
                "every level in the first call to partial_fit, or encode the column yourself."
            )


def _degrees(weight: float) -> float:
    """The divisor of a variance. Only `partial_fit` can have met a single row."""
    return weight - 1 if weight > 1 else weight
