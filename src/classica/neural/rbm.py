"""Restricted Boltzmann machines with binary or Gaussian visible units."""

from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np

from classica import rules
from classica.errors import listing
from classica.neural.machine import Machine
from classica.neural.rbm_base import _RBM
from classica.neural.rows import Coding, Rows, dense


@dataclass(eq=False, repr=False)
class BernoulliRBM(_RBM):
    """A restricted Boltzmann machine for columns that are binary, or probabilities.

    Parameters
    ----------
    n_components : the number of hidden units.
    learning_rate, batch_size, n_iter : the step size, the rows in a step, and the epochs.
    algorithm : "pcd" keeps its Gibbs chains between steps, and gives better samples. "cd" starts
        them from each batch, and gives closer reconstructions.
    n_gibbs_steps : the k of CD-k.
    schedule : "linear" lowers the learning rate to zero over the second half of a `fit`;
        "constant" does not.
    momentum, weight_decay : the share of the last step that is kept, and an L2 penalty.
    rescale : map each column's training range to [0, 1]. Otherwise other values are an error.

    Attributes
    ----------
    components_, intercept_hidden_, intercept_visible_ : the weights and biases.
    history_ : by epoch, the means of "reconstruction_error", "free_energy" and
        "pseudo_likelihood" over up to 256 training rows.

    Examples
    --------
    >>> X = np.repeat([[1, 1, 0, 0], [0, 0, 1, 1]], 200, axis=0)
    >>> BernoulliRBM(8, n_iter=30, random_state=0).fit(X).reconstruct([[1, 1, 0, 0]]).round()
    array([[1., 1., 0., 0.]])
    """

    n_components: int = 256
    _: KW_ONLY
    learning_rate: float = 0.1
    rescale: bool = False

    _binary = True
    _rules = _RBM._rules | {"rescale": rules.FLAG}

    def reconstruction_error(self, X: Any) -> np.ndarray:
        """Each row's KL divergence from its reconstruction, in nats a column."""
        return self._rows(X).map(self._machine().reconstruction_error)

    def pseudo_likelihood(self, X: Any) -> np.ndarray:
        """Each row's sum over its columns of log p(that column | the others)."""
        rows, machine = self._rows(X), self._machine()

        def total(v: np.ndarray) -> Any:
            inputs = machine.hidden_inputs(v)
            units = (np.full(len(v), unit) for unit in range(v.shape[1]))
            return sum(machine.log_conditionals(v, inputs, unit) for unit in units)

        return rows.map(total)

    def score_samples(self, X: Any) -> np.ndarray:
        """A quick, unbiased estimate of `pseudo_likelihood`, from one random column a row."""
        rows, machine, rng = self._rows(X), self._machine(), self._rng()
        return rows.map(lambda v: _estimate_pseudo_likelihood(machine, v, rng))

    def _learn_coding(self, matrix: Any, weights: np.ndarray | None) -> Coding | None:
        if self.rescale:
            return Coding.by_range(matrix, weights)
        self._require_probabilities(matrix)
        return None

    def _rows(self, X: Any) -> Rows:
        rows = super()._rows(X)
        if rows.coding is None:
            self._require_probabilities(rows.matrix)
        return rows

    def _require_probabilities(self, matrix: Any) -> None:
        rounding = 1e-6  # a scaler's arithmetic may overshoot
        low, high = matrix.min(), matrix.max()
        if low >= -rounding and high <= 1 + rounding:
            return
        outside = (dense(matrix.min(axis=0)) < -rounding) | (
            dense(matrix.max(axis=0)) > 1 + rounding
        )
        names = self.schema_.encoded_names()
        raise ValueError(
            f"Bernoulli units take values from 0 to 1, but X runs from {low:g} to {high:g}, in "
            f"column {listing([names[j] for j in np.flatnonzero(outside)])}. Scale it (divide "
            "pixels by 255), fit with rescale=True, or use GaussianRBM."
        )

    def _measure(
        self, machine: Machine, v: np.ndarray, rng: np.random.Generator
    ) -> dict[str, np.ndarray]:
        return {
            "reconstruction_error": machine.reconstruction_error(v),
            "free_energy": machine.free_energy(v),
            "pseudo_likelihood": _estimate_pseudo_likelihood(machine, v, rng),
        }


def _estimate_pseudo_likelihood(
    machine: Machine, v: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    units = rng.integers(v.shape[1], size=len(v))
    return v.shape[1] * machine.log_conditionals(v, machine.hidden_inputs(v), units)


@dataclass(eq=False, repr=False)
class GaussianRBM(_RBM):
    """A restricted Boltzmann machine for real-valued columns, which it standardises itself.

    It has the parameters and attributes of `BernoulliRBM`, without `rescale` and the
    pseudo-likelihood. `sigma` is the standard deviation of a column given the hidden units, as a
    share of the column's own. The weights apply to columns in units of that.

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(500, 3)) * [1, 100, 10_000]
    >>> GaussianRBM(8, random_state=0).fit(X).sample(5).shape
    (5, 3)
    """

    n_components: int = 256
    _: KW_ONLY
    learning_rate: float = 0.003
    sigma: float = 0.5

    _binary = False
    _rules = _RBM._rules | {"sigma": rules.POSITIVE}

    def reconstruction_error(self, X: Any) -> np.ndarray:
        """Each row's mean squared error, in units of the columns' variances."""
        return self._rows(X).map(self._machine().reconstruction_error) * self.sigma_**2

    def score_samples(self, X: Any) -> np.ndarray:
        """Each row's log-likelihood up to a constant: the negative of its free energy."""
        return -self.free_energy(X)

    def _learn_coding(self, matrix: Any, weights: np.ndarray | None) -> Coding:
        self.sigma_ = float(self.sigma)
        return Coding.by_spread(matrix, weights, self.sigma_)

    def _measure(
        self, machine: Machine, v: np.ndarray, rng: np.random.Generator
    ) -> dict[str, np.ndarray]:
        return {
            "reconstruction_error": machine.reconstruction_error(v) * self.sigma_**2,
            "free_energy": machine.free_energy(v),
        }
