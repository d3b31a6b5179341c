from typing import Any

import numpy as np

from classica._core import Context

class Options:
    """The fields of `Options` in cpp/core/boosting/problem.h; None keeps a default."""

    def __init__(self, **fields: Any) -> None: ...

def boost(
    context: Context,
    training: Any,
    validation: Any,
    n_levels: np.ndarray,
    options: Options,
    peers: Any,
) -> tuple[np.ndarray, list[dict[str, Any]], np.ndarray, np.ndarray]: ...
def probabilities(context: Context, logits: np.ndarray) -> np.ndarray: ...
