"""What decision trees and forests share: their parameters, targets and averaged predictions."""

import math
from dataclasses import dataclass
from numbers import Integral
from typing import Any, cast

import numpy as np
from sklearn.base import ClassifierMixin, RegressorMixin

from classica._core import Context
from classica._core import forest as core
from classica.data.table import Table
from classica.data.targets import class_factors, read_labels, read_response
from classica.model import Row, derived
from classica.rules import NON_NEGATIVE, NONE, fraction, integer, one_of, real
from classica.runtime.seeds import RandomState
from classica.tree.base import _TreeModel, level_counts, normalised
from classica.tree.structure import Tree

_CRITERIA = {
    "gini": 0,
    "entropy": 1,
    "log_loss": 1,
    "squared_error": 2,
    "friedman_mse": 2,
    "poisson": 3,
}
_LARGEST_RESPONSE = 1e145  # so that sums of squares stay finite, and its inverse above zero
# Whole weights that average more than this are survey weights more often than counts. As repeats
# they would put every row in every sample, and void the limits on a leaf's rows.
MOST_MEAN_REPEATS = 10


@dataclass
class TrainingSet:
    """The rows as the core takes them. A row's weight is `repeats` times `factors`."""

    data: Any
    n_levels: np.ndarray
    criterion: int
    width: int
    targets: np.ndarray
    repeats: np.ndarray | None
    factors: np.ndarray | None
    n_rows: int  # with repeats, and without the rows of zero weight


def as_repeats(weights: np.ndarray | None) -> np.ndarray | None:
    """The weights as counts of rows, if they are whole numbers."""
    if weights is None or weights.sum() >= 2**31:
        return None
    repeats = weights.astype(np.uint32)
    return repeats if (repeats == weights).all() else None


def row_count(value: float, n_rows: int) -> int:
    """A parameter that is a number of rows, or a share of them."""
    return int(value) if isinstance(value, Integral) else math.ceil(value * n_rows)


def feature_count(wanted: float | str | None, n_features: int) -> int:
    """The number that `max_features` stands for."""
    if wanted is None:
        return n_features
    if isinstance(wanted, str):
        return max(1, int(math.sqrt(n_features) if wanted == "sqrt" else math.log2(n_features)))
    return int(wanted) if isinstance(wanted, Integral) else max(1, int(wanted * n_features))


@dataclass(eq=False, repr=False, kw_only=True)
class _AveragedTrees(_TreeModel):
    criterion: str = "gini"
    max_depth: int | None = None
    min_samples_split: float = 2
    min_samples_leaf: float = 1
    min_weight_fraction_leaf: float = 0.0
    max_features: float | str | None = None
    max_leaf_nodes: int | None = None
    min_impurity_decrease: float = 0.0
    ccp_alpha: float = 0.0
    categorical_features: Any = None
    random_state: RandomState = None
    n_jobs: int | None = None

    _rules = {
        "max_depth": NONE | integer(1),
        "min_samples_split": integer(2) | fraction(),
        "min_samples_leaf": integer(1) | fraction("()"),
        "min_weight_fraction_leaf": real(0, 0.5, "[]"),
        "max_features": NONE | one_of("sqrt", "log2") | integer(1) | fraction(),
        "max_leaf_nodes": NONE | integer(2),
        "min_impurity_decrease": NON_NEGATIVE,
        "ccp_alpha": NON_NEGATIVE,
    }

    @derived
    def feature_importances_(self) -> np.ndarray:
        """Each feature's share of the impurity that the splits remove, averaged over the trees."""
        shares = sum(normalised(tree.gains(self.schema_.n_columns)) for tree in self.trees_)
        return normalised(cast(np.ndarray, shares))

    @property
    def _balances_samples(self) -> bool:
        """Whether the class weights are left to each tree's bootstrap sample."""
        return False

    def _read_targets(self, y: Any, table: Table) -> tuple[np.ndarray, int, np.ndarray | None]:
        """The targets, their width, and any further factor on each row's weight."""
        raise NotImplementedError

    def _training_set(self, table: Table, y: Any) -> TrainingSet:
        targets, width, factors = self._read_targets(y, table)
        weights = table.weights
        if weights is not None and (weights == 1).all():
            weights = None
        repeats = as_repeats(weights)
        if weights is not None and repeats is None:
            factors = weights if factors is None else weights * factors
        if repeats is not None:
            n_rows = int(repeats.sum())
        else:
            n_rows = table.n_rows if weights is None else int(np.count_nonzero(weights))
        n_levels, criterion = level_counts(table.schema), _CRITERIA[self.criterion]
        return TrainingSet(
            table.data, n_levels, criterion, width, targets, repeats, factors, n_rows
        )

    def _tree_options(self, training: TrainingSet) -> core.TreeOptions:
        options = core.TreeOptions()
        if self.max_depth is not None:
            options.max_depth = self.max_depth
        options.max_leaves = self.max_leaf_nodes or 0
        options.min_rows_split = row_count(self.min_samples_split, training.n_rows)
        options.min_rows_leaf = row_count(self.min_samples_leaf, training.n_rows)
        options.min_weight_share_leaf = self.min_weight_fraction_leaf
        options.min_gain = self.min_impurity_decrease
        options.pruning_alpha = self.ccp_alpha
        options.features_per_split = feature_count(self.max_features, len(training.n_levels))
        return options

    def _grow(
        self, context: Context, training: TrainingSet, forest: core.ForestOptions
    ) -> list[Tree]:
        grown = core.grow_forest(context, training, self._tree_options(training), forest)
        return [Tree(training.width, isinstance(self, _Classes), **arrays) for arrays in grown]

    def _means(self, X: Any) -> np.ndarray:
        sums = self._sums(X)
        sums /= len(self.trees_)
        return sums


@dataclass(eq=False, repr=False, kw_only=True)
class _Classes(ClassifierMixin, _AveragedTrees):
    class_weight: dict[Any, float] | str | None = None

    _rules = {**_AveragedTrees._rules, "criterion": one_of("gini", "entropy", "log_loss")}

    def predict_proba(self, X: Any) -> np.ndarray:
        """The classes' shares of the weight in each row's leaves, in the order of `classes_`."""
        return self._means(X)

    def predict_log_proba(self, X: Any) -> np.ndarray:
        with np.errstate(divide="ignore"):
            return np.log(self.predict_proba(X))

    def predict(self, X: Any) -> np.ndarray:
        """The most probable class of each row."""
        winners = self._sums(X).argmax(axis=1)
        return self.classes_.take(winners)

    def predict_one(self, row: Row) -> Any:
        """The class of one row: a dict by column name, or a sequence in the order of the fit."""
        sums = self._row_sums(row)
        return self.classes_.item(sums.index(max(sums)))

    @property
    def n_classes_(self) -> int:
        return len(self.classes_)

    @property
    def n_outputs_(self) -> int:
        self._require_fitted()
        return 1

    def _read_targets(self, y: Any, table: Table) -> tuple[np.ndarray, int, np.ndarray | None]:
        self.classes_, labels = read_labels(y, table.n_rows)
        factors = None
        if self.class_weight is not None and not self._balances_samples:
            factors = class_factors(self.class_weight, self.classes_, labels, table.weights)[labels]
        return labels, len(self.classes_), factors

    def _check_fitted_state(self) -> None:
        if self.classes_.shape != (self.trees_[0].width,):
            raise ValueError("the classes and the trees disagree")
        super()._check_fitted_state()


@dataclass(eq=False, repr=False, kw_only=True)
class _Responses(RegressorMixin, _AveragedTrees):
    criterion: str = "squared_error"

    _rules = {
        **_AveragedTrees._rules,
        "criterion": one_of("squared_error", "poisson", "friedman_mse"),
    }

    def predict(self, X: Any) -> np.ndarray:
        """The mean target of each row's leaves; rows by outputs if there are several."""
        means = self._means(X)
        return means[:, 0] if means.shape[1] == 1 else means

    def predict_one(self, row: Row) -> Any:
        """Predict for one row: a dict by column name, or a sequence in the order of the fit."""
        sums = self._row_sums(row)
        return (sums[0] if len(sums) == 1 else np.array(sums)) / len(self.trees_)

    @property
    def n_outputs_(self) -> int:
        self._require_fitted()
        return self.trees_[0].width

    def _read_targets(self, y: Any, table: Table) -> tuple[np.ndarray, int, np.ndarray | None]:
        responses = read_response(y, table.n_rows, multi_output=True)
        responses = responses.reshape(table.n_rows, -1)
        counted = responses if table.weights is None else responses[table.weights > 0]
        check_magnitude(counted)
        if self.criterion == "poisson" and (counted.min() < 0 or not counted.any(axis=0).all()):
            raise ValueError(
                "criterion='poisson' needs y that is never negative and not all zero. Use "
                "criterion='squared_error' for this target."
            )
        return responses, responses.shape[1], None

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags


def check_magnitude(responses: np.ndarray) -> None:
    largest = max(responses.max(), -responses.min())
    if largest > _LARGEST_RESPONSE:
        raise ValueError(
            f"y has values beyond {_LARGEST_RESPONSE:g}, whose squares overflow. Rescale it."
        )
    if 0 < largest < 1 / _LARGEST_RESPONSE:
        raise ValueError(
            f"y is all below {1 / _LARGEST_RESPONSE:g}, so its squares underflow. Rescale it."
        )
