"""Weighted rows as the boosting core takes them."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from classica.tree.growing import MOST_MEAN_REPEATS, as_repeats

# From a number to those of all the peers that share a fit's rows. Alone, it is `np.atleast_1d`.
Gather = Callable[[Any], np.ndarray]


@dataclass
class Examples:
    """A row stands for `repeats` rows, each of weight `factors`. An empty `rows` means all."""

    data: Any
    targets: np.ndarray
    offsets: np.ndarray | None
    repeats: np.ndarray | None = None
    factors: np.ndarray | None = None
    rows: np.ndarray = field(default_factory=lambda: np.empty(0, np.uint32))

    @property
    def positions(self) -> np.ndarray:
        return self.rows if len(self.rows) else np.arange(len(self.targets), dtype=np.uint32)

    @property
    def n_rows(self) -> int:
        """The rows in use, with their repeats."""
        if self.repeats is None:
            return len(self.rows) or len(self.targets)
        return int(self.repeats[self.positions].sum())

    def weighted(
        self, weights: np.ndarray | None, factors: np.ndarray | None, gather: Gather
    ) -> "Examples":
        """Whole weights become repeats. The factors average 1, so that their unit is immaterial."""
        if weights is not None and gather((weights == 1).all()).all():
            weights = None
        repeats = as_repeats(weights)
        if weights is not None:
            total = gather(np.inf if repeats is None else repeats.sum()).sum()
            if total > MOST_MEAN_REPEATS * gather(np.count_nonzero(weights)).sum():
                repeats = None
                factors = (
                    weights / gather(weights.max()).max() * (1 if factors is None else factors)
                )
        in_use = np.ones(len(self.targets), bool) if repeats is None else repeats > 0
        if factors is not None:
            factors = factors / gather(factors.max()).max()
            in_use &= factors > 0
            counts = np.ones(np.count_nonzero(in_use)) if repeats is None else repeats[in_use]
            factors /= gather((factors[in_use] * counts).sum()).sum() / gather(counts.sum()).sum()
        rows = self.rows if in_use.all() else np.flatnonzero(in_use)
        return replace(self, repeats=repeats, factors=factors, rows=rows)

    def split(self, share: float, by_class: bool, seed: int) -> tuple["Examples", "Examples"]:
        """The rows to train on, and a random share to hold out; each class keeps some rows."""
        shuffled = np.random.default_rng(seed).permutation(self.positions)
        strata = [shuffled]
        if by_class:
            shuffled = shuffled[np.argsort(self.targets[shuffled], kind="stable")]
            strata = np.split(shuffled, np.flatnonzero(np.diff(self.targets[shuffled])) + 1)
        held_out = np.zeros(len(self.targets), bool)
        for rows in strata:
            held_out[rows[: min(round(share * len(rows)), len(rows) - 1)]] = True
        if not held_out.any():
            raise ValueError(
                f"validation_fraction={share} of {len(shuffled)} rows leaves none to validate on. "
                "Raise it, pass X_val and y_val, or set early_stopping=False."
            )
        kept = self.positions[~held_out[self.positions]]
        return replace(self, rows=kept), replace(self, rows=np.flatnonzero(held_out))
