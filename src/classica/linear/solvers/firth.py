"""Firth's (1993) correction: the likelihood times Jeffreys' prior, whose maximum is finite."""

import numpy as np

from classica.linear.inference.sandwich import row_variances
from classica.linear.matrix.factor import Factor
from classica.linear.solvers.likelihood import Likelihood, Measure, Statistics


def firth_measure(rows: Likelihood) -> Measure:
    """For a binary logistic model. The prior adds half of each row's leverage to either class.

    The information is that of the data with those additions, which makes for surer steps.
    """
    design = rows.design
    weights = np.ones(design.n_rows) if rows.weights is None else rows.weights
    kept = Factor.of(design.gram(rows.weights), design.context).kept

    def measure(coefs: np.ndarray, with_information: bool) -> Statistics:
        plain = rows.measure(coefs, True)
        assert plain.information is not None
        factor = Factor.of(plain.information, design.context, kept)
        if factor.rank < len(kept):
            return Statistics(np.nan, np.nan, plain.score, plain.information)
        at = rows.family.at(rows.y, design.predict(coefs))
        leverage = weights * at.variance * row_variances(design, factor.root())
        return Statistics(
            plain.deviance - 2 * np.log(np.abs(factor.lower.diagonal())).sum(),
            plain.pearson,
            plain.score + design.products(leverage * (0.5 - at.mean)),
            design.gram((weights + leverage) * at.variance) if with_information else None,
        )

    return measure
