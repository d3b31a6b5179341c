"""The Gram matrix of a design with a factor of many levels, whose own block is diagonal."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from classica._core import Context
from classica.linear.matrix.design import Design
from classica.linear.matrix.factor import MOST_GRAM_COLUMNS, Factor
from classica.linear.matrix.parts import Coded, Dense, Part

# A level's entries in a full Gram matrix cost about as much as this many rows do here.
_ROWS_PER_ENTRY = 4
_MOST_BORDER_VALUES = 1 << 25
# Keeps aliased columns, which elimination leaves as rounding errors, from taking a step.
_DAMPING = 1e-12


def many_levels(design: Design, n_rows: float) -> int | None:
    """The position of the part that is worth keeping apart, if there is one."""
    parts = design.parts
    if not parts or not all(isinstance(part, Coded | Dense) for part in parts):
        return None
    position = int(np.argmax([part.width * isinstance(part, Coded) for part in parts]))
    levels, others = parts[position].width, design.width - parts[position].width
    is_worth = levels > max(200, others) and design.width**2 > _ROWS_PER_ENTRY * n_rows
    fits = others <= MOST_GRAM_COLUMNS and levels * others <= _MOST_BORDER_VALUES
    is_needed = design.width > MOST_GRAM_COLUMNS
    return (
        position
        if isinstance(parts[position], Coded) and fits and (is_worth or is_needed)
        else None
    )


@dataclass
class Bordered:
    """X'WX in three pieces. Those of separate chunks add up."""

    is_level: np.ndarray  # of each column
    own: np.ndarray  # the levels' diagonal
    border: np.ndarray  # other columns x levels
    corner: np.ndarray  # the other columns' Gram matrix

    @classmethod
    def of(cls, design: Design, weights: np.ndarray, position: int) -> Self:
        spans = list(design.spans())
        factor, span = spans.pop(position)
        assert isinstance(factor, Coded)
        is_level = np.zeros(design.width, dtype=bool)
        is_level[span] = True
        rest = Design([part for part, _ in spans], design.n_rows, design.context, design.intercept)
        corner = rest.shift_by(design.shift[~is_level]).gram(weights)

        cells, size = _cells(factor), factor.core_width
        scaled = weights if factor.factor is None else weights * factor.factor
        sums = np.bincount(cells, scaled, size)
        own = sums if factor.factor is None else np.bincount(cells, scaled * factor.factor, size)
        border = [sums[None]] if design.intercept else [np.empty((0, size))]
        border += [_crossed(part, design.shift[s], cells, scaled, size) for part, s in spans]
        return cls(is_level, own[factor.kept], np.vstack(border)[:, factor.kept], corner)

    def __add__(self, other: "Bordered") -> "Bordered":
        pieces = self.own + other.own, self.border + other.border, self.corner + other.corner
        return Bordered(self.is_level, *pieces)

    def diagonal(self) -> np.ndarray:
        diagonal = np.empty(len(self.is_level))
        diagonal[self.is_level], diagonal[~self.is_level] = self.own, self.corner.diagonal()
        return diagonal

    def plus(self, diagonal: np.ndarray | None) -> "Bordered":
        if diagonal is None:
            return self
        corner = self.corner + np.diag(diagonal[~self.is_level])
        return replace(self, own=self.own + diagonal[self.is_level], corner=corner)

    def solve(self, right: np.ndarray, context: Context) -> np.ndarray:
        """Eliminates the levels first, which leaves a small dense system."""
        roots = np.divide(1, np.sqrt(self.own), out=np.zeros(len(self.own)), where=self.own > 0)
        border, of_levels = self.border * roots, right[self.is_level] * roots
        left = self.corner - border @ border.T + np.diag(_DAMPING * self.corner.diagonal())
        others = Factor.of(left, context).solve(right[~self.is_level] - border @ of_levels)
        solution = np.empty(len(right))
        solution[~self.is_level] = others
        solution[self.is_level] = (of_levels - others @ border) * roots
        return solution


def _cells(part: Coded) -> np.ndarray:
    return np.fmin(part.codes, part.core_width - 1).astype(np.intp)


def _crossed(
    part: Part, shift: np.ndarray, cells: np.ndarray, weights: np.ndarray, size: int
) -> np.ndarray:
    """The part's columns x cells: the weighted sum of each column over the rows of each cell."""
    if isinstance(part, Coded):
        joint = _cells(part)
        joint *= size
        joint += cells
        weights = weights if part.factor is None else weights * part.factor
        return np.bincount(joint, weights, part.core_width * size).reshape(-1, size)[part.kept]
    assert isinstance(part, Dense)
    columns = zip(part.values.reshape(len(cells), -1).T, shift, strict=True)
    return np.array([np.bincount(cells, (x - centre) * weights, size) for x, centre in columns])
