"""The columns of an additive model: the parametric terms, and then the smooth ones."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from classica._core import Context
from classica.data.schema import Schema
from classica.data.table import Table
from classica.linear.gam.distinct import Distinct
from classica.linear.gam.request import Request, shown
from classica.linear.gam.smooth import Input, Smooth, margin_of
from classica.linear.glm.formula import ExtendedFormula
from classica.linear.matrix.design import Design
from classica.linear.matrix.expressions import Expression
from classica.linear.matrix.layout import Layout
from classica.linear.matrix.parts import parts_of
from classica.linear.matrix.terms import Term
from classica.state import saveable

FEWEST_VALUES_FOR_A_CURVE = 5
_TENSOR_SIZE = 5

# Summarises an input over all the training rows. It is all that a layout learns from.
Summarise = Callable[[Input], Distinct]


@saveable
@dataclass
class AdditiveLayout(Layout):
    formula: ExtendedFormula | None = None
    smooths: list[Smooth] = field(default_factory=list)

    def learn(self, schema: Schema, summarise: Summarise, size: int) -> None:
        """Choose the smooths and place their knots. `size` is the default number of knots."""
        if self.formula is not None:
            requests = [Request.parse(text) for text in self.formula.smooths]
            self.smooths = [self._requested(r, schema, summarise, size) for r in requests]
            self._add_group_effects(requests, schema)
            names = [term.name for term in self.terms(schema)]
            if twice := [name for name in names if names.count(name) > 1]:
                raise ValueError(f"The formula has {twice[0]!r} twice. Keep one.")
            return
        for j, name in enumerate(schema.names):
            if j not in schema.levels and summarise(j).count >= FEWEST_VALUES_FOR_A_CURVE:
                margin = margin_of(name, summarise(j), size, False)
                self.smooths.append(Smooth.of(f"s({name})", [j], [margin], [j]))

    def centred(self, schema: Schema, means: np.ndarray) -> Self:
        """The layout in which each curve has a mean of 0, from the means of this one's columns."""
        spans = zip(self.smooths, self.spans(schema), strict=True)
        return replace(self, smooths=[smooth.centred(means[span]) for smooth, span in spans])

    def values(self, given: Input, table: Table) -> np.ndarray:
        if isinstance(given, int):
            return table.column(given)
        assert self.formula is not None
        return self.formula.column(given, table)

    def design(self, table: Table, context: Context) -> Design:
        schema = table.schema
        if self.formula is not None:
            parts = self.formula.parts(table, self.intercept)
        else:
            table = replace(table, data=[table.column(j) for j in range(schema.n_columns)])
            every = parts_of(table, lambda j: self._kept_levels(schema, j))
            parts = [every[j] for j in self._plain_columns(schema)]
        for smooth in self.smooths:
            inputs = [self.values(given, table) for given in smooth.inputs]
            codes = None if smooth.group is None else table.column(smooth.group)
            factor = None if smooth.factor is None else self.values(smooth.factor, table)
            parts.append(smooth.part(schema, inputs, codes, factor))
        return Design(parts, table.n_rows, context, self.intercept)

    def parametric_terms(self, schema: Schema) -> list[Term]:
        terms = super().terms(schema)
        return terms if self.formula else [terms[j] for j in self._plain_columns(schema)]

    def terms(self, schema: Schema) -> list[Term]:
        smooths = [term for smooth in self.smooths for term in smooth.terms(schema)]
        return self.parametric_terms(schema) + smooths

    def parametric_width(self, schema: Schema) -> int:
        return super().width(schema) - (0 if self.formula else len(self.smooths))

    def width(self, schema: Schema) -> int:
        return self.parametric_width(schema) + sum(s.width(schema) for s in self.smooths)

    def spans(self, schema: Schema) -> list[slice]:
        """The columns of each of `smooths`."""
        spans, start = [], self.parametric_width(schema)
        for smooth in self.smooths:
            spans.append(slice(start, start := start + smooth.width(schema)))
        return spans

    def penalties(self, schema: Schema) -> np.ndarray:
        """Penalties x all columns: the diagonal of each."""
        blocks = [smooth.penalties(schema) for smooth in self.smooths]
        penalties, row = np.zeros((sum(map(len, blocks)), self.width(schema))), 0
        for block, span in zip(blocks, self.spans(schema), strict=True):
            penalties[row : row + len(block), span] = block
            row += len(block)
        return penalties

    def _plain_columns(self, schema: Schema) -> list[int]:
        curved = {smooth.sources[0] for smooth in self.smooths}
        return [j for j in range(schema.n_columns) if j not in curved]

    def _group(self, text: str, schema: Schema) -> int | None:
        assert self.formula is not None
        return self.formula._categorical_position(Expression(text), schema)

    def _requested(
        self, request: Request, schema: Schema, summarise: Summarise, size: int
    ) -> Smooth:
        groups = [self._group(text, schema) for text in request.inputs]
        if groups != [None] * len(groups):
            if len(groups) > 1 or request.by or any(request.cyclic + request.sizes):
                raise ValueError(
                    f"{request.name!r} has a categorical column, which gives random intercepts "
                    "and takes no settings. For a curve in each group, write s(x, by=group)."
                )
            return Smooth.of(request.name, [], [], [], groups[0])
        group = None if request.by is None else self._group(request.by, schema)
        factor = request.by if group is None else None
        inputs = [_as_input(text, schema) for text in request.inputs]
        default = size if len(inputs) == 1 else _TENSOR_SIZE
        margins = [
            margin_of(shown(text), summarise(given), own or default, cyclic, period)
            for text, given, own, cyclic, period in zip(
                request.inputs, inputs, request.sizes, request.cyclic, request.periods, strict=True
            )
        ]
        if np.prod([len(margin.knots) for margin in margins]) > 1000:
            raise ValueError(f"{request.name!r} has over 1,000 coefficients. Lower its k.")
        texts = request.inputs + ([factor] if factor else [])
        names = dict.fromkeys(name for text in texts for name in Expression(text).columns)
        name = f"{request.name}:{shown(factor)}" if factor else request.name
        return Smooth.of(name, inputs, margins, [*map(schema.names.index, names)], group, factor)

    def _add_group_effects(self, requests: list[Request], schema: Schema) -> None:
        """Each group's curve is centred, so without this the groups would share one level."""
        assert self.formula is not None
        present = {self._group(term[0], schema) for term in self.formula.terms if len(term) == 1}
        present |= {None, *(smooth.group for smooth in self.smooths if not smooth.margins)}
        for request, smooth in zip(requests, self.smooths, strict=True):
            if request.by is not None and smooth.group not in present:
                self.formula.terms.append([request.by])
                present.add(smooth.group)

    def _check_state(self) -> None:
        super()._check_state()
        if not all(isinstance(smooth, Smooth) for smooth in self.smooths):
            raise ValueError("the smooth terms are wrong")


def _as_input(text: str, schema: Schema) -> Input:
    """A plain column is read in place."""
    name = Expression(text).column
    position = None if name is None else schema.names.index(name)
    return text if position is None or position in schema.levels else position
