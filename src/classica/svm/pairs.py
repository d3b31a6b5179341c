"""One against one: a machine for each pair of classes, in the order (0, 1), (0, 2), ..., (1, 2)."""

import functools
from typing import Any

import numpy as np
from scipy import sparse


@functools.lru_cache(maxsize=8)
def pairs_of(n_classes: int) -> tuple[np.ndarray, np.ndarray]:
    """Each machine's first and second class. With over two classes, it scores the first."""
    first, second = np.triu_indices(n_classes, 1)
    return first, second


@functools.lru_cache(maxsize=8)
def _signs(n_classes: int) -> Any:
    """Classes by machines: 1 for the first of the pair, and -1 for the second."""
    machines = np.arange(n_classes * (n_classes - 1) // 2)
    places = np.concatenate(pairs_of(n_classes)), np.tile(machines, 2)
    return sparse.csr_array((np.repeat([1.0, -1.0], len(machines)), places))


def count_votes(scores: np.ndarray, n_classes: int) -> np.ndarray:
    """Rows by classes: the pairs won."""
    return (_signs(n_classes) @ (scores.T > 0)).T + np.arange(n_classes)


def class_scores(scores: np.ndarray, n_classes: int) -> np.ndarray:
    """The votes, plus under a third of a vote that grows with the sum of the class's scores."""
    confidence = (_signs(n_classes) @ scores.T).T
    return count_votes(scores, n_classes) + confidence / (3 * (np.abs(confidence) + 1))


def to_dual_coef(multipliers: Any, vector_classes: np.ndarray, n_classes: int) -> np.ndarray:
    """From machines by vectors, in CSR, to LIBSVM's layout: a vector's other classes by vectors."""
    first, second = pairs_of(n_classes)
    machines = np.repeat(np.arange(len(first)), np.diff(multipliers.indptr))
    is_first = vector_classes[multipliers.indices] == first[machines]
    dual_coef = np.zeros((n_classes - 1, len(vector_classes)))
    others = np.where(is_first, second[machines] - 1, first[machines])
    dual_coef[others, multipliers.indices] = multipliers.data
    return dual_coef


def from_dual_coef(dual_coef: np.ndarray, n_support: np.ndarray) -> Any:
    """The inverse of `to_dual_coef`, for vectors that are sorted by class."""
    n_classes = len(n_support)
    others, vectors = np.nonzero(dual_coef)
    own = np.repeat(np.arange(n_classes), n_support)[vectors]
    other = others + (others >= own)
    first, second = np.minimum(own, other), np.maximum(own, other)
    machines = first * (2 * n_classes - first - 3) // 2 + second - 1
    shape = (n_classes * (n_classes - 1) // 2, dual_coef.shape[1])
    return sparse.csr_array((dual_coef[others, vectors], (machines, vectors)), shape=shape)
