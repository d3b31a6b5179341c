"""What GLMs and GAMs share: reading rows, the fit, and predictions on the link scale."""

from dataclasses import replace
from typing import Any

import numpy as np

from classica.data.intake import read_table
from classica.data.table import Table
from classica.data.targets import read_response, read_weights
from classica.errors import SeparationWarning, listing, warn
from classica.linear.glm.families import KINDS, is_unbounded, require_domain
from classica.linear.glm.formula import ExtendedFormula
from classica.linear.glm.inputs import Inputs, Observed, read_shares, without_column
from classica.linear.glm.passes import Observations, Passes
from classica.linear.glm.solver import GeneralisedSolver
from classica.linear.inference.evidence import Evidence
from classica.linear.inference.mixin import _ExplainedModel
from classica.linear.matrix.design import Design
from classica.linear.matrix.formula import Formula
from classica.linear.matrix.terms import located
from classica.linear.solvers.likelihood import Family, Rows
from classica.linear.solvers.penalty import Solution
from classica.linear.solvers.separation import columns_involved
from classica.rules import NONE, POSITIVE, TEXT, integer

GENERALISED_RULES = {
    "offset": NONE | TEXT,
    "exposure": NONE | TEXT,
    "max_iter": NONE | integer(1),
    "tol": NONE | POSITIVE,
}


class _GeneralisedModel(_ExplainedModel):
    max_iter: int | None
    tol: float | None

    family_: str
    inputs_: Inputs
    separated_: list[str]
    log_likelihood_: float  # NaN for a family without one
    theta_: float | None
    theta_error_: float  # NaN unless the shape was estimated

    @property
    def term_columns_(self) -> dict[str, list[str]]:
        """By the name of each term, in the order of `predict_terms`: the columns that it reads."""
        self._require_one_target()
        names = self.schema_.names
        terms = self.layout_.terms(self.schema_)
        return {term.name: [names[j] for j in sorted(term.sources)] for term in terms}

    def predict_link(self, X: Any, *, offset: Any = None, exposure: Any = None) -> np.ndarray:
        """The linear predictor: `intercept_`, plus the terms, plus the offset."""
        self._require_one_target()
        table, shift = self._read_new(X, Observed(None, offset, exposure))
        eta = self._linear_predictor(table)
        return eta if shift is None else eta + shift

    def predict_terms(self, X: Any) -> np.ndarray:
        """Rows x terms: what each term of `term_columns_` adds to the linear predictor."""
        self._require_one_target()
        table = self._read_new(X, Observed(None, 0, 1), with_offset=False)[0]
        table.require_finite(self._context())
        design = self.layout_.design(table, self._context())
        terms = self.layout_.terms(self.schema_)
        coefs = np.zeros((len(terms), design.width))
        for own, (_, columns) in zip(coefs, located(terms, design.intercept), strict=True):
            own[columns] = self.coef_[columns - design.intercept]
        return design.predict(coefs)

    @property
    def _has_dispersion(self) -> bool:  # type: ignore[override]
        return KINDS[self.family_].has_dispersion

    def _parse_formula(self, available: list[str]) -> Formula:
        assert self.formula is not None
        formula = ExtendedFormula.parse(self.formula, available)
        self._read_smooths(formula)
        if both := [name for name in self.inputs_.aside if name in formula.columns]:
            raise ValueError(
                f"Column {both[0]!r} is both in the formula and the offset or exposure. Write "
                f"that in the formula too, such as offset(log({both[0]}))."
            )
        return formula

    def _read_smooths(self, formula: ExtendedFormula) -> None:
        if formula.smooths:
            raise ValueError(f"{formula.smooths[0]!r} is a smooth term. Use GAM for it.")

    def _learn_observed(
        self, X: Any, given: Observed, sample_weight: Any
    ) -> tuple[Table, Observed, str]:
        """Set `inputs_`, `schema_` and `layout_`. Returns the table, the inputs and y's name."""
        given = self._learn_inputs(given)
        features = without_column(X, given.trials)
        table, y, target = self._learn_rows(features, given.y, sample_weight, self.inputs_.aside)
        return table, replace(given, y=y), target

    def _learn_inputs(self, given: Observed) -> Observed:
        """Set `inputs_`. Returns the inputs, with those that the parameters name."""
        for kind in ("offset", "exposure"):
            if (name := getattr(self, kind, None)) is not None:
                if getattr(given, kind) is not None:
                    raise ValueError(f"{kind} is given to both the model and fit. Leave one out.")
                given = replace(given, **{kind: name})
        self.inputs_ = Inputs.of(given)
        return given

    def _read_new(
        self, X: Any, given: Observed, with_offset: bool = True
    ) -> tuple[Table, np.ndarray | None]:
        """The table and its offset. A frame may lack the column of an input that is given."""
        self._require_fitted()
        schema = self.schema_
        spare = [v for k, v in self.inputs_.sources.items() if getattr(given, k) is not None]
        if set(spare) & set(schema.aside) and hasattr(X, "columns"):
            labels = [label for label in schema.input_labels or [] if label not in spare]
            aside = [label for label in schema.aside if label not in spare]
            schema = replace(schema, input_labels=labels, aside=aside)
        table = read_table(X, schema, type(self).__name__)
        return table, self._offset(X, table, given, self.evidence_.family) if with_offset else None

    def _offset(self, X: Any, table: Table, given: Observed, family: Family) -> np.ndarray | None:
        parts = [self.inputs_.read("offset", given, X, table)]
        if (exposure := self.inputs_.read("exposure", given, X, table)) is not None:
            if family.link not in ("log", "cloglog"):
                raise ValueError(
                    f"An exposure multiplies the mean, which needs the log link, not the "
                    f'{family.link} link. Set link="log", or give an offset.'
                )
            parts.append(np.log(exposure))
        if isinstance(formula := self.layout_.formula, ExtendedFormula):
            parts += [formula.column(text, table) for text in formula.offsets]
        present = [part for part in parts if part is not None]
        return sum(present[1:], present[0]) if present else None

    def _read_y(self, y: Any, table: Table) -> np.ndarray:
        return read_response(y, table.n_rows)

    def _observe(
        self, X: Any, table: Table, given: Observed, design: Design, family: Family, target: str
    ) -> Observations:
        weights, trials = table.weights, self.inputs_.read("trials", given, X, table)
        if family.distribution == "binomial" and (
            trials is not None or np.shape(given.y)[1:] == (2,)
        ):
            y, trials = read_shares(given.y, trials, table.n_rows)
        elif trials is None:
            y = self._read_y(given.y, table)
        else:
            raise ValueError(f"trials is for the binomial families, not {self.family_!r}.")
        if weights is not None and family.distribution != "gaussian" and not weights.all():
            y = np.where(weights > 0, y, 1)
        require_domain(self.family_, family, y, target)
        if trials is not None:
            weights = trials * (1 if weights is None else weights)
        elif family.distribution == "binomial" and (y % 1).any():
            # As in R, the weights of shares are their trials.
            trials = np.ones(len(y)) if weights is None else weights
        offset = self._offset(X, table, given, family)
        return Observations(design, family, y, weights, offset, trials)

    def _observations(self, X: Any, given: Observed, sample_weight: Any) -> Observations:
        self._require_one_target()
        table = self._read_table(X, check=self.layout_.formula is None)
        table = replace(table, weights=read_weights(sample_weight, table.n_rows))
        given, evidence = replace(given, y=self._response(X, given.y)), self.evidence_
        design = self._design_of(table)
        return self._observe(X, table, given, design, evidence.family, evidence.target)

    def _solver(self, rows: Rows) -> GeneralisedSolver:
        passes = Passes(rows)
        counts = passes.counts()
        return GeneralisedSolver(passes, rows.family, counts, max_iter=self.max_iter, tol=self.tol)

    def _keep(
        self,
        solver: GeneralisedSolver,
        solution: Solution,
        target: str,
        withheld: str | None = None,
    ) -> None:
        family, passes = solver.family, solver.passes
        edge = " If some means are at the edge of their range, use the default link."
        solution.warn_if_unfinished("Raise max_iter." + ("" if is_unbounded(family) else edge))
        null, rows = solver.null_deviance, passes.rows
        evidence = Evidence.of(rows, solution, solver.counts, null, target, withheld)
        self.evidence_ = replace(evidence, family=family)
        self._set_coefs(rows.design, solution.coefs)
        self.n_iter_ = solution.n_iter
        self.theta_ = family.parameter if family.distribution == "negative_binomial" else None
        self.theta_error_ = solver.shape_error
        self.log_likelihood_ = self._log_likelihood(passes)
        self.separated_ = []
        if solver.separation is not None:
            names = self._column_labels()
            involved = columns_involved(solver.separation, passes.typical_squares())
            self.separated_ = list(dict.fromkeys(names[j] for j in involved))
            warn(self._separation_note(), SeparationWarning)

    def _column_labels(self) -> list[str]:
        """What a message calls each column of the design."""
        return self.layout_.names(self.schema_)

    def _separation_note(self) -> str:
        columns, target = listing(self.separated_), self.evidence_.target
        if self.evidence_.family.distribution == "binomial":
            return (
                f"There is separation of the outcomes by {columns}, so no finite estimate exists. "
                "The fit has a mild ridge penalty instead. Merge rare levels to do without it."
            )
        return (
            f"There is separation by {columns}: {target} is 0 in all the rows that they single "
            "out, so no finite estimate exists for them. Those rows get a mean near 0, and the "
            "other estimates hold. Merge rare levels, or use a penalty."
        )

    def _log_likelihood(self, passes: Passes) -> float:
        """As in R, with the dispersion at the deviance over the number of rows."""
        kind, evidence = KINDS[self.family_], self.evidence_
        deviance, counts = float(evidence.deviance), evidence.counts
        if not kind.has_likelihood:
            return np.nan
        if not kind.has_dispersion:
            return passes.saturated(evidence.family, 1) - deviance / 2
        if not deviance > 0:
            return np.inf
        if kind.distribution == "gaussian":
            n, logs = (counts.rows, counts.log_weight) if counts.fractional else (counts.weight, 0)
            return float(logs - n * (np.log(2 * np.pi * deviance / n) + 1)) / 2
        return passes.saturated(evidence.family, deviance / counts.weight) - counts.weight / 2

    def _check_fitted_state(self) -> None:
        super()._check_fitted_state()
        family = self.evidence_.family
        family.compiled()
        if self.family_ not in KINDS or family.distribution == "multinomial" or self.coef_.ndim > 1:
            raise ValueError("the family is unknown")
        if not set(self.inputs_.aside) <= set(self.schema_.aside):
            raise ValueError("the offset and the columns disagree")
