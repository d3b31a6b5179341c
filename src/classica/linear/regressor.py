"""What the models with a squared error share."""

from typing import Any

import numpy as np
from scipy import special
from sklearn.base import RegressorMixin

from classica.data.table import Table
from classica.data.targets import read_response
from classica.linear.inference.evidence import Counts, Evidence
from classica.linear.inference.mixin import Scale, _ExplainedModel
from classica.linear.inference.wald import Wald, criteria
from classica.linear.matrix.design import Design
from classica.linear.solvers.likelihood import GAUSSIAN, Likelihood, Rows
from classica.linear.solvers.penalty import Solution


def gaussian_rows(design: Design, y: np.ndarray, weights: np.ndarray | None) -> Likelihood:
    """From y with a column for each target, or just one."""
    return Likelihood(design, GAUSSIAN, np.array(y.T, order="C", copy=None, ndmin=2), weights)


class _Regressor(RegressorMixin, _ExplainedModel):
    def predict(self, X: Any) -> np.ndarray:
        """The mean of y for each row."""
        return self._linear_predictor(self._read_table(X, check=False))

    def _keep(
        self,
        rows: Rows,
        solution: Solution,
        counts: Counts,
        y: np.ndarray,
        target: str,
        withheld: str | None,
        null: np.ndarray,
    ) -> None:
        """Set the fitted attributes, from a solution with a row for each target.

        `null` is the null deviance of each.
        """
        evidence = Evidence.of(rows, solution, counts, null, target, withheld)
        if len(solution.coefs) == 1:
            evidence.coefs = evidence.coefs[0]
            for name in ("deviance", "null_deviance", "pearson"):
                setattr(evidence, name, float(getattr(evidence, name)[0]))
        self.evidence_ = evidence
        self._set_coefs(rows.design, solution.coefs if y.ndim == 2 else solution.coefs[0])

    def _likelihood(self, table: Table, y: Any, design: Design) -> Likelihood:
        response = read_response(y, table.n_rows, multi_output=True)
        return Likelihood(design, GAUSSIAN, response.reshape(table.n_rows), table.weights)

    def _title(self) -> str:
        return f"{type(self).__name__} of {self.evidence_.target}"

    def _facts(self, scale: Scale, wald: Wald) -> dict[str, float]:
        evidence, n = self.evidence_, scale.n
        sse, sst = np.float64(evidence.deviance), np.float64(evidence.null_deviance)
        with np.errstate(divide="ignore", invalid="ignore"):
            facts: dict[str, Any] = {"n": n, "r2": 1 - sse / sst, "sse": sse, "sst": sst}
            if wald.covariance is None:
                return {name: float(value) for name, value in facts.items()}
            intercept, df = self.layout_.intercept, scale.df_residual
            log_weight = 0 if scale.weights_are_counts else evidence.counts.log_weight
            log_likelihood = (log_weight - n * (np.log(2 * np.pi * sse / n) + 1)) / 2
            n_parameters = n - df + 1  # the variance is one, as in R
            facts |= {
                "adjusted_r2": 1 - sse / sst * (n - intercept) / df,
                "sigma": np.sqrt(scale.dispersion),
                "df_residual": df,
            }
            if (slopes := n - df - intercept) > 0:
                statistic = float((sst - sse) / slopes / scale.dispersion)
                p_value = special.fdtrc(slopes, df, statistic)
                if wald.is_robust:
                    _, statistic, p_value = wald.test(np.arange(intercept, len(wald.estimate)))
                facts |= {"f_statistic": statistic, "f_p_value": p_value}
        facts |= {"deviance": sse, **criteria(log_likelihood, n_parameters, n)}
        return {name: float(value) for name, value in facts.items()}

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags
