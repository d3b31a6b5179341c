import numpy as np

from classica._core import Context

# (left - shift) @ right, with all three in one float type.
def multiply(
    context: Context, left: np.ndarray, right: np.ndarray, shift: np.ndarray | None, /
) -> np.ndarray: ...
