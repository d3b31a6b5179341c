"""Decision trees."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.base import clone
from sklearn.utils import Bunch

from classica._core import forest as core
from classica.model import fitting
from classica.rules import NONE, integer, one_of
from classica.runtime.seeds import seed_from
from classica.tree.growing import TrainingSet, _AveragedTrees, _Classes, _Responses, feature_count
from classica.tree.structure import Tree
from classica.tree.text import write_rules

__all__ = ["DecisionTreeClassifier", "DecisionTreeRegressor"]

_SPLITTER = {"splitter": one_of("best", "random")}


class _DecisionTree(_AveragedTrees):
    splitter: str

    @fitting
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Grow the tree. X may be a frame with text, categories and missing values."""
        training = self._training_set(self._learn_table(X, sample_weight), y)
        forest = core.ForestOptions(1, 0, 0, seed_from(self.random_state))
        self.trees_ = self._grow(self._context(), training, forest)
        return self

    @property
    def tree_(self) -> Tree:
        """The nodes, with scikit-learn's arrays: `children_left`, `threshold` and the rest."""
        self._require_fitted()
        return self.trees_[0]

    @property
    def max_features_(self) -> int:
        return feature_count(self.max_features, self.n_features_in_)

    def get_depth(self) -> int:
        return self.tree_.max_depth

    def get_n_leaves(self) -> int:
        return self.tree_.n_leaves

    def apply(self, X: Any) -> np.ndarray:
        """The number of each row's leaf."""
        return self._leaves(X)[:, 0]

    def decision_path(self, X: Any) -> sparse.csr_matrix:
        """Rows by nodes: 1 where the row passes through the node."""
        return self.tree_.paths_to(self.apply(X))

    def rules(self, max_depth: int | None = 10) -> str:
        """The tree as if-else rules, down to `max_depth`, by the names of columns and levels."""
        (NONE | integer(0)).check("max_depth", max_depth)
        return write_rules(self.tree_, self.schema_, getattr(self, "classes_", None), max_depth)

    def cost_complexity_pruning_path(self, X: Any, y: Any, sample_weight: Any = None) -> Bunch:
        """The `ccp_alphas` at which the tree shrinks, and its leaves' `impurities` from each on."""
        self._check_parameters()
        model = clone(self)
        training = model._training_set(model._learn_table(X, sample_weight), y)
        options, seed = model._tree_options(training), seed_from(model.random_state)
        alphas, impurities = core.pruning_path(model._context(), training, options, seed)
        return Bunch(ccp_alphas=alphas, impurities=impurities)

    def _tree_options(self, training: TrainingSet) -> core.TreeOptions:
        options = super()._tree_options(training)
        options.random_cuts = self.splitter == "random"
        options.keep_row_counts = True
        return options


@dataclass(eq=False, repr=False, kw_only=True)
class DecisionTreeClassifier(_Classes, _DecisionTree):
    """A classification tree with exact splits, native categories and missing values.

    Parameters
    ----------
    criterion : "gini" (default), "entropy" or its alias "log_loss"
    splitter : "best" (default), or "random" to try one random cut of each feature
    max_depth, max_leaf_nodes : int or None
        With `max_leaf_nodes`, the splits that gain most are made first.
    min_samples_split, min_samples_leaf : int, or a float share of the rows
    min_weight_fraction_leaf, min_impurity_decrease : float
    max_features : int, float, "sqrt", "log2" or None
        The features tried at each split.
    ccp_alpha : float
        The price of a leaf in cost-complexity pruning.
    class_weight : dict, "balanced" or None
    categorical_features : names, positions or a mask
        Columns to treat as categorical, besides text, category and boolean ones.
    random_state : int or None
        Draws the features, and settles ties between them.
    n_jobs : int or None
        None is all usable cores.

    Examples
    --------
    >>> import classica as cl
    >>> X = [["red", 1.0], ["blue", 2.0], ["red", 3.0], ["green", None]]
    >>> print(cl.DecisionTreeClassifier().fit(X, ["no", "yes", "no", "no"]).rules())
    if x0 == 'blue':
        'yes'  # 100%, n = 1
    else:
        'no'  # 100%, n = 3
    """

    splitter: str = "best"

    _rules = {**_Classes._rules, **_SPLITTER}


@dataclass(eq=False, repr=False, kw_only=True)
class DecisionTreeRegressor(_Responses, _DecisionTree):
    """A regression tree, for one output or several.

    `criterion` is "squared_error" (default) or "poisson". The other parameters are those of
    `DecisionTreeClassifier`, without `class_weight`.

    Examples
    --------
    >>> import classica as cl
    >>> cl.DecisionTreeRegressor().fit([[1], [2], [3]], [10, 10, 40]).predict_one([2.6])
    40.0
    """

    splitter: str = "best"

    _rules = {**_Responses._rules, **_SPLITTER}


def wrap_tree(tree: Tree, ensemble: Any) -> _DecisionTree:
    """One tree of a fitted ensemble as an estimator of its own."""
    model = DecisionTreeClassifier() if tree.by_class else DecisionTreeRegressor()
    if isinstance(ensemble, _AveragedTrees):
        shared = model.get_params().keys() & ensemble.get_params().keys()
        model.set_params(**{name: getattr(ensemble, name) for name in shared})
        if getattr(model, "class_weight", None) == "balanced_subsample":
            model.set_params(class_weight="balanced")
    model.schema_, model.trees_ = ensemble.schema_, [tree]
    if tree.by_class:
        model.classes_ = ensemble.classes_
    model._derived = {}
    return model
