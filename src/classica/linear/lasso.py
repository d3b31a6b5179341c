"""The lasso and the elastic net."""

from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
from scipy import sparse

from classica._core import Context
from classica.data.intake import learn_table
from classica.data.targets import read_response
from classica.linear.base import LINEAR_RULES, reporting_bad_numbers
from classica.linear.cross_validation import penalty_grid
from classica.linear.inference.evidence import PENALISED, Counts
from classica.linear.matrix.layout import Layout
from classica.linear.regressor import _Regressor, gaussian_rows
from classica.linear.solvers.likelihood import Rows
from classica.linear.solvers.path import Path, PathSettings, Problem
from classica.linear.solvers.path_solver import PathSolver
from classica.linear.solvers.penalty import Solution
from classica.model import fitting
from classica.rules import COMMON_RULES, FLAG, NON_NEGATIVE, integer, one_of, real
from classica.runtime.seeds import RandomState

PATH_RULES = {
    **LINEAR_RULES,
    "alpha": NON_NEGATIVE,
    "alphas": integer(1) | penalty_grid("["),
    "eps": real(0, 1, "(]"),
    "l1_ratio": real(0, 1, "[]"),
    "positive": FLAG,
    "tol": NON_NEGATIVE,
    "max_iter": integer(1),
    # scikit-learn's routes to the optimum. Here the shape of X decides the route.
    "precompute": FLAG | one_of("auto"),
    "selection": one_of("cyclic", "random"),
}


def falling_alphas(
    alphas: Any, eps: float, solver: PathSolver, settings: PathSettings
) -> np.ndarray:
    """From a count, or from the values in any order."""
    if np.ndim(alphas) == 0:
        return solver.problem.alphas(settings, alphas, eps)
    return np.sort(np.asarray(alphas, np.float64))[::-1].copy()


def lasso_path(
    X: Any,
    y: Any,
    *,
    l1_ratio: float = 1.0,
    eps: float = 1e-3,
    alphas: Any = 100,
    sample_weight: Any = None,
    fit_intercept: bool = False,
    positive: bool = False,
    max_iter: int = 1000,
    tol: float = 1e-7,
    n_jobs: int | None = None,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The lasso, or with `l1_ratio` the elastic net, at each of many penalties.

    `alphas` is their values, or their number: from the least that zeroes every slope down to `eps`
    of that. As in scikit-learn there is no intercept by default; `fit_intercept` centres the data.

    Returns the falling alphas, the slopes as columns x alphas, and the duality gaps.

    >>> alphas, slopes, gaps = lasso_path([[1], [-1]], [2, -2], alphas=[1.5, 0.5])
    >>> slopes
    array([[0.5, 1.5]])
    """
    for name, value in dict(locals()).items():
        if rule := PATH_RULES.get(name) or COMMON_RULES.get(name):
            rule.check(name, value)
    table, context = learn_table(X, sample_weight, missing_is_level=True), Context(n_jobs or 0)
    design = Layout(bool(fit_intercept)).design(table, context).centre(table.weights)
    settings = PathSettings(l1_ratio, positive, tol, max_iter)
    with reporting_bad_numbers(table, context):
        solver = PathSolver(gaussian_rows(design, read_response(y, table.n_rows), table.weights))
    grid = falling_alphas(alphas, eps, solver, settings)
    path = solver.solve(grid, settings)
    path.warn_if_unfinished()
    return grid, path.slopes.T, path.gaps


@dataclass(eq=False, repr=False, kw_only=True)
class _PathModel(_Regressor):
    l1_ratio: Any = 0.5
    fit_intercept: bool = True
    formula: str | None = None
    positive: bool = False
    max_iter: int = 1000
    tol: float = 1e-7
    precompute: bool | str = "auto"
    selection: str = "cyclic"
    copy_X: bool = True
    categorical_features: Any = None
    n_jobs: int | None = None
    random_state: RandomState = None

    @property
    def sparse_coef_(self) -> sparse.csr_matrix:
        """`coef_` as a sparse matrix, with a row for each target."""
        return sparse.csr_matrix(self.coef_)

    def _keep_paths(
        self,
        rows: Rows,
        problems: list[Problem],
        paths: list[Path],
        y: np.ndarray,
        target: str,
    ) -> None:
        """Set the fitted attributes from the last point of each target's path."""
        for path in paths:
            path.warn_if_unfinished()
        coefs = np.vstack(
            [p.with_intercepts(path.slopes[-1:]) for p, path in zip(problems, paths, strict=True)]
        )
        solution = Solution(coefs, rows.measure(coefs, False), 1, True)
        counts = Counts.over(rows)
        self._keep(
            rows, solution, counts, y, target, PENALISED, np.array([p.total for p in problems])
        )
        gaps, n_iter = [float(p.gaps[-1]) for p in paths], [int(p.n_iter[-1]) for p in paths]
        self.dual_gap_: float | np.ndarray
        self.n_iter_: int | list[int]
        self.dual_gap_, self.n_iter_ = (
            (gaps[0], n_iter[0]) if len(paths) == 1 else (np.array(gaps), n_iter)
        )


@dataclass(eq=False, repr=False, kw_only=True)
class ElasticNet(_PathModel):
    """Minimises half the mean squared error plus a mix of L1 and squared L2 penalties.

    Parameters
    ----------
    alpha : float
        The penalty is alpha * (l1_ratio * |b|_1 + (1 - l1_ratio) * |b|^2 / 2).
    formula : str, optional
        Terms made from the columns, such as "log(size) + age * region".
    positive : bool
        Keep the slopes at zero or above.
    tol : float
        The largest duality gap, as a share of the objective.
    warm_start : bool
        Start from the last fit's coefficients, if they have the right shape.
    precompute, selection, copy_X, random_state
        As in scikit-learn, they leave the optimum as it is. The shape of X decides the route.

    Attributes
    ----------
    coef_, intercept_, coef_names_, dual_gap_, n_iter_

    Examples
    --------
    >>> ElasticNet(alpha=2).fit([[1], [-1]], [2, -2]).coef_.round(3)
    array([0.5])
    """

    alpha: float = field(default=1.0, kw_only=False)
    warm_start: bool = False

    _rules = PATH_RULES

    @fitting
    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Fit to one target, or to several one by one."""
        table, y, target = self._learn_rows(X, y, sample_weight)
        y = read_response(y, table.n_rows, multi_output=True)
        settings = PathSettings(self.l1_ratio, self.positive, self.tol, self.max_iter)
        with self._solving(table) as design:
            rows = gaussian_rows(design, y, table.weights)
            solvers = [PathSolver(replace(rows, y=values[None])) for values in rows.y]
            alphas = np.array([self.alpha], np.float64)
            starts: Any = np.atleast_2d(getattr(self, "coef_", []))
            if starts.shape != (len(solvers), design.width - design.intercept):
                starts = [None] * len(solvers)
            paths = [
                solver.solve(alphas, settings, start)
                for solver, start in zip(solvers, starts, strict=True)
            ]
            self._keep_paths(rows, [solver.problem for solver in solvers], paths, y, target)
        return self


@dataclass(eq=False, repr=False, kw_only=True)
class Lasso(ElasticNet):
    """Minimises half the mean squared error plus `alpha` times the sum of the slopes' sizes.

    See `ElasticNet` for the parameters.

    Examples
    --------
    >>> Lasso(alpha=0.5).fit([[1, 0], [-1, 0.1]], [2, -2]).coef_.round(3)
    array([1.5, 0. ])
    """

    l1_ratio: float = field(default=1.0, init=False)
