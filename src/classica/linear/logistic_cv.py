"""Penalised logistic regression, with the penalty chosen by cross-validation."""

from functools import partial
from typing import Any, Self

import numpy as np

from classica.errors import listing
from classica.linear.base import LINEAR_RULES
from classica.linear.classifier import LOGISTIC_RULES, _Classifier, l1_ratios_under
from classica.linear.cross_validation import (
    FOLDS,
    L1_RATIOS,
    SCORING,
    Folds,
    _CrossValidated,
    only,
    penalty_grid,
    scorer_for,
)
from classica.linear.inference.evidence import PENALISED, Counts
from classica.linear.solvers.likelihood import Likelihood
from classica.linear.solvers.logistic_solver import LogisticSolver
from classica.model import fitting
from classica.rules import NONE, POSITIVE, Rule, integer, one_of
from classica.runtime.seeds import RandomState

_FOLD_TOLERANCE = 1e-7


class LogisticRegressionCV(_Classifier, _CrossValidated):
    """`LogisticRegression` with the `C` and `l1_ratio` of the best cross-validated score.

    Parameters
    ----------
    Cs : int or sequence of float
        The values of C, or their number, on a logarithmic scale from 1e-4 to 1e4.
    l1_ratios : sequence of float
    penalty : "auto", "elasticnet", or "l1" or "l2", which override `l1_ratios`
    cv : int, splitter or sequence of (train, test) pairs
        By default, five stratified folds.
    scoring : str or scorer, optional
        By default, minus the log loss.

    Attributes
    ----------
    C_, l1_ratio_, Cs_, l1_ratios_
    scores_ : array
        Folds x ratios x Cs.

    Examples
    --------
    >>> X = np.arange(20.0)[:, None]
    >>> LogisticRegressionCV(Cs=[1e-4, 1]).fit(X, X[:, 0] > 9).C_
    1.0
    """

    _rules = {
        **LINEAR_RULES,
        **LOGISTIC_RULES,
        "penalty": one_of("auto", "l1", "l2", "elasticnet"),
        "Cs": integer(1) | penalty_grid("("),
        "l1_ratios": NONE | L1_RATIOS,
        "cv": FOLDS,
        "scoring": SCORING,
        "use_legacy_attributes": Rule("False", lambda v: v is False),
        "max_iter": NONE | integer(1),
        "tol": NONE | POSITIVE,
    }

    def __init__(
        self,
        *,
        Cs: Any = 10,
        l1_ratios: Any = (0.0,),
        penalty: str = "auto",
        cv: Any = None,
        scoring: Any = None,
        fit_intercept: bool = True,
        formula: str | None = None,
        class_weight: Any = None,
        threshold: float = 0.5,
        solver: str = "auto",
        max_iter: int | None = None,
        tol: float | None = None,
        dual: bool = False,
        use_legacy_attributes: bool = False,
        categorical_features: Any = None,
        n_jobs: int | None = None,
        random_state: RandomState = None,
        verbose: bool | int = False,
    ) -> None:
        self.Cs = Cs
        self.l1_ratios = l1_ratios
        self.penalty = penalty
        self.cv = cv
        self.scoring = scoring
        self.fit_intercept = fit_intercept
        self.formula = formula
        self.class_weight = class_weight
        self.threshold = threshold
        self.solver = solver
        self.max_iter = max_iter
        self.tol = tol
        self.dual = dual
        self.use_legacy_attributes = use_legacy_attributes
        self.categorical_features = categorical_features
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    @fitting
    def fit(self, X: Any, y: Any = None, sample_weight: Any = None, groups: Any = None) -> Self:
        """Choose the penalty and fit with it. `groups` goes to the splitter."""
        table, y, target = self._learn_rows(X, y, sample_weight)
        codes = self._learn_classes(y, table)
        self.Cs_ = (
            np.logspace(-4, 4, self.Cs) if np.ndim(self.Cs) == 0 else np.array(self.Cs, float)
        )
        self.l1_ratios_ = np.array(
            l1_ratios_under(self.penalty, self.l1_ratios, "l1_ratios"), float
        )
        with self._solving(table) as design:
            rows = self._coded_likelihood(table, codes, design)
            folds = Folds(self.cv, codes, rows.weights, groups, stratify=True)
            # A scorer sees each of its rows, so it needs them apart.
            held_out = rows.take if self.scoring else partial(only, rows)
            self.scores_ = np.array(
                [self._score_fold(only(rows, train), held_out(test)) for train, test in folds]
            )
            k, best = np.unravel_index(self.scores_.mean(axis=0).argmax(), self.scores_.shape[1:])
            self.C_, self.l1_ratio_ = float(self.Cs_[best]), float(self.l1_ratios_[k])
            solver = self._solver_of(rows, self.tol)
            solution = solver.penalised(solver.elastic_net(self.C_, self.l1_ratio_))
            counts = Counts.of(table.weights, table.n_rows)
            self._keep(solver, solution, counts, target, PENALISED, centred=not self.l1_ratio_)
        return self

    def _solver_of(self, rows: Likelihood, tol: float | None) -> LogisticSolver:
        return LogisticSolver(rows, len(self.classes_), self.solver, self.max_iter, tol)

    def _score_fold(self, train: Likelihood, test: Likelihood) -> np.ndarray:
        """The scores, as ratios x Cs. Each fit starts from the last, more penalised one."""
        absent = np.bincount(train.y.astype(np.intp), train.weights, len(self.classes_)) == 0
        if absent.any():
            raise ValueError(
                f"A fold's training rows lack the class {listing(self.classes_[absent].tolist())}. "
                "Drop or merge the rarest classes, or change cv."
            )
        solver = self._solver_of(train, self.tol or _FOLD_TOLERANCE)
        scorer = self.scoring and scorer_for(self.scoring, self.classes_, self.threshold)
        scores = np.empty((len(self.l1_ratios_), len(self.Cs_)))
        for k, l1_ratio in enumerate(self.l1_ratios_):
            coefs = solver.start
            for i in np.argsort(self.Cs_):
                solution = solver.penalised(solver.elastic_net(self.Cs_[i], l1_ratio), coefs)
                solution.warn_if_unfinished()
                coefs = solution.coefs
                if scorer:
                    scores[k, i] = scorer(test.predictor(coefs), test.y, test.weights)
                else:
                    scores[k, i] = -test.measure(coefs, False).deviance / (2 * test.total_weight)
        return scores
