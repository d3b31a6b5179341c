"""How many components the data supports."""

import numpy as np
from scipy.special import gammaln


def likeliest_dimension(values: np.ndarray, n_rows: float) -> int:
    """From all the falling eigenvalues, by the evidence of probabilistic PCA (Minka 2000)."""
    width = len(values)
    rank = int(np.count_nonzero(values > 1e-14 * values[0]))
    if rank < width or width == 1:
        return max(rank, 1)  # no noise is left, so the evidence has no bound
    values = values / values[0]
    k = np.arange(1, width)
    noise = np.cumsum(values[::-1])[-2::-1] / (width - k)
    halves = (width - k + 1) / 2
    prior = np.cumsum(gammaln(halves) - halves * np.log(np.pi) - np.log(2))
    likelihood = -n_rows / 2 * (np.cumsum(np.log(values[:-1])) + (width - k) * np.log(noise))
    # The logarithm of the Hessian's determinant has a term for each pair with a kept component.
    gaps = np.cumsum([_log_gaps(values[i], values[i + 1 :]) for i in k - 1])
    among_kept = np.cumsum([_log_gaps(1 / values[i], 1 / values[:i]) for i in k - 1])
    with_noise = (width - k) * [_log_gaps(1 / noise[i - 1], 1 / values[:i]) for i in k]
    n_parameters = width * k - k * (k + 1) / 2 + k
    volume = n_parameters * np.log(2 * np.pi / n_rows) - gaps - among_kept - with_noise
    return int(k[np.argmax(prior + likelihood + volume / 2)])


def _log_gaps(top: float, others: np.ndarray) -> float:
    return float(np.log(np.maximum(top - others, 1e-15 * top)).sum())
