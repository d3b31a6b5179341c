"""Random forests and extremely randomised trees."""

import copy
import zlib
from collections.abc import Callable
from dataclasses import dataclass, field
from numbers import Integral
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.utils import Bunch

from classica._core import forest as core
from classica.ensemble.members import _Members
from classica.errors import warn
from classica.model import derived, fitting
from classica.rules import COMMON_RULES, FLAG, NONE, POSITIVE, Rule, integer, one_of, real
from classica.runtime.progress import running
from classica.runtime.seeds import seed_from
from classica.tree.decision import wrap_tree
from classica.tree.growing import (
    MOST_MEAN_REPEATS,
    TrainingSet,
    _AveragedTrees,
    _Classes,
    _Responses,
)

__all__ = [
    "ExtraTreesClassifier",
    "ExtraTreesRegressor",
    "RandomForestClassifier",
    "RandomForestRegressor",
]

_FOREST_RULES = {
    "n_estimators": integer(1),
    "bootstrap": FLAG,
    "max_samples": NONE | POSITIVE,
    "oob_score": FLAG | Rule("a function", callable),
    "max_bins": NONE | integer(2),
}
_FEWEST_EFFECTIVE_DRAWS = 16


@dataclass(eq=False, repr=False, kw_only=True)
class _Forest(_Members, _AveragedTrees):
    n_estimators: int = field(default=100, kw_only=False)
    bootstrap: bool = True
    max_samples: float | None = None
    oob_score: bool | Callable[..., float] = False
    warm_start: bool = False
    verbose: bool | int = False

    @fitting
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Grow the forest. X may be a frame with text, categories and missing values."""
        self._check_sampling()
        grown = getattr(self, "trees_", [])
        if len(grown) > self.n_estimators:
            raise ValueError(f"With warm_start, n_estimators must be at least {len(grown)}.")
        classes = getattr(self, "classes_", [])
        table = self._learn_table(self._read_table(X) if grown else X, sample_weight)
        training = self._training_set(table, y)
        n_draws = self._draws_per_tree(training)
        checksum = _checksum(training)
        if not grown:
            self._seed_, self._draws_, self._checksum_ = (
                seed_from(self.random_state),
                n_draws,
                checksum,
            )
        elif training.width != grown[0].width or not np.array_equal(
            classes, getattr(self, "classes_", [])
        ):
            raise ValueError("With warm_start, y must have the classes or outputs of the last fit.")
        elif (n_draws, checksum) != (self._draws_, self._checksum_):
            self._draws_ = 0  # the trees no longer share one way of sampling one table

        n_new = self.n_estimators - len(grown)
        with running(self.n_jobs, self.verbose, n_new, "tree") as context:
            forest = core.ForestOptions(n_new, len(grown), n_draws, self._seed_)
            forest.balance_samples = self._balances_samples
            self.trees_ = grown + self._grow(context, training, forest)
        self._derived = {}
        for name in ("oob_score_", "oob_prediction_", "oob_decision_function_"):
            self.__dict__.pop(name, None)
        if self.oob_score:
            self._score_out_of_bag(training, table.weights)
        return self

    @derived
    def estimators_(self) -> list[Any]:
        """The trees, each as a fitted decision tree."""
        return [wrap_tree(tree, self) for tree in self.trees_]

    def apply(self, X: Any) -> np.ndarray:
        """Rows by trees: the number of the row's leaf."""
        return self._leaves(X)

    def decision_path(self, X: Any) -> tuple[sparse.csr_matrix, np.ndarray]:
        """Rows by the nodes of all trees, 1 where the row passes; and where each tree starts."""
        paths = [
            tree.paths_to(leaves) for leaves, tree in zip(self.apply(X).T, self.trees_, strict=True)
        ]
        starts = np.cumsum([0] + [tree.node_count for tree in self.trees_])
        return sparse.hstack(paths, format="csr"), starts

    def oob_permutation_importance(self, X: Any, y: Any, sample_weight: Any = None) -> Bunch:
        """How much each tree's out-of-bag error rises when a feature is shuffled.

        Pass the training data again. The error is the share of wrong classes, or the mean squared
        error. The result has `feature_names`, `importances` (features by trees),
        `importances_mean` and `importances_std`.
        """
        probe = copy.copy(self)  # reading the targets sets attributes
        training = probe._training_set(probe._learn_table(self._read_table(X), sample_weight), y)
        if _checksum(training) != self._checksum_:
            raise ValueError("Pass the X, y and sample_weight of the fit, in the same order.")
        with running(self.n_jobs, self.verbose, len(self.trees_), "tree") as context:
            rises = core.out_of_bag_importances(context, self._ensemble, training, self._sampling())
        rises = rises.reshape(len(self.trees_), -1).T
        rises = rises[:, ~np.isnan(rises[0])]
        if rises.size == 0:
            raise _no_rows_left_out()
        return Bunch(
            feature_names=self.schema_.names,
            importances=rises,
            importances_mean=rises.mean(axis=1),
            importances_std=rises.std(axis=1),
        )

    def _check_sampling(self) -> None:
        if not self.bootstrap and (self.oob_score or self.max_samples is not None):
            raise ValueError("oob_score and max_samples need bootstrap=True.")

    def _draws_per_tree(self, training: TrainingSet) -> int:
        if not self.bootstrap:
            return 0
        if isinstance(self.max_samples, Integral):
            return int(self.max_samples)
        n_rows = training.n_rows
        if training.repeats is not None:
            n_distinct = int(np.count_nonzero(training.repeats))
            n_rows = n_rows if n_rows <= MOST_MEAN_REPEATS * n_distinct else n_distinct
        return max(1, round(n_rows * (self.max_samples or 1)))

    def _sampling(self) -> core.ForestOptions:
        if not self._draws_:
            raise ValueError(
                "Out-of-bag estimates need every tree grown with bootstrap=True on the same rows. "
                "Fit the forest afresh."
            )
        return core.ForestOptions(len(self.trees_), 0, self._draws_, self._seed_)

    def _score_out_of_bag(self, training: TrainingSet, weights: np.ndarray | None) -> None:
        from sklearn.metrics import accuracy_score, r2_score

        means = core.out_of_bag_predictions(
            self._context(), self._ensemble, training, self._sampling()
        )
        means = means.reshape(-1, training.width)
        scored = ~np.isnan(means[:, 0])
        if (weights is not None and not weights[scored].any()) or not scored.any():
            raise _no_rows_left_out()
        if not scored.all():
            warn(
                f"{np.sum(~scored)} row(s) are in every tree's sample, so their out-of-bag "
                "predictions are NaN and the score leaves them out. Raise n_estimators."
            )
        truth = training.targets[scored]
        if isinstance(self, _Classes):
            self.oob_decision_function_ = means
            metric, predicted = accuracy_score, self.classes_[means[scored].argmax(axis=1)]
            truth = self.classes_[truth]
        else:
            outputs = 0 if training.width == 1 else slice(None)
            self.oob_prediction_ = means[:, outputs]
            metric, predicted, truth = r2_score, self.oob_prediction_[scored], truth[:, outputs]
        metric = self.oob_score if callable(self.oob_score) else metric
        weighting = {} if weights is None else {"sample_weight": weights[scored]}
        self.oob_score_ = float(metric(truth, predicted, **weighting))

    def _tree_options(self, training: TrainingSet) -> core.TreeOptions:
        options = super()._tree_options(training)
        options.random_cuts = not hasattr(self, "max_bins")
        options.max_buckets = getattr(self, "max_bins", None) or 0
        options.keep_drawn_targets = isinstance(self, _Responses) and training.width == 1
        return options


def _checksum(training: TrainingSet) -> int:
    checksum = 0
    for array in (training.targets, training.repeats, training.factors):
        if array is not None:
            checksum = zlib.crc32(array.data, checksum)
    return checksum


def _quantiles_of_draws(draws: np.ndarray, levels: np.ndarray) -> np.ndarray:
    """For each row of draws, the values that a new y falls below with the chances `levels`.

    Of n independent values the k-th is at the level k / (n + 1). Trees often draw the same training
    row, so n is Kish's effective size of the draws.
    """
    draws = np.sort(draws, axis=1)
    n_draws = draws.shape[1]
    places = np.arange(n_draws)
    run_starts = np.maximum.accumulate(places * (np.diff(draws, prepend=np.inf) != 0), axis=1)
    n_effective = n_draws**2 / (2 * (places - run_starts) + 1).sum(axis=1, keepdims=True)
    # Equal draws may be mere ties in y, hence the floor.
    n_effective = np.maximum(n_effective, min(n_draws, _FEWEST_EFFECTIVE_DRAWS))
    shares = levels + (levels - 0.5) / n_effective
    positions = np.clip(shares * n_draws - 0.5, 0, n_draws - 1)
    low, high = (
        np.take_along_axis(draws, rounded(positions).astype(np.intp), axis=1)
        for rounded in (np.floor, np.ceil)
    )
    return low + positions % 1 * (high - low)


def _no_rows_left_out() -> ValueError:
    return ValueError("No row is out of bag. Raise n_estimators or lower max_samples.")


@dataclass(eq=False, repr=False, kw_only=True)
class _ForestClassifier(_Classes, _Forest):
    max_features: float | str | None = "sqrt"

    _rules = {
        **_Classes._rules,
        **_FOREST_RULES,
        "class_weight": COMMON_RULES["class_weight"] | one_of("balanced_subsample"),
    }

    @property
    def _balances_samples(self) -> bool:
        return bool(self.bootstrap) and self.class_weight == "balanced_subsample"


@dataclass(eq=False, repr=False, kw_only=True)
class _ForestRegressor(_Responses, _Forest):
    criterion: str = "squared_error"
    max_features: float | str | None = 1.0

    _rules = {**_Responses._rules, **_FOREST_RULES}

    def predict_quantiles(self, X: Any, quantiles: Any) -> np.ndarray:
        """Quantiles of y given each row, as a quantile forest: rows by quantiles.

        Each tree gives the target of one random training row of the leaf, or of its branch of up
        to 32 rows, which is a draw from Meinshausen's (2006) estimate. A quantile q
        needs well over 1 / min(q, 1 - q) trees.
        """
        levels = np.asarray(quantiles, dtype=np.float64)
        if not ((levels >= 0) & (levels <= 1)).all():
            raise ValueError(f"quantiles must be from 0 to 1; got {quantiles!r}.")
        table = self._read_table(X)
        if self.n_outputs_ != 1:
            raise ValueError("Quantiles are for one output. Fit a forest to each.")
        step = 1 + 2**21 // len(self.trees_)
        parts = []
        for start in range(0, table.n_rows, step):
            leaves = self._leaves(table.take(slice(start, start + step)))
            draws = np.empty(leaves.shape)
            for t, tree in enumerate(self.trees_):
                draws[:, t] = np.asarray(tree.drawn_targets)[leaves[:, t]]
            parts.append(_quantiles_of_draws(draws, levels.ravel()))
        return np.concatenate(parts).reshape(table.n_rows, *levels.shape)

    def predict_interval(self, X: Any, level: float = 0.9) -> np.ndarray:
        """Rows by (low, high): the central interval for a new y, at the nominal `level`."""
        real(0, 1, "()").check("level", level)
        return self.predict_quantiles(X, [(1 - level) / 2, (1 + level) / 2])


@dataclass(eq=False, repr=False, kw_only=True)
class RandomForestClassifier(_ForestClassifier):
    """The mean of many classification trees, each grown on a bootstrap sample.

    Parameters
    ----------
    n_estimators : int, default 100
    max_features : int, float, "sqrt" (default), "log2" or None
    max_bins : int or None, default 256
        The most thresholds of one feature that a node tries. They are spread over the node's own
        range, so deep nodes are exact. None makes every split exact.
    bootstrap : bool, default True
        Rows are drawn in proportion to their sample and class weights.
    class_weight : dict, "balanced", "balanced_subsample" or None
        "balanced_subsample" leaves the draws alone, and weighs each sample's classes equally.
    max_samples : int, float or None
        The draws for each tree, or their share of the rows.
    oob_score : bool, or a function of (y, predictions)
        Sets `oob_score_`, and `oob_decision_function_` or `oob_prediction_`.
    warm_start : bool
        Lets the next fit add trees.
    verbose : bool
        Shows a progress bar.

    The other parameters are those of `DecisionTreeClassifier`.

    Examples
    --------
    >>> import classica as cl
    >>> from sklearn.datasets import load_wine
    >>> X, y = load_wine(return_X_y=True)
    >>> cl.RandomForestClassifier(oob_score=True, random_state=0).fit(X, y).oob_score_ > 0.95
    True
    """

    max_bins: int | None = 256


@dataclass(eq=False, repr=False, kw_only=True)
class RandomForestRegressor(_ForestRegressor):
    """The mean of many regression trees, with prediction intervals.

    The parameters are those of `RandomForestClassifier` and `DecisionTreeRegressor`, with all
    features tried at each split by default.
    """

    max_bins: int | None = 256


@dataclass(eq=False, repr=False, kw_only=True)
class ExtraTreesClassifier(_ForestClassifier):
    """As `RandomForestClassifier`, but with one random cut of each feature and no bootstrap."""

    bootstrap: bool = False


@dataclass(eq=False, repr=False, kw_only=True)
class ExtraTreesRegressor(_ForestRegressor):
    """As `RandomForestRegressor`, but with one random cut of each feature and no bootstrap."""

    bootstrap: bool = False
