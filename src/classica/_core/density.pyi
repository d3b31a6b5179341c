from typing import Any

import numpy as np

from classica._core import Context
from classica._core.neighbors import IndexOptions

class SelectionOptions:
    def __init__(
        self, leaves: bool, epsilon: float, max_cluster_size: float, allow_single_cluster: bool, /
    ) -> None: ...

def spanning_tree(
    context: Context,
    rows: Any,
    are_distances: bool,
    weights: np.ndarray,
    index: IndexOptions,
    min_samples: float,
    /,
) -> tuple[np.ndarray, np.ndarray]: ...
def dbscan(
    context: Context,
    rows: Any,
    are_distances: bool,
    weights: np.ndarray,
    index: IndexOptions,
    min_samples: float,
    radius: float,
    /,
) -> tuple[np.ndarray, np.ndarray]: ...
def linkage(edges: np.ndarray, weights: np.ndarray, /) -> np.ndarray: ...
def extract(
    edges: np.ndarray,
    core_distances: np.ndarray,
    weights: np.ndarray,
    min_cluster_size: float,
    options: SelectionOptions,
    /,
) -> dict[str, np.ndarray]: ...
