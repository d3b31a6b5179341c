from typing import Any

import numpy as np

from classica._core import Context

# A matrix is a 2-D array with contiguous rows, or a canonical CSR array. In a fit, `n_classes` is 0
# for a regression. The options and results are the fields of the structs in cpp/core/svm.

def column_stats(
    context: Context, matrix: Any, weights: np.ndarray | None
) -> tuple[np.ndarray, np.ndarray, np.ndarray]: ...
def fit_kernel(
    context: Context,
    matrix: Any,
    y: np.ndarray,
    n_classes: int,
    weights: np.ndarray | None,
    options: dict[str, Any],
) -> tuple[np.ndarray, ...]: ...
def fit_linear(
    context: Context,
    matrix: Any,
    y: np.ndarray,
    n_classes: int,
    weights: np.ndarray | None,
    options: dict[str, Any],
) -> tuple[np.ndarray, ...]: ...
def fit_sgd(
    context: Context,
    matrix: Any,
    y: np.ndarray,
    n_classes: int,
    weights: np.ndarray | None,
    options: dict[str, Any],
) -> tuple[np.ndarray, ...]: ...

class KernelPredictor:
    def __init__(
        self,
        kernel: dict[str, Any],
        vectors: Any,
        support: np.ndarray,
        multipliers: Any,
        intercepts: np.ndarray,
    ) -> None: ...
    def score(self, context: Context, matrix: Any) -> np.ndarray: ...
    def classify(
        self, context: Context, matrix: Any, n_classes: int, break_ties: bool
    ) -> np.ndarray: ...
