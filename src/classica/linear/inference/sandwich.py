"""The middle of sandwich covariances (White 1980; MacKinnon and White 1985; Liang and Zeger 1986).

`copies` says how many rows each row stands for. The rest of its weight scales its score.
"""

import numpy as np
from scipy import sparse

from classica.linear.matrix.design import Design
from classica.linear.solvers.likelihood import Likelihood

ROBUST_KINDS = ("HC0", "HC1", "HC2", "HC3")


def row_variances(design: Design, root: np.ndarray) -> np.ndarray:
    """x'R'Rx for each row."""
    variances = np.empty(design.n_rows)
    for chunk in design.chunks(len(root) // 4):
        whitened = design.take(chunk).predict(root)
        variances[chunk] = np.einsum("ij,ij->i", whitened, whitened)
    return variances


def robust_meat(
    rows: Likelihood, coefs: np.ndarray, root: np.ndarray, copies: np.ndarray, kind: str
) -> np.ndarray:
    """The sum of the squared scores. HC2 and HC3 make up for each row's pull on its own fit."""
    weights = np.ones(len(copies)) if rows.weights is None else rows.weights
    each = np.divide(weights, copies, out=np.zeros(len(copies)), where=copies > 0)
    scores = rows.row_scores(coefs)
    factors = copies * each**2
    if kind in ("HC2", "HC3"):
        if scores.shape[1] > 1:
            raise ValueError(f'{kind} is not defined for several classes. Use errors="HC1".')
        left = 1 - each * rows.row_information(coefs) * row_variances(rows.design, root)
        # A row with a coefficient to itself has no residual, and adds nothing.
        factors /= np.where(left > 1e-10, left, np.inf) ** (1 if kind == "HC2" else 2)
    count, width = scores.shape[1], rows.design.width
    meat = np.empty((count, width, count, width))
    for k, other in zip(*np.tril_indices(count), strict=True):
        block = rows.design.gram(factors * scores[:, k] * scores[:, other])
        meat[k, :, other] = meat[other, :, k] = block
    return meat.reshape(count * width, -1)


def clustered_meat(rows: Likelihood, coefs: np.ndarray, clusters: np.ndarray) -> np.ndarray:
    """The sum over clusters, which are numbered from 0, of each one's squared total score."""
    design = rows.design
    scores = rows.row_scores(coefs)
    if rows.weights is not None:
        scores *= rows.weights[:, None]
    totals = np.zeros((clusters.max() + 1, scores.shape[1], design.width))
    for chunk in design.chunks():
        X = design.matrix(chunk)
        present, numbers = np.unique(clusters[chunk], return_inverse=True)
        for k, of_rows in enumerate(scores[chunk].T):
            sums = sparse.csr_array((of_rows, (numbers, np.arange(len(numbers))))) @ X
            totals[present, k] += sums.toarray() if sparse.issparse(sums) else sums
    flat = totals.reshape(len(totals), -1)
    return flat.T @ flat
