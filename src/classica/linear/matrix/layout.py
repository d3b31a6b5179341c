"""How a table's columns become the columns of a design, and what those are called."""

from dataclasses import dataclass

import numpy as np

from classica._core import Context
from classica.data.schema import Schema
from classica.data.table import Table
from classica.linear.matrix.design import Design
from classica.linear.matrix.formula import Formula
from classica.linear.matrix.parts import parts_of
from classica.linear.matrix.terms import Term
from classica.state import saveable


@saveable
@dataclass
class Layout:
    """Without a formula, each column is a term. A categorical one drops its first level, unless
    it is the first such column of a model with no intercept.
    """

    intercept: bool
    formula: Formula | None = None

    def design(self, table: Table, context: Context) -> Design:
        """The unshifted design."""
        if self.formula is not None:
            parts = self.formula.parts(table, self.intercept)
        else:
            parts = parts_of(table, lambda j: self._kept_levels(table.schema, j))
        return Design(parts, table.n_rows, context, self.intercept)

    def terms(self, schema: Schema) -> list[Term]:
        """The terms that follow the intercept."""
        if self.formula is not None:
            return self.formula.describe(schema, self.intercept)
        terms = []
        for j, name in enumerate(schema.names):
            if j in schema.levels:
                kept = self._kept_levels(schema, j)
                terms.append(Term.of_levels(name, j, schema.levels[j].names, kept))
            else:
                terms.append(Term(name, [name], "numeric", frozenset([j])))
        return terms

    def names(self, schema: Schema) -> list[str]:
        """The name of each column of the design."""
        columns = [name for term in self.terms(schema) for name in term.columns]
        return ["Intercept"] * self.intercept + columns

    def width(self, schema: Schema) -> int:
        if self.formula is not None:
            return self.intercept + self.formula.width(schema, self.intercept)
        extra = sum(len(self._kept_levels(schema, j)) - 1 for j in schema.levels)
        return self.intercept + schema.n_columns + extra

    def _kept_levels(self, schema: Schema, j: int) -> np.ndarray:
        has_reference = self.intercept or j > min(schema.levels)
        return np.arange(int(has_reference), len(schema.levels[j]))

    def _check_state(self) -> None:
        if not isinstance(self.intercept, bool) or not isinstance(self.formula, Formula | None):
            raise ValueError("the layout of the columns is wrong")
