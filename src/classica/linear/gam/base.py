"""What the additive models share: the fit, the tests of terms, and their curves."""

import functools
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from classica.data.table import Table
from classica.errors import listing
from classica.linear.base import LINEAR_RULES
from classica.linear.gam.checks import small_bases
from classica.linear.gam.curves import Curve, grid_table
from classica.linear.gam.distinct import Distinct
from classica.linear.gam.layout import AdditiveLayout, Summarise
from classica.linear.gam.request import BASIS_SIZE, Request
from classica.linear.gam.significance import variance_test, wald_test
from classica.linear.gam.smooth import Input
from classica.linear.gam.smoothing import Smoothing
from classica.linear.glm.base import GENERALISED_RULES
from classica.linear.glm.formula import ExtendedFormula
from classica.linear.glm.inference import _InferredModel
from classica.linear.glm.inputs import Observed
from classica.linear.glm.passes import Passes
from classica.linear.inference.findings import Findings
from classica.linear.inference.mixin import Scale
from classica.linear.inference.summary import Summary, TermTests
from classica.linear.inference.wald import critical_value
from classica.linear.matrix.factor import MOST_GRAM_COLUMNS
from classica.linear.matrix.terms import Term, located
from classica.linear.solvers.likelihood import GAUSSIAN, Family, Likelihood, Rows
from classica.rules import NONE, integer, one_of, real
from classica.runtime.threads import serial_blas

ADDITIVE_RULES = {
    **LINEAR_RULES,
    **GENERALISED_RULES,
    "k": BASIS_SIZE,
    "method": one_of("reml", "gcv", "REML", "GCV"),
}
_TOLERANCE = 1e-10
_PER_TERM = ("estimate", "std_error", "statistic", "p_value", "ci_low", "ci_high", "terms")


class _AdditiveModel(_InferredModel):
    k: int
    method: str

    layout_: AdditiveLayout
    penalty_: np.ndarray  # the diagonal, at the chosen strengths
    ranges_: np.ndarray  # the least and the greatest value of each numeric column

    @property
    def edf_(self) -> dict[str, float]:
        """The effective degrees of freedom of each smooth term; 1 is a straight line."""
        edf = self._degrees()[0]
        return {term.name: float(edf[columns].sum()) for term, columns in self._smooth_terms()}

    @serial_blas
    def summary(self, *rows: Any, **options: Any) -> Summary:
        """The parametric terms' estimates, and in `smooths`, a test of each smooth term.

        It takes the arguments of `GLM.summary`. Robust errors apply to the parametric terms.
        """
        whole = super().summary(*rows, **options)
        first = self.layout_.parametric_width(self.schema_)
        summary = replace(whole, **{name: getattr(whole, name)[:first] for name in _PER_TERM})
        summary.ratios = {name: values[:first] for name, values in whole.ratios.items()}
        summary.sentences = whole.sentences[:first]
        if whole.covariance is not None:
            summary.covariance = whole.covariance[:first, :first]
            summary.smooths = self._smooth_tests(self._scale(options.get("weights")))
        if (joint := whole.joint_tests) is not None:
            count = len(joint.terms) - len(self._smooth_terms())
            shown = {
                name: getattr(joint, name)[:count]
                for name in ("terms", "df", "statistic", "p_value")
            }
            summary.joint_tests = replace(joint, **shown) if count else None
        return summary

    def term_curve(self, term: str, n_points: int | None = None, level: float = 0.95) -> Curve:
        """A term's effect over the training range of its columns, with a pointwise band.

        `term` is a key of `term_columns_`, or a column that only one term reads. A smooth has a
        mean of 0 over the training rows. The band is Bayesian, and allows for the penalty's bias.
        """
        self._require_one_target()
        (NONE | integer(2, 10_000)).check("n_points", n_points)
        real(0, 1, "()").check("level", level)
        found, columns = self._find_term(term)
        held = {
            smooth.group: code
            for smooth in self.layout_.smooths
            for code, own in enumerate(smooth.terms(self.schema_))
            if own.name == found.name and smooth.margins and smooth.group is not None
        }
        varied = sorted(found.sources - set(held))
        grid, table = grid_table(self.schema_, self.ranges_, varied, held, n_points)
        selector = np.zeros((len(columns), len(self.penalty_)))
        selector[np.arange(len(columns)), columns] = 1
        basis = self.layout_.design(table, self._context()).predict(selector)
        shape = [len(values) for values in grid.values()]
        effect = (basis @ self.evidence_.coefs[columns]).reshape(shape)
        scale, error = self._scale(), np.full(shape, np.nan)
        if self._why_no_inference(scale, robust=False) is None:
            covariance = scale.dispersion * self._inverse()[columns[:, None], columns]
            variances = np.einsum("ij,ij->i", basis @ covariance, basis)
            error = np.sqrt(np.maximum(variances, 0)).reshape(shape)
        margin = critical_value(level, scale.df) * error
        return Curve(found.name, grid, effect, error, effect - margin, effect + margin, level)

    @serial_blas
    def _fit(self, X: Any, table: Table, given: Observed, target: str, family: Family) -> None:
        @functools.cache
        def summarise(given: Input) -> Distinct:
            distinct = Distinct.of(self.layout_.values(given, table), table.weights)
            if not np.isfinite(distinct.values[[0, -1]]).all():
                table.require_finite(self._context())
            return distinct

        self._learn_smooths(summarise)
        with self._solving(table) as design:
            rows = self._observe(X, table, given, design, family, target)
            self._centre_smooths(rows)
            rows.design = self.layout_.design(table, design.context).shift_by(design.shift)
            self._solve(rows, target)

    def _centre_smooths(self, rows: Rows) -> None:
        means = Passes(rows).column_sums() / rows.total_weight
        if not np.isfinite(means).all():
            raise FloatingPointError("the sums over the rows are not finite")
        self.layout_ = self.layout_.centred(self.schema_, means)

    def _solve(self, rows: Rows, target: str) -> None:
        solver = self._solver(rows)
        counts, solver.tol = solver.counts, self.tol or _TOLERANCE
        n = counts.rows if counts.fractional else counts.weight
        penalties, context = self.layout_.penalties(self.schema_), rows.design.context
        is_linear, method = rows.family == GAUSSIAN, self.method.lower()
        tuner = Smoothing(penalties, n, self._has_dispersion, is_linear, method, context)
        solver.tuner = tuner
        solution = solver.solve()
        self.penalty_ = tuner.penalty
        self._keep(solver, solution, target)

    def _read_smooths(self, formula: ExtendedFormula) -> None:
        requests = map(Request.parse, formula.smooths)
        formula.inputs = [text for request in requests for text in request.expressions]

    def _learn_smooths(self, summarise: Summarise) -> None:
        schema = self.schema_
        layout = self.layout_ = AdditiveLayout(self.layout_.intercept, self.layout_.formula)
        layout.learn(schema, summarise, self.k)
        if (width := layout.width(schema)) > MOST_GRAM_COLUMNS:
            raise ValueError(
                f"The model would have {width} coefficients; the limit is {MOST_GRAM_COLUMNS}. "
                "Name fewer terms in a formula, lower k, or merge rare levels."
            )
        self.ranges_ = np.zeros((schema.n_columns, 2))
        for j in set().union(*(term.sources for term in layout.terms(schema))) - set(schema.levels):
            self.ranges_[j] = summarise(j).values[[0, -1]]

    def _smooth_terms(self) -> list[tuple[Term, np.ndarray]]:
        self._require_one_target()
        terms = list(located(self.layout_.terms(self.schema_), self.layout_.intercept))
        return terms[len(self.layout_.parametric_terms(self.schema_)) :]

    def _column_labels(self) -> list[str]:
        parametric = super()._column_labels()[: self.layout_.parametric_width(self.schema_)]
        return parametric + [term.name for term, columns in self._smooth_terms() for _ in columns]

    def _find_term(self, name: str) -> tuple[Term, np.ndarray]:
        terms = list(located(self.layout_.terms(self.schema_), self.layout_.intercept))
        reads = self.term_columns_
        found = [pair for pair in terms if pair[0].name == name]
        found = found or [pair for pair in terms if name in reads[pair[0].name]]
        if len(found) != 1:
            raise ValueError(f"{name!r} does not name one term. They are {listing([*reads], 20)}.")
        return found[0]

    def _inverse(self) -> np.ndarray:
        """Of the penalised information, with zeros where aliased; NaN if the fit kept none."""
        self._require_one_target()
        if self.evidence_.factor is None:
            return np.full(self.penalty_.shape * 2, np.nan)
        root = self.evidence_.factor.root()
        return root.T @ root

    def _degrees(self) -> tuple[np.ndarray, np.ndarray]:
        """The diagonals of F and of 2F - FF, where F shrinks the unpenalised estimates."""
        inverse = self._inverse()
        shrinkage, present = inverse * self.penalty_, inverse.diagonal() != 0
        return present - shrinkage.diagonal(), present - np.sum(shrinkage * shrinkage.T, axis=1)

    def _smooth_tests(self, scale: Scale) -> TermTests | None:
        def rows() -> Iterator[tuple[float, ...]]:
            factor, coefs = self.evidence_.factor, self.evidence_.coefs
            assert factor is not None
            inverse, (edf, ranks) = self._inverse(), self._degrees()
            for _, columns in terms:
                columns = columns[np.isin(columns, factor.kept)]
                own, penalty = inverse[columns[:, None], columns], self.penalty_[columns]
                if not len(columns):
                    yield 0, 0, np.nan, np.nan
                elif penalised[columns].all():
                    test = variance_test(coefs[columns], own, penalty, scale.dispersion, scale.df)
                    yield edf[columns].sum(), *test
                else:
                    lower, rank = (
                        factor.lower[np.searchsorted(factor.kept, columns)],
                        ranks[columns].sum(),
                    )
                    gram = lower @ lower.T - np.diag(penalty)
                    result = wald_test(coefs[columns], scale.dispersion * own, gram, rank, scale.df)
                    yield edf[columns].sum(), rank, *result

        if not (terms := self._smooth_terms()):
            return None
        penalised = self.layout_.penalties(self.schema_).sum(axis=0) > 0
        edf, df, statistic, p_value = np.array(list(rows())).T
        name = "χ²" if np.isinf(scale.df) else "F"
        return TermTests([term.name for term, _ in terms], df, statistic, p_value, name, edf)

    def _model_df(self) -> float:
        return float(self._degrees()[0].sum())

    def _test_df(self) -> float:
        return float(self._scale().n - self._degrees()[1].sum())

    def _penalty(self) -> np.ndarray:
        return self.penalty_

    def _own_findings(self, rows: Likelihood) -> Findings:
        layout, evidence = self.layout_, self.evidence_
        smooths = list(zip(layout.smooths, layout.spans(self.schema_), strict=True))
        names = self.schema_.names
        return Findings(
            small_bases(rows, evidence.coefs, self.penalty_, smooths, names, self._scale().n)
        )

    def _check_fitted_state(self) -> None:
        super()._check_fitted_state()
        schema = self.schema_
        if self.penalty_.shape != self.evidence_.coefs.shape or self.ranges_.shape != (
            schema.n_columns,
            2,
        ):
            raise ValueError("the penalties and the columns disagree")
        for smooth in self.layout_.smooths:
            positions = smooth.sources + [j for j in smooth.inputs if isinstance(j, int)]
            if any(j not in range(schema.n_columns) for j in positions):
                raise ValueError("a smooth term reads a column that the model lacks")
