"""Least squares and ridge on tall data: the normal equations where they are safe, else QR."""

from dataclasses import replace

import numpy as np
from scipy import linalg, sparse

from classica.linear.matrix.factor import Factor, blas_for
from classica.linear.solvers.likelihood import Likelihood, Rows, Statistics
from classica.linear.solvers.penalty import Penalty, Solution, require_finite

# The normal equations lose about as many digits as the condition number has.
_REFINE_ABOVE = 1e5
_QR_ABOVE = 1e9
# A column is aliased if the earlier ones leave less than this share of its length, as in R.
_ALIASED_BELOW = 1e-7


def starting_point(rows: Rows) -> np.ndarray:
    """Zero slopes, and an intercept that takes the offset out of each target."""
    return rows.reduce(_typical_start, lambda first, _: first)


def _typical_start(rows: Likelihood) -> np.ndarray:
    start = np.zeros((len(rows.y), rows.design.width))
    if rows.design.intercept:
        sample = rows.y.take(rows.design.typical_rows(rows.weights), axis=1)
        sample.sort()
        start[:, 0] = sample[:, sample.shape[1] // 2]
    return start


def null_deviance(rows: Rows, at_start: Statistics | None) -> np.ndarray:
    """The sum of squares about the mean, or about zero if there is no intercept."""
    at_start = at_start or rows.measure(starting_point(rows), False)
    explained = at_start.score[:, 0] ** 2 / rows.total_weight if rows.design.intercept else 0
    return np.maximum(at_start.deviance - explained, 0)


def least_squares(
    rows: Rows,
    start: np.ndarray,
    at_start: Statistics,
    penalty: Penalty,
    solver: str = "auto",
) -> Solution:
    """Solve for each target in `rows.y` (outputs x rows), under a diagonal penalty.

    `at_start` has the information. On well-conditioned data, no other pass is made.
    """
    require_finite(at_start)
    with blas_for(start.size, rows.design.width):
        return _solve(rows, start, at_start, penalty, solver)


def _solve(
    rows: Rows, start: np.ndarray, at_start: Statistics, penalty: Penalty, solver: str
) -> Solution:
    assert at_start.information is not None
    gram = penalty.added_to(at_start.information)
    factor = Factor.of(gram, rows.design.context)
    condition = factor.condition()
    if solver == "qr" or (
        solver == "auto"
        and (condition > _QR_ABOVE or not _truly_aliased(rows, gram, factor, penalty))
    ):
        factor, step = _by_qr(rows, start, penalty)
        statistics = rows.measure(start + step, False)
        return Solution(start + step, replace(statistics, information=gram), 1, True, factor)

    coefs, statistics, pull = start, at_start, penalty.pull(start)
    for _ in range(4):
        step = factor.solve(statistics.score - pull)
        coefs = coefs + step
        pull, before = penalty.pull(coefs), statistics.deviance
        after = before - np.vecdot(step, statistics.score + pull)
        # The first solve errs by the condition number, and the difference by what it cancels.
        first = statistics is at_start
        if (before * (condition if first else 1) <= _REFINE_ABOVE * after).all():
            break
        statistics = rows.measure(coefs, False)
        after = statistics.deviance
    return Solution(coefs, Statistics(after, after, pull, gram), 1, True, factor)


def _truly_aliased(rows: Rows, gram: np.ndarray, factor: Factor, penalty: Penalty) -> bool:
    """Whether the rows confirm what the Gram matrix, with its squared errors, only suggests."""
    if factor.rank == np.count_nonzero(gram.diagonal()):
        return True
    suspects = np.array([j for j in factor.aliased if gram[j, j] > 0], dtype=np.intp)
    null_vectors = -factor.solve(gram[suspects])
    null_vectors[np.arange(len(suspects)), suspects] = 1
    left = np.sum(null_vectors * penalty.pull(null_vectors), axis=1)
    left += rows.reduce(lambda chunk: _squared_lengths(chunk, null_vectors))
    return bool((left <= _ALIASED_BELOW**2 * gram.diagonal()[suspects]).all())


def _squared_lengths(rows: Likelihood, vectors: np.ndarray) -> np.ndarray:
    """The weighted sum of the squares of X v, for each v."""
    total = np.zeros(len(vectors))
    for run in rows.design.chunks(len(vectors)):
        squares = rows.design.take(run).predict(vectors) ** 2
        total += (squares if rows.weights is None else squares * rows.weights[run, None]).sum(0)
    return total


def _triangle(rows: Likelihood, start: np.ndarray) -> np.ndarray:
    """R of the weighted [X, residuals], a run of rows at a time."""
    design = rows.design
    size = design.width + len(start)
    upper = np.zeros((size, size), order="F")
    for chunk in design.chunks():
        design.context.advance(0)
        X = design.matrix(chunk)
        X = X.toarray() if sparse.issparse(X) else X
        block = np.asfortranarray(np.hstack([X, rows.y[:, chunk].T - X @ start.T]))
        if rows.weights is not None:
            block *= np.sqrt(rows.weights[chunk, None])
        upper = linalg.lapack.dtpqrt(0, min(size, 32), upper, block, True, True)[0]
    return np.triu(upper)


def _stacked(upper: np.ndarray, more_rows: np.ndarray) -> np.ndarray:
    return linalg.qr(np.vstack([upper, more_rows]), mode="raw")[1]


def _by_qr(rows: Rows, start: np.ndarray, penalty: Penalty) -> tuple[Factor, np.ndarray]:
    width = rows.design.width
    upper = rows.reduce(lambda chunk: _triangle(chunk, start), _stacked)
    if penalty.quadratic is not None:
        extra_rows = np.sqrt(penalty.quadratic)[:, None] * np.hstack([np.eye(width), -start.T])
        upper = _stacked(upper, extra_rows)
    lengths = np.linalg.norm(upper, axis=0)
    kept: list[int] = []
    for j in range(width):
        if abs(upper[len(kept), len(kept)]) > _ALIASED_BELOW * lengths[j]:
            kept.append(j)
        else:
            upper = linalg.qr_delete(np.eye(len(upper)), upper, len(kept), which="col")[1]
    rank = len(kept)
    step = np.zeros(start.shape)
    if rank:
        step[:, kept] = linalg.solve_triangular(upper[:rank, :rank], upper[:rank, rank:]).T
    return Factor(width, np.array(kept, np.intp), upper[:rank, :rank].T.copy()), step
