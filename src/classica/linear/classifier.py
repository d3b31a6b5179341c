"""What the logistic models share."""

from typing import Any

import numpy as np
from scipy import special
from sklearn.base import ClassifierMixin

from classica.data.table import Table
from classica.data.targets import apply_class_weight, read_labels
from classica.errors import listing, warn
from classica.linear.inference.diagnostics import diagnose_classes
from classica.linear.inference.evidence import Counts, Evidence
from classica.linear.inference.findings import Findings
from classica.linear.inference.mixin import Scale, _ExplainedModel
from classica.linear.inference.sentences import Wording
from classica.linear.inference.wald import Wald, criteria
from classica.linear.matrix.design import Design
from classica.linear.matrix.terms import Term
from classica.linear.solvers.likelihood import (
    BINOMIAL,
    MULTINOMIAL,
    Likelihood,
    MultinomialLikelihood,
)
from classica.linear.solvers.logistic_solver import METHODS, LogisticSolver
from classica.linear.solvers.penalty import Solution
from classica.rules import FLAG, NONE, one_of, real

THRESHOLD = real(0, 1, "()")
LOGISTIC_RULES = {
    "penalty": NONE | one_of("auto", "l1", "l2", "elasticnet"),
    "threshold": THRESHOLD,
    "solver": one_of(*METHODS),
    "dual": FLAG,  # the dual problem has the same optimum
}


def l1_ratios_under(penalty: str | None, ratios: Any, name: str) -> list[float]:
    """The shares of L1, where a named penalty overrides the parameter `name`."""
    if ratios is None and penalty == "elasticnet":
        raise ValueError(f"penalty='elasticnet' needs {name}, from 0 (ridge) to 1 (lasso).")
    given = np.atleast_1d(0.0 if ratios is None else ratios).tolist()
    if penalty in ("auto", "elasticnet"):
        return given
    fixed = [float(penalty == "l1")]
    if any(given) and given != fixed:
        warn(f"{penalty=} overrides {name}={ratios!r}. Leave out penalty to use {name}.")
    return fixed


def probabilities(eta: np.ndarray) -> np.ndarray:
    """From the log odds of the second class, or from a column for each class."""
    if eta.ndim == 2:
        return special.softmax(eta, axis=1)
    both = np.empty((len(eta), 2))
    np.negative(eta, out=both[:, 1])
    both[:, 0] = eta
    with np.errstate(over="ignore"):
        np.exp(both, out=both)
    both += 1
    return np.reciprocal(both, out=both)


def winners(eta: np.ndarray, threshold: float) -> np.ndarray:
    return eta.argmax(axis=1) if eta.ndim == 2 else (eta > special.logit(threshold)).astype(np.intp)


def check_threshold(threshold: float, classes: np.ndarray) -> None:
    THRESHOLD.check("threshold", threshold)
    if threshold != 0.5 and len(classes) > 2:
        raise ValueError("threshold applies to two classes only. Leave it at 0.5.")


def positions_among(fitted: np.ndarray, y: Any, table: Table, lenient: bool = False) -> np.ndarray:
    """Each label's position among a fit's classes, or -1 in a row without weight or if lenient."""
    classes, codes = read_labels(y, table.n_rows)
    known = fitted.tolist()
    codes = np.array([known.index(c) if c in known else -1 for c in classes.tolist()])[codes]
    counted = codes if table.weights is None else codes[table.weights > 0]
    if (counted < 0).any() and not lenient:
        raise ValueError(f"y has classes that the fit lacked; it had {listing(known)}.")
    return codes


class _Classifier(ClassifierMixin, _ExplainedModel):
    _has_dispersion = False

    class_weight: Any
    threshold: float
    classes_: np.ndarray
    class_factors_: np.ndarray | None  # what class_weight came to

    def decision_function(self, X: Any) -> np.ndarray:
        """The log odds of the second class; with more classes, a score for each."""
        eta = self._linear_predictor(self._read_table(X, check=False))
        return eta[:, 0] if eta.shape[1] == 1 else eta

    def predict_proba(self, X: Any) -> np.ndarray:
        """Each row's probability of each of `classes_`."""
        return probabilities(self.decision_function(X))

    def predict_log_proba(self, X: Any) -> np.ndarray:
        """The logarithm of `predict_proba`, without underflow."""
        eta = self.decision_function(X)
        return (
            special.log_softmax(eta, axis=1)
            if eta.ndim == 2
            else special.log_expit(np.outer(eta, [-1, 1]))
        )

    def predict(self, X: Any) -> np.ndarray:
        """The most probable class; of two, the second where its probability is over `threshold`."""
        eta = self.decision_function(X)
        check_threshold(self.threshold, self.classes_)
        return self.classes_[winners(eta, self.threshold)]

    def _learn_classes(self, y: Any, table: Table) -> np.ndarray:
        """Set `classes_`, to those that have weight. Returns each row's position among them."""
        classes, codes = read_labels(y, table.n_rows)
        weights = apply_class_weight(self.class_weight, classes, codes, table.weights)
        self.class_factors_ = None
        if weights is not None:
            totals = np.bincount(codes, weights, len(classes))
            present = totals > 0
            if self.class_weight is not None:
                self.class_factors_ = totals[present] / np.bincount(codes, table.weights)[present]
            if not present.all():
                classes, codes = (
                    classes[present],
                    np.where(present, np.cumsum(present) - 1, -1)[codes],
                )
        if len(classes) < 2:
            raise ValueError(
                f"y has only one class, {classes.tolist()[0]!r}. A classifier needs two or more."
            )
        self.classes_ = classes
        check_threshold(self.threshold, self.classes_)
        return codes

    def _coded_likelihood(self, table: Table, codes: np.ndarray, design: Design) -> Likelihood:
        """A code of -1 is a class without weight."""
        weights = table.weights
        if self.class_factors_ is not None:
            factors = np.append(self.class_factors_, 0)[codes]
            weights = factors if weights is None else factors * weights
        y = (codes if weights is None else np.maximum(codes, 0)).astype(np.float64)
        if len(self.classes_) == 2:
            return Likelihood(design, BINOMIAL, y, weights)
        return MultinomialLikelihood(design, MULTINOMIAL, y, weights)

    def _likelihood(self, table: Table, y: Any, design: Design) -> Likelihood:
        codes = positions_among(self.classes_, y, table, self.class_factors_ is not None)
        return self._coded_likelihood(table, codes, design)

    def _keep(
        self,
        solver: LogisticSolver,
        solution: Solution,
        counts: Counts,
        target: str,
        withheld: str | None,
        centred: bool = True,
    ) -> None:
        """With several classes, only differences between them matter, so they are made to sum to 0.

        An L1 penalty has already chosen the slopes' level, and `centred=False` leaves it.
        """
        rows = solver.rows
        solution.warn_if_unfinished()
        self.evidence_ = Evidence.of(rows, solution, counts, solver.null_deviance, target, withheld)
        self._set_coefs(rows.design, solution.coefs.reshape(solver.blocks, -1))
        if solver.blocks > 1:
            self.intercept_ = self.intercept_ - self.intercept_.mean()
            self.coef_ = self.coef_ - centred * self.coef_.mean(axis=0)
        self.n_iter_ = np.array([solution.n_iter])

    def _diagnose(self, rows: Likelihood, terms: list[Term], are_counts: bool) -> Findings:
        if len(self.classes_) == 2:
            return super()._diagnose(rows, terms, are_counts)
        classes = self.classes_.tolist()
        return diagnose_classes(rows, self.evidence_.coefs, terms, are_counts, classes)

    def _title(self) -> str:
        kind = "Logistic" if len(self.classes_) == 2 else "Multinomial logistic"
        return f"{kind} regression of {self.evidence_.target}"

    def _class_labels(self) -> list[str]:
        return [""] if len(self.classes_) == 2 else [f"{label}: " for label in self.classes_[1:]]

    def _wordings(self) -> list[Wording]:
        reference, *others = self.classes_.tolist()
        against = f" against {reference!r}" if len(others) > 1 else ""
        target = self.evidence_.target
        return [
            Wording(f"the odds of {target} = {label!r}{against}", "odds_ratio") for label in others
        ]

    def _notes(self) -> list[str]:
        reference, *others = self.classes_.tolist()
        modelled = repr(others[0]) if len(others) == 1 else "each class"
        notes = [f"Estimates are log odds of {modelled} against {reference!r}."]
        if self.evidence_.counts.fractional and self.evidence_.withheld is None:
            notes.append("For sampling weights, use the errors of summary(X, y, sample_weight).")
        return notes

    def _why_no_inference(self, scale: Scale, robust: bool) -> str | None:
        if self.evidence_.withheld is None and self.class_factors_ is not None and not robust:
            return "Class weights are not counts. summary(X, y) gives errors that allow for them."
        return self.evidence_.withheld

    def _facts(self, scale: Scale, wald: Wald) -> dict[str, float]:
        deviance, null = float(self.evidence_.deviance), self.evidence_.null_deviance
        facts = {
            "n": scale.n,
            "deviance": deviance,
            "null_deviance": null,
            "pseudo_r2": 1 - deviance / null,
        }
        if self.evidence_.factor is None or self.class_factors_ is not None:
            return facts
        rank = self.evidence_.factor.rank
        facts["df_residual"] = scale.df_residual
        slopes = rank - self.layout_.intercept * (len(self.classes_) - 1)
        if slopes and not wald.is_robust:
            gain = max(null - deviance, 0)
            facts |= {"lr_statistic": gain, "lr_p_value": float(special.chdtrc(slopes, gain))}
        return facts | criteria(-deviance / 2, rank, scale.n)

    def _check_fitted_state(self) -> None:
        super()._check_fitted_state()
        if self.coef_.shape[:-1] != (1 if len(self.classes_) == 2 else len(self.classes_),):
            raise ValueError("the coefficients and the classes disagree")
