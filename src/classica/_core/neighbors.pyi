from typing import Any, overload

import numpy as np

from classica._core import Context

class IndexOptions:
    def __init__(
        self, p: float, report: int, unit: float, algorithm: int, leaf_size: int, k: int, /
    ) -> None: ...

class Finder:
    @overload
    def __init__(self) -> None: ...
    @overload
    def __init__(self, context: Context, points: Any, options: IndexOptions, /) -> None: ...
    @property
    def uses_tree(self) -> bool: ...
    def nearest(
        self, context: Context, queries: Any, k: int, skip_self: bool, /
    ) -> tuple[np.ndarray, np.ndarray]: ...
    def within(
        self,
        context: Context,
        queries: Any,
        radii: np.ndarray,
        skip_self: bool,
        count_only: bool,
        /,
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]: ...

def pairwise_distances(
    context: Context, many: np.ndarray, few: np.ndarray, options: IndexOptions, /
) -> np.ndarray: ...
