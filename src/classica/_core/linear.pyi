from typing import Any

import numpy as np

from classica._core import Context

# Totals, products and Gram matrices.
_Sums = tuple[np.ndarray, np.ndarray, np.ndarray]
# Coefficients, duality gap, sweeps, and whether the gap is within the tolerance.
_Solved = tuple[np.ndarray, float, int, bool]

class Family:
    def __init__(
        self, distribution: str, link: str, parameter: float, observed: bool, /
    ) -> None: ...
    def describe(self, y: np.ndarray, eta: np.ndarray, /) -> np.ndarray: ...

class Design:
    def __init__(
        self,
        rows: int,
        dense: list[np.ndarray],
        blocks: list[tuple[Any, ...]],
        splines: list[tuple[Any, ...]],
        /,
    ) -> None: ...
    def entries(self, first: int, count: int, /) -> tuple[np.ndarray, np.ndarray, np.ndarray]: ...
    def set_shift(self, shift: np.ndarray, /) -> None: ...
    def columns(self, positions: np.ndarray, /) -> np.ndarray: ...
    def medians(self, rows: np.ndarray, /) -> np.ndarray: ...
    def predict(self, context: Context, coefs: np.ndarray, /) -> np.ndarray: ...
    def cross_products(
        self,
        context: Context,
        weights: np.ndarray | None,
        vectors: np.ndarray,
        with_gram: bool,
        float32_products: bool,
        /,
    ) -> _Sums: ...
    def column_sums(
        self, context: Context, weights: np.ndarray | None, kind: str, /
    ) -> np.ndarray: ...
    def measure(
        self,
        context: Context,
        family: Family,
        y: np.ndarray,
        weights: np.ndarray | None,
        offset: np.ndarray | None,
        coefs: np.ndarray,
        with_information: bool,
        /,
    ) -> _Sums: ...

class ElasticNetOptions:
    def __init__(
        self, l1: float, l2: float, positive: bool, tolerance: float, max_sweeps: int, /
    ) -> None: ...

class GramDescent:
    def __init__(self, total: float, /) -> None: ...
    def add_columns(self, gram: np.ndarray, moments: np.ndarray, /) -> None: ...
    def start_from(self, coefs: np.ndarray, /) -> None: ...
    def solve(self, context: Context, options: ElasticNetOptions, /) -> _Solved: ...

def factor_in_order(context: Context, gram: np.ndarray, /) -> tuple[np.ndarray, np.ndarray]: ...
def descend_sparse(
    context: Context,
    transposed: Any,
    means: np.ndarray,
    y: np.ndarray,
    options: ElasticNetOptions,
    start: np.ndarray,
    /,
) -> _Solved: ...
