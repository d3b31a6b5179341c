"""What the supervised deep belief networks share: a start, then Adam with early stopping."""

from dataclasses import KW_ONLY, dataclass, fields, replace
from itertools import pairwise
from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from classica import rules
from classica.data.table import Table
from classica.data.targets import read_weights
from classica.errors import warn
from classica.model import Predictor
from classica.neural.dbn import DeepBeliefNetwork, _Stack, batch_size_for
from classica.neural.network import Adam, Network, losses_and_slopes
from classica.neural.rows import Coding, Rows, shuffled
from classica.runtime.progress import running
from classica.runtime.seeds import seed_from

_FEWEST_HELD_OUT = 10
_ROWS_FOR_SPREADS = 256
_SNAPSHOTS = 4
_STEPS_OF_GRACE = 300  # the loss may stand still while the output weights grow from zero
_EPOCHS_BEFORE_HALVING = 3


@dataclass(eq=False, repr=False)
class _FineTuned(_Stack, Predictor):
    _: KW_ONLY
    pretrain: bool = True
    learning_rate_init: float = 0.003
    alpha: float = 1e-4
    batch_size: int | str = "auto"
    max_iter: int = 200
    early_stopping: bool = True
    validation_fraction: float = 0.1
    n_iter_no_change: int = 10
    tol: float = 1e-4

    _rules = _Stack._rules | {
        "pretrain": rules.FLAG,
        "learning_rate_init": rules.POSITIVE,
        "alpha": rules.NON_NEGATIVE,
        "batch_size": rules.integer(1) | rules.one_of("auto"),
        "max_iter": rules.integer(1),
        "early_stopping": rules.FLAG,
        "validation_fraction": rules.real(0, 1, "()"),
        "n_iter_no_change": rules.integer(1),
        "tol": rules.NON_NEGATIVE,
    }

    def _training_table(self, X: Any, sample_weight: Any, pretrained: Any) -> Table:
        if pretrained is None:
            return self._learn_table(X, sample_weight)
        if not isinstance(pretrained, DeepBeliefNetwork):
            raise TypeError("pretrained must be a fitted DeepBeliefNetwork.")
        table = pretrained._read_table(X)
        widths = [len(rbm.components_) for rbm in pretrained.rbms_]
        if widths != self._widths or not self.pretrain:
            raise ValueError(
                f"To start from this pretrained network, set hidden_layer_sizes={tuple(widths)} "
                "and pretrain=True."
            )
        self.schema_ = table.schema
        weights = read_weights(sample_weight, table.n_rows)
        return Table(table.data, table.n_rows, table.schema, weights)

    def _fit_network(
        self,
        table: Table,
        targets: np.ndarray,
        weights: np.ndarray | None,
        output_bias: np.ndarray,
        pretrained: DeepBeliefNetwork | None,
    ) -> None:
        rng = np.random.default_rng(seed_from(self.random_state))
        if self.pretrain and pretrained is None:
            shared = {field.name: getattr(self, field.name) for field in fields(_Stack)}
            pretrained = DeepBeliefNetwork(**shared).fit(table)
        matrix = table.matrix()
        if pretrained is None:
            self._start_from_zero(matrix, table.weights, rng)
        else:
            self._start_from(pretrained)
        dtype = self.coefs_[0].dtype
        rows = Rows(matrix, self.coding_, dtype, self._context())
        some = rows.take(shuffled(rng, table.n_rows, table.weights)[:_ROWS_FOR_SPREADS])
        Network(self.coefs_, self.intercepts_, self._context()).wake(some, rng)
        self.coefs_.append(np.zeros((self._widths[-1], len(output_bias)), dtype))
        self.intercepts_.append(output_bias.astype(dtype))
        targets = targets.astype(dtype) if targets.ndim == 2 else targets
        self._fine_tune(rows, targets, weights, rng)

    def _start_from(self, pretrained: DeepBeliefNetwork) -> None:
        self.visible_ = pretrained.visible_
        self.coding_ = pretrained.rbms_[0].coding_
        self.coefs_ = [rbm.components_.T.copy() for rbm in pretrained.rbms_]
        self.intercepts_ = [rbm.intercept_hidden_.copy() for rbm in pretrained.rbms_]
        self.pretrain_history_ = [rbm.history_ for rbm in pretrained.rbms_]

    def _start_from_zero(
        self, matrix: Any, weights: np.ndarray | None, rng: np.random.Generator
    ) -> None:
        self.visible_ = self._choose_visible(matrix, weights, rng)
        if self.visible_ == "bernoulli":
            self.coding_ = Coding.by_range(matrix, weights)
        else:
            self.coding_ = Coding.by_spread(matrix, weights, 1.0)
        shapes = pairwise([matrix.shape[1], *self._widths])
        self.coefs_ = [np.zeros(shape, matrix.dtype) for shape in shapes]
        self.intercepts_ = [np.zeros(width, matrix.dtype) for width in self._widths]
        self.pretrain_history_ = []

    def _hold_out(
        self, targets: np.ndarray, weights: np.ndarray | None, rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        """The training and validation rows. Each class gives its share, rounded down."""
        order = np.arange(len(targets)) if weights is None else np.flatnonzero(weights)
        if not self.early_stopping:
            return order, order[:0]
        order = rng.permutation(order)
        classes = targets[order] if targets.ndim == 1 else np.zeros(len(order), np.int32)
        order, sizes = order[np.argsort(classes, kind="stable")], np.bincount(classes)
        ranks = np.arange(len(order)) - np.repeat(np.cumsum(sizes) - sizes, sizes)
        is_held = ranks < np.repeat(np.floor(sizes * self.validation_fraction), sizes)
        is_held &= is_held.sum() >= _FEWEST_HELD_OUT
        return order[~is_held], np.sort(order[is_held])

    def _fine_tune(
        self, rows: Rows, targets: np.ndarray, weights: np.ndarray | None, rng: np.random.Generator
    ) -> None:
        training, held = self._hold_out(targets, weights, rng)
        held_rows = replace(rows, matrix=rows.matrix[held])
        training_weights, held_weights = (
            (None, None) if weights is None else (weights[training], weights[held])
        )
        size = min(batch_size_for(len(training), self.batch_size, 200), len(training))
        self.loss_curve_: list[float] = []
        self.validation_curve_: list[float] = []
        watched = self.validation_curve_ if len(held) else self.loss_curve_
        rate, stale, best = self.learning_rate_init, 0, np.inf
        with running(self.n_jobs, self.verbose, self.max_iter, "epoch") as context:
            network = Network(self.coefs_, self.intercepts_, context)
            adam = Adam(network, self.alpha / size)
            while len(watched) < self.max_iter and stale < self.n_iter_no_change:
                order = training[shuffled(rng, len(training), training_weights)]
                loss, averaged = _epoch(network, adam, rate, rows, targets, order, size)
                self.loss_curve_.append(loss)
                if len(held):
                    losses = losses_and_slopes(held_rows.map(averaged.outputs), targets[held])[0]
                    self.validation_curve_.append(float(np.average(losses, weights=held_weights)))
                if not np.isfinite(watched[-1]):
                    raise ValueError("Fine-tuning diverged. Lower learning_rate_init.")

                is_early = adam.n_steps < _STEPS_OF_GRACE and 4 * len(watched) < self.max_iter
                stale = 0 if is_early or watched[-1] < best - self.tol else stale + 1
                if stale and stale % _EPOCHS_BEFORE_HALVING == 0:
                    rate /= 2
                if watched[-1] < best or not len(held):
                    self.coefs_, self.intercepts_ = averaged.weights, averaged.biases
                best = min(best, watched[-1])
                context.advance(1)
        self.n_iter_ = len(watched)
        if stale < self.n_iter_no_change:
            warn(
                f"Fine-tuning reached max_iter={self.max_iter} before the loss settled. "
                "Raise max_iter for a closer fit.",
                ConvergenceWarning,
            )

    def _outputs(self, X: Any) -> np.ndarray:
        matrix, context = self._read_table(X).matrix(), self._context()
        rows = Rows(matrix, self.coding_, self.coefs_[0].dtype, context)
        network = Network(self.coefs_, self.intercepts_, context)
        return rows.map(network.outputs).astype(np.float64, copy=False)

    def _check_layers(self, n_outputs: int) -> None:
        widths = [len(self.schema_.encoded_sources()), *map(len, self.intercepts_)]
        if (
            [coefs.shape for coefs in self.coefs_] != list(pairwise(widths))
            or widths[-1] != n_outputs
            or self.coding_ is None
            or len(self.coding_.unit) != widths[0]
        ):
            raise ValueError("the sizes of the layers disagree")


def _epoch(
    network: Network,
    adam: Adam,
    rate: float,
    rows: Rows,
    targets: np.ndarray,
    order: np.ndarray,
    size: int,
) -> tuple[float, Network]:
    """Returns the mean loss, and the mean of a few networks from the epoch's second half, which
    has less of the steps' noise than the last one (Polyak and Juditsky 1992).
    """
    n_steps = -(-len(order) // size)
    snapshots = {n_steps - i * n_steps // (2 * _SNAPSHOTS) for i in range(_SNAPSHOTS)}
    total, means = 0.0, [np.zeros_like(array) for array in network.arrays]
    for step, (positions, batch) in enumerate(rows.batches(order, size), start=1):
        losses, gradients = network.backpropagate(batch, targets[positions])
        adam.step(gradients, rate)
        total += float(losses.sum())
        if step in snapshots:
            for mean, array in zip(means, network.arrays, strict=True):
                mean += array
    for mean in means:
        mean /= len(snapshots)
    depth = len(network.weights)
    return total / len(order), Network(means[:depth], means[depth:], network.context)
