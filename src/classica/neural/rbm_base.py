"""What the two kinds of restricted Boltzmann machine share."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Any, ClassVar, Self

import numpy as np
from scipy.special import expit
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin

from classica import rules
from classica._core import Context
from classica.data.table import Table
from classica.data.targets import read_weights
from classica.model import Model, fitting
from classica.neural import annealing
from classica.neural.contrast import Contrast
from classica.neural.machine import Machine, seed_stream
from classica.neural.rows import Coding, Rows, shuffled
from classica.runtime.progress import running
from classica.runtime.seeds import RandomState, seed_from

_WATCHED_ROWS = 256
_ROWS_FOR_BIASES = 4096


class _Encoder(ClassNamePrefixFeaturesOutMixin, TransformerMixin, Model):
    """A transformer whose features are the probabilities of hidden units."""

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    def _rng(self, random_state: RandomState = None, stream: int = 0) -> np.random.Generator:
        chosen = self.random_state if random_state is None else random_state
        return np.random.default_rng([seed_from(chosen), stream])


@dataclass(eq=False, repr=False, kw_only=True)
class _RBM(_Encoder):
    batch_size: int = 10
    n_iter: int = 10
    algorithm: str = "pcd"
    n_gibbs_steps: int = 1
    schedule: str = "linear"
    momentum: float = 0.0
    weight_decay: float = 0.0
    categorical_features: Any = None
    n_jobs: int | None = None
    random_state: RandomState = None
    verbose: bool | int = False

    _binary: ClassVar[bool]
    _rules = {
        "n_components": rules.integer(1),
        "learning_rate": rules.POSITIVE,
        "batch_size": rules.integer(1),
        "n_iter": rules.integer(1),
        "algorithm": rules.one_of("pcd", "cd"),
        "n_gibbs_steps": rules.integer(1),
        "schedule": rules.one_of("linear", "constant"),
        "momentum": rules.real(0, 1),
        "weight_decay": rules.NON_NEGATIVE,
    }

    @fitting
    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Train for `n_iter` epochs."""
        rng = self._rng()
        table = self._learn_table(X, sample_weight)
        rows = self._start(table, rng)
        return self._train(rows, table.weights, rng, self.n_iter, self.schedule == "linear")

    @fitting
    def partial_fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Train for one epoch of these rows, at the full learning rate."""
        if self.__sklearn_is_fitted__():
            rng = self._rng(stream=self.n_iter_)
            rows = self._rows(X)
            weights = read_weights(sample_weight, rows.matrix.shape[0])
        else:
            rng = self._rng()
            table = self._learn_table(X, sample_weight)
            rows, weights = self._start(table, rng), table.weights
        return self._train(rows, weights, rng, 1, fade=False)

    def transform(self, X: Any) -> np.ndarray:
        """The probability that each hidden unit is on."""
        return self._encode(X)

    def reconstruct(self, X: Any) -> np.ndarray:
        """The visible units' means given the hidden units' means, in the units of X."""
        rows, machine = self._rows(X), self._machine()
        return rows.map(lambda v: self._decode(machine.visible_means(machine.hidden_means(v))))

    def gibbs(self, v: Any, random_state: RandomState = None) -> np.ndarray:
        """One step of Gibbs sampling from each row. Without a seed, each call draws anew."""
        rows, machine = self._rows(v), self._machine()
        seeds = seed_stream(np.random.default_rng(seed_from(random_state)))

        def step(block: np.ndarray) -> np.ndarray:
            h = machine.draw_hidden(block, next(seeds))
            return self._decode(machine.draw_visible(h, next(seeds)))

        return rows.map(step)

    def sample(
        self,
        n_samples: int = 1,
        *,
        n_steps: int = 1000,
        noise: bool = True,
        random_state: RandomState = None,
    ) -> np.ndarray:
        """Generate rows, each by `n_steps` of Gibbs sampling from where training left a chain.

        With `noise=False` the last step gives the visible means, which make clearer pictures.
        """
        rules.integer(1).check("n_samples", n_samples)
        rules.integer(1).check("n_steps", n_steps)
        machine, rng = self._machine(), self._rng(random_state)
        seeds = seed_stream(rng)
        starts = self.h_samples_[rng.integers(len(self.h_samples_), size=n_samples)]
        return self._generate(machine.gibbs(starts, n_steps, seeds), noise, next(seeds))

    def free_energy(self, X: Any) -> np.ndarray:
        """Each row's negative log-likelihood, less the constant `log_partition`."""
        return self._rows(X).map(self._machine().free_energy)

    def log_partition(
        self, *, n_chains: int = 100, n_temperatures: int = 2000, random_state: RandomState = None
    ) -> annealing.Estimate:
        """The log of the normalising constant, and its standard error, by annealed importance
        sampling. Too few temperatures tend to give too low a value.
        """
        rules.integer(2).check("n_chains", n_chains)
        rules.integer(1).check("n_temperatures", n_temperatures)
        seeds = seed_stream(self._rng(random_state))
        with running(self.n_jobs, self.verbose, n_temperatures) as context:
            value, std_error = annealing.log_partition(
                self._machine(context), self.base_intercept_, n_chains, n_temperatures, seeds
            )
        if self.coding_ is not None and not self._binary:  # a density in the units of X
            value += float(np.log(self.coding_.unit, dtype=np.float64).sum())
        return annealing.Estimate(value, std_error)

    def log_likelihood(self, X: Any, **options: Any) -> np.ndarray:
        """Each row's log-likelihood. `options` go to `log_partition`."""
        return -self.free_energy(X) - self.log_partition(**options).value

    def _learn_coding(self, matrix: Any, weights: np.ndarray | None) -> Coding | None:
        raise NotImplementedError

    def _measure(
        self, machine: Machine, v: np.ndarray, rng: np.random.Generator
    ) -> dict[str, np.ndarray]:
        """The figures of each row whose means make the history."""
        raise NotImplementedError

    def _start(self, table: Table, rng: np.random.Generator) -> Rows:
        """Small random weights, and visible biases that fit each column's mean."""
        matrix = table.matrix()
        dtype, width = matrix.dtype, matrix.shape[1]
        self.coding_ = self._learn_coding(matrix, table.weights)
        rows = Rows(matrix, self.coding_, dtype, self._context())
        self.base_intercept_ = np.zeros(width, dtype)
        if self._binary:
            wanted = max(_ROWS_FOR_BIASES * 1024 // max(width, 1024), 64)
            some = rows.take(shuffled(rng, table.n_rows, table.weights)[:wanted])
            on = some.sum(axis=0)
            self.base_intercept_ = np.log((on + 1) / (len(some) - on + 1))
        self.components_ = 0.01 * rng.standard_normal((width, self.n_components), dtype).T
        self.intercept_visible_ = self.base_intercept_
        self.intercept_hidden_ = np.zeros(self.n_components, dtype)
        n_chains = min(self.batch_size, max(table.n_rows, 100))
        self.h_samples_ = np.zeros((n_chains, self.n_components), dtype)
        middle = expit(self.base_intercept_) if self._binary else self.base_intercept_
        self.centres_: tuple[np.ndarray, ...] = middle, expit(self.intercept_hidden_)
        self.velocities_: list[np.ndarray] = []
        self.history_: dict[str, list[float]] = {}
        self.n_iter_ = 0
        return rows

    def _train(
        self,
        rows: Rows,
        weights: np.ndarray | None,
        rng: np.random.Generator,
        n_epochs: int,
        fade: bool,
    ) -> Self:
        n_rows, seeds = rows.matrix.shape[0], seed_stream(rng)
        watched = rows.take(shuffled(rng, n_rows, weights)[:_WATCHED_ROWS])
        contrast = self._contrast()
        rates = self.learning_rate * np.linspace(2, 0 if fade else 2, n_epochs + 1).clip(0, 1)
        with running(self.n_jobs, self.verbose, n_epochs, "epoch") as context:
            machine = self._machine(context)
            for ends in pairwise(rates):
                contrast.centres = self._follow_means(watched, machine.hidden_means(watched))
                contrast.epoch(rows, shuffled(rng, n_rows, weights), self.batch_size, ends, seeds)
                self._record(machine, watched, rng)
                context.advance(1)
        self.n_iter_ += n_epochs
        return self

    def _contrast(self) -> Contrast:
        """Training writes in place, so it gets copies: a failed call must change nothing."""
        arrays = [array.copy() for array in self._machine().arrays]
        self.components_ = arrays[0].T
        self.intercept_visible_, self.intercept_hidden_ = arrays[1:]
        self.h_samples_ = self.h_samples_.copy()
        earlier = self.velocities_ or map(np.zeros_like, arrays)
        self.velocities_ = [array.copy() for array in earlier] if self.momentum else []
        return Contrast(
            tuple((array, *self.velocities_[i : i + 1]) for i, array in enumerate(arrays)),
            self.h_samples_,
            binary=self._binary,
            persistent=self.algorithm == "pcd",
            n_gibbs_steps=self.n_gibbs_steps,
            momentum=self.momentum,
            weight_decay=self.weight_decay,
        )

    def _follow_means(self, *layers: np.ndarray) -> tuple[np.ndarray, ...]:
        """A few rows move the centres only part of the way, or they would cancel their own step."""
        share = len(layers[0]) / _WATCHED_ROWS
        self.centres_ = tuple(
            centre + share * (layer.mean(axis=0) - centre)
            for centre, layer in zip(self.centres_, layers, strict=True)
        )
        return self.centres_

    def _record(self, machine: Machine, watched: np.ndarray, rng: np.random.Generator) -> None:
        if not max(machine.weights.max(), -machine.weights.min()) < 1e4:  # NaN too
            raise ValueError(
                f"Training diverged. Lower the learning rate from {self.learning_rate:g}."
            )
        self.history_ = {
            name: [*self.history_.get(name, []), float(values.mean())]
            for name, values in self._measure(machine, watched, rng).items()
        }

    def _machine(self, context: Context | None = None) -> Machine:
        self._require_fitted()
        arrays = self.components_.T, self.intercept_visible_, self.intercept_hidden_
        return Machine(*arrays, self._binary, context or self._context())

    def _rows(self, X: Any) -> Rows:
        matrix = self._read_table(X).matrix()
        return Rows(matrix, self.coding_, self.components_.dtype, self._context())

    def _encode(self, X: Any) -> np.ndarray:
        return self._rows(X).map(self._machine().hidden_means)

    def _decode(self, v: np.ndarray) -> np.ndarray:
        return self.coding_.decode(v) if self.coding_ else v

    def _generate(self, h: np.ndarray, noise: bool, seed: int = 0) -> np.ndarray:
        machine = self._machine()
        return self._decode(machine.draw_visible(h, seed) if noise else machine.visible_means(h))

    @property
    def _n_features_out(self) -> int:
        return len(self.components_)

    def _check_fitted_state(self) -> None:
        n_hidden, width = self.components_.shape
        visible = [self.intercept_visible_, self.base_intercept_]
        visible += [self.coding_.unit] if self.coding_ else []
        if (
            width != len(self.schema_.encoded_sources())
            or any(array.shape != (width,) for array in visible)
            or {self.intercept_hidden_.shape, self.h_samples_.shape[1:]} != {(n_hidden,)}
        ):
            raise ValueError("the weights and the numbers of units disagree")
