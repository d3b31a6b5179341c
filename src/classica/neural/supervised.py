"""Deep belief networks that are fine-tuned to predict."""

from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

import numpy as np
from sklearn.base import ClassifierMixin, RegressorMixin

from classica.data.scaling import column_moments
from classica.data.targets import apply_class_weight, read_labels, read_response
from classica.model import fitting
from classica.neural.dbn import DeepBeliefNetwork
from classica.neural.fine_tuning import _FineTuned
from classica.neural.network import log_softmax


@dataclass(eq=False, repr=False)
class DBNClassifier(ClassifierMixin, _FineTuned):
    """A `DeepBeliefNetwork` under a softmax layer, fine-tuned as a whole by backpropagation.

    Parameters
    ----------
    hidden_layer_sizes, visible, pretrain_iter, ... : as in `DeepBeliefNetwork`.
    pretrain : False starts from random weights.
    learning_rate_init : Adam's step size. It halves after each 3 epochs with no progress.
    alpha, batch_size, max_iter : the L2 penalty, the rows in a step, and the most epochs.
    early_stopping, validation_fraction : hold out rows, and keep the epoch that fits them best.
        If that would be under 10 rows, all are used and the training loss is watched.
    n_iter_no_change, tol : stop after this many epochs in which the loss fell by under `tol`.

    Attributes
    ----------
    coefs_, intercepts_ : each layer's weights and biases.
    loss_curve_, validation_curve_ : the training and held-out loss, by epoch.
    pretrain_history_ : each RBM's `history_`.

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(500, 2))
    >>> model = DBNClassifier((32,), random_state=0).fit(X, X[:, 0] > X[:, 1])
    >>> model.predict([[2, -1], [-1, 2]])
    array([ True, False])
    """

    _: KW_ONLY
    class_weight: Any = None

    @fitting
    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, pretrained: DeepBeliefNetwork | None = None
    ) -> Self:
        """`pretrained` replaces the pretraining, and may have learnt from rows with no labels."""
        table = self._training_table(X, sample_weight, pretrained)
        self.classes_, codes = read_labels(y, table.n_rows)
        weights = apply_class_weight(self.class_weight, self.classes_, codes, table.weights)
        totals = np.bincount(codes, weights)
        if np.count_nonzero(totals) < 2:
            raise ValueError("y has only one class with any weight. A classifier needs two.")
        log_shares = np.log(np.maximum(totals / totals.sum(), 1e-12))
        self._fit_network(table, codes, weights, log_shares, pretrained)
        return self

    def predict_log_proba(self, X: Any) -> np.ndarray:
        return log_softmax(self._outputs(X))

    def predict_proba(self, X: Any) -> np.ndarray:
        return np.exp(self.predict_log_proba(X))

    def predict(self, X: Any) -> np.ndarray:
        best = self._outputs(X).argmax(axis=1)
        return self.classes_[best]

    def _check_fitted_state(self) -> None:
        self._check_layers(len(self.classes_))


class DBNRegressor(RegressorMixin, _FineTuned):
    """A `DeepBeliefNetwork` under a linear layer, fine-tuned as a whole by backpropagation.

    It has the parameters and attributes of `DBNClassifier`. It standardises y, which may have
    several columns, and its losses are half the squared error on that scale.

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(500, 2))
    >>> y = 1000 * X[:, 0] - 500 * X[:, 1]
    >>> DBNRegressor((32,), random_state=0).fit(X, y).score(X, y) > 0.99
    True
    """

    @fitting
    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, pretrained: DeepBeliefNetwork | None = None
    ) -> Self:
        """`pretrained` replaces the pretraining, and may have learnt from rows with no labels."""
        table = self._training_table(X, sample_weight, pretrained)
        y = read_response(y, table.n_rows, multi_output=True)
        columns = y.reshape(len(y), -1)
        mean, variance = column_moments(columns, table.weights)
        scale = np.sqrt(variance)
        self.y_mean_, self.y_scale_ = mean.reshape(y.shape[1:]), scale.reshape(y.shape[1:])
        targets = (columns - mean) / np.where(scale > 0, scale, 1)
        self._fit_network(table, targets, table.weights, np.zeros(len(mean)), pretrained)
        return self

    def predict(self, X: Any) -> np.ndarray:
        outputs = self._outputs(X)
        return outputs.reshape(-1, *self.y_mean_.shape) * self.y_scale_ + self.y_mean_

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags

    def _check_fitted_state(self) -> None:
        self._check_layers(self.y_mean_.size)
        if self.y_mean_.ndim > 1 or self.y_scale_.shape != self.y_mean_.shape:
            raise ValueError("the target's means and scales disagree")
