"""Gradient descent on arrays whose gradients are sums of matrix products."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from classica._core import Context, neural
from classica.state import saveable

# The sum of left @ right * factor. It is never formed: the core steps as it multiplies.
Gradient = tuple[tuple[np.ndarray, np.ndarray, float], ...]


def ones_for(batch: np.ndarray) -> np.ndarray:
    """The left matrix of a bias's gradient: a bias is a weight from an input that is always 1."""
    return np.ones((1, len(batch)), batch.dtype)


@saveable
@dataclass
class Descent:
    """The state of an optimiser: each array has no moment (plain), one (momentum) or two (Adam)."""

    moments: list[tuple[np.ndarray, ...]]
    n_steps: int = 0

    @classmethod
    def start(cls, arrays: list[np.ndarray], n_moments: int) -> Self:
        return cls([tuple(np.zeros_like(array) for _ in range(n_moments)) for array in arrays])

    def step(
        self,
        context: Context,
        arrays: list[np.ndarray],
        gradients: list[Gradient],
        rate: float,
        momentum: float,
        weight_decay: float,
    ) -> None:
        """Change the arrays in place. Biases don't decay."""
        self.n_steps += 1
        if len(self.moments[0]) == 2:
            rate *= (1 - neural.SECOND_MOMENT_MEMORY**self.n_steps) ** 0.5
            rate /= 1 - momentum**self.n_steps
        for array, moments, gradient in zip(arrays, self.moments, gradients, strict=True):
            decay = weight_decay if array.ndim == 2 else 0.0
            neural.descend(context, array, moments, gradient, rate, momentum, decay)
