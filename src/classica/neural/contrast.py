"""Epochs of contrastive divergence. The steps themselves are in core/neural/contrast.h."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from classica._core import neural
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

    def epoch(
        self,
        rows: Rows,
        order: np.ndarray,
        batch_size: int,
        rates: tuple[float, float],
        seeds: Iterator[int],
    ) -> None:
        """The learning rate runs evenly from the first of `rates` to the second."""
        for source, start, borders in rows.runs(order, batch_size):
            each = np.interp(start + borders[:-1], (0, len(order)), rates)
            neural.contrast(rows.context, self, source, borders, each, next(seeds))
