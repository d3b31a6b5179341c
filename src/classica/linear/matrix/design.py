"""The design matrix, which is never formed: its products come from passes over the parts."""

from collections.abc import Iterator, Sequence
from typing import Any, Literal, Self

import numpy as np
from scipy import sparse

from classica._core import Context, linear
from classica.data.table import is_smaller_dense
from classica.linear.matrix.parts import Block, Dense, Part, RowSet, SparseRows, Splines

SAMPLED_ROWS = 31
_SPOTS = (np.arange(SAMPLED_ROWS) + 0.5) / SAMPLED_ROWS
_CHUNK_VALUES = 1 << 18


class Design:
    """A constant column if `intercept`, and then the parts' columns, each less its `shift`.

    The shift keeps offsets out of the squares. Solvers work with the shifted columns throughout,
    and `unshift` gives the coefficients of the raw ones. Designs over different rows have sums
    that add up, if they have the same shift.
    """

    def __init__(
        self, parts: Sequence[Part], n_rows: int, context: Context, intercept: bool = True
    ) -> None:
        self.parts = parts
        self.n_rows = n_rows
        self.context = context
        self.intercept = intercept
        self.width = intercept + sum(part.width for part in parts)
        self.shift = np.zeros(self.width)
        self._compile()

    @property
    def is_dense(self) -> bool:
        return not self._blocks

    def densified(self) -> "Design":
        """For many passes: a sparse matrix with few zeros is faster as an array."""
        part = self.parts[0] if len(self.parts) == 1 else None
        if not isinstance(part, SparseRows) or part.columns is not None:
            return self
        if not is_smaller_dense(part.matrix):
            return self
        return Design([Dense(part.matrix.toarray())], self.n_rows, self.context, self.intercept)

    def typical_rows(self, weights: np.ndarray | None) -> np.ndarray:
        """A few rows, spread evenly over the weight."""
        if weights is None:
            return (_SPOTS * self.n_rows).astype(np.int64)
        cumulative = np.cumsum(weights)
        return np.searchsorted(cumulative, _SPOTS * cumulative[-1])

    def centre(self, weights: np.ndarray | None = None) -> Self:
        """Shift each column by its median over a few rows."""
        if not self.intercept:
            return self
        rows = self.typical_rows(weights)
        shift = np.zeros(self.width)
        shift[self._dense_columns] = self._core.medians(rows)
        for part, columns in self.spans():
            if isinstance(part, SparseRows):
                sample = part.matrix[rows]
                full = np.flatnonzero(np.bincount(sample.indices) > SAMPLED_ROWS // 2)
                medians = np.median(sample[:, full].toarray(), axis=0)
                shift[columns.start + full] = np.nan_to_num(medians, posinf=0, neginf=0)
        return self.shift_by(shift)

    def shift_by(self, shift: np.ndarray) -> Self:
        self.shift = shift
        if any(isinstance(block, SparseRows) for block, _ in self._blocks) and shift.any():
            self._compile()
        self._core.set_shift(shift[self._dense_columns])
        return self

    def unshift(self, coefs: np.ndarray) -> np.ndarray:
        raw = coefs.copy()
        raw[..., 0] -= coefs @ self.shift
        return raw

    def take(self, rows: RowSet) -> "Design":
        """The design of some rows, given as positions or a slice, with the same shift."""
        n_rows = len(range(self.n_rows)[rows] if isinstance(rows, slice) else rows)
        parts = [part.take(rows) for part in self.parts]
        return Design(parts, n_rows, self.context, self.intercept).shift_by(self.shift)

    def chunks(self, width: int | None = None) -> Iterator[slice]:
        """Runs of rows that are small to hold at `width` values a row (by default, all)."""
        step = max(_CHUNK_VALUES // max(width or self.width, 1), 64)
        return (slice(i, min(i + step, self.n_rows)) for i in range(0, self.n_rows, step))

    def predict(self, coefs: np.ndarray) -> np.ndarray:
        """X b for one vector b, or rows x outputs for a matrix of outputs x width."""
        predicted = self._core.predict(self.context, self._to_core(coefs))
        return predicted[:, 0] if coefs.ndim == 1 else predicted

    def products(self, vectors: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
        """X'Wv for one vector v, or count x width for a matrix of count x rows."""
        sums = self._core.cross_products(
            self.context, weights, np.atleast_2d(vectors), False, False
        )
        products = self._contracted(sums[1])[:, self._columns]
        return products[0] if vectors.ndim == 1 else products

    def column_sums(
        self,
        weights: np.ndarray | None,
        kind: Literal["value", "square", "absolute", "nonzero"] = "value",
    ) -> np.ndarray:
        """Each column's weighted sum of its values, or of a function of them."""
        return self._contracted(self._core.column_sums(self.context, weights, kind))[self._columns]

    def gram(self, weights: np.ndarray | None = None, float32_products: bool = False) -> np.ndarray:
        """X'WX, summed in float64. Products in float32 take half the time, and keep 6 digits."""
        none = np.empty((0, self.n_rows))
        sums = self._core.cross_products(self.context, weights, none, True, float32_products)
        return self._from_core(sums[2])[0]

    def measure(
        self,
        family: linear.Family,
        y: np.ndarray,
        weights: np.ndarray | None,
        offset: np.ndarray | None,
        coefs: np.ndarray,
        with_information: bool,
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The totals, scores and Gram matrices of one fused pass; see core/linear/family.h."""
        totals, scores, grams = self._core.measure(
            self.context, family, y, weights, offset, self._to_core(coefs), with_information
        )
        return totals, self._contracted(scores)[:, self._columns], self._from_core(grams)

    def matrix(self, rows: slice = slice(None)) -> Any:
        """Consecutive rows as a float64 array, or as a CSR array if the design has blocks."""
        if self._splines:
            return self.take(rows).predict(np.eye(self.width))
        first, stop, _ = rows.indices(self.n_rows)
        dense = np.column_stack([np.ones(stop - first), *(values[rows] for values in self._dense)])
        dense[:, 1:] -= self.shift[self._dense_columns]
        if self.is_dense:
            return dense[:, self._columns]
        values, indices, starts = self._core.entries(first, stop - first)
        shape = (stop - first, self._core_width - dense.shape[1])
        entries = sparse.csr_array((values, indices, starts - starts[0]), shape=shape)
        return sparse.hstack([sparse.csr_array(dense), entries], format="csr")[:, self._columns]

    def columns(self, positions: np.ndarray) -> np.ndarray:
        """Some columns of a dense design, other than the constant, as count x rows."""
        return self._core.columns(positions - self.intercept)

    def only(self, positions: np.ndarray) -> "Design":
        """A copy of some columns of a dense design, already shifted. Any constant stays."""
        columns = self.columns(positions[positions >= self.intercept])
        return Design([Dense(columns.T)], self.n_rows, self.context, self.intercept)

    def spans(self) -> Iterator[tuple[Part, slice]]:
        start = int(self.intercept)
        for part in self.parts:
            yield part, slice(start, start + part.width)
            start += part.width

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy in another process is one chunk among many, so it takes one thread."""
        return _restored, (self.parts, self.n_rows, self.intercept, self.shift)

    def _compile(self) -> None:
        """The core has the constant, the dense columns, the splines, and then the other blocks."""
        self._dense = [part.values for part in self.parts if isinstance(part, Dense)]
        self._blocks: list[tuple[Block, slice]] = []
        self._dense_columns: RowSet = slice(int(self.intercept), None)
        self._columns: RowSet = slice(1 - self.intercept, None)
        self._core_width = self.width + 1 - self.intercept
        if len(self._dense) < len(self.parts):
            self._arrange_blocks()
        self._splines = [(b, span) for b, span in self._blocks if isinstance(b, Splines)]
        described, count = [block.for_core() for block, _ in self._blocks], len(self._splines)
        self._core = linear.Design(self.n_rows, self._dense, described[count:], described[:count])

    def _arrange_blocks(self) -> None:
        self._dense, dense_columns, blocks = [], [np.arange(0)], []
        for part, span in self.spans():
            columns = np.arange(span.start, span.stop)
            if isinstance(part, Dense):
                self._dense.append(part.values)
                dense_columns.append(columns)
                continue
            if isinstance(part, SparseRows) and (shifted := self.shift[span] != 0).any():
                # These are mostly non-zero, so they are no larger as dense columns.
                self._dense.append(part.matrix[:, shifted].toarray())
                dense_columns.append(columns[shifted])
                part, columns = SparseRows(part.matrix, np.flatnonzero(~shifted)), columns[~shifted]
            blocks.append((part, columns))

        self._dense_columns = np.concatenate(dense_columns)
        positions = np.zeros(self.width, np.intp)
        self._core_width = 1 + len(self._dense_columns)
        positions[self._dense_columns] = np.arange(1, self._core_width)
        for block, columns in sorted(blocks, key=lambda pair: not isinstance(pair[0], Splines)):
            positions[columns] = self._core_width + block.kept
            self._blocks.append(
                (block, slice(self._core_width, self._core_width + block.core_width))
            )
            self._core_width += block.core_width
        if not np.array_equal(positions, np.arange(1 - self.intercept, self._core_width)):
            self._columns = positions

    def _to_core(self, coefs: np.ndarray) -> np.ndarray:
        spread = np.zeros((1 if coefs.ndim == 1 else len(coefs), self._core_width))
        spread[:, self._columns] = coefs
        for block, columns in self._blocks:
            block.complete(spread[:, columns])
        return spread

    def _contracted(self, sums: np.ndarray) -> np.ndarray:
        """Turns the sums of B-splines, along the last axis, into those of their basis, in place."""
        for block, columns in self._splines:
            sums[..., columns][..., : block.width] = sums[..., columns] @ block.basis
        return sums

    def _from_core(self, grams: np.ndarray) -> np.ndarray:
        if self._splines:
            self._contracted(self._contracted(grams).swapaxes(1, 2))
        if isinstance(self._columns, slice):
            return grams[:, self._columns, self._columns]
        return grams[:, self._columns[:, None], self._columns]


def _restored(parts: Sequence[Part], n_rows: int, intercept: bool, shift: np.ndarray) -> Design:
    return Design(parts, n_rows, Context(1), intercept).shift_by(shift)
