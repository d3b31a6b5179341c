from typing import Any

import numpy as np

from classica._core import Context
from classica._core.trees import Ensemble

def tree_shap(
    context: Context, ensemble: Ensemble, trees: list[Any], data: Any, first_output: int
) -> tuple[np.ndarray, np.ndarray]: ...
def sweep_rows(
    context: Context, ensemble: Ensemble, data: Any, columns: np.ndarray, values: np.ndarray
) -> np.ndarray: ...
def sweep_means(
    context: Context, ensemble: Ensemble, data: Any, columns: np.ndarray, values: np.ndarray
) -> np.ndarray: ...
