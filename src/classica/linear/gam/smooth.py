"""A penalised term: a curve, a surface, either of them by groups, or random intercepts."""

import functools
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from classica.data.schema import Schema
from classica.linear.gam.distinct import Distinct
from classica.linear.gam.margin import Margin
from classica.linear.matrix.expressions import Expression
from classica.linear.matrix.parts import Coded, Part, Splines
from classica.linear.matrix.terms import Term
from classica.state import saveable

# Whole numbers from the first to the last, which the first follows again: weekdays, months, hours,
# weeks, minutes, degrees and days.
_CYCLES = {
    *((first, first + length - 1) for first in (0, 1) for length in (7, 12)),
    *(
        (0, 23),
        (1, 24),
        (1, 52),
        (1, 53),
        (0, 59),
        (1, 360),
        (0, 359),
        (0, 364),
        (1, 365),
        (1, 366),
    ),
}

# The position of a column in the table, or an expression of the formula.
Input = int | str


@saveable
@dataclass
class Smooth:
    """Each of its penalties is diagonal, which the tensor product and the centring preserve."""

    name: str
    inputs: list[Input]  # one for each margin
    margins: list[Margin]  # none for random intercepts
    sources: list[int]  # the positions of the columns that the inputs and the factor read
    basis: np.ndarray  # products of B-splines x functions
    group: int | None = None  # the position of the column whose levels each have their own
    factor: str | None = None  # an expression that multiplies the term

    @classmethod
    def of(
        cls,
        name: str,
        inputs: list[Input],
        margins: list[Margin],
        sources: list[int],
        group: int | None = None,
        factor: str | None = None,
    ) -> Self:
        """The constant is left to the intercept, unless a factor multiplies it."""
        bases = [margin.basis for margin in margins] or [np.ones((1, 2))]
        basis = functools.reduce(np.kron, bases)[:, factor is None :]
        return cls(name, inputs, margins, sources, basis, group, factor)

    def centred(self, means: np.ndarray) -> Self:
        """From the means of its columns. B-splines add up to 1, so this subtracts a constant."""
        if self.factor is not None or not self.margins:
            return self
        return replace(self, basis=self.basis - means.reshape(-1, self.basis.shape[1]).sum(axis=0))

    def copies(self, schema: Schema) -> int:
        return 1 if self.group is None else len(schema.levels[self.group])

    def width(self, schema: Schema) -> int:
        return self.copies(schema) * self.basis.shape[1]

    def part(
        self,
        schema: Schema,
        inputs: list[np.ndarray],
        codes: np.ndarray | None,
        factor: np.ndarray | None,
    ) -> Part:
        copies = self.copies(schema)
        if not self.margins:
            assert codes is not None
            # A new group's intercept is 0, the mean of their distribution.
            return Coded(codes, [np.zeros(copies)], np.arange(copies), factor)
        margins = [margin.for_core(x) for margin, x in zip(self.margins, inputs, strict=True)]
        if self.group is None:
            return Splines(margins, self.basis, factor=factor)
        mixture = np.vstack([np.eye(copies), schema.levels[self.group].shares])
        return Splines(margins, np.kron(mixture, self.basis), codes, copies)

    def terms(self, schema: Schema) -> list[Term]:
        def term(name: str, labels: list[str] | range) -> Term:
            columns = [f"{name}[{label}]" for label in labels]
            return Term(name, columns, "compound", frozenset(sources))

        numbers, sources = range(1, self.basis.shape[1] + 1), self.sources
        if self.group is None:
            return [term(self.name, numbers)]
        levels, sources = schema.levels[self.group].names, [*sources, self.group]
        if not self.margins:
            return [term(self.name, levels)]
        by = schema.names[self.group]
        return [term(f"{self.name}:{by}[{level}]", numbers) for level in levels]

    def penalties(self, schema: Schema) -> np.ndarray:
        """Penalties x columns: the diagonal of each. A level's curve has penalties of its own."""
        if not self.margins:
            return np.ones((1, self.copies(schema)))
        grids = np.meshgrid(*(margin.penalty for margin in self.margins), indexing="ij")
        own = np.array([grid.ravel()[self.factor is None :] for grid in grids])
        return own if self.group is None else np.kron(np.eye(self.copies(schema)), own)

    def _check_state(self) -> None:
        rows, columns = np.prod([margin.basis.shape for margin in self.margins] or [(1, 2)], axis=0)
        fits = self.basis.shape == (rows, columns - (self.factor is None))
        if not fits or len(self.inputs) != len(self.margins) or len(self.margins) > 3:
            raise ValueError("a smooth term and its basis disagree")
        if not self.margins and self.group is None:
            raise ValueError("a random effect has no groups")
        for text in (*self.inputs, self.factor):
            if isinstance(text, str):
                Expression(text)


def margin_of(
    name: str, distinct: Distinct, size: int, is_cyclic: bool, period: float | None = None
) -> Margin:
    """Knots at quantiles of the distinct values, as in mgcv; fewer, if the values are few."""
    values = distinct.values
    if (
        is_cyclic
        and period is None
        and tuple(values[[0, -1]]) in _CYCLES
        and not (values % 1).any()
    ):
        period = values[-1] - values[0] + 1
    if period is not None:
        wrapped = values[0] + (values - values[0]) % period
        distinct = Distinct.of(np.append(wrapped, values[0] + period))
    if distinct.count < 3:
        raise ValueError(
            f"{name!r} has only {distinct.count} distinct value(s), and a smooth needs 3. Write "
            "it as a plain term."
        )
    knots = distinct.quantiles(min(size, distinct.count))
    if not np.diff(knots).min() > 1e-12 * (knots[-1] - knots[0]):
        raise ValueError(
            f"Most values of {name!r} are too close together for its range, {knots[0]:g} to "
            f"{knots[-1]:g}. Correct its extreme values, or take its logarithm."
        )
    return Margin.on(knots, is_cyclic)
