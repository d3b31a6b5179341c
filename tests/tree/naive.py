"""The best split of a node, by trying every one."""

from itertools import combinations

import numpy as np
from scipy.special import xlogy


def loss(criterion, y, w):
    """The node's impurity times its weight."""
    if criterion in ("gini", "entropy"):
        shares = np.bincount(y, w) / w.sum()
        if criterion == "gini":
            return w.sum() * (1 - shares @ shares)
        return -w.sum() * xlogy(shares, shares).sum() / np.log(2)
    y = y.reshape(len(y), -1)
    mean = w @ y / w.sum()
    if criterion == "squared_error":
        return (w @ (y - mean) ** 2).mean()
    return (w @ xlogy(y, y / mean)).mean() if mean.all() else np.inf


def partitions(x, categorical):
    missing = np.isnan(x)
    if categorical:
        codes = np.where(missing, -1, x)
        levels = np.unique(codes)
        for size in range(1, len(levels) // 2 + 1):
            yield from (np.isin(codes, subset) for subset in combinations(levels, size))
        return
    for value in np.unique(x[~missing]):
        yield x <= value
        if missing.any():
            yield (x <= value) | missing


def best_gain(criterion, X, y, w, categorical=(), min_rows=1):
    """None if the node has no valid split."""
    remaining = [
        loss(criterion, y[left], w[left]) + loss(criterion, y[~left], w[~left])
        for j in range(X.shape[1])
        for left in partitions(X[:, j], j in categorical)
        if min(left.sum(), (~left).sum()) >= min_rows
    ]
    least = min(remaining, default=np.inf)
    return None if np.isinf(least) else loss(criterion, y, w) - least


def leaf_of(model, row):
    """Walks the public arrays. `row` has level codes for categorical columns."""
    tree, node = model.tree_, 0
    left, feature, threshold = tree.children_left, tree.feature, tree.threshold
    while left[node] >= 0:
        value = row[feature[node]]
        if tree.is_categorical[node]:
            n_levels = len(model.schema_.levels[feature[node]])
            right = (n_levels if np.isnan(value) else value) in tree.right_levels(node, n_levels)
        else:
            right = (
                not tree.missing_go_to_left[node] if np.isnan(value) else value > threshold[node]
            )
        node = left[node] + right
    return node
