from typing import Any

import numpy as np

from classica._core import Context
from classica._core.trees import Ensemble

class TreeOptions:
    max_depth: int
    max_leaves: int
    min_rows_split: int
    min_rows_leaf: int
    min_weight_share_leaf: float
    min_gain: float
    pruning_alpha: float
    features_per_split: int
    max_buckets: int
    random_cuts: bool
    keep_row_counts: bool
    keep_drawn_targets: bool

class ForestOptions:
    balance_samples: bool
    def __init__(self, n_trees: int, first_tree: int, n_draws: float, seed: int) -> None: ...

def grow_forest(
    context: Context, training: Any, options: TreeOptions, forest: ForestOptions
) -> list[dict[str, Any]]: ...
def pruning_path(
    context: Context, training: Any, options: TreeOptions, seed: int
) -> tuple[np.ndarray, np.ndarray]: ...
def out_of_bag_predictions(
    context: Context, ensemble: Ensemble, training: Any, forest: ForestOptions
) -> np.ndarray: ...
def out_of_bag_importances(
    context: Context, ensemble: Ensemble, training: Any, forest: ForestOptions
) -> np.ndarray: ...
