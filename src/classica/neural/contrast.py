"""Epochs of contrastive divergence. The steps themselves are in core/neural/contrast.h."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from classica._core import Context, neural
from classica._core.product import multiply
from classica.neural.rows import Rows


@dataclass
class Contrast:
    """Training changes `states` and `chains` in place."""

    # The weights, visible biases and hidden biases, each with its velocity if there is momentum.
    states: tuple[tuple[np.ndarray, ...], ...]
    chains: np.ndarray
    # The steps are taken as if the visible units were measured from here. From zero, large means
    # make the weights swing together, and switch units off for good (Tang and Sutskever 2011).
    centre: np.ndarray
    binary: bool
    persistent: bool
    n_gibbs_steps: int
    momentum: float = 0.0
    weight_decay: float = 0.0

    def epoch(
        self,
        rows: Rows,
        order: np.ndarray,
        batch_size: int,
        rates: tuple[float, float],
        seeds: Iterator[int],
    ) -> None:
        """The learning rate runs evenly from the first of `rates` to the second."""
        hidden_bias = self.states[2][0]
        hidden_bias += self._input_at_centre(rows.context)
        for source, start, borders in rows.runs(order, batch_size):
            each = np.interp(start + borders[:-1], (0, len(order)), rates)
            neural.contrast(rows.context, self, source, borders, each, next(seeds))
        hidden_bias -= self._input_at_centre(rows.context)

    def _input_at_centre(self, context: Context) -> np.ndarray:
        return multiply(context, self.centre[None], self.states[0][0], None)[0]
