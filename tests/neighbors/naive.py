"""Distances as the textbook has them, and awkward inputs."""

import numpy as np

METRICS = [
    {"metric": "euclidean"},
    {"metric": "manhattan"},
    {"metric": "chebyshev"},
    {"metric": "minkowski", "p": 3},
    {"metric": "minkowski", "p": 1.5},
]


def reduced(A, B, p=2):
    """Adds the columns in order, as the core does, so that ties are the same."""
    total = np.zeros((len(A), len(B)))
    for a, b in zip(np.asarray(A, float).T, np.asarray(B, float).T, strict=True):
        size = np.abs(a[:, None] - b)
        total = np.maximum(total, size) if p == np.inf else total + size**p
    return total


def awkward(kind, n, d, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, d))
    match kind:
        case "ties":
            return X.round(1)
        case "duplicates":
            return rng.integers(0, 3, (12, d))[rng.integers(0, 12, n)] * 1.0
        case "timestamps":
            X[:, 0] = 1.75e12 + 1000.0 * rng.integers(0, n // 4, n)
        case "heavy tails":
            return rng.standard_cauchy((n, d)) ** 3
        case "outlier":
            X[rng.integers(n)] = 1e15
        case "far blobs":
            return X + 1e7 * rng.normal(size=(3, d))[rng.integers(0, 3, n)]
        case "float32":
            return (47.6 + 0.001 * X).astype(np.float32)
        case "constant":
            return np.full((n, d), 0.1)
    return X


KINDS = [
    *("normal", "ties", "duplicates", "timestamps", "heavy tails"),
    *("outlier", "far blobs", "float32", "constant"),
]
