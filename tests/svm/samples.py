"""Small problems for the tests of this family."""

import numpy as np
from scipy import sparse


def classes(n=300, d=6, k=2, seed=0, gap=1.0):
    rng = np.random.default_rng(seed)
    y = rng.permutation(np.arange(n) % k)
    return gap * rng.normal(size=(k, d))[y] / np.sqrt(d / 4) + rng.normal(size=(n, d)), y


def response(n=300, d=6, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, d))
    return X, 3 + X @ rng.normal(size=d) + np.sin(2 * X[:, 0]) + 0.3 * rng.normal(size=n)


def thinned(X, density=0.3, seed=0):
    return X * (np.random.default_rng(seed).random(X.shape) < density)


def documents(n=400, d=3000, seed=0):
    """Wide, sparse and positive rows of unit length, in two classes."""
    rng = np.random.default_rng(seed)
    X = np.zeros((n, d))
    words = (d * rng.random((n, 30)) ** 3).astype(int)
    np.add.at(X, (np.arange(n)[:, None], words), 1)
    X /= np.linalg.norm(X, axis=1, keepdims=True)
    score = X @ rng.normal(size=d) + 0.3 * rng.normal(size=n)
    return sparse.csr_matrix(X), (score > np.quantile(score, 0.7)).astype(int)
