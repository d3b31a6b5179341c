"""A deep belief network: a stack of RBMs (Hinton, Osindero and Teh 2006)."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from itertools import pairwise
from typing import Any, Self

import numpy as np

from classica import rules
from classica.model import Model, fitting
from classica.neural.machine import seed_stream
from classica.neural.rbm import BernoulliRBM, GaussianRBM
from classica.neural.rbm_base import _RBM, _Encoder
from classica.neural.rows import Coding, Rows, shuffled
from classica.runtime.seeds import RandomState

_FEWEST_STEPS = 3000
_WIDTH = rules.integer(1)
_WIDTHS = rules.Rule(
    "a non-empty sequence of positive integers",
    lambda v: rules.SEQUENCE.accepts(v) and len(v) > 0 and all(map(_WIDTH.accepts, v)),
)


@dataclass(eq=False, repr=False)
class _Stack(Model):
    """The parameters of the layers, and of their pretraining."""

    hidden_layer_sizes: Sequence[int] | int = (256, 128)
    _: KW_ONLY
    visible: str = "auto"
    pretrain_iter: int | str = "auto"
    pretrain_learning_rate: float | str = "auto"
    pretrain_batch_size: int | str = "auto"
    algorithm: str = "cd"
    n_gibbs_steps: int = 1
    momentum: float = 0.9
    weight_decay: float = 1e-4
    categorical_features: Any = None
    n_jobs: int | None = None
    random_state: RandomState = None
    verbose: bool | int = False

    _rules = {
        "hidden_layer_sizes": _WIDTHS | _WIDTH,
        "visible": rules.one_of("auto", "bernoulli", "gaussian"),
        "pretrain_iter": rules.integer(1) | rules.one_of("auto"),
        "pretrain_learning_rate": rules.POSITIVE | rules.one_of("auto"),
        "pretrain_batch_size": rules.integer(1) | rules.one_of("auto"),
    } | {
        name: _RBM._rules[name]
        for name in ("algorithm", "n_gibbs_steps", "momentum", "weight_decay")
    }

    @property
    def _widths(self) -> list[int]:
        return np.atleast_1d(self.hidden_layer_sizes).tolist()

    def _choose_visible(
        self, matrix: Any, weights: np.ndarray | None, rng: np.random.Generator
    ) -> str:
        """Binary units suit columns whose values lie near the ends of their range, as ink does."""
        if self.visible != "auto":
            return self.visible
        order = shuffled(rng, matrix.shape[0], weights)
        some = matrix[np.sort(order[: max(2**21 // max(matrix.shape[1], 1024), 64)])]
        values = Rows(some, Coding.by_range(some, None), some.dtype, self._context()).take(
            slice(None)
        )
        values = values[:, ((values > 0) & (values < 1)).any(axis=0)]
        if values.size == 0:
            return "bernoulli"
        means = values.mean(axis=0)
        # 1 for a binary column, 1/3 for a uniform one, and about 0.1 for a normal one.
        contrast = values.var(axis=0) / (means * (1 - means))
        return "bernoulli" if np.quantile(contrast, 0.25, method="lower") > 0.35 else "gaussian"


def batch_size_for(n_rows: int, chosen: int | str, largest: int) -> int:
    """The automatic size gives a small table enough steps in each epoch."""
    return min(max(n_rows // 50, 8), largest) if isinstance(chosen, str) else chosen


@dataclass(eq=False, repr=False)
class DeepBeliefNetwork(_Encoder, _Stack):
    """RBMs trained one at a time, each on the hidden probabilities of the frozen ones below it.

    Parameters
    ----------
    hidden_layer_sizes : the units in each layer, from the bottom.
    visible : "bernoulli" maps each column's range to [0, 1], and "gaussian" standardises it.
        "auto" takes the first for images and binary columns, and the second for measurements.
    pretrain_iter, pretrain_learning_rate, pretrain_batch_size : for each RBM. "auto" gives a
        small table smaller batches, and more than 10 epochs.
    algorithm, n_gibbs_steps, momentum, weight_decay : as in `BernoulliRBM`.

    Attributes
    ----------
    rbms_ : the fitted layers, from the bottom.
    visible_ : the kind of visible unit in use.

    Examples
    --------
    >>> X = np.random.default_rng(0).integers(256, size=(200, 20))
    >>> network = DeepBeliefNetwork((16, 4), random_state=0).fit(X)
    >>> network.transform(X).shape, network.sample(3).shape
    ((200, 4), (3, 20))
    """

    _: KW_ONLY
    algorithm: str = "pcd"
    momentum: float = 0.0  # with it, the weights outrun persistent chains

    @fitting
    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        table, rng = self._learn_table(X, sample_weight), self._rng()
        self.visible_ = self._choose_visible(table.matrix(), table.weights, rng)
        self.rbms_: list[_RBM] = []
        inputs: Any = table
        for width in self._widths:
            if self.rbms_:
                inputs = self.rbms_[-1]._encode(inputs)
            rbm = self._new_layer(width, table.n_rows, int(rng.integers(2**63)))
            self.rbms_.append(rbm.fit(inputs, sample_weight=table.weights))
        return self

    def transform(self, X: Any) -> np.ndarray:
        """The probability that each unit of the top layer is on."""
        return self._rows(X).map(self._up)

    def reconstruct(self, X: Any) -> np.ndarray:
        """Pass the means up to the top layer and down again, to the units of X."""

        def up_and_down(v: np.ndarray) -> np.ndarray:
            h = self._up(v)
            for rbm in reversed(self.rbms_):
                h = rbm._generate(h, noise=False)
            return h

        return self._rows(X).map(up_and_down)

    def sample(
        self,
        n_samples: int = 1,
        *,
        n_steps: int = 1000,
        noise: bool = True,
        random_state: RandomState = None,
    ) -> np.ndarray:
        """Generate rows: `n_steps` of Gibbs sampling in the top RBM, then one pass down.

        With `noise=False` the pass down takes means and not draws, which makes clearer pictures.
        """
        self._require_fitted()
        rng = self._rng(random_state)
        *lower, top = self.rbms_
        values = top.sample(n_samples, n_steps=n_steps, noise=noise, random_state=rng)
        for rbm, seed in zip(reversed(lower), seed_stream(rng), strict=False):
            values = rbm._generate(values, noise, seed)
        return values

    def _new_layer(self, width: int, n_rows: int, seed: int) -> _RBM:
        is_gaussian = not self.rbms_ and self.visible_ == "gaussian"
        rate, n_iter = self.pretrain_learning_rate, self.pretrain_iter
        size = batch_size_for(n_rows, self.pretrain_batch_size, 64)
        usual = 0.01 if is_gaussian else 0.2 if self.algorithm == "pcd" else 0.5
        shared: dict[str, Any] = {
            "learning_rate": usual * (1 - self.momentum) if rate == "auto" else rate,
            "batch_size": size,
            "n_iter": min(max(_FEWEST_STEPS * size // n_rows, 10), 100)
            if n_iter == "auto"
            else n_iter,
            "random_state": seed,
        }
        for name in ("algorithm", "n_gibbs_steps", "momentum", "weight_decay", "n_jobs", "verbose"):
            shared[name] = getattr(self, name)
        if is_gaussian:
            return GaussianRBM(width, **shared)
        return BernoulliRBM(width, rescale=not self.rbms_, **shared)

    def _rows(self, X: Any) -> Rows:
        table = self._read_table(X)
        return self.rbms_[0]._rows(table)

    def _up(self, values: np.ndarray) -> np.ndarray:
        for rbm in self.rbms_:
            values = rbm._machine(self._context()).hidden_means(values)
        return values

    @property
    def _n_features_out(self) -> int:
        return self.rbms_[-1]._n_features_out

    def _check_fitted_state(self) -> None:
        shapes = [rbm.components_.shape for rbm in self.rbms_]
        if shapes[0][1] != len(self.schema_.encoded_sources()) or any(
            lower[0] != upper[1] for lower, upper in pairwise(shapes)
        ):
            raise ValueError("the sizes of the layers disagree")
