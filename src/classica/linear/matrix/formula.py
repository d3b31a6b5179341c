"""Formulas. formulaic parses them and supplies the bases; what a fit keeps is plain data."""

import functools
import itertools
import keyword
import math
import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from classica.data.schema import Schema
from classica.data.table import Table
from classica.errors import listing
from classica.linear.matrix.expressions import Expression
from classica.linear.matrix.parts import Coded, Dense, Part
from classica.linear.matrix.terms import Term
from classica.runtime.extras import import_extra
from classica.state import saveable

_parsed = functools.lru_cache(maxsize=1024)(Expression)


@saveable
@dataclass
class Formula:
    response: str | None
    has_intercept: bool
    terms: list[list[str]]  # each is the product of some expressions
    states: dict[str, Any] = field(default_factory=dict)  # what each transform has learnt
    widths: dict[str, int] = field(default_factory=dict)  # of each numeric expression

    @classmethod
    def parse(cls, text: str, available: list[str]) -> Self:
        """Read the text, in which `.` stands for the `available` columns. Nothing is evaluated."""
        formulaic = import_extra("formulaic", "formula")
        if any(int(power) > 9 for power in re.findall(r"\)\s*(?:\*\*|\^)\s*(\d+)", text)):
            raise ValueError("The formula asks for interactions of an order above 9. Lower it.")
        try:
            parsed = formulaic.Formula.from_spec(
                text, context={"__formulaic_variables_available__": available}
            )
        except (formulaic.errors.FormulaicError, SyntaxError) as error:
            plain = re.sub(r"\x1b\[[\d;]*m", "", str(error))
            raise ValueError(f"The formula {text!r} cannot be read: {plain}") from error
        left, right = getattr(parsed, "lhs", []), getattr(parsed, "rhs", parsed)
        if not isinstance(right, formulaic.SimpleFormula) or len(left) > 1:
            raise ValueError(f"The formula {text!r} must have one response and one set of terms.")
        terms = [[_text_of(factor) for factor in term.factors] for term in right]
        response = "*".join(_text_of(factor) for factor in left[0].factors) if len(left) else None
        return cls(response, ["1"] in terms, [term for term in terms if term != ["1"]])

    @property
    def expressions(self) -> list[Expression]:
        return [_parsed(text) for text in dict.fromkeys(itertools.chain(*self.terms))]

    @property
    def columns(self) -> list[str]:
        """The names of the columns that the terms read."""
        return list(dict.fromkeys(name for e in self.expressions for name in e.columns))

    @property
    def declared_categorical(self) -> list[str]:
        return [e.columns[0] for e in self.expressions if e.is_categorical]

    def learn(self, table: Table) -> None:
        """Fix the knots, means and widths, from the rows that have weight."""
        if table.weights is not None and not table.weights.all():
            table = table.take(table.weights > 0)
        for expression in self.expressions:
            if self._categorical_position(expression, table.schema) is None:
                self.widths[expression.text] = self._numbers(expression, table).shape[1]

    def parts(self, table: Table, intercept: bool) -> list[Part]:
        schema = table.schema
        numbers = {text: self._numbers(_parsed(text), table) for text in self.widths}
        parts: list[Part] = []
        for term, kept in self._codings(schema, intercept):
            bases = [numbers[text] for text in term if text not in kept]
            product = functools.reduce(_row_products, bases) if bases else None
            if not kept:
                assert product is not None
                parts.append(Dense(product))
                continue
            positions = [schema.names.index(_parsed(text).columns[0]) for text in kept]
            cells = Coded.crossing(
                [table.column(j) for j in positions],
                [schema.levels[j].shares for j in positions],
                list(kept.values()),
            )
            factors = [None] if product is None else map(np.ascontiguousarray, product.T)
            parts += [replace(cells, factor=factor) for factor in factors]
        return parts

    def describe(self, schema: Schema, intercept: bool) -> list[Term]:
        described = []
        for term, kept in self._codings(schema, intercept):
            pieces = {text: self._describe(_parsed(text), schema, kept.get(text)) for text in term}
            if len(term) == 1:
                described.append(pieces[term[0]])
                continue
            order = [text for text in term if text not in kept] + list(kept)
            columns = [
                ":".join(names[order.index(text)] for text in term)
                for names in itertools.product(*(pieces[text].columns for text in order))
            ]
            name = ":".join(piece.name for piece in pieces.values())
            sources = frozenset().union(*(piece.sources for piece in pieces.values()))
            described.append(Term(name, columns, "compound", sources))
        return described

    def width(self, schema: Schema, intercept: bool) -> int:
        return sum(
            math.prod(len(kept[text]) if text in kept else self.widths[text] for text in term)
            for term, kept in self._codings(schema, intercept)
        )

    def _describe(self, expression: Expression, schema: Schema, kept: np.ndarray | None) -> Term:
        name = expression.column or expression.text
        sources = frozenset(map(schema.names.index, expression.columns))
        if kept is not None:
            return Term.of_levels(name, min(sources), schema.levels[min(sources)].names, kept)
        if (width := self.widths[expression.text]) == 1:
            return Term(name, [name], "numeric", sources)
        return Term(name, [f"{name}[{k + 1}]" for k in range(width)], "compound", sources)

    def _codings(
        self, schema: Schema, intercept: bool
    ) -> Iterator[tuple[list[str], dict[str, np.ndarray]]]:
        """Each term, and the levels with a dummy of each categorical factor in it.

        As in R, a factor drops its reference level if the model has the term without that factor.
        """
        present = {frozenset(term) for term in self.terms}
        if intercept:
            present.add(frozenset())
        for term in self.terms:
            kept = {}
            for text in term:
                if (j := self._categorical_position(_parsed(text), schema)) is not None:
                    kept[text] = np.arange(len(schema.levels[j]))
                    if frozenset(term) - {text} in present:
                        kept[text] = np.delete(kept[text], _reference(_parsed(text), schema, j))
            if len(term) == 1 and kept:
                present.add(frozenset())  # its dummies add up to a constant
            yield term, kept

    def _categorical_position(self, expression: Expression, schema: Schema) -> int | None:
        """Numbers that `C` makes categorical are still numbers where they stand without it."""
        name = expression.column
        if name is None or (j := schema.names.index(name)) not in schema.levels:
            return None
        numbers = all(type(level) in (int, float) for level in schema.levels[j].values)
        is_borrowed = numbers and name in self.declared_categorical
        return None if is_borrowed and not expression.is_categorical else j

    def _numbers(self, expression: Expression, table: Table) -> np.ndarray:
        values = expression.evaluate(lambda name: column_values(table, name), self.states)
        values = values.reshape(table.n_rows, -1)
        bad = ~np.isfinite(values).all(axis=1)
        if table.weights is not None:
            values = np.where((table.weights > 0)[:, None], values, 0)
            bad &= table.weights > 0
        if bad.any():
            raise ValueError(
                f"The formula's term {expression.text!r} is missing (NaN) or infinite in "
                f"{bad.sum()} of {table.n_rows} rows. Drop or impute them, or change the term."
            )
        return values

    def _check_state(self) -> None:
        texts = {expression.text for expression in self.expressions}
        if self.response is not None:
            _parsed(self.response)
        if not all(self.terms) or not texts.issuperset(self.widths):
            raise ValueError("the formula and its state disagree")


def column_values(table: Table, name: str) -> np.ndarray:
    """A column as float64, or as its levels if they are not all numbers."""
    j = table.schema.names.index(name)
    column = table.column(j).astype(np.float64, copy=False)
    if j not in table.schema.levels:
        return column
    levels = table.schema.levels[j].values
    numeric = all(isinstance(level, int | float) for level in levels)
    values = np.array([*levels, np.nan], np.float64 if numeric else object)
    return values[np.nan_to_num(column, nan=len(levels)).astype(np.intp)]


def _text_of(factor: Any) -> str:
    is_name = factor.eval_method.value == "lookup"
    return f"Q({factor.expr!r})" if is_name and not _is_plain(factor.expr) else str(factor.expr)


def _is_plain(name: str) -> bool:
    return name.isascii() and name.isidentifier() and not keyword.iskeyword(name)


def _reference(expression: Expression, schema: Schema, j: int) -> int:
    levels = schema.levels[j].values
    if expression.reference is None:
        return 0
    if expression.reference not in levels:
        raise ValueError(
            f"Column {expression.column!r} has no level {expression.reference!r} to be the "
            f"reference. Its levels are {listing(levels, 20)}."
        )
    return levels.index(expression.reference)


def _row_products(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    return (left[:, :, None] * right[:, None, :]).reshape(len(left), -1)
