from typing import Any

import numpy as np

from classica._core import Context

SECOND_MOMENT_MEMORY: float

# The units' means if `with_means`, and their draws if there is a seed; None for either otherwise.
def propagate(
    context: Context,
    inputs: np.ndarray,
    weights: np.ndarray,
    bias: np.ndarray,
    logistic: bool,
    with_means: bool,
    seed: int | None,
    /,
) -> tuple[Any, Any]: ...

# (slopes @ weights) * means * (1 - means)
def propagate_back(
    context: Context, slopes: np.ndarray, weights: np.ndarray, means: np.ndarray, /
) -> np.ndarray: ...

# Changes `state`, the weights and then their moments, in place. The gradient is left @ right.
def descend(
    context: Context,
    state: tuple[np.ndarray, ...],
    left: np.ndarray,
    right: np.ndarray,
    rate: float,
    momentum: float,
    weight_decay: float,
    /,
) -> None: ...

# A source is (matrix, positions), or (matrix, positions, origin, unit, clip).
def gather(context: Context, source: tuple[Any, ...], /) -> np.ndarray: ...

# `training` is a classica.neural.contrast.Contrast.
def contrast(
    context: Context,
    training: Any,
    source: tuple[Any, ...],
    borders: np.ndarray,
    rates: np.ndarray,
    seed: int,
    /,
) -> None: ...
