"""Logistic regression, binary and multinomial."""

import math
from typing import Any, Self

import numpy as np
from scipy import special

from classica.errors import SeparationWarning, listing, warn
from classica.linear.base import LINEAR_RULES
from classica.linear.classifier import THRESHOLD, _Classifier
from classica.linear.inference.evidence import PENALISED, Counts
from classica.linear.matrix.factor import MOST_GRAM_COLUMNS
from classica.linear.solvers.gradient_descent import DESCENT_RULES, Schedule
from classica.linear.solvers.likelihood import Rows
from classica.linear.solvers.logistic_solver import LogisticSolver
from classica.linear.solvers.penalty import Penalty, Solution
from classica.linear.solvers.separation import columns_involved, typical_squares
from classica.model import fitting
from classica.rules import FLAG, one_of, real
from classica.runtime.seeds import RandomState


class LogisticRegression(_Classifier):
    """Logistic regression, unpenalised by default, with the inference of R's `glm`.

    Where no finite estimate exists, it warns of separation and fits with a mild ridge penalty.

    Parameters
    ----------
    C : float
        The inverse strength of the penalty, as in scikit-learn; by default there is none.
    l1_ratio : float
        The penalty's share of L1, from 0 (ridge) to 1 (lasso).
    formula : str, optional
        Terms made from the columns, such as "log(income) + age * region".
    threshold : float
        Of two classes, `predict` gives the second where its probability is above this.
    firth : bool
        Firth's correction, which reduces bias in small samples and keeps the estimates finite.
    solver : "auto", "newton" (or "newton-cholesky"), "lbfgs" or "gd"
    max_iter, tol
        `tol` is the share of the objective that may be left to gain. Each solver has defaults.
    learning_rate, batch_size, random_state
        For "gd". The rate is for standardised columns; without a batch size, all rows are one.

    Attributes
    ----------
    classes_, coef_, intercept_, coef_names_, aliased_, n_iter_
    separated_ : list of str
        The columns that separate the classes, if any do.
    loss_history_ : array
        For "gd": the objective per row after each iteration.

    Examples
    --------
    >>> model = LogisticRegression().fit([[0], [0], [0], [1], [1], [1]], [0, 0, 1, 0, 1, 1])
    >>> model.summary().odds_ratio.round(2)
    array([0.5, 4. ])
    """

    _rules = {
        **LINEAR_RULES,
        **DESCENT_RULES,
        "C": real(0, ends="(]"),
        "l1_ratio": real(0, 1, "[]"),
        "threshold": THRESHOLD,
        "firth": FLAG,
        "solver": one_of("auto", "newton", "newton-cholesky", "lbfgs", "gd"),
    }

    def __init__(
        self,
        *,
        C: float = math.inf,
        l1_ratio: float = 0.0,
        fit_intercept: bool = True,
        formula: str | None = None,
        class_weight: Any = None,
        threshold: float = 0.5,
        firth: bool = False,
        solver: str = "auto",
        learning_rate: float | str = "auto",
        batch_size: int | None = None,
        max_iter: int | None = None,
        tol: float | None = None,
        categorical_features: Any = None,
        n_jobs: int | None = None,
        random_state: RandomState = None,
        verbose: bool | int = False,
    ) -> None:
        self.C = C
        self.l1_ratio = l1_ratio
        self.fit_intercept = fit_intercept
        self.formula = formula
        self.class_weight = class_weight
        self.threshold = threshold
        self.firth = firth
        self.solver = solver
        self.learning_rate = learning_rate
        self.batch_size = batch_size
        self.max_iter = max_iter
        self.tol = tol
        self.categorical_features = categorical_features
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    @fitting
    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Fit. With a formula that has a left side, y may be left out."""
        table, y, target = self._learn_rows(X, y, sample_weight)
        codes = self._learn_classes(y, table)
        counts = Counts.of(table.weights, table.n_rows)
        with self._solving(table) as design:
            self._solve(self._coded_likelihood(table, codes, design), counts, target)
        return self

    def predict_interval(self, X: Any, level: float = 0.95) -> np.ndarray:
        """For each row, the confidence interval of the second class's probability."""
        table = self._read_table(X, check=False)
        if len(self.classes_) > 2:
            raise ValueError("predict_interval is for two classes; this model has more.")
        return special.expit(self._predictor_interval(table, level))

    def _solve(self, rows: Rows, counts: Counts, target: str) -> None:
        schedule = Schedule.of(self)
        if self.l1_ratio and math.isinf(self.C):
            raise ValueError("l1_ratio has no effect without a penalty. Set C, such as C=1.")
        self.separated_: list[str] = []
        solver = LogisticSolver(
            rows, len(self.classes_), self.solver, self.max_iter, self.tol, schedule
        )
        withheld = None
        if self.firth:
            self._check_firth(solver)
            solution = solver.firth()
        elif math.isfinite(self.C):
            solution = solver.penalised(solver.elastic_net(self.C, self.l1_ratio))
            withheld = PENALISED
        elif isinstance(
            found := None if counts.fewer_than(rows.design.width) else solver.unpenalised(),
            Solution,
        ):
            solution = found
        else:
            solution, withheld = self._regularise(solver, found)
        self._keep(solver, solution, counts, target, withheld, centred=not self.l1_ratio)
        if schedule is not None:
            self.loss_history_ = solution.history

    def _check_firth(self, solver: LogisticSolver) -> None:
        if (
            solver.blocks > 1
            or math.isfinite(self.C)
            or self.solver in ("lbfgs", "gd")
            or len(solver.start) > MOST_GRAM_COLUMNS
        ):
            raise ValueError(
                "firth=True needs two classes, no penalty, Newton's method and "
                f"{MOST_GRAM_COLUMNS} columns at most. Otherwise, set C for finite estimates."
            )

    def _regularise(
        self, solver: LogisticSolver, direction: np.ndarray | None
    ) -> tuple[Solution, str]:
        """The fit where no estimate exists, and why. No direction means too many columns."""
        rows = solver.rows
        squares = typical_squares(rows)
        # The penalty is as strong as one row, whatever the scale of fractional weights.
        counts = Counts.over(rows)
        row_weight = counts.weight / counts.rows if counts.fractional else 1
        solution = solver.penalised(Penalty(np.tile(squares * row_weight, solver.blocks)))
        names = self.layout_.names(self.schema_)
        involved = columns_involved(solution.coefs if direction is None else direction, squares)
        self.separated_ = [names[j] for j in involved]
        cause = "With more columns than rows there is" if direction is None else "There is"
        columns = listing(self.separated_)
        reason = f"{cause} separation of the classes by {columns}, so no finite estimate exists."
        warn(
            f"{reason} The fit has a mild ridge penalty instead, and gives no p-values. To choose "
            "for yourself, set C or firth=True, or merge rare levels.",
            SeparationWarning,
        )
        return solution, f"{reason} These estimates have a mild ridge penalty."

    def _title(self) -> str:
        return super()._title() + (", with Firth's correction" if self.firth else "")
