"""The mathematics of a restricted Boltzmann machine with binary hidden units h.

The energy is -b'v - c'h - v'Wh for binary visible units v. Gaussian ones add v'v / 2, which gives
them variance 1. See Hinton (2012), A practical guide to training restricted Boltzmann machines.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count

import numpy as np

from classica._core import Context
from classica._core.neural import propagate


def softplus(x: np.ndarray) -> np.ndarray:
    """log(1 + exp(x)); several times faster than np.logaddexp."""
    return np.maximum(x, 0) + np.log1p(np.exp(np.maximum(-np.abs(x), -80)))


def seed_stream(rng: np.random.Generator) -> Iterator[int]:
    return count(int(rng.integers(2**63)))


@dataclass
class Machine:
    weights: np.ndarray  # W: visible by hidden
    visible_bias: np.ndarray  # b
    hidden_bias: np.ndarray  # c
    binary: bool
    context: Context

    @property
    def arrays(self) -> list[np.ndarray]:
        return [self.weights, self.visible_bias, self.hidden_bias]

    def hidden_inputs(self, v: np.ndarray) -> np.ndarray:
        return propagate(self.context, v, self.weights, self.hidden_bias, False, True, None)[0]

    def hidden_means(self, v: np.ndarray) -> np.ndarray:
        return propagate(self.context, v, self.weights, self.hidden_bias, True, True, None)[0]

    def draw_hidden(self, v: np.ndarray, seed: int) -> np.ndarray:
        return propagate(self.context, v, self.weights, self.hidden_bias, True, False, seed)[1]

    def visible_means(self, h: np.ndarray) -> np.ndarray:
        return self._down(h, self.binary, None)[0]

    def draw_visible(self, h: np.ndarray, seed: int) -> np.ndarray:
        return self._down(h, self.binary, seed)[1]

    def gibbs(self, h: np.ndarray, n_steps: int, seeds: Iterator[int]) -> np.ndarray:
        """Run a chain from each row of h, and return its last h."""
        for _ in range(n_steps):
            h = self.draw_hidden(self.draw_visible(h, next(seeds)), next(seeds))
        return h

    def free_energy(self, v: np.ndarray) -> np.ndarray:
        """-log of the sum over h of exp(-energy)."""
        visible = v * (self.visible_bias if self.binary else self.visible_bias - v / 2)
        return -_row_sums(visible) - _row_sums(softplus(self.hidden_inputs(v)))

    def reconstruction_error(self, v: np.ndarray) -> np.ndarray:
        """Each row's mean over its units of the KL divergence, or of the squared error."""
        inputs = self._down(self.hidden_means(v), False, None)[0]
        if not self.binary:
            return _row_sums((v - inputs) ** 2) / v.shape[1]
        own = v * np.log(np.maximum(v, 1e-30)) + (1 - v) * np.log(np.maximum(1 - v, 1e-30))
        return _row_sums(own + softplus(inputs) - v * inputs) / v.shape[1]

    def log_conditionals(self, v: np.ndarray, inputs: np.ndarray, units: np.ndarray) -> np.ndarray:
        """log p(one binary unit | the others), for the given unit of each row.

        `inputs` are v's hidden inputs. A value between 0 and 1 counts as a probability.
        """
        value = v[np.arange(len(v)), units]
        weights = self.weights[units]
        off = inputs - value[:, None] * weights
        log_odds = self.visible_bias[units] + _row_sums(softplus(off + weights) - softplus(off))
        return value * log_odds - softplus(log_odds)

    def _down(
        self, h: np.ndarray, logistic: bool, seed: int | None
    ) -> tuple[np.ndarray, np.ndarray]:
        weights, bias = self.weights.T, self.visible_bias
        return propagate(self.context, h, weights, bias, logistic, seed is None, seed)


def _row_sums(values: np.ndarray) -> np.ndarray:
    return values.sum(axis=1, dtype=np.float64)
