"""The summary of a column from which its knots are placed."""

from dataclasses import dataclass
from typing import Self

import numpy as np

_MOST_KEPT = 16_384


@dataclass
class Distinct:
    """A column's distinct values in order, or of many, an even selection with both ends.

    Summaries of chunks add up. The sum is exact while it keeps every value; beyond that, a value
    in two chunks counts twice, which moves the knots a little.
    """

    values: np.ndarray
    count: int

    @classmethod
    def of(cls, column: np.ndarray, weights: np.ndarray | None = None) -> Self:
        """Over the rows that have weight. A NaN or an infinity shows in the ends."""
        ordered = np.array(column) if weights is None else column[weights > 0]
        ordered.sort()
        is_new = np.empty(len(ordered), dtype=bool)
        is_new[:1] = True
        np.not_equal(ordered[1:], ordered[:-1], out=is_new[1:])
        return cls._thinned(ordered if is_new.all() else ordered[is_new])

    @classmethod
    def _thinned(cls, values: np.ndarray) -> Self:
        count = len(values)
        if count > _MOST_KEPT:
            values = values[np.arange(_MOST_KEPT) * (count - 1) // (_MOST_KEPT - 1)]
        return cls(values.astype(np.float64), count)

    def __add__(self, other: "Distinct") -> "Distinct":
        values = np.union1d(self.values, other.values)
        if len(self.values) == self.count and len(other.values) == other.count:
            return self._thinned(values)
        ranks = sum(
            np.interp(values, part.values, np.linspace(1, part.count, len(part.values)), left=0)
            for part in (self, other)
            if part.count
        )
        assert isinstance(ranks, np.ndarray)
        even = np.linspace(ranks[0], ranks[-1], _MOST_KEPT)
        return Distinct(np.interp(even, ranks, values), self.count + other.count)

    def quantiles(self, count: int) -> np.ndarray:
        """Evenly spaced among the distinct values, from the least to the greatest."""
        places = np.arange(count) * (len(self.values) - 1) / (count - 1)
        below = np.minimum(places.astype(np.intp), len(self.values) - 2)
        low, high = self.values[below], self.values[below + 1]
        return np.where(places - below < 1, low + (places - below) * (high - low), high)
