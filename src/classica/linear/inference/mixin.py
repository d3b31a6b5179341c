"""`summary`, `check` and intervals, for any model that keeps `Evidence`."""

import collections
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import narwhals.stable.v2 as nw
import numpy as np

from classica.data.categories import as_codes
from classica.data.columns import from_array
from classica.data.table import Table
from classica.data.targets import read_weights
from classica.errors import listing
from classica.linear.base import _LinearModel
from classica.linear.inference import sandwich, sentences
from classica.linear.inference.diagnostics import diagnose
from classica.linear.inference.findings import Findings
from classica.linear.inference.sentences import Effect, Wording
from classica.linear.inference.summary import Summary
from classica.linear.inference.wald import Wald, critical_value
from classica.linear.matrix.design import Design
from classica.linear.matrix.terms import Term, located
from classica.linear.solvers.likelihood import Likelihood
from classica.rules import DICT, NONE, one_of, real

_LEVEL = real(0, 1, "()")


@dataclass
class Scale:
    """How much data there is, and how noisy it is."""

    weights_are_counts: bool
    n: float
    df_residual: float  # NaN without inference
    dispersion: float
    df: float  # of t; infinite if the dispersion is known


class _ExplainedModel(_LinearModel):
    # Whether the dispersion is estimated, which gives t and F in place of z and χ².
    _has_dispersion: ClassVar[bool] = True

    def summary(
        self,
        X: Any = None,
        y: Any = None,
        sample_weight: Any = None,
        *,
        level: float = 0.95,
        errors: str | None = None,
        cluster: Any = None,
        units: Mapping[str, float] | None = None,
        weights: str | None = None,
    ) -> Summary:
        """The table of estimates, tests and intervals.

        Parameters
        ----------
        X, y, sample_weight : as in `fit`
            The training rows, which only robust and clustered errors need.
        level : float
            Of the confidence intervals.
        errors : "classical", "HC0", "HC1", "HC2" or "HC3"
            The HC kinds allow each row its own variance. The default is "HC3" if rows are given
            ("HC1" for several classes), and else "classical".
        cluster : array or column name
            Each row's group. The errors then allow any dependence within a group.
        units : dict
            By column, the step for which odds ratios and sentences are given, in place of 1.
        weights : "counts" or "precisions"
            Whether a weight of 2 is two rows, or one row of half the variance. By default,
            weights are counts if all are whole numbers.
        """
        self._require_one_target()
        _LEVEL.check("level", level)
        (NONE | one_of("classical", *sandwich.ROBUST_KINDS)).check("errors", errors)
        (NONE | DICT).check("units", units)
        scale = self._scale(weights)
        labels = self._class_labels()
        terms = self.layout_.terms(self.schema_)
        names = self.layout_.names(self.schema_)
        notes = self._notes()

        estimate = self._reported(self.evidence_.coefs.reshape(1, -1))[0]
        estimate.reshape(len(labels), -1)[:, list(self.evidence_.aliases)] = np.nan
        robust = errors != "classical" and not (errors is None and X is None and cluster is None)
        wald = Wald(estimate, None, scale.df, robust)
        if errors == "classical" and cluster is not None:
            raise ValueError('Clustered errors are not classical. Leave out errors="classical".')
        if reason := self._why_no_inference(scale, robust):
            notes.append(f"No standard errors or p-values are shown. {reason}")
        else:
            assert self.evidence_.factor is not None
            root = self.evidence_.factor.root()
            reported = self._reported(root)
            if robust:
                meat, wald.df, note = self._meat(
                    (X, y, sample_weight), errors, cluster, scale, root
                )
                wald.covariance = reported.T @ (root @ meat @ root.T) @ reported
                notes.append(note)
            else:
                wald.covariance = scale.dispersion * (reported.T @ reported)

        shown = [f"{label}{name}" for label in labels for name in names]
        summary = wald.table(self._title(), shown, level)
        summary.facts = self._facts(scale, wald)
        blocks = len(names) * np.arange(len(labels))
        summary.joint_tests = wald.joint_tests(
            {
                term.name: np.add.outer(blocks, columns).ravel()
                for term, columns in located(terms, self.layout_.intercept)
                if term.columns and (term.kind != "numeric" or len(labels) > 1)
            }
        )
        summary.reference_levels = {t.name: t.reference for t in terms if t.reference is not None}
        summary.notes = notes + self._common_notes(summary, names, scale)
        self._interpret(summary, terms, names, units or {})
        return summary

    def check(self, X: Any, y: Any = None, sample_weight: Any = None) -> Findings:
        """Test the model's assumptions on its training rows. Sound data gives no findings."""
        self._require_one_target()
        terms = self.layout_.terms(self.schema_)
        rows = self._rows(X, y, sample_weight)
        return self._diagnose(rows, terms, self._scale().weights_are_counts)

    def _diagnose(self, rows: Likelihood, terms: list[Term], are_counts: bool) -> Findings:
        return diagnose(rows, self.evidence_.coefs, terms, are_counts)

    def _likelihood(self, table: Table, y: Any, design: Design) -> Likelihood:
        """The rows of a table, as the fit would see them."""
        raise NotImplementedError

    def _title(self) -> str:
        raise NotImplementedError

    def _facts(self, scale: Scale, wald: Wald) -> dict[str, float]:
        raise NotImplementedError

    def _wordings(self) -> list[Wording]:
        """One for each block of reported coefficients."""
        return [Wording(f"the mean of {self.evidence_.target}")]

    def _class_labels(self) -> list[str]:
        """What precedes the names in each block of reported coefficients."""
        return [""]

    def _notes(self) -> list[str]:
        return []

    def _why_no_inference(self, scale: Scale, robust: bool) -> str | None:
        if self.evidence_.withheld is None and self._has_dispersion and not scale.df_residual > 0:
            return "The model has a coefficient for each row, which leaves none to show the noise."
        return self.evidence_.withheld

    def _require_one_target(self) -> None:
        self._require_fitted()
        if self.evidence_.coefs.ndim > 1:
            raise ValueError("This model has several targets. For inference, fit one at a time.")

    def _scale(self, weights: str | None = None) -> Scale:
        (NONE | one_of("counts", "precisions")).check("weights", weights)
        evidence, counts = self.evidence_, self.evidence_.counts
        are_counts = weights == "counts" or (weights is None and not counts.fractional)
        n = counts.weight if are_counts else counts.rows
        df = np.nan if evidence.factor is None else n - self._model_df()
        if not self._has_dispersion:
            return Scale(are_counts, n, df, 1.0, np.inf)
        return Scale(are_counts, n, df, evidence.pearson / df if df > 0 else np.nan, df)

    def _model_df(self) -> float:
        assert self.evidence_.factor is not None
        return self.evidence_.factor.rank

    def _reported(self, vectors: np.ndarray) -> np.ndarray:
        """Each row, from shifted coefficients to raw ones, less those of any reference class."""
        shift = self.evidence_.shift
        raw = vectors.reshape(len(vectors), vectors.shape[1] // len(shift), len(shift)).copy()
        raw[..., 0] -= raw @ shift
        return (
            raw[:, 0] if raw.shape[1] == 1 else np.hstack((raw[:, 1:] - raw[:, :1]).swapaxes(0, 1))
        )

    def _design_of(self, table: Table) -> Design:
        return self.layout_.design(table, self._context()).shift_by(self.evidence_.shift)

    def _rows(self, X: Any, y: Any, sample_weight: Any) -> Likelihood:
        table = self._read_table(X, check=self.layout_.formula is None)
        table = replace(table, weights=read_weights(sample_weight, table.n_rows))
        return self._likelihood(table, self._response(X, y), self._design_of(table))

    def _meat(
        self,
        data: tuple[Any, Any, Any],
        errors: str | None,
        cluster: Any,
        scale: Scale,
        root: np.ndarray,
    ) -> tuple[np.ndarray, float, str]:
        """The middle of the sandwich, the degrees of freedom of t, and a note."""
        if data[0] is None:
            raise ValueError(
                "Robust and clustered errors need the training rows: summary(X, y, ...)."
            )
        rows, coefs = self._rows(*data), self.evidence_.coefs
        deviance = rows.measure(coefs, False).deviance
        if (
            not abs(deviance - self.evidence_.deviance)
            <= 1e-6 * deviance + 1e-12 * self.evidence_.null_deviance
        ):
            raise ValueError(
                "These are not the rows of the fit. Pass the same X, y and sample_weight."
            )
        n_rows = rows.design.n_rows
        if cluster is None:
            errors = errors or ("HC3" if len(self._class_labels()) == 1 else "HC1")
            given = read_weights(data[2], n_rows)
            copies = np.ones(n_rows) if given is None or not scale.weights_are_counts else given
            meat = sandwich.robust_meat(rows, coefs, root, copies, errors)
            meat *= scale.n / scale.df_residual if errors == "HC1" else 1
            return meat, scale.df, f"Standard errors are robust to unequal variances ({errors})."
        if errors in ("HC2", "HC3"):
            raise ValueError(f'{errors} is not available with clusters. Use "HC0" or "HC1".')
        clusters = _read_clusters(cluster, data[0], n_rows)
        count = len(np.unique(clusters if rows.weights is None else clusters[rows.weights > 0]))
        if count < 2:
            raise ValueError(
                "cluster has one group. Clustered errors need many; 30 or more is best."
            )
        meat = sandwich.clustered_meat(rows, coefs, clusters) * (count / (count - 1))
        if errors == "HC1" or (errors is None and self._has_dispersion):
            meat *= (scale.n - 1) / scale.df_residual
        few = " With so few, they tend to be too small." if count < 30 else ""
        df = count - 1 if self._has_dispersion else np.inf
        return meat, df, f"Standard errors allow for dependence within {count} clusters.{few}"

    def _common_notes(self, summary: Summary, names: list[str], scale: Scale) -> list[str]:
        notes = []
        if summary.reference_levels:
            levels = ", ".join(f"{name} = {x}" for name, x in summary.reference_levels.items())
            notes.append(f"Reference levels: {levels}.")
        for j, others in self.evidence_.aliases.items():
            made_of = listing([names[k] for k in others])
            cause = f"a combination of {made_of}, whose estimates include its effect"
            notes.append(f"{names[j]!r} is not estimable: it is {cause if others else 'all zero'}.")
        counts = self.evidence_.counts
        if summary.covariance is not None and (counts.weight != counts.rows or counts.fractional):
            meaning = "counts of rows" if scale.weights_are_counts else "precisions"
            notes.append(f"Weights are read as {meaning}.")
        return notes

    def _interpret(
        self, summary: Summary, terms: list[Term], names: list[str], units: Mapping[str, float]
    ) -> None:
        """Add the ratios and the sentences."""
        numeric = [term.name for term in terms if term.kind == "numeric"]
        for name, unit in units.items():
            if name not in numeric:
                raise ValueError(
                    f"units names {name!r}; the numeric terms are {listing(numeric, 20)}."
                )
            real(0, ends="()").check(f"The unit of {name!r}", unit)
        wordings, intercept = self._wordings(), self.layout_.intercept
        steps = np.array([units.get(name, 1) for name in names] * len(wordings))
        figures = np.array([summary.estimate, summary.ci_low, summary.ci_high]) * steps
        if ratio := wordings[0].ratio:
            with np.errstate(over="ignore"):
                figures = np.exp(figures)
            summary.ratios = dict(
                zip([ratio, f"{ratio}_low", f"{ratio}_high"], figures, strict=True)
            )
            if units:
                per = ", ".join(f"{unit:g} of {name}" for name, unit in units.items())
                summary.notes.append(f"{ratio.replace('_', ' ').capitalize()}s are per {per}.")
        uses = collections.Counter(source for term in terms for source in term.sources)
        indicators = self.evidence_.indicators() & intercept
        effects = (Effect(x, low, high, summary.level) for x, low, high in figures.T.tolist())
        for wording in wordings:
            if intercept:
                summary.sentences.append(sentences.of_intercept(wording, next(effects)))
            for term, columns in located(terms, intercept):
                alone = all(uses[source] == 1 for source in term.sources)
                time = self.schema_.times.get(min(term.sources))
                for position, j in enumerate(columns):
                    change = sentences.numeric_change(term.name, steps[j], indicators[j], time)
                    summary.sentences.append(
                        sentences.of_coefficient(
                            wording, next(effects), term, position, change, alone
                        )
                    )

    def _predictor_interval(
        self, table: Table, level: float, new_weights: Any = np.inf
    ) -> np.ndarray:
        """Rows x 2, for the linear predictor; or for a new y, if it has a finite weight."""
        self._require_one_target()
        _LEVEL.check("level", level)
        scale = self._scale()
        if reason := self._why_no_inference(scale, robust=False):
            raise ValueError(f"This fit gives no intervals. {reason}")
        assert self.evidence_.factor is not None
        design = self._design_of(table)
        variances = sandwich.row_variances(design, self.evidence_.factor.root()) + 1 / new_weights
        margins = critical_value(level, scale.df) * np.sqrt(scale.dispersion * variances)
        return self._linear_predictor(table).reshape(-1, 1) + np.outer(margins, [-1, 1])


def _read_clusters(cluster: Any, X: Any, n_rows: int) -> np.ndarray:
    if isinstance(cluster, str):
        frame = nw.from_native(X, pass_through=True)
        if not isinstance(frame, nw.DataFrame) or cluster not in frame.columns:
            raise ValueError(
                f"X has no column {cluster!r} to cluster by. Pass the groups themselves."
            )
        cluster = frame.get_column(cluster).to_numpy()
    groups = np.asarray(cluster)
    if groups.shape != (n_rows,):
        raise ValueError(
            f"cluster must give one group for each of {n_rows} rows; its shape is {groups.shape}."
        )
    if groups.dtype.kind in "iu":  # identifiers may be too large for a float
        return np.unique(groups, return_inverse=True)[1]
    codes = as_codes(from_array(groups, "cluster")).codes
    if (codes < 0).any():
        raise ValueError(
            f"cluster is missing in {np.sum(codes < 0)} row(s). Give each row a group."
        )
    return codes
