"""From the scores of pairs of classes to probabilities."""

import numpy as np
from scipy.special import expit

from classica.svm.pairs import pairs_of


def fit_sigmoid(scores: np.ndarray, is_first: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """A and B of P(first) = 1 / (1 + exp(A score + B)), by Newton's method.

    The targets are drawn in from 0 and 1, so that the fit is finite (Platt 1999).
    """
    first, second = weights[is_first].sum(), weights[~is_first].sum()
    if first == 0 or second == 0:
        return np.array([0.0, 1e3 * np.sign(second - first)])
    # Weights below one are shares, and not counts of less than a row.
    unit = min(weights.mean(), 1)
    first, second = first / unit, second / unit
    targets = np.where(is_first, (first + 1) / (first + 2), 1 / (second + 2))
    spread = np.abs(scores).max() or 1
    design = np.stack([scores / spread, np.ones(len(scores))])

    def loss(coefs: np.ndarray) -> float:
        z = coefs @ design
        return float(np.sum(weights * (np.logaddexp(0, z) - (1 - targets) * z)))

    coefs = np.array([0, np.log((second + 1) / (first + 1))])
    current = loss(coefs)
    for _ in range(100):
        p = expit(-coefs @ design)
        gradient = design @ (weights * (targets - p))
        step = np.linalg.lstsq((design * (weights * p * (1 - p))) @ design.T, -gradient)[0]
        if -gradient @ step <= 1e-12 * current:
            break
        while (trial := loss(coefs + step)) > current:
            step /= 2
        coefs, current = coefs + step, trial
    return coefs / [spread, 1]


def couple(first_wins: np.ndarray, n_classes: int) -> np.ndarray:
    """The class probabilities that best agree with those of the pairs (Wu, Lin and Weng 2004)."""
    if n_classes == 2:
        return np.hstack([first_wins, 1 - first_wins])
    first, second = pairs_of(n_classes)
    classes = np.arange(n_classes)
    probabilities = np.empty((len(first_wins), n_classes))
    step = 2**19 // n_classes**2 + 1
    for start in range(0, len(first_wins), step):
        block = np.clip(first_wins[start : start + step], 1e-7, 1 - 1e-7)
        wins = np.zeros((len(block), n_classes, n_classes))
        wins[:, first, second], wins[:, second, first] = block, 1 - block
        form = -wins * wins.transpose(0, 2, 1)
        form[:, classes, classes] = (wins**2).sum(axis=1)
        # On the simplex, adding one to every entry moves no minimum, and makes the form definite.
        solved = np.linalg.solve(form + 1, np.ones(n_classes)).clip(0)
        probabilities[start : start + step] = solved / solved.sum(axis=1, keepdims=True)
    return probabilities
