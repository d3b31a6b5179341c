from typing import Any

import numpy as np

from classica._core import Context

class Settings:
    def __init__(
        self,
        k: int,
        start: int,
        given: np.ndarray,
        restarts: int,
        max_iter: int,
        tol: float,
        seed: int,
        /,
    ) -> None: ...
    def set_batches(self, size: int, patience: int, reassignment_ratio: float, /) -> None: ...

# Centres, their weights, the steps taken and the rows seen since the last reassignment.
_BatchState = tuple[np.ndarray, np.ndarray, int, int]

class Rows:
    def __init__(self, context: Context, rows: Any, /) -> None: ...
    def fit(
        self, context: Context, weights: np.ndarray, settings: Settings, skips_rows: bool, /
    ) -> tuple[np.ndarray, np.ndarray, float, int, bool]:
        """The centres, labels, inertia and iterations, and whether it converged."""
    def start(self, context: Context, weights: np.ndarray, settings: Settings, /) -> np.ndarray: ...
    def assign(
        self, context: Context, weights: np.ndarray, centres: np.ndarray, /
    ) -> tuple[np.ndarray, float]: ...
    def step(
        self, context: Context, weights: np.ndarray, centres: np.ndarray, /
    ) -> tuple[np.ndarray, np.ndarray, float]:
        """The means and weights of the clusters, and the inertia before the step."""
    def fit_batches(
        self, context: Context, weights: np.ndarray, settings: Settings, /
    ) -> _BatchState: ...
    def learn_batch(
        self,
        context: Context,
        weights: np.ndarray,
        settings: Settings,
        centres: np.ndarray,
        totals: np.ndarray,
        steps: int,
        rows_since_reassignment: int,
        /,
    ) -> _BatchState: ...

def distances(context: Context, rows: Any, centres: np.ndarray, /) -> np.ndarray: ...
