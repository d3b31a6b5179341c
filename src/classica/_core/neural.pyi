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

# Changes the weights and moments in place. The gradient is the sum of left @ right * factor.
def descend(
    context: Context,
    weights: np.ndarray,
    moments: tuple[np.ndarray, ...],
    gradient: tuple[tuple[np.ndarray, np.ndarray, float], ...],
    rate: float,
    momentum: float,
    weight_decay: float,
    /,
) -> None: ...
