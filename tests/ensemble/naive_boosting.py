"""Gradient boosting by the textbook: exact splits, found by trying them all."""

import heapq
from itertools import count

import numpy as np
from scipy.special import expit, softmax


def best_split(X, g, h, rows, l2, min_rows):
    def score(side):
        return g[side].sum() ** 2 / (h[side].sum() + l2)

    best = (0, None, None)
    for column in X[rows].T:
        missing = np.isnan(column)
        for value in np.unique(column[~missing]):
            for left in (column <= value, (column <= value) | missing):
                if min(left.sum(), (~left).sum()) >= min_rows:
                    gain = score(rows[left]) + score(rows[~left]) - score(rows)
                    if gain > best[0] + 1e-12:
                        best = (gain, rows[left], rows[~left])
    return best


def leaves_of(X, g, h, l2, min_rows, max_leaves, max_depth):
    order, open_leaves = count(), []

    def offer(rows, depth):
        split = best_split(X, g, h, rows, l2, min_rows) if depth < max_depth else (0, None, None)
        heapq.heappush(open_leaves, (-split[0], next(order), rows, depth, split[1:]))

    offer(np.arange(len(X)), 0)
    while len(open_leaves) < max_leaves and open_leaves[0][0] < 0:
        *_, depth, children = heapq.heappop(open_leaves)
        for child in children:
            offer(child, depth + 1)
    return [leaf[2] for leaf in open_leaves]


def slopes(loss, y, scores):
    """Gradients and Hessians, each rows by outputs. A number stands for Tweedie's power."""
    y = y[:, None]
    if loss == "squared":
        return scores - y, np.ones_like(scores)
    if loss == "binary":
        p = expit(scores)
        return p - y, p * (1 - p)
    if loss == "multiclass":
        p, k = softmax(scores, axis=1), scores.shape[1]
        return p - (y == np.arange(k)), p * (1 - p) * k / (k - 1)
    mean, y = np.exp(scores) / y.mean(), y / y.mean()
    return mean ** (1 - loss) * (mean - y), mean ** (2 - loss)


def training_scores(X, y, loss, start, n_rounds, weights=1, rate=0.1, l2=3, **limits):
    limits = {"min_rows": 5, "max_leaves": 10**9, "max_depth": 10**9} | limits
    scores = np.tile(start, (len(y), 1))
    for _ in range(n_rounds):
        gradients, hessians = slopes(loss, y, scores)
        for k, (g, h) in enumerate(zip(gradients.T * weights, hessians.T * weights, strict=True)):
            for rows in leaves_of(X, g, h, l2, **limits):
                scores[rows, k] -= rate * g[rows].sum() / (h[rows].sum() + l2)
    return scores
