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
    binary: bool
    persistent: bool
    n_gibbs_steps: int
    momentum: float = 0.0
    weight_decay: float = 0.0
    # The steps are taken as if the visible and hidden units were measured from here. From zero,
    # the weights swing together, and switch units off for good (Montavon and Müller 2012).
    centres: tuple[np.ndarray, ...] = ()

    def epoch(
        self,
        rows: Rows,
        order: np.ndarray,
        batch_size: int,
        rates: tuple[float, float],
        seeds: Iterator[int],
    ) -> None:
        """The learning rate runs evenly from the first of `rates` to the second."""
        self._move_origins(rows.context, 1)
        for source, start, borders in rows.runs(order, batch_size):
            each = np.interp(start + borders[:-1], (0, len(order)), rates)
            neural.contrast(rows.context, self, source, borders, each, next(seeds))
        self._move_origins(rows.context, -1)

    def _move_origins(self, context: Context, sign: int) -> None:
        weights, visible_bias, hidden_bias = (state[0] for state in self.states)
        hidden_bias += sign * multiply(context, self.centres[0][None], weights, None)[0]
        visible_bias += sign * multiply(context, self.centres[1][None], weights.T, None)[0]
