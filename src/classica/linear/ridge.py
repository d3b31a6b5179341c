"""Ridge regression, with a given penalty or a cross-validated one."""

from typing import Any, Self

import numpy as np

from classica.data.targets import read_response
from classica.linear.base import LINEAR_RULES
from classica.linear.cross_validation import (
    FOLDS,
    SCORING,
    Folds,
    _CrossValidated,
    only,
    penalty_grid,
    scorer_for,
)
from classica.linear.inference.evidence import PENALISED
from classica.linear.matrix.factor import MOST_GRAM_COLUMNS
from classica.linear.regressor import _Regressor, gaussian_rows
from classica.linear.solvers.least_squares import null_deviance
from classica.linear.solvers.likelihood import Rows, in_memory
from classica.linear.solvers.ridge_solver import RidgeSolver
from classica.model import fitting
from classica.rules import FLAG, NON_NEGATIVE, NONE, POSITIVE, integer, one_of
from classica.runtime.seeds import RandomState

# scikit-learn's other solvers, each with ours that reaches the same solution.
_EQUIVALENT_SOLVERS = {"svd": "qr", "lsqr": "auto", "sag": "auto", "saga": "auto"}


class Ridge(_Regressor):
    """Minimises the sum of squared errors plus `alpha` times the sum of squared slopes.

    Parameters
    ----------
    alpha : float, or one for each target
    formula : str, optional
        Terms made from the columns, such as "log(size) + age * region".
    solver : "auto", "cholesky", "qr" or "sparse_cg"
        "auto" is exact, except on sparse data with thousands of both rows and columns.
        "svd" stands for "qr", and "lsqr", "sag" and "saga" for "auto".
    max_iter, tol
        For conjugate gradients.

    Examples
    --------
    >>> Ridge(alpha=2).fit([[0], [1], [2]], [0, 2, 4]).coef_.round(3)
    array([1.])
    """

    _rules = {
        **LINEAR_RULES,
        "alpha": NON_NEGATIVE | penalty_grid("["),
        "solver": one_of("auto", "cholesky", "qr", "sparse_cg", *_EQUIVALENT_SOLVERS),
        "max_iter": NONE | integer(1),
        "tol": NONE | POSITIVE,
    }

    def __init__(
        self,
        alpha: Any = 1.0,
        *,
        fit_intercept: bool = True,
        formula: str | None = None,
        solver: str = "auto",
        max_iter: int | None = None,
        tol: float | None = None,
        copy_X: bool = True,
        random_state: RandomState = None,
        categorical_features: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self.alpha = alpha
        self.fit_intercept = fit_intercept
        self.formula = formula
        self.solver = solver
        self.max_iter = max_iter
        self.tol = tol
        self.copy_X = copy_X
        self.random_state = random_state
        self.categorical_features = categorical_features
        self.n_jobs = n_jobs

    @fitting
    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Fit to one target or several. With a formula that has a left side, y may be left out."""
        table, y, target = self._learn_rows(X, y, sample_weight)
        y = read_response(y, table.n_rows, multi_output=True)
        with self._solving(table) as design:
            rows = gaussian_rows(design, y, table.weights)
            self._solve(rows, y, target)
        return self

    def _solve(self, rows: Rows, y: np.ndarray, target: str) -> None:
        alphas, n_targets = np.asarray(self.alpha, np.float64), y[0].size
        if alphas.size not in (1, n_targets):
            raise ValueError(
                f"alpha has {alphas.size} values for {n_targets} target(s). Match them."
            )
        method = _EQUIVALENT_SOLVERS.get(self.solver, self.solver)
        solver = RidgeSolver(rows, method, self.max_iter, self.tol)
        solution = solver.solve(np.broadcast_to(alphas, n_targets))
        solution.warn_if_unfinished()
        withheld, null = PENALISED if alphas.any() else None, null_deviance(rows, solver.at_start)
        self._keep(rows, solution, solver.counts, y, target, withheld, null)
        self.n_iter_ = solution.n_iter


class RidgeCV(_Regressor, _CrossValidated):
    """Ridge with the best of some penalties: by exact leave-one-out, or by the folds of `cv`.

    Parameters
    ----------
    alphas : sequence of float
    scoring : str or scorer, optional
        By default, minus the mean squared error.
    alpha_per_target : bool
    store_cv_results : bool
        Keep `cv_results_`: each row's weighted squared leave-one-out error for each alpha, or
        with `scoring`, its prediction.

    Attributes
    ----------
    alpha_, best_score_

    Examples
    --------
    >>> RidgeCV().fit([[0], [1], [2], [3]], [0, 2, 4, 6]).alpha_
    0.1
    """

    _rules = {
        **LINEAR_RULES,
        "alphas": NON_NEGATIVE | penalty_grid("["),
        "gcv_mode": NONE | one_of("auto", "svd", "eigen"),  # routes to the same scores
        "scoring": SCORING,
        "cv": FOLDS,
        "store_cv_results": FLAG,
        "alpha_per_target": FLAG,
    }

    def __init__(
        self,
        alphas: Any = (0.1, 1.0, 10.0),
        *,
        fit_intercept: bool = True,
        formula: str | None = None,
        scoring: Any = None,
        cv: Any = None,
        gcv_mode: str | None = None,
        store_cv_results: bool = False,
        alpha_per_target: bool = False,
        categorical_features: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self.alphas = alphas
        self.fit_intercept = fit_intercept
        self.formula = formula
        self.scoring = scoring
        self.cv = cv
        self.gcv_mode = gcv_mode
        self.store_cv_results = store_cv_results
        self.alpha_per_target = alpha_per_target
        self.categorical_features = categorical_features
        self.n_jobs = n_jobs

    @fitting
    def fit(self, X: Any, y: Any = None, sample_weight: Any = None, groups: Any = None) -> Self:
        """Choose the penalty and fit with it. `groups` goes to the splitter."""
        if self.cv is not None and self.store_cv_results:
            raise ValueError("store_cv_results is for leave-one-out. Leave cv as None.")
        if self.cv is None and groups is not None:
            raise ValueError("groups needs a splitter, such as cv=GroupKFold().")
        table, y, target = self._learn_rows(X, y, sample_weight)
        y = read_response(y, table.n_rows, multi_output=True)
        alphas = np.atleast_1d(np.asarray(self.alphas, np.float64))
        if self.cv is None and not alphas.all():
            raise ValueError("Leave-one-out needs alphas above 0. Drop the 0, or set cv=5.")
        with self._solving(table) as design:
            rows = gaussian_rows(design, y, table.weights)
            solver = RidgeSolver(rows, direct=self.cv is None)
            if self.cv is None:
                scores = self._leave_one_out(solver, alphas, y.shape)
            else:
                folds = Folds(self.cv, y, table.weights, groups)
                scores = np.mean(
                    [self._score_fold(solver, alphas, *fold) for fold in folds], axis=0
                )
            if not self.alpha_per_target:
                scores = scores.mean(axis=0, keepdims=True)
            best = alphas[scores.argmax(axis=1)]
            solution = solver.solve(np.broadcast_to(best, len(rows.y)))
            solution.warn_if_unfinished("Rescale the columns, or raise the alphas.")
            self._keep(
                rows,
                solution,
                solver.counts,
                y,
                target,
                PENALISED,
                null_deviance(rows, solver.at_start),
            )
        self.alpha_ = best if len(best) > 1 else float(best[0])
        self.best_score_ = scores.max(axis=1) if len(best) > 1 else float(scores.max())
        return self

    def _leave_one_out(
        self, solver: RidgeSolver, alphas: np.ndarray, shape: tuple[int, ...]
    ) -> np.ndarray:
        """The scores, as targets x alphas. A row is left out with all of its weight."""
        rows = in_memory(solver.rows, "Leave-one-out")
        if solver.iterates:
            raise ValueError(
                f"Leave-one-out on sparse data needs at most {MOST_GRAM_COLUMNS} rows or "
                "columns. Set cv=5."
            )
        if solver.counts.rows < 2:
            raise ValueError("Leave-one-out needs two rows or more, and X has 1 sample.")
        weights = np.ones(shape[0]) if rows.weights is None else rows.weights
        keeps_rows = self.store_cv_results or self.scoring is not None
        kept = np.zeros((shape[0] * keeps_rows, len(rows.y), len(alphas)))
        errors = np.zeros(kept.shape[1:])
        for chunk, residuals in solver.leave_one_out(alphas):
            errors += np.einsum("i,ika,ika->ka", weights[chunk], residuals, residuals)
            if keeps_rows:
                kept[chunk] = residuals
        if self.scoring is None:
            if self.store_cv_results:
                self.cv_results_ = (weights[:, None, None] * kept**2).reshape(*shape, -1)
            return -errors / weights.sum()
        predicted = rows.y.T[:, :, None] - kept
        if self.store_cv_results:
            self.cv_results_ = predicted.reshape(*shape, -1)
        return self._scores(predicted, rows.y, rows.weights)

    def _score_fold(
        self, whole: RidgeSolver, alphas: np.ndarray, train: np.ndarray, test: np.ndarray
    ) -> np.ndarray:
        rows = in_memory(whole.rows, "Cross-validation")
        held_out = rows.take(test)
        solver = RidgeSolver(only(rows, train))
        fits = [solver.solve(np.full(len(rows.y), alpha)) for alpha in alphas]
        predicted = np.stack([held_out.design.predict(fit.coefs) for fit in fits], axis=-1)
        return self._scores(predicted, held_out.y, held_out.weights)

    def _scores(
        self, predicted: np.ndarray, y: np.ndarray, weights: np.ndarray | None
    ) -> np.ndarray:
        score = scorer_for(self.scoring or "neg_mean_squared_error")
        if len(y) > 1 and not self.alpha_per_target:  # a scorer may weigh the targets its own way
            return np.array([[score(eta, y.T, weights) for eta in np.moveaxis(predicted, 2, 0)]])
        return np.array(
            [[score(eta, y[k], weights) for eta in predicted[:, k].T] for k in range(len(y))]
        )
