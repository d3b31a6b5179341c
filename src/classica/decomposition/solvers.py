"""Four routes to the eigenpairs of the scatter matrix Z'Z, and the choice between them.

Each gives exactly zero for a value that is zero to within rounding.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import linalg
from sklearn.exceptions import ConvergenceWarning

from classica.decomposition import eigen
from classica.decomposition.centred import Centred
from classica.decomposition.eigen import Operator, Pairs
from classica.errors import warn

_EPSILON = np.finfo(np.float64).eps
_FEWEST_KRYLOV_STEPS = 16  # with a smaller budget, it seldom pays
_MOST_KRYLOV_STEPS = 1000
_LARGEST_SQUARE = 12_000  # about 1 GB


@dataclass
class Request:
    """Some leading pairs: a number of them, or the fewest whose values add up to `enough`."""

    count: int  # the most, if `enough` is given
    enough: float | None
    tol: float
    make_rng: Callable[[], np.random.Generator]

    def cut(self, pairs: Pairs) -> Pairs:
        if self.enough is None:
            return pairs.first(self.count)
        needed = np.searchsorted(np.cumsum(pairs.values), self.enough * (1 - 1e-12)) + 1
        return pairs.first(min(int(needed), self.count))

    def krylov_steps(self, size: int, cost_of_vector: float, cost_otherwise: float) -> int:
        """How many Krylov steps the other route would pay for; 0 if too few to try."""
        if size > _LARGEST_SQUARE and (self.enough is not None or 4 * self.count < size):
            return _MOST_KRYLOV_STEPS
        step = cost_of_vector * eigen.block_size(self.count) + eigen.step_cost(size, self.count)
        steps = int(cost_otherwise / step)
        return min(steps, _MOST_KRYLOV_STEPS) if steps >= _FEWEST_KRYLOV_STEPS else 0

    def of_matrix(self, matrix: np.ndarray) -> Pairs:
        size = len(matrix)
        count = min(self.count, size)
        steps = self.krylov_steps(size, 4.0 * size**2, eigen.dense_cost(size))
        if steps and self.enough is None:
            pairs, converged = eigen.by_krylov(
                lambda vectors: (vectors.T @ matrix).T,
                size,
                count,
                self.tol,
                steps,
                self.make_rng(),
            )
            if converged:
                return pairs
        return self.cut(eigen.by_lapack(matrix, count))


def steps_to_try(request: Request, n_rows: int, width: int, n_values: int | None) -> int:
    """The Krylov steps that cost what a direct route does. `n_values` is that of sparse data."""
    size = min(n_rows, width)
    if n_values is None:
        forming, vector = float(n_rows * width * size), 8.0 * n_rows * width
    else:  # a sparse operation takes the time of some fifty dense ones
        forming, vector = 100 * n_values**2 / max(n_rows, width), 100.0 * n_values
    return request.krylov_steps(size, vector, forming + eigen.dense_cost(size))


def by_covariance(
    scatter: np.ndarray, request: Request, dtype: np.dtype, scatter_times: Operator | None
) -> Pairs:
    """From Z'Z, whose products were made in `dtype`. `scatter_times` can go back to the rows."""
    variances = scatter.diagonal()
    varies = variances > 0
    if varies.all():
        return _by_varying_columns(scatter, request, dtype, scatter_times)
    live, constant = np.flatnonzero(varies), np.flatnonzero(~varies)

    def spread(vectors: np.ndarray) -> np.ndarray:
        full = np.zeros((len(scatter), vectors.shape[1]))
        full[live] = vectors
        return full

    values, vectors = np.empty(0), np.empty((0, 0))
    if len(live):
        times = scatter_times and (lambda vectors: scatter_times(spread(vectors))[live])
        values, vectors = _by_varying_columns(scatter[np.ix_(live, live)], request, dtype, times)
    constant = constant[: request.count - len(values)]
    axes = np.arange(len(scatter))[:, None] == constant
    return request.cut(Pairs(np.pad(values, (0, len(constant))), np.c_[spread(vectors), axes]))


def _by_varying_columns(
    scatter: np.ndarray, request: Request, dtype: np.dtype, scatter_times: Operator | None
) -> Pairs:
    # An entry's rounding error is in proportion to the spreads of its two columns.
    doubtful = 1e-3 if dtype == np.float32 else 1e-9
    pairs = request.of_matrix(scatter)
    if (
        pairs.is_resolved()
        and (pairs.values > doubtful * scatter.diagonal() @ pairs.vectors**2).all()
    ):
        return pairs

    # Squaring has cost the small values their digits. Those lost to the columns' units come back
    # from a square root by way of the correlations. Those lost to collinearity are measured anew.
    spreads = np.sqrt(scatter.diagonal())[:, None]
    values, vectors = np.linalg.eigh(scatter / spreads / spreads.T)
    nil = 10 * _EPSILON * values[-1] * np.sqrt(len(values))
    if scatter_times and (small := values < doubtful).any():
        directions = vectors[:, small] / spreads
        values[small], mixes = np.linalg.eigh(directions.T @ scatter_times(directions))
        vectors[:, small] = vectors[:, small] @ mixes
        nil = 10 * _EPSILON * values[small].max() + 1e-22
    root = (vectors * spreads)[:, values > nil] * np.sqrt(values[values > nil])
    axes, singular, _ = np.linalg.svd(root)
    return request.cut(Pairs(np.pad(singular**2, (0, len(axes) - len(singular))), axes))


def by_svd(rows: Centred, request: Request) -> Pairs:
    """Tall data is first reduced to its triangular factor, a block at a time."""
    if rows.n_rows <= 2 * rows.width:
        factor = rows.whole
    else:
        factor = np.empty((0, rows.width))
        for block in rows.blocks(4 * rows.width):
            factor = np.asarray(np.linalg.qr(np.vstack([factor, block]), mode="r"))
    return request.cut(_pairs_of_root(factor.T))


def by_row_products(rows: Centred, request: Request) -> Pairs:
    """From ZZ', which has the same values as Z'Z and is smaller for wide data."""
    pairs = request.of_matrix(rows.row_products())
    # Centring leaves n rows only n - 1 dimensions.
    spanning = pairs.first(max(rows.n_rows - 1, 1))
    if not rows.is_sparse and not spanning.is_resolved(1e-8):
        return by_svd(rows, request)
    return _from_row_vectors(rows, pairs)


def by_krylov(rows: Centred, request: Request, most_steps: int | None) -> Pairs | None:
    """Iterate in the smaller dimension. With a limit on its steps it may give up, and give None."""
    is_wide, size = rows.n_rows < rows.width, min(rows.n_rows, rows.width)
    times = (lambda u: rows.times(rows.transposed_times(u))) if is_wide else rows.scatter_times
    may_give_up = most_steps is not None and size <= _LARGEST_SQUARE
    count, rng = request.count if request.enough is None else min(16, size), request.make_rng()
    while True:
        steps = most_steps or _MOST_KRYLOV_STEPS
        pairs, converged = eigen.by_krylov(times, size, count, request.tol, steps, rng)
        if request.enough is None or pairs.values.sum() >= request.enough or count >= request.count:
            break
        count = min(2 * count, request.count)
    pairs = request.cut(pairs)
    if may_give_up and not (converged and pairs.is_resolved(1e-8)):
        return None
    if not converged:
        warn(
            f"The Krylov solver did not converge in {steps} steps. Raise tol, or use "
            "svd_solver='full'.",
            ConvergenceWarning,
        )
    if is_wide:
        return _from_row_vectors(rows, pairs)
    values = pairs.values
    return Pairs(np.where(values > 100 * _EPSILON * values[0], values, 0), pairs.vectors)


def _from_row_vectors(rows: Centred, pairs: Pairs) -> Pairs:
    root = rows.transposed_times(pairs.vectors)
    values = np.einsum("ij,ij->j", root, root)
    if pairs.is_resolved(1e-8):
        return Pairs(pairs.values, root / np.sqrt(values))
    if len(values) < rows.n_rows or rows.n_rows < 2 or not pairs.first(-1).is_resolved(1e-8):
        return _pairs_of_root(root)
    # The last value is zero. Its vector comes from the axis that the others cover least.
    others = root[:, :-1] / np.sqrt(values[:-1])
    axis = np.einsum("ij,ij->i", others, others).argmin()
    last = (np.arange(rows.width) == axis) - others @ others[axis]
    return Pairs(np.r_[pairs.values[:-1], 0], np.c_[others, last / np.linalg.norm(last)])


def _pairs_of_root(root: np.ndarray) -> Pairs:
    """The eigenpairs of root @ root.T."""
    axes, singular, _ = linalg.svd(root, full_matrices=False, check_finite=False)
    nil = 10 * _EPSILON * singular[0] * np.sqrt(min(root.shape))
    return Pairs(np.where(singular > nil, singular**2, 0), axes)
