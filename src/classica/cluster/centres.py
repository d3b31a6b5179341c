"""The centroids and medoids of labelled rows. Noise (-1) is left out."""

from typing import Any

import numpy as np
from scipy import sparse

from classica._core import Context
from classica._core.neighbors import Finder, pairwise_distances
from classica.neighbors.space import Space


def centroids(rows: Any, labels: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Each cluster's weighted mean; NaN for one without weight."""
    members = np.flatnonzero(labels >= 0)
    shape = (int(labels.max()) + 1, len(labels))
    membership = sparse.csr_array((weights[members], (labels[members], members)), shape)
    origin = 0 if sparse.issparse(rows) else rows[weights.argmax()].astype(np.float64)
    sums = (membership @ rows).toarray() if sparse.issparse(rows) else membership @ (rows - origin)
    totals = membership.sum(axis=1)[:, None]
    return origin + sums / np.where(totals > 0, totals, np.nan)


def medoids(
    points: Any, labels: np.ndarray, weights: np.ndarray, space: Space, context: Context
) -> np.ndarray:
    """The position of each cluster's row with the least weighted distance to the others."""
    order = np.flatnonzero((labels >= 0) & (weights > 0))
    order = order[np.argsort(labels[order], kind="stable")]
    clusters = np.split(order, np.cumsum(np.bincount(labels[order]))[:-1]) if len(order) else []
    found = [rows[_medoid(points[rows], weights[rows], space, context)] for rows in clusters]
    return np.array(found, dtype=np.int64)


def _medoid(points: Any, weights: np.ndarray, space: Space, context: Context) -> int:
    """Tries the rows that bounds cannot rule out (Newling and Fleuret 2017)."""
    shares = weights / weights.sum()
    if space.metric == "cosine":  # no triangle inequality, but it is linear in the points
        return int((points @ (points.T @ shares)).argmax())
    finder = Finder(context, points, space.options()) if space.is_sparse else None
    means, bounds = np.full(len(shares), np.inf), np.zeros(len(shares))
    while (bounds <= means.min() * (1 - 1e-12)).any():
        tried = np.argsort(bounds, kind="stable")[:32]
        tried = tried[np.isfinite(bounds[tried])]
        if finder:
            nearest, rows = finder.nearest(context, points[tried], len(shares), False)
            distances = np.take_along_axis(nearest, rows.argsort(axis=1), axis=1).T
        else:
            distances = pairwise_distances(context, points, points[tried], space.options())
        means[tried] = shares @ distances
        np.maximum(bounds, np.abs(distances - means[tried]).max(axis=1), out=bounds)
        bounds[tried] = np.inf
        if means.min() == 0:
            break
    return int(means.argmin())
