"""Shapley values straight from their definition, and a small raw table."""

import math
from itertools import combinations

import numpy as np
import pandas as pd


def raw_table(n=300, seed=0, missing=False):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "size": rng.lognormal(size=n),
            "rooms": rng.integers(1, 6, n),
            "town": rng.choice(list("abcde"), n),
            "built": pd.Timestamp("2000-01-01") + pd.to_timedelta(rng.integers(0, 999, n), "D"),
            "lift": rng.random(n) < 0.4,
        }
    )
    y = np.log(X["size"]) * X["rooms"] + 2 * X["town"].isin(["b", "d"]) * X["lift"]
    y += (X["built"].dt.year - 2001) + rng.normal(size=n)
    if missing:
        for name in ("size", "town"):
            gone = rng.random(n) < 0.15
            X.loc[gone, name] = None
            y += 3 * gone
    return X, y.to_numpy()


def classes_of(y, count):
    return np.array(list("pqrs"))[y.argsort().argsort() * count // len(y)]


def shapley(worth, n_players):
    """Players x whatever `worth` gives for a set of them."""
    everyone = range(n_players)
    sets = [frozenset(s) for k in range(n_players + 1) for s in combinations(everyone, k)]
    worths = {s: worth(s) for s in sets}
    return np.array(
        [
            sum(
                (worths[s | {i}] - worths[s]) / (n_players * math.comb(n_players - 1, len(s)))
                for s in sets
                if i not in s
            )
            for i in everyone
        ]
    )


def tree_worth(tree, table):
    """The expected prediction of each row (Lundberg et al. 2020, algorithm 1)."""
    lefts, features, thresholds = tree.children_left, tree.feature, tree.threshold
    weights, predictions = tree.weighted_n_node_samples, tree.predictions

    def goes_right(node):
        values = table.column(features[node]).astype(float)
        if tree.is_categorical[node]:
            n_levels = len(table.schema.levels[features[node]])
            return np.isin(np.nan_to_num(values, nan=n_levels), tree.right_levels(node, n_levels))
        return np.where(np.isnan(values), ~tree.missing_go_to_left[node], values > thresholds[node])

    sides = {node: goes_right(node)[:, None] for node in np.flatnonzero(lefts >= 0)}

    def expected(known, node=0):
        if (left := lefts[node]) < 0:
            return np.tile(predictions[node], (table.n_rows, 1))
        share = weights[left + 1] / (weights[left] + weights[left + 1])
        right = sides[node] if features[node] in known else share
        return (1 - right) * expected(known, left) + right * expected(known, left + 1)

    return expected


def by_replacement(function, X, background):
    """Rows x columns (x outputs): a set is worth the background's mean with it replaced."""
    rows = X.iloc[np.repeat(np.arange(len(X)), len(background))].reset_index(drop=True)
    others = pd.concat([background] * len(X), ignore_index=True)

    def worth(known):
        outputs = function(others.assign(**{X.columns[j]: rows.iloc[:, j] for j in known}))
        return outputs.reshape(len(X), len(background), *outputs.shape[1:]).mean(axis=1)

    return shapley(worth, X.shape[1]).swapaxes(0, 1)
