from typing import Any

import numpy as np

from classica._core import Context

NODE: np.dtype[np.void]
NODE_STATS: np.dtype[np.void]

class RowReader:
    def __init__(self, labels: list[Any], codings: list[Any]) -> None: ...

class Ensemble:
    def __init__(
        self,
        context: Context,
        trees: list[Any],
        n_levels: np.ndarray,
        width: int,
        start: np.ndarray,
        reader: RowReader,
    ) -> None: ...
    def sums(self, context: Context, data: Any) -> np.ndarray: ...
    def sum_row(self, row: Any) -> list[float] | None: ...
    def leaves(self, context: Context, data: Any) -> np.ndarray: ...

def depths(nodes: np.ndarray) -> np.ndarray: ...
def subtree_sums(nodes: np.ndarray, values: np.ndarray) -> np.ndarray: ...
