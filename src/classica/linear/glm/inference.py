"""Summaries, residuals, intervals and likelihood-ratio tests of GLMs and GAMs."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import special
from sklearn.base import RegressorMixin

from classica.linear.glm.base import _GeneralisedModel
from classica.linear.glm.checks import count_findings
from classica.linear.glm.families import mean_of
from classica.linear.glm.inputs import Observed
from classica.linear.inference.diagnostics import diagnose
from classica.linear.inference.findings import Findings
from classica.linear.inference.mixin import Scale
from classica.linear.inference.sentences import Wording
from classica.linear.inference.summary import Summary
from classica.linear.inference.wald import Wald, criteria
from classica.linear.solvers.likelihood import Likelihood
from classica.rules import one_of


@dataclass(frozen=True)
class RatioTest:
    """The drop in deviance from one model to a larger one, and its p-value if that is chance."""

    deviance_drop: float
    df: float
    statistic: float
    statistic_name: str  # "χ²", or "F" if the dispersion is estimated
    p_value: float


class _InferredModel(_GeneralisedModel):
    def summary(
        self,
        X: Any = None,
        y: Any = None,
        sample_weight: Any = None,
        *,
        offset: Any = None,
        exposure: Any = None,
        trials: Any = None,
        **options: Any,
    ) -> Summary:
        """The table of estimates, tests and intervals.

        Only robust and clustered errors need the training rows, given as in `fit`. The options
        are those of `LinearRegression.summary`: level, errors, cluster, units and weights.
        """
        return super().summary(X, Observed(y, offset, exposure, trials), sample_weight, **options)

    def check(self, X: Any, y: Any = None, sample_weight: Any = None, **inputs: Any) -> Findings:
        """Test the model's assumptions on its training rows. Sound data gives no findings.

        An offset, exposure or trials that `fit` had as an array is needed here too.
        """
        observed = self._observations(X, Observed(y, **inputs), sample_weight)
        rows, scale = observed.under(observed.family), self._scale()
        are_counts = scale.weights_are_counts and observed.trials is None
        terms = self.layout_.terms(self.schema_)
        found = diagnose(rows, self.evidence_.coefs, terms, are_counts, self._penalty())
        counts = count_findings(self.family_, rows, self.evidence_.coefs, observed.trials, scale)
        return Findings([*counts, *self._own_findings(rows), *found])

    def residuals(
        self,
        X: Any,
        y: Any = None,
        sample_weight: Any = None,
        kind: str = "deviance",
        **inputs: Any,
    ) -> np.ndarray:
        """Each row's "deviance", "pearson", "response" or "working" residual, as in R."""
        one_of("deviance", "pearson", "response", "working").check("kind", kind)
        rows = self._rows(X, Observed(y, **inputs), sample_weight)
        at = rows.family.at(rows.y, rows.predictor(self.evidence_.coefs))
        miss, weights = rows.y - at.mean, 1 if rows.weights is None else rows.weights
        if kind == "deviance":
            return np.sign(miss) * np.sqrt(weights * np.maximum(at.deviance, 0))
        if kind == "response":
            return miss
        divisor = at.slope if kind == "working" else np.sqrt(at.variance)
        scaled = np.divide(miss, divisor, out=np.zeros(len(miss)), where=miss != 0)
        return scaled if kind == "working" else scaled * np.sqrt(weights)

    def predict_interval(
        self, X: Any, level: float = 0.95, *, offset: Any = None, exposure: Any = None
    ) -> np.ndarray:
        """For each row, the low and high end of the confidence interval of its mean."""
        self._require_one_target()
        table, shift = self._read_new(X, Observed(None, offset, exposure))
        ends = self._predictor_interval(table, level) + (0 if shift is None else shift[:, None])
        return np.sort(mean_of(self.evidence_.family, ends), axis=1)

    def likelihood_ratio_test(self, other: "_InferredModel") -> RatioTest:
        """Compare two fits to the same rows, of which one has a subset of the other's terms."""
        if not isinstance(other, _InferredModel):
            raise TypeError(f"Compare with a GLM or a GAM; got a {type(other).__name__}.")
        for model in (self, other):
            model._require_one_target()
            if reason := model._why_no_inference(model._scale(), robust=False):
                raise ValueError(f"This fit gives no likelihood-ratio test. {reason}")
        small, large = sorted((self, other), key=lambda model: -model._scale().df_residual)
        ours, theirs = small.evidence_, large.evidence_
        shapes_differ = not np.isnan(small.theta_error_) and not np.isnan(large.theta_error_)
        if small.family_ != large.family_ or not (shapes_differ or ours.family == theirs.family):
            raise ValueError("The models differ in family or link. Compare their AIC instead.")
        same_nulls = np.isclose(ours.null_deviance, theirs.null_deviance, rtol=1e-6, atol=0)
        nulls_compare = not shapes_differ and small.layout_.intercept == large.layout_.intercept
        if ours.counts != theirs.counts or (nulls_compare and not same_nulls):
            raise ValueError("The models were fitted to different rows or offsets. Use the same.")
        df = small._test_df() - large._test_df()
        if not df > 0:
            raise ValueError("Neither model is smaller than the other. Compare their AIC instead.")
        drop = ours.deviance - theirs.deviance
        if shapes_differ:
            drop = 2 * (large.log_likelihood_ - small.log_likelihood_)
        return ratio_test(float(drop), df, large._scale())

    def _test_df(self) -> float:
        """The residual degrees of freedom that tests count."""
        return self._scale().df_residual

    def _penalty(self) -> np.ndarray | None:
        """The diagonal penalty that the inference allows for."""
        return None

    def _own_findings(self, rows: Likelihood) -> Findings:
        return Findings()

    def _rows(self, X: Any, y: Observed, sample_weight: Any) -> Likelihood:
        return self._observations(X, y, sample_weight).under(self.evidence_.family)

    def _title(self) -> str:
        family = self.evidence_.family
        power = f" (power {family.parameter:g})" if self.family_ == "tweedie" else ""
        name = type(self).__name__
        return f"{name} of {self.evidence_.target}: {self.family_}{power}, {family.link} link"

    def _subject(self) -> str:
        return self.evidence_.target

    def _wordings(self) -> list[Wording]:
        family, target = self.evidence_.family, self._subject()
        is_binomial = family.distribution == "binomial"
        subject = f"the {'probability' if is_binomial else 'mean'} of {target}"
        if "exposure" in self.inputs_.sources and not is_binomial:
            subject += " per unit of exposure"
        if family.link == "log":
            is_count = family.distribution in ("poisson", "negative_binomial")
            ratio = "risk_ratio" if is_binomial else "rate_ratio" if is_count else "mean_ratio"
            return [Wording(subject, ratio)]
        if family.link in ("logit", "cloglog"):
            measure = "odds" if family.link == "logit" else "hazard"
            return [Wording(f"the {measure} of {target}", f"{measure}_ratio")]
        return [
            Wording(subject if family.link == "identity" else f"the {family.link} of {subject}")
        ]

    def _notes(self) -> list[str]:
        notes = [self._separation_note()] if self.separated_ else []
        if np.isinf(self.theta_error_):
            notes.append("The counts show no overdispersion, so this is in effect a Poisson fit.")
        return notes

    def _facts(self, scale: Scale, wald: Wald) -> dict[str, float]:
        deviance, null = float(self.evidence_.deviance), self.evidence_.null_deviance
        facts = {"n": scale.n, "deviance": deviance, "null_deviance": null}
        facts["deviance_explained"] = 1 - deviance / null if null > 0 else np.nan
        if self.theta_ is not None:
            facts["theta"] = self.theta_
        if wald.covariance is None:
            return facts
        if np.isfinite(self.theta_error_):
            facts["theta_std_error"] = self.theta_error_
        facts |= {"df_residual": scale.df_residual, "dispersion": float(scale.dispersion)}
        slopes = scale.n - self._test_df() - self.layout_.intercept
        if slopes > 0 and not wald.is_robust and null > 0:
            test = ratio_test(null - deviance, slopes, scale)
            prefix = "f" if self._has_dispersion else "lr"
            facts |= {f"{prefix}_statistic": test.statistic, f"{prefix}_p_value": test.p_value}
        if np.isnan(self.log_likelihood_):
            return facts
        extra = self._has_dispersion + (not np.isnan(self.theta_error_))
        return facts | criteria(self.log_likelihood_, scale.n - scale.df_residual + extra, scale.n)


class _MeanModel(RegressorMixin, _InferredModel):
    family: str

    def predict(self, X: Any, *, offset: Any = None, exposure: Any = None) -> np.ndarray:
        """The mean of y for each row; for the binomial, the probability of a success.

        An offset or exposure that `fit` had as a column is read from X, unless it is given here.
        """
        eta = self.predict_link(X, offset=offset, exposure=exposure)
        return mean_of(self.evidence_.family, eta)

    def score(self, X: Any, y: Any = None, sample_weight: Any = None, **inputs: Any) -> float:
        """The share of the deviance about the mean of y that is explained; R² if Gaussian."""
        rows = self._rows(X, Observed(y, **inputs), sample_weight)
        # The identity link takes the means as they are.
        plain = type(rows.family)(rows.family.distribution, "identity", rows.family.parameter)
        fitted = rows.measure(self.evidence_.coefs, False).deviance
        mean = np.average(rows.y, weights=rows.weights)
        deviances = plain.at(rows.y, np.full(len(rows.y), mean)).deviance
        null = deviances.sum() if rows.weights is None else deviances @ rows.weights
        if np.isnan(fitted):
            return -np.inf  # some mean is outside the family's range
        return float(1 - fitted / null) if null > 0 else float(fitted == 0)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.positive_only = self.family != "gaussian"
        return tags


def ratio_test(drop: float, df: float, scale: Scale) -> RatioTest:
    gain = max(drop, 0)
    if np.isinf(scale.df):
        return RatioTest(drop, df, gain, "χ²", float(special.chdtrc(df, gain)))
    with np.errstate(divide="ignore", invalid="ignore"):
        statistic = float(np.float64(gain) / df / scale.dispersion)
    return RatioTest(drop, df, statistic, "F", float(special.fdtrc(df, scale.df, statistic)))
