"""Histogram gradient boosting."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import RegressorMixin

from classica.data.table import Table
from classica.data.targets import class_factors, read_labels, read_numbers, read_response
from classica.ensemble import boosting_base as base
from classica.ensemble.boosting_base import _Boosting
from classica.ensemble.stages import _StagedClassifier, require_two_classes
from classica.errors import listing
from classica.model import Predictor, Row
from classica.rules import NONE, TEXT, one_of, real


@dataclass(eq=False, repr=False, kw_only=True)
class GradientBoostingClassifier(_StagedClassifier, _Boosting):
    """Boosted trees for two classes or more, with native categories and missing values.

    Parameters
    ----------
    n_estimators : int, default 100
        The rounds. With more than two classes, a round grows a tree for each.
    learning_rate : float, default 0.1
    max_depth : int or None (default)
    max_leaf_nodes : int or None, default 31
        The splits that gain most are made first. Both limits apply.
    min_samples_split : int or a float share of the rows, default 2
    min_samples_leaf : int, a float share of the rows, or "auto" (default)
        "auto" is 20, or a twentieth of the rows if that is less.
    l2_regularization : float, default 3
        The penalty on the leaves' squared steps.
    max_bins : int, default 255
    subsample, colsample_bytree : float, default 1
        The share of the rows, and of the features, that each tree sees.
    max_features : int, float, "sqrt", "log2" or None (default)
        The features, of the tree's, that each split tries.
    monotonic_cst : dict by column, or a value for each feature
        1 for a prediction that never falls as the feature rises, -1 for one that never rises.
    interaction_cst : lists of columns, "pairwise" or "no_interactions"
        A branch uses the columns of one list only. Columns in no list make one more.
    categorical_features : names, positions or a mask
        Columns to treat as categorical, besides text, category and boolean ones.
    class_weight : dict, "balanced" or None
    early_stopping : bool or "auto" (default)
        "auto" stops early if `fit` is given `X_val`, or `n_iter_no_change` is set. Without
        `X_val`, `validation_fraction` of the rows are held out.
    n_iter_no_change : int or None, and tol : float, default 1e-5
        Stop after this many rounds (None is 10) that fail to cut the validation loss by the share
        `tol`, and keep the trees up to the best round.
    warm_start : bool
        Lets the next fit add rounds.
    verbose : bool
        Shows a progress bar.
    random_state : int or None
        Draws the subsamples and the held-out rows. Without them a fit is not random.
    n_jobs : int or None
        None is all usable cores.

    Attributes
    ----------
    train_score_, validation_score_ : the mean loss after each round
    n_estimators_ : the rounds kept
    baseline_ : the score before the first round, for each output
    feature_importances_ : each feature's share of the gain

    Examples
    --------
    >>> import classica as cl
    >>> from sklearn.datasets import load_breast_cancer
    >>> X, y = load_breast_cancer(return_X_y=True)
    >>> model = cl.GradientBoostingClassifier().fit(X[::2], y[::2])
    >>> model.score(X[1::2], y[1::2]) > 0.93
    True
    """

    loss: str = "log_loss"
    class_weight: dict[Any, float] | str | None = None

    _rules = {**_Boosting._rules, "loss": one_of("log_loss")}

    def apply(self, X: Any) -> np.ndarray:
        """Rows by rounds by outputs: the number of the row's leaf."""
        return self._leaves(X).reshape(-1, self.n_estimators_, self._trees_per_round)

    def _learn_targets(self, y: Any, table: Table) -> tuple[np.ndarray, np.ndarray | None]:
        if hasattr(self, "classes_"):
            codes = self._codes(y, table.n_rows)
        else:
            self.classes_, codes = read_labels(y, table.n_rows)
        self._keep_loss((base.BINARY if self.n_classes_ == 2 else base.MULTICLASS, 0))
        if self.n_classes_ > 2 and self.monotonic_cst is not None:
            raise ValueError(
                "monotonic_cst needs two classes: with more, one probability cannot rise unless "
                "another falls. Fit one class against the rest."
            )
        factors = None
        weights = table.weights
        if self.class_weight is not None:
            self._class_factors_ = class_factors(self.class_weight, self.classes_, codes, weights)
            factors = self._class_factors_[codes]
            weights = factors if weights is None else factors * weights
        require_two_classes(self.classes_, codes, weights)
        return codes, factors

    def _read_targets(self, y: Any, table: Table) -> tuple[np.ndarray, np.ndarray | None]:
        codes = self._codes(y, table.n_rows)
        return codes, None if self.class_weight is None else self._class_factors_[codes]

    def _codes(self, y: Any, n_rows: int) -> np.ndarray:
        labels, codes = read_labels(y, n_rows)
        code_of = {label: code for code, label in enumerate(self.classes_.tolist())}
        if unknown := [label for label in labels.tolist() if label not in code_of]:
            raise ValueError(
                f"The training rows had no class {listing(unknown)}; their classes are "
                f"{listing(list(code_of))}. Drop those rows, or fit afresh with some of them."
            )
        return np.array([code_of[label] for label in labels.tolist()])[codes]


@dataclass(eq=False, repr=False, kw_only=True)
class GradientBoostingRegressor(RegressorMixin, _Boosting):
    """Boosted trees for a numeric target, with native categories and missing values.

    Parameters
    ----------
    loss : str, default "squared_error"
        Also "absolute_error", "huber", "quantile"; and on the log scale "poisson", "gamma" and
        "tweedie".
    alpha : float, default 0.9
        The quantile to predict, or for Huber's loss the share of errors that count as inliers.
    power : float from 1 to 2, default 1.5
        Tweedie's variance power.
    exposure, offset : column names
        These columns are no features. The prediction is proportional to the exposure, and the
        offset is added to the score. Both are read again at predict.

    The other parameters, and the attributes, are those of `GradientBoostingClassifier`.

    Examples
    --------
    >>> import classica as cl
    >>> import pandas as pd
    >>> X = pd.DataFrame({"area": ["town", "country"] * 50, "years": [2.0, 4.0] * 50})
    >>> model = cl.GradientBoostingRegressor(loss="poisson", exposure="years").fit(X, [6, 4] * 50)
    >>> round(model.predict_one({"area": "town", "years": 10}))
    30
    """

    loss: str = "squared_error"
    alpha: float = 0.9
    power: float = 1.5
    exposure: str | None = None
    offset: str | None = None

    _rules = {
        **_Boosting._rules,
        "loss": one_of(
            "squared_error", "absolute_error", "huber", "quantile", "poisson", "gamma", "tweedie"
        ),
        "alpha": real(0, 1, "()"),
        "power": real(1, 2, "[]"),
        "exposure": NONE | TEXT,
        "offset": NONE | TEXT,
    }

    def predict(self, X: Any) -> np.ndarray:
        """The expected target of each row; or its median or quantile, by the loss."""
        self._require_fitted()
        return self._predictions(
            self._scores(self._read_table(X)) if self.schema_.aside else self._sums(X)
        )

    def predict_one(self, row: Row) -> Any:
        """Predict for one row: a dict by column name, or a sequence in the order of the fit."""
        score = self._row_sums(row)[0]
        if self.schema_.aside:
            return Predictor.predict_one(self, row)
        return math.exp(score) if self._loss_[0] == base.TWEEDIE else score

    def staged_predict(self, X: Any) -> Iterator[np.ndarray]:
        """`predict` after each round."""
        table = self._read_table(X)
        offsets = self._offsets(table)
        for sums in self._staged_sums(table):
            yield self._predictions(sums + (0 if offsets is None else offsets))

    def apply(self, X: Any) -> np.ndarray:
        """Rows by rounds: the number of the row's leaf."""
        return self._leaves(X)

    def _predictions(self, scores: np.ndarray) -> np.ndarray:
        return np.exp(scores[:, 0]) if self._loss_[0] == base.TWEEDIE else scores[:, 0]

    def _aside(self) -> list[Any]:
        return [name for name in (self.exposure, self.offset) if name is not None]

    def _learn_targets(self, y: Any, table: Table) -> tuple[np.ndarray, np.ndarray | None]:
        losses = {
            "squared_error": (base.SQUARED, 0),
            "absolute_error": (base.ABSOLUTE, 0),
            "huber": (base.HUBER, self.alpha),
            "quantile": (base.QUANTILE, self.alpha),
            "poisson": (base.TWEEDIE, 1),
            "gamma": (base.TWEEDIE, 2),
            "tweedie": (base.TWEEDIE, self.power),
        }
        self._keep_loss(losses[self.loss])
        if self.exposure is not None and self._loss_[0] != base.TWEEDIE:
            raise ValueError(
                "An exposure needs a loss on the log scale: 'poisson', 'gamma' or 'tweedie'. With "
                f"loss={self.loss!r}, fit y / exposure with the exposure as sample_weight."
            )
        columns = (self.exposure, self.offset)
        if getattr(self, "_given_columns_", columns) != columns:
            raise ValueError("With warm_start, exposure and offset must stay as in the last fit.")
        self._given_columns_ = columns
        return self._read_targets(y, table)

    def _read_targets(self, y: Any, table: Table) -> tuple[np.ndarray, np.ndarray | None]:
        return read_response(y, table.n_rows), None

    def _offsets(self, table: Table) -> np.ndarray | None:
        if not table.aside:
            return None
        exposure, offset = self._given_columns_
        offsets = np.zeros(table.n_rows)
        if offset is not None:
            offsets += read_numbers(table.aside[offset], table.n_rows, f"The offset {offset!r}")
        if exposure is not None:
            name = f"The exposure {exposure!r}"
            sizes = read_numbers(table.aside[exposure], table.n_rows, name)
            if sizes.min() <= 0:
                raise ValueError(
                    f"{name} is zero or negative in {np.sum(sizes <= 0)} row(s). Drop those rows."
                )
            offsets += np.log(sizes)
        return offsets[:, None]

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.positive_only = self.loss in ("poisson", "gamma", "tweedie")
        return tags
