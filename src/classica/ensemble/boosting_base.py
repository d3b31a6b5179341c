"""The parameters and the fit that the two gradient boosting estimators share."""

import math
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np

from classica._core import boosting as core
from classica.data.table import Table
from classica.data.targets import read_weights
from classica.ensemble.constraints import directions, interaction_sets
from classica.ensemble.examples import Examples, Gather
from classica.ensemble.stages import _Staged
from classica.model import derived, fitting
from classica.rules import (
    DICT,
    FLAG,
    NON_NEGATIVE,
    NONE,
    POSITIVE,
    SEQUENCE,
    fraction,
    integer,
    one_of,
    real,
)
from classica.runtime.progress import running
from classica.runtime.seeds import RandomState, seed_from
from classica.tree.base import level_counts, normalised
from classica.tree.decision import wrap_tree
from classica.tree.growing import feature_count, row_count
from classica.tree.structure import Tree

# As in cpp/core/boosting/problem.h.
SQUARED, ABSOLUTE, HUBER, QUANTILE, TWEEDIE, BINARY, MULTICLASS = range(7)


@dataclass(eq=False, repr=False, kw_only=True)
class _Boosting(_Staged):
    n_estimators: int = field(default=100, kw_only=False)
    learning_rate: float = 0.1
    max_depth: int | None = None
    max_leaf_nodes: int | None = 31
    min_samples_split: float = 2
    min_samples_leaf: float | str = "auto"
    criterion: str = "squared_error"
    l2_regularization: float = 3.0
    max_bins: int = 255
    subsample: float = 1.0
    colsample_bytree: float = 1.0
    max_features: float | str | None = None
    monotonic_cst: Any = None
    interaction_cst: Any = None
    categorical_features: Any = None
    early_stopping: bool | str = "auto"
    validation_fraction: float = 0.1
    n_iter_no_change: int | None = None
    tol: float = 1e-5
    warm_start: bool = False
    verbose: bool | int = False
    random_state: RandomState = None
    n_jobs: int | None = None

    _rules = {
        "n_estimators": integer(1),
        "learning_rate": POSITIVE,
        "max_depth": NONE | integer(1),
        "max_leaf_nodes": NONE | integer(2),
        "min_samples_leaf": one_of("auto") | integer(1) | fraction("()"),
        "min_samples_split": integer(2) | fraction(),
        "criterion": one_of("squared_error", "friedman_mse"),  # two names for one gain
        "l2_regularization": NON_NEGATIVE,
        "max_bins": integer(2, 255),
        "subsample": real(0, 1, "(]"),
        "colsample_bytree": real(0, 1, "(]"),
        "max_features": NONE | one_of("sqrt", "log2") | integer(1) | fraction(),
        "monotonic_cst": NONE | DICT | SEQUENCE,
        "interaction_cst": NONE | one_of("pairwise", "no_interactions") | SEQUENCE,
        "early_stopping": FLAG | one_of("auto"),
        "validation_fraction": real(0, 1, "()"),
        "n_iter_no_change": NONE | integer(1),
        "tol": real(0, 1),
    }

    @fitting
    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        X_val: Any = None,
        y_val: Any = None,
        sample_weight_val: Any = None,
    ) -> Self:
        """Add the trees. X may be a frame with text, categories and missing values.

        The loss on `X_val` and `y_val` is recorded each round, and decides on early stopping.
        """
        self._check_validation(X_val, y_val, sample_weight_val)
        grown = getattr(self, "trees_", [])
        n_done = self.n_estimators_ if grown else 0
        if n_done > self.n_estimators:
            raise ValueError(f"With warm_start, n_estimators must be at least {n_done}.")
        if n_done == self.n_estimators:
            return self
        if not grown:
            self._seed_ = seed_from(self.random_state)
        table = self._learn_table(
            self._read_table(X) if grown else X, sample_weight, aside=self._aside()
        )
        training = self._examples(table, *self._learn_targets(y, table), table.weights)
        validation = None
        if X_val is not None:
            held_out = self._read_table(X_val)
            weights = read_weights(sample_weight_val, held_out.n_rows)
            validation = self._examples(held_out, *self._read_targets(y_val, held_out), weights)
        self._boost(training, validation)
        return self

    def _boost(self, training: Examples, validation: Examples | None, peers: Any = None) -> None:
        """Add the rounds that are due. `peers` hold the other rows; see core/boosting/peers.h."""
        grown = getattr(self, "trees_", [])
        n_done = self.n_estimators_ if grown else 0
        stops_early = self.early_stopping
        if stops_early == "auto":
            stops_early = validation is not None or self.n_iter_no_change is not None
        if stops_early and validation is None:
            by_class = self._loss_[0] >= BINARY
            training, validation = training.split(self.validation_fraction, by_class, self._seed_)

        n_rows = int(peers.gather(training.n_rows).sum()) if peers else training.n_rows
        options = self._options(n_rows, n_done, (self.n_iter_no_change or 10) * bool(stops_early))
        with running(self.n_jobs, self.verbose, self.n_estimators - n_done, "round") as context:
            start, trees, losses, validation_losses = core.boost(
                context, training, validation, level_counts(self.schema_), options, peers
            )
        if not grown:
            self.baseline_, self.train_score_, self.validation_score_ = start, start[:0], start[:0]
        self.trees_ = grown + [Tree(1, False, **arrays) for arrays in trees]
        self.train_score_ = np.append(self.train_score_[:n_done], losses[1:])
        earlier = self.validation_score_[:n_done]
        gap = np.full(n_done - len(earlier), np.nan)
        self.validation_score_ = (
            start[:0]
            if validation is None
            else np.concatenate([earlier, gap, validation_losses[1:]])
        )

    @property
    def n_estimators_(self) -> int:
        """The rounds kept. After early stopping the last is the one that validated best."""
        self._require_fitted()
        return len(self.trees_) // self._trees_per_round

    @property
    def n_trees_per_iteration_(self) -> int:
        self._require_fitted()
        return self._trees_per_round

    @derived
    def estimators_(self) -> np.ndarray:
        """Rounds by outputs: each tree as a fitted regression tree, the learning rate included."""
        trees = np.fromiter((wrap_tree(tree, self) for tree in self.trees_), object)
        return trees.reshape(-1, self._trees_per_round)

    @derived
    def feature_importances_(self) -> np.ndarray:
        """Each feature's share of the gain of all splits."""
        gains = [tree.gains(self.schema_.n_columns) * tree.loss for tree in self.trees_]
        return normalised(np.sum(gains, axis=0))

    @property
    def _start(self) -> np.ndarray:
        return self.baseline_

    def _check_validation(self, X_val: Any, y_val: Any, sample_weight_val: Any) -> None:
        if (X_val is None) != (y_val is None) or (X_val is None and sample_weight_val is not None):
            raise ValueError("Pass both X_val and y_val to validate on them, or neither.")

    def _aside(self) -> list[Any]:
        return []

    def _learn_targets(self, y: Any, table: Table) -> tuple[np.ndarray, np.ndarray | None]:
        """As `_read_targets`, for the training rows. It settles the loss and the classes."""
        raise NotImplementedError

    def _read_targets(self, y: Any, table: Table) -> tuple[np.ndarray, np.ndarray | None]:
        """The targets, and any further factor on each row's weight."""
        raise NotImplementedError

    def _offsets(self, table: Table) -> np.ndarray | None:
        """Rows by 1: the part of the score that is given, and not learnt."""
        return None

    def _keep_loss(self, loss: tuple[int, float]) -> None:
        if getattr(self, "_loss_", loss) != loss:
            raise ValueError("With warm_start, the loss must stay as in the last fit.")
        self._loss_: tuple[int, float] = loss

    def _scores(self, table: Table) -> np.ndarray:
        sums, offsets = self._sums(table), self._offsets(table)
        return sums if offsets is None else sums + offsets

    def _examples(
        self,
        table: Table,
        targets: np.ndarray,
        factors: np.ndarray | None,
        weights: np.ndarray | None,
        gather: Gather = np.atleast_1d,
    ) -> Examples:
        offsets = self._scores(table) if hasattr(self, "trees_") else self._offsets(table)
        return Examples(table.data, targets, offsets).weighted(weights, factors, gather)

    def _options(self, n_rows: int, n_done: int, patience: int) -> core.Options:
        if isinstance(self.min_samples_leaf, str):
            min_rows_leaf = max(1, min(20, n_rows // 20))
        else:
            min_rows_leaf = row_count(self.min_samples_leaf, n_rows)
        n_in_tree = max(1, math.floor(self.colsample_bytree * self.schema_.n_columns + 0.5))
        return core.Options(
            loss=self._loss_[0],
            loss_parameter=self._loss_[1],
            n_outputs=self.n_classes_ if self._loss_[0] == MULTICLASS else 1,
            n_rounds=self.n_estimators - n_done,
            first_round=n_done,
            learning_rate=self.learning_rate,
            patience=patience,
            tolerance=self.tol,
            max_depth=self.max_depth,
            max_leaves=self.max_leaf_nodes,
            min_rows_leaf=min_rows_leaf,
            min_rows_split=row_count(self.min_samples_split, n_rows),
            l2=self.l2_regularization,
            max_bins=self.max_bins,
            row_share=self.subsample,
            tree_column_share=self.colsample_bytree,
            split_column_share=min(1, feature_count(self.max_features, n_in_tree) / n_in_tree),
            seed=self._seed_,
            directions=directions(self.monotonic_cst, self.schema_),
            interactions=interaction_sets(self.interaction_cst, self.schema_),
        )

    def _check_fitted_state(self) -> None:
        super()._check_fitted_state()
        if (
            self.baseline_.ndim != 1
            or self.trees_[0].width != 1
            or len(self.trees_) % len(self.baseline_)
        ):
            raise ValueError("the trees and the baseline disagree")
