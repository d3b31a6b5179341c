"""The lasso and the elastic net, with the penalty chosen by cross-validation."""

from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np

from classica.data.targets import read_response
from classica.linear.cross_validation import FOLDS, L1_RATIOS, Folds, _CrossValidated, only
from classica.linear.lasso import PATH_RULES, _PathModel, falling_alphas
from classica.linear.regressor import gaussian_rows
from classica.linear.solvers.likelihood import Likelihood
from classica.linear.solvers.path import PathSettings, Problem
from classica.linear.solvers.path_solver import PathSolver
from classica.model import fitting
from classica.rules import NONE


@dataclass(eq=False, repr=False, kw_only=True)
class ElasticNetCV(_PathModel, _CrossValidated):
    """`ElasticNet` with the penalty of least cross-validated squared error.

    Parameters
    ----------
    l1_ratio : float or sequence of float
    alphas : int or sequence of float
        The penalties, or their number: from the least that zeroes every slope to `eps` of that.
    eps : float, optional
        By default 0.001, and less if columns have such small units that they could not enter.
    cv : int, splitter or sequence of (train, test) pairs
        By default, five folds of consecutive rows.

    Attributes
    ----------
    alpha_, l1_ratio_, alphas_
    mse_path_ : array
        Alphas x folds; for several ratios, ratios x alphas x folds.

    Examples
    --------
    >>> X = np.arange(20.0)[:, None]
    >>> ElasticNetCV(alphas=[0.01, 10]).fit(X, 2 * X[:, 0]).alpha_
    0.01
    """

    eps: float | None = None
    alphas: Any = 100
    cv: Any = None
    verbose: bool | int = False

    _rules = {
        **PATH_RULES,
        "l1_ratio": PATH_RULES["l1_ratio"] | L1_RATIOS,
        "eps": NONE | PATH_RULES["eps"],
        "cv": FOLDS,
    }

    @fitting
    def fit(self, X: Any, y: Any = None, sample_weight: Any = None, groups: Any = None) -> Self:
        """Choose the penalty and fit with it. `groups` goes to the splitter."""
        table, y, target = self._learn_rows(X, y, sample_weight)
        y = read_response(y, table.n_rows)
        folds = Folds(self.cv, y, table.weights, groups)
        ratios = np.atleast_1d(self.l1_ratio).tolist()
        settings = [PathSettings(ratio, self.positive, self.tol, self.max_iter) for ratio in ratios]
        with self._solving(table, len(folds)) as design:
            rows = gaussian_rows(design, y, table.weights)
            whole = PathSolver(rows)
            eps = self.eps or _default_eps(whole.problem)
            grids = np.array([falling_alphas(self.alphas, eps, whole, each) for each in settings])
            errors = np.stack(
                [_fold_errors(rows, *fold, grids, settings) for fold in folds], axis=-1
            )
            k, best = np.unravel_index(errors.mean(axis=-1).argmin(), grids.shape)
            self._keep_paths(
                rows,
                [whole.problem],
                [whole.solve(grids[k, best : best + 1], settings[k])],
                y,
                target,
            )
        self.alpha_, self.l1_ratio_ = float(grids[k, best]), ratios[k]
        self.alphas_ = grids if len(ratios) > 1 and np.ndim(self.alphas) == 0 else grids[0]
        self.mse_path_ = errors if len(ratios) > 1 else errors[0]
        return self

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = False
        return tags


def _default_eps(problem: Problem) -> float:
    """A column enters at a penalty in proportion to its spread, so the grid must reach that far."""
    lengths = problem.column_lengths()
    if lengths is None or not lengths.any():
        return 1e-3
    ratio = lengths[lengths > 0].min() / (lengths[np.abs(problem.moments).argmax()] or np.inf)
    return 1e-3 if ratio > 0.1 else max(1e-3 * ratio, 1e-15)


def _fold_errors(
    rows: Likelihood,
    train: np.ndarray,
    test: np.ndarray,
    grids: np.ndarray,
    settings: list[PathSettings],
) -> np.ndarray:
    """The held-out mean squared error, as ratios x alphas."""
    solver = PathSolver(only(rows, train))
    errors = []
    for alphas, each in zip(grids, settings, strict=True):
        path = solver.solve(alphas, each)
        path.warn_if_unfinished()
        errors.append(_squared_errors(rows, test, solver.problem.with_intercepts(path.slopes)))
    rows.design.context.advance(1)
    return np.array(errors)


def _squared_errors(rows: Likelihood, test: np.ndarray, coefs: np.ndarray) -> np.ndarray:
    design = rows.design
    if design.width < min(len(test), 4 * len(coefs)):
        # The error is quadratic in the coefficients, so one pass serves the whole path. Starting
        # from its best-fitting end keeps the small errors from being differences of large ones.
        held_out = only(rows, test)
        at, steps = held_out.measure(coefs[-1:], True), coefs - coefs[-1]
        changes = np.sum(steps * (steps @ at.information - 2 * at.score), axis=1)
        return np.maximum(at.deviance + changes, 0) / held_out.total_weight
    held_out = rows.take(test)
    return np.average((held_out.y.T - held_out.design.predict(coefs)) ** 2, 0, held_out.weights)


@dataclass(eq=False, repr=False, kw_only=True)
class LassoCV(ElasticNetCV):
    """`Lasso` with the penalty of least cross-validated squared error. See `ElasticNetCV`.

    Examples
    --------
    >>> X = np.arange(20.0)[:, None]
    >>> LassoCV().fit(X, 2 * X[:, 0]).coef_.round(2)
    array([2.])
    """

    l1_ratio: float = field(default=1.0, init=False)
