"""AdaBoost, in its multiclass form SAMME (Zhu, Zou, Rosset and Hastie 2009)."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
from sklearn.base import clone

from classica._core.forest import ForestOptions
from classica.data.table import Table
from classica.ensemble.stages import _StagedClassifier, require_two_classes
from classica.model import derived, fitting
from classica.rules import NONE, POSITIVE, instance_of, integer
from classica.runtime.progress import running
from classica.runtime.seeds import RandomState, seed_from
from classica.tree.base import normalised
from classica.tree.decision import DecisionTreeClassifier, wrap_tree
from classica.tree.structure import Tree


@dataclass(eq=False, repr=False, kw_only=True)
class AdaBoostClassifier(_StagedClassifier):
    """A weighted vote of small trees, each grown with more weight on the rows missed so far.

    Parameters
    ----------
    estimator : classica.DecisionTreeClassifier or None
        The settings of each tree. None is a stump.
    n_estimators : int, default 50
        The most trees. The fit ends early at a tree that is perfect, or no better than chance.
    learning_rate : float, default 1
    categorical_features, verbose, random_state, n_jobs : as in `GradientBoostingClassifier`

    Attributes
    ----------
    estimators_, estimator_weights_, estimator_errors_ : each tree, its vote and its weighted error

    Examples
    --------
    >>> import classica as cl
    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True)
    >>> cl.AdaBoostClassifier(random_state=0).fit(X, y).score(X, y) > 0.95
    True
    """

    estimator: DecisionTreeClassifier | None = field(default=None, kw_only=False)
    n_estimators: int = 50
    learning_rate: float = 1.0
    categorical_features: Any = None
    verbose: bool | int = False
    random_state: RandomState = None
    n_jobs: int | None = None

    _rules = {
        "estimator": NONE
        | instance_of(DecisionTreeClassifier, "a classica.DecisionTreeClassifier"),
        "n_estimators": integer(1),
        "learning_rate": POSITIVE,
    }

    @fitting
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Grow the trees. X may be a frame with text, categories and missing values."""
        learner = clone(self.estimator or DecisionTreeClassifier(max_depth=1))
        if self.categorical_features is not None:
            learner.categorical_features = self.categorical_features
        learner._check_parameters()
        table = learner._learn_table(X, sample_weight)
        training = learner._training_set(table, y)
        self.schema_, self.classes_, labels = table.schema, learner.classes_, training.targets
        factors = np.ones(table.n_rows) if training.factors is None else training.factors
        repeats = 1 if training.repeats is None else training.repeats
        require_two_classes(self.classes_, labels, factors * repeats)

        seed, n_classes = seed_from(self.random_state), self.n_classes_
        learners: list[Tree] = []
        votes, errors = [], []
        with running(self.n_jobs, self.verbose, self.n_estimators, "tree") as context:
            for k in range(self.n_estimators):
                training.factors = factors = factors / np.max(factors * repeats)
                (tree,) = learner._grow(context, training, ForestOptions(1, k, 0, seed))
                leaves = self._compile([tree], np.zeros(n_classes)).leaves(context, table.data)
                missed = tree.predictions.argmax(axis=1)[leaves[:, 0]] != labels
                weights = factors * repeats
                error = float(np.sum(weights * missed) / weights.sum())
                is_useless = error >= (1 - 1 / n_classes) * (1 - 1e-12)
                if is_useless and learners:
                    break
                learners.append(tree)
                errors.append(error)
                if is_useless or error == 0:
                    votes.append(1.0)
                    break
                votes.append(self.learning_rate * math.log((1 - error) / error * (n_classes - 1)))
                factors = factors * np.where(missed, 1, math.exp(-votes[-1]))
        self._learners_ = learners
        self.estimator_weights_, self.estimator_errors_ = np.array(votes), np.array(errors)
        return self

    def staged_score(self, X: Any, y: Any, sample_weight: Any = None) -> Iterator[float]:
        """The accuracy after each round."""
        from sklearn.metrics import accuracy_score

        for predicted in self.staged_predict(X):
            yield float(accuracy_score(y, predicted, sample_weight=sample_weight))

    @derived
    def trees_(self) -> list[Tree]:
        """The trees with their votes as leaves, so that their sum is the decision function."""
        shares = self.estimator_weights_ / self.estimator_weights_.sum()
        return [_voting(*pair) for pair in zip(self._learners_, shares, strict=True)]

    @derived
    def estimators_(self) -> list[Any]:
        return [wrap_tree(tree, self) for tree in self._learners_]

    @derived
    def feature_importances_(self) -> np.ndarray:
        """The trees' importances, weighted by their votes."""
        shares = [normalised(tree.gains(self.schema_.n_columns)) for tree in self._learners_]
        return normalised(self.estimator_weights_ @ shares)

    def _staged_sums(self, table: Table) -> Iterator[np.ndarray]:
        totals = np.cumsum(self.estimator_weights_)
        for sums, total in zip(super()._staged_sums(table), totals, strict=True):
            yield sums * (totals[-1] / total)

    def _logits(self, sums: np.ndarray) -> np.ndarray:
        return sums / (self.n_classes_ - 1)

    def _check_fitted_state(self) -> None:
        self._compile(self._learners_, np.zeros(self.n_classes_))  # checks them before they vote
        super()._check_fitted_state()


def _voting(tree: Tree, share: float) -> Tree:
    nodes = tree.nodes.copy()
    winners = tree.predictions[tree.is_leaf].argmax(axis=1)
    if tree.width == 2:
        nodes["value"][tree.is_leaf] = np.where(winners, 2 * share, -2 * share)
        return replace(tree, width=1, by_class=False, nodes=nodes, values=np.empty(0))
    classes, nodes["value"][tree.is_leaf] = np.unique(winners, return_inverse=True)
    values = np.where(classes[:, None] == np.arange(tree.width), share, -share / (tree.width - 1))
    return replace(tree, nodes=nodes, values=values.ravel())
