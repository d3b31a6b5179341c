"""A fit seen row by row, for the checks of its assumptions."""

from collections.abc import Iterator

import numpy as np

from classica.linear.matrix.factor import Factor
from classica.linear.matrix.terms import Term, located
from classica.linear.solvers.likelihood import Likelihood
from classica.linear.solvers.penalty import Penalty

_MOST_ROWS_SEARCHED = 20_000
_MOST_TERMS_SEARCHED = 100


class Residuals:
    """A one-output fit, row by row. `positions` are the rows' places in the user's data."""

    def __init__(
        self,
        rows: Likelihood,
        coefs: np.ndarray,
        are_counts: bool,
        positions: np.ndarray,
        penalty: np.ndarray | None = None,
    ) -> None:
        self.rows, self.coefs, self.positions = rows, coefs, positions
        self.are_counts, self.penalty = are_counts, penalty
        self.weights = np.ones(len(positions)) if rows.weights is None else rows.weights
        self.eta = rows.predictor(coefs)
        self.at = rows.family.at(rows.y, self.eta)
        self.working = self.weights * rows.row_information(coefs)
        self.scores = self.weights * rows.row_scores(coefs)[:, 0]
        # Counted copies of a row each have the variance of one.
        self.precisions = np.ones(len(positions)) if are_counts else self.weights
        spread = np.sqrt(np.maximum(self.at.variance, np.finfo(float).tiny) / self.precisions)
        self.pearson = (rows.y - self.at.mean) / spread
        self.gram = Penalty(penalty).added_to(rows.design.gram(self.working))
        self.factor = Factor.of(self.gram, rows.design.context)

    def sample(self) -> "Residuals":
        if len(self.positions) <= _MOST_ROWS_SEARCHED:
            return self
        chosen = np.sort(np.random.default_rng(0).choice(len(self.eta), _MOST_ROWS_SEARCHED, False))
        return Residuals(
            self.rows.take(chosen),
            self.coefs,
            self.are_counts,
            self.positions[chosen],
            self.penalty,
        )

    def directions(self, terms: list[Term]) -> Iterator[tuple[Term | None, np.ndarray]]:
        """The linear predictor, and the values or level numbers of the most influential terms."""
        design = self.rows.design
        yield None, self.eta
        simple = [
            (t, c) for t, c in located(terms, design.intercept) if t.kind != "compound" and len(c)
        ]
        sizes = self.coefs**2 * self.gram.diagonal()
        for term, columns in sorted(simple, key=lambda tc: -sizes[tc[1]].sum())[
            :_MOST_TERMS_SEARCHED
        ]:
            selector = np.zeros(design.width)
            selector[columns] = np.arange(1, len(columns) + 1)
            yield term, design.predict(selector)
