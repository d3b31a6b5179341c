"""Formulas with offsets and smooth terms."""

import ast
import re
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np

from classica.data.table import Table
from classica.linear.matrix.expressions import Expression, parse_term
from classica.linear.matrix.formula import Formula
from classica.state import saveable

_SPECIAL = re.compile(r"(offset|s|te|re)\(")


@saveable
@dataclass
class ExtendedFormula(Formula):
    """`terms` are the parametric ones. The others' texts are kept apart."""

    offsets: list[str] = field(default_factory=list)  # expressions
    smooths: list[str] = field(default_factory=list)  # calls, such as "s(age, k=20)"
    inputs: list[str] = field(default_factory=list)  # the expressions that those calls read

    @classmethod
    def parse(cls, text: str, available: list[str]) -> Self:
        formula = super().parse(text, available)
        for term in list(formula.terms):
            if not any(map(_SPECIAL.match, term)):
                continue
            if len(term) > 1:
                raise ValueError(
                    f"The formula's term {':'.join(term)!r} has an offset or a smooth in an "
                    "interaction. For a curve in each group, write s(x, by=group)."
                )
            formula.terms.remove(term)
            if term[0].startswith("offset("):
                call = read_call(term[0])
                if len(call.args) != 1 or call.keywords:
                    raise ValueError(f"{term[0]!r} must have one argument, as offset(log(time)).")
                formula.offsets.append(ast.unparse(call.args[0]))
            else:
                formula.smooths.append(term[0])
        return formula

    @property
    def columns(self) -> list[str]:
        others = [name for text in self.offsets + self.inputs for name in Expression(text).columns]
        return list(dict.fromkeys(super().columns + others))

    @property
    def declared_categorical(self) -> list[str]:
        others = [e.columns[0] for e in map(Expression, self.inputs) if e.is_categorical]
        return super().declared_categorical + others

    def column(self, text: str, table: Table) -> np.ndarray:
        """The finite values of an expression that gives one column."""
        values = self._numbers(Expression(text), table)
        if values.shape[1] != 1:
            raise ValueError(f"{text!r} gives {values.shape[1]} columns, where one is needed.")
        return np.ascontiguousarray(values[:, 0])

    def _check_state(self) -> None:
        super()._check_state()
        for text in self.offsets + self.inputs:
            Expression(text)


def read_call(text: str) -> Any:
    """The syntax tree of a term that is one call. It is read, and never run."""
    call = parse_term(text)
    if not isinstance(call, ast.Call) or not isinstance(call.func, ast.Name):
        raise ValueError(f"The formula's term {text!r} must be one call, such as s(x).")
    return call
