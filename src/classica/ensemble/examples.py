"""Weighted rows as the boosting core takes them."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from classica.tree.growing import MOST_MEAN_REPEATS, as_repeats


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

    def weighted(self, weights: np.ndarray | None, factors: np.ndarray | None) -> "Examples":
        """Whole weights become repeats. The factors average 1, so that their unit is immaterial."""
        if weights is not None and (weights == 1).all():
            weights = None
        repeats = as_repeats(weights)
        if repeats is not None and repeats.sum() > MOST_MEAN_REPEATS * np.count_nonzero(repeats):
            repeats = None
        if weights is not None and repeats is None:
            factors = weights / weights.max() * (1 if factors is None else factors)
        in_use = np.ones(len(self.targets), bool) if repeats is None else repeats > 0
        if factors is not None:
            factors = factors / factors.max()
            in_use &= factors > 0
            factors /= np.average(
                factors[in_use], None, None if repeats is None else repeats[in_use]
            )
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
