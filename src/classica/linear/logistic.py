"""Logistic regression, binary and multinomial."""

import math
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
from scipy import special

from classica.errors import SeparationWarning, listing, warn
from classica.linear.base import LINEAR_RULES
from classica.linear.classifier import LOGISTIC_RULES, _Classifier, l1_ratios_under
from classica.linear.inference.evidence import PENALISED, Counts
from classica.linear.matrix.factor import MOST_GRAM_COLUMNS
from classica.linear.solvers.gradient_descent import DESCENT_RULES, Schedule
from classica.linear.solvers.likelihood import Rows
from classica.linear.solvers.logistic_solver import LogisticSolver
from classica.linear.solvers.penalty import Penalty, Solution
from classica.linear.solvers.separation import columns_involved, typical_squares
from classica.model import fitting
from classica.rules import FLAG, NONE, one_of, real
from classica.runtime.seeds import RandomState


@dataclass(eq=False, repr=False, kw_only=True)
class LogisticRegression(_Classifier):
    """Logistic regression, unpenalised by default, with the inference of R's `glm`.

    Where no finite estimate exists, it warns of separation and fits with a mild ridge penalty.

    Parameters
    ----------
    penalty : "auto", "l2", "l1", "elasticnet" or None
        "auto" and "elasticnet" go by `C` and `l1_ratio`, which the others override.
    C : float, optional
        The inverse strength of the penalty, as in scikit-learn. By default there is no penalty;
        if `penalty` or `l1_ratio` asks for one, C is 1.
    l1_ratio : float
        The penalty's share of L1, from 0 (ridge) to 1 (lasso).
    formula : str, optional
        Terms made from the columns, such as "log(income) + age * region".
    threshold : float
        Of two classes, `predict` gives the second where its probability is above this.
    firth : bool
        Firth's correction, which reduces bias in small samples and keeps the estimates finite.
    solver : "auto", "newton" (or "newton-cholesky"), "lbfgs" or "gd"
        "liblinear", "newton-cg", "sag" and "saga" stand for "auto". All reach the same optimum, as
        does `dual`.
    warm_start : bool
        Start from the last fit's coefficients, if they suit the new rows.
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

    penalty: str | None = field(default="auto", kw_only=False)
    C: float | None = None
    l1_ratio: float | None = 0.0
    fit_intercept: bool = True
    formula: str | None = None
    class_weight: Any = None
    threshold: float = 0.5
    firth: bool = False
    solver: str = "auto"
    dual: bool = False
    learning_rate: float | str = "auto"
    batch_size: int | None = None
    max_iter: int | None = None
    tol: float | None = None
    warm_start: bool = False
    categorical_features: Any = None
    n_jobs: int | None = None
    random_state: RandomState = None
    verbose: bool | int = False

    _rules = {
        **LINEAR_RULES,
        **DESCENT_RULES,
        **LOGISTIC_RULES,
        "C": NONE | real(0, ends="(]"),
        "l1_ratio": NONE | real(0, 1, "[]"),
        "firth": FLAG,
        "solver": LOGISTIC_RULES["solver"] | one_of("gd"),
    }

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
        schedule, (C, l1_ratio) = Schedule.of(self), self._strength_and_ratio()
        self.separated_: list[str] = []
        solver = LogisticSolver(
            rows, len(self.classes_), self.solver, self.max_iter, self.tol, schedule
        )
        withheld = None
        if self.firth:
            self._check_firth(solver, C)
            solution = self._unpenalised(solver)
        elif math.isfinite(C):
            penalty = solver.elastic_net(C, l1_ratio)
            solution = (self._warmed(solver, penalty) or solver).penalised(penalty)
            withheld = PENALISED
        elif isinstance(
            found := None if counts.fewer_than(rows.design.width) else self._unpenalised(solver),
            Solution,
        ):
            solution = found
        else:
            solution, withheld = self._regularise(solver, found)
        self._keep(solver, solution, counts, target, withheld, centred=not l1_ratio)
        self.__dict__.pop("loss_history_", None)
        if schedule is not None:
            self.loss_history_ = solution.history

    def _strength_and_ratio(self) -> tuple[float, float]:
        """C and l1_ratio. A penalty that is asked for without a C gets scikit-learn's, 1."""
        (l1_ratio,) = l1_ratios_under(self.penalty, self.l1_ratio, "l1_ratio")
        if self.penalty is None:
            if self.C not in (None, 1, math.inf):
                warn(f"penalty=None overrides C={self.C!r}. Leave out penalty to use C.")
            return math.inf, 0
        if self.C is None:
            return 1 if l1_ratio or self.penalty != "auto" else math.inf, l1_ratio
        return self.C, l1_ratio if math.isfinite(self.C) else 0

    def _warmed(self, solver: LogisticSolver, penalty: Penalty | None) -> LogisticSolver | None:
        """The solver, starting from the last fit's coefficients, if there are any that help."""
        design = solver.rows.design
        if np.shape(getattr(self, "coef_", ())) != (solver.blocks, design.width - design.intercept):
            return None
        raw = np.column_stack([self.intercept_, self.coef_]) if design.intercept else self.coef_
        return solver.started_at(raw, penalty)

    def _unpenalised(self, solver: LogisticSolver) -> Any:
        """As `LogisticSolver.unpenalised`, or its `firth`."""
        solve = LogisticSolver.firth if self.firth else LogisticSolver.unpenalised
        warm = self._warmed(solver, None)
        found = solve(warm) if warm else None
        # An aliased column stays where it starts, and must end at 0.
        if isinstance(found, Solution) and (
            found.factor is None or not found.coefs[found.factor.aliased].any()
        ):
            return found
        return solve(solver)

    def _check_firth(self, solver: LogisticSolver, C: float) -> None:
        if (
            solver.blocks > 1
            or math.isfinite(C)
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
        penalty = Penalty(np.tile(squares * row_weight, solver.blocks))
        solution = (self._warmed(solver, penalty) or solver).penalised(penalty)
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
