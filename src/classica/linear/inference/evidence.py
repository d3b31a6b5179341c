"""What a fit keeps for inference. Its size does not depend on the number of rows."""

from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np

from classica.linear.matrix.factor import MOST_GRAM_COLUMNS, Factor
from classica.linear.solvers.likelihood import Family, Rows
from classica.linear.solvers.penalty import Solution
from classica.state import saveable

PENALISED = "A penalty shrinks the estimates, so the usual standard errors do not hold."
NOT_CONVERGED = "The solver did not reach the optimum."
TOO_WIDE = "There are too many columns, for the rows or for a covariance matrix."


@saveable
@dataclass
class Counts:
    """How many rows there were. Those of separate chunks add up."""

    rows: int  # of positive weight
    weight: float
    log_weight: float = 0.0  # the sum of the weights' logarithms
    fractional: int = 0  # how many weights are not whole numbers

    @classmethod
    def of(cls, weights: np.ndarray | None, n_rows: int) -> Self:
        if weights is None:
            return cls(n_rows, float(n_rows))
        present = weights if weights.all() else weights[weights > 0]
        fractional = int(np.count_nonzero(present != np.rint(present)))
        return cls(len(present), float(present.sum()), float(np.log(present).sum()), fractional)

    @staticmethod
    def over(rows: Rows) -> "Counts":
        return rows.reduce(lambda chunk: Counts.of(chunk.weights, chunk.design.n_rows))

    def fewer_than(self, columns: int) -> bool:
        """Whether the columns outnumber the rows. Repeats count, as long as X'X is small."""
        repeats_fill_in = (
            self.weight >= columns and not self.fractional and columns <= MOST_GRAM_COLUMNS
        )
        return self.rows < columns and not repeats_fill_in

    def __add__(self, other: "Counts") -> "Counts":
        pairs = zip(vars(self).values(), vars(other).values(), strict=True)
        return Counts(*(a + b for a, b in pairs))


@saveable
@dataclass
class Evidence:
    family: Family
    counts: Counts
    shift: np.ndarray  # of the design's columns
    coefs: np.ndarray  # of the shifted columns, as the likelihood takes them
    deviance: Any  # a number, or one for each target
    null_deviance: Any
    pearson: Any
    target: str  # what y is called
    factor: Factor | None = None  # of the information; None if the usual inference does not hold
    withheld: str | None = None  # and then, why
    aliases: dict[int, list[int]] = field(
        default_factory=dict
    )  # what each aliased column is made of

    @classmethod
    def of(
        cls,
        rows: Rows,
        solution: Solution,
        counts: Counts,
        null_deviance: Any,
        target: str,
        withheld: str | None = None,
    ) -> Self:
        statistics, factor = solution.statistics, solution.factor
        if withheld is None and (not solution.converged or factor is None):
            withheld = TOO_WIDE if solution.converged else NOT_CONVERGED
        evidence = cls(
            rows.family,
            counts,
            rows.design.shift,
            solution.coefs,
            statistics.deviance,
            null_deviance,
            statistics.pearson,
            target,
            None if withheld else factor,
            withheld,
        )
        if factor is not None and statistics.information is not None and factor.rank < factor.size:
            evidence.aliases = aliases_of(factor, statistics.information, rows.design.shift)
        return evidence

    def indicators(self) -> np.ndarray:
        """Whether each column holds only 0 and 1, as far as the information shows it."""
        found = np.zeros(len(self.shift), dtype=bool)
        if self.factor is not None and self.factor.rank:
            block = self.factor.kept // len(found) == self.factor.kept[0] // len(found)
            lower, columns = self.factor.lower[block], self.factor.kept[block] % len(found)
            sums, squares = lower[:, 0] * lower[0, 0], np.sum(lower**2, axis=1)
            sign = np.select([self.shift[columns] == 0, self.shift[columns] == 1], [1, -1], 0)
            found[columns] = np.isclose(sign * sums, squares, rtol=1e-9, atol=0)
        return found

    def _check_state(self) -> None:
        if self.shift.ndim != 1 or self.coefs.shape[-1] % max(len(self.shift), 1):
            raise ValueError("the coefficients and the columns disagree")
        if self.factor is not None and self.factor.size != self.coefs.shape[-1]:
            raise ValueError("the coefficients and their covariance disagree")


def aliases_of(factor: Factor, gram: np.ndarray, shift: np.ndarray) -> dict[int, list[int]]:
    """For each aliased column of the design, the columns that it is a combination of.

    With a block of coefficients for each class, the last block speaks for all.
    """
    first = factor.size - len(shift)
    aliased = factor.aliased[factor.aliased >= first]
    lengths = np.sqrt(gram.diagonal()[first:])
    aliases = {}
    for j, shares in zip(aliased - first, factor.solve(gram[aliased])[:, first:], strict=True):
        involved = np.abs(shares) * lengths > 1e-6 * lengths[j]
        if shift.any():
            constant = shares[0] + shift[j] - shares @ shift
            involved[0] = abs(constant) * lengths[0] > 1e-6 * lengths[j]
        aliases[int(j)] = np.flatnonzero(involved).tolist()
    return aliases
