import numpy as np

from classica._core import Context

def any_nonfinite(context: Context, values: np.ndarray, allow_nan: bool) -> bool: ...
