"""Weighted means and centred cross-products, which merge across chunks of rows."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from classica._core import Context
from classica.data.table import Table
from classica.linear.matrix.design import Design
from classica.linear.matrix.parts import parts_of
from classica.state import saveable


@saveable
@dataclass
class Gram:
    weight: float
    mean: np.ndarray
    scatter: np.ndarray  # the sum of w (x - mean)(x - mean)'

    @classmethod
    def of_table(cls, table: Table, context: Context, float32_products: bool = False) -> Self:
        """Over the columns of `table.matrix()`, in one pass and with no copy of them.

        A NaN or an infinity in the table shows in `mean`.
        """
        parts = parts_of(table, lambda j: np.arange(len(table.schema.levels[j])))
        design = Design(parts, table.n_rows, context).centre(table.weights)
        return cls.of_sums(design.gram(table.weights, float32_products), design.shift)

    @classmethod
    def of_sums(cls, gram: np.ndarray, shift: np.ndarray) -> Self:
        """From X'WX of a design with an intercept."""
        weight, offset = float(gram[0, 0]), gram[0, 1:] / gram[0, 0]
        scaled = offset * np.sqrt(weight)
        scatter = np.outer(scaled, scaled)
        return cls(weight, shift[1:] + offset, np.subtract(gram[1:, 1:], scatter, out=scatter))

    def __add__(self, other: "Gram") -> "Gram":
        """The statistics of both sets of rows (Chan, Golub and LeVeque 1979)."""
        weight, apart = self.weight + other.weight, other.mean - self.mean
        between = np.outer(apart, apart) * (self.weight * other.weight / weight)
        mean = self.mean + apart * (other.weight / weight)
        return Gram(weight, mean, self.scatter + other.scatter + between)

    def _check_state(self) -> None:
        if self.mean.ndim != 1 or self.scatter.shape != self.mean.shape * 2:
            raise ValueError("the means and the cross-products disagree")
