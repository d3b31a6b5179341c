"""The generalised linear model."""

from typing import Any, Self

import numpy as np

from classica.linear.base import LINEAR_RULES
from classica.linear.glm.base import GENERALISED_RULES
from classica.linear.glm.families import FAMILY_RULES, choose_family
from classica.linear.glm.inference import _MeanModel
from classica.linear.glm.inputs import Observed
from classica.linear.inference.evidence import PENALISED
from classica.linear.solvers.likelihood import Rows
from classica.linear.solvers.penalty import Penalty
from classica.model import fitting
from classica.rules import NON_NEGATIVE, real
from classica.runtime.threads import serial_blas


class GLM(_MeanModel):
    """A generalised linear model, unpenalised by default, with the inference of R's `glm`.

    Parameters
    ----------
    family : str
        "gaussian", "binomial", "poisson", "negative_binomial", "gamma", "exponential",
        "inverse_gaussian", "tweedie", "quasi_binomial" or "quasi_poisson".
    link : str, optional
        "identity", "log", "logit", "probit", "cloglog", "inverse", "inverse_squared" or "sqrt".
        The default is the identity if Gaussian, the logit if binomial, and else the log.
    formula : str, optional
        Terms made from the columns, such as "claims ~ log(age) * region + offset(log(years))".
    offset, exposure : str, optional
        The column that is added to the linear predictor, or that multiplies the mean.
    alpha, l1_ratio : float
        The objective is half the mean deviance, plus `alpha` times
        `l1_ratio * |b| + (1 - l1_ratio) * b**2 / 2` for each coefficient but the intercept.
    power : float, optional
        The Tweedie variance is the mean to this power; 1.5 by default.
    theta : float, optional
        The negative binomial's shape, if it is not to be estimated.
    max_iter, tol
        `tol` is the share of the objective that may be left to gain.

    Attributes
    ----------
    coef_, intercept_, coef_names_, aliased_, n_iter_, log_likelihood_, term_columns_
    theta_ : float or None
        The negative binomial's shape. Its variance is `mean + mean**2 / theta_`.
    separated_ : list of str
        The columns that have no finite estimate, if there are any.

    Examples
    --------
    >>> model = GLM(family="poisson").fit([[0], [0], [1], [1]], [1, 3, 5, 7])
    >>> model.summary().rate_ratio.round(2)
    array([2., 3.])
    """

    _rules = {
        **LINEAR_RULES,
        **FAMILY_RULES,
        **GENERALISED_RULES,
        "alpha": NON_NEGATIVE,
        "l1_ratio": real(0, 1, "[]"),
    }

    def __init__(
        self,
        family: str = "gaussian",
        link: str | None = None,
        *,
        formula: str | None = None,
        fit_intercept: bool = True,
        offset: str | None = None,
        exposure: str | None = None,
        alpha: float = 0.0,
        l1_ratio: float = 0.0,
        power: float | None = None,
        theta: float | None = None,
        max_iter: int | None = None,
        tol: float | None = None,
        categorical_features: Any = None,
        n_jobs: int | None = None,
        verbose: bool | int = False,
    ) -> None:
        self.family = family
        self.link = link
        self.formula = formula
        self.fit_intercept = fit_intercept
        self.offset = offset
        self.exposure = exposure
        self.alpha = alpha
        self.l1_ratio = l1_ratio
        self.power = power
        self.theta = theta
        self.max_iter = max_iter
        self.tol = tol
        self.categorical_features = categorical_features
        self.n_jobs = n_jobs
        self.verbose = verbose

    @fitting
    def fit(
        self,
        X: Any,
        y: Any = None,
        sample_weight: Any = None,
        *,
        offset: Any = None,
        exposure: Any = None,
        trials: Any = None,
    ) -> Self:
        """Fit. With a formula that has a left side, y may be left out.

        `offset`, `exposure` and `trials` are each an array or the name of a column. With `trials`,
        a binomial y counts successes; it may instead have two columns, successes and failures.
        """
        family = choose_family(self.family, self.link, self.power, self.theta)
        self.family_ = self.family
        given = Observed(y, offset, exposure, trials)
        table, given, target = self._learn_observed(X, given, sample_weight)
        with self._solving(table) as design:
            self._solve(self._observe(X, table, given, design, family, target), target)
        return self

    def _solve(self, rows: Rows, target: str) -> None:
        if self.l1_ratio and not self.alpha:
            raise ValueError("l1_ratio has no effect without a penalty. Set alpha, such as 0.01.")
        solver, design = self._solver(rows), rows.design
        if self.alpha:
            total = self.alpha * rows.total_weight
            strengths = total * (np.arange(design.width) >= design.intercept)
            l1 = self.l1_ratio * strengths if self.l1_ratio else None
            solver.penalty = Penalty((1 - self.l1_ratio) * strengths, l1)
            solver.tol = self.tol or 1e-10
        with serial_blas:
            solution = solver.solve()
        withheld = None if solver.penalty.quadratic is None else PENALISED
        self._keep(solver, solution, target, withheld)
