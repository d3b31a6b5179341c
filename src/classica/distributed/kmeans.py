"""k-means: the core takes each of Lloyd's steps on each partition, and their means are merged."""

import functools
import operator
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from classica._core import Context
from classica._core.kmeans import Rows, distances
from classica.cluster.density import NO_WEIGHTS
from classica.cluster.kmeans import KMeans
from classica.data.scaling import ColumnStats
from classica.distributed.batches import batches_of
from classica.distributed.dataset import Chunk, Snapshot, read_dataset
from classica.distributed.partitions import Partitions
from classica.runtime.progress import running
from classica.runtime.seeds import seed_from

_SEEDING_ROUNDS = 5


@dataclass
class _Step:
    """The clusters' means and weights, and the inertia about the centres that gave them."""

    means: np.ndarray
    weights: np.ndarray
    inertia: float

    def __add__(self, other: "_Step") -> "_Step":
        weights = self.weights + other.weights
        shares = np.divide(other.weights, weights, out=np.zeros(len(weights)), where=weights > 0)
        means = self.means + shares[:, None] * (other.means - self.means)
        means[shares == 1] = other.means[shares == 1]
        return _Step(means, weights, self.inertia + other.inertia)


@dataclass
class _Picks:
    """The rows with the highest keys, in falling order. Of equal keys, one stays."""

    count: int
    keys: np.ndarray
    points: np.ndarray
    weights: np.ndarray
    labels: np.ndarray

    @classmethod
    def of(cls, count: int, keys: np.ndarray, points: Any, weights: Any, labels: Any) -> "_Picks":
        # Only a few of the highest are sorted; the spare ones make up for equal keys.
        place = max(len(keys) - 64 * count, 0)
        rows = np.flatnonzero((keys >= np.partition(keys, place)[place]) & (keys > 0))
        rows = rows[np.unique(-keys[rows], return_index=True)[1][:count]]
        some = points[rows].toarray() if sparse.issparse(points) else points[rows]
        return cls(count, keys[rows], some.astype(np.float64), weights[rows], labels[rows])

    def __add__(self, other: "_Picks") -> "_Picks":
        pairs = list(zip(vars(self).values(), vars(other).values(), strict=True))[1:]
        joined = [np.concatenate(pair) for pair in pairs]
        return _Picks.of(self.count, *joined) if len(joined[0]) else self


@dataclass
class _Points:
    points: Any
    weights: np.ndarray | None

    @functools.cached_property
    def _rows(self) -> Rows:
        return Rows(Context(1), self.points)

    def __reduce__(self) -> tuple[Any, ...]:
        return _Points, (self.points, self.weights)

    def step(self, centres: np.ndarray) -> _Step:
        weights = NO_WEIGHTS if self.weights is None else self.weights
        return _Step(*self._rows.step(Context(1), weights, centres))

    def pick(self, seed: list[int] | None, count: int, centres: np.ndarray | None) -> _Picks:
        """The rows farthest from the centres; or with a seed, drawn by weight and distance."""
        n_rows, context = self.points.shape[0], Context(1)
        weights = np.ones(n_rows) if self.weights is None else self.weights
        keys, labels = np.ones(n_rows), np.zeros(n_rows, np.int32)
        if centres is not None:
            labels = self._rows.assign(context, NO_WEIGHTS, centres)[0]
            clusters = np.split(np.argsort(labels), np.cumsum(np.bincount(labels))[:-1])
            for centre, rows in zip(centres, clusters, strict=False):
                if len(rows):
                    keys[rows] = distances(context, self.points[rows], centre[None])[:, 0] ** 2
        if seed is not None:
            # The highest of these are a draw without replacement (Efraimidis and Spirakis 2006).
            keys *= weights / np.random.default_rng(seed).standard_exponential(n_rows)
        return _Picks.of(count, keys, self.points, weights, labels)


def _step(points: Partitions, centres: np.ndarray) -> _Step:
    return points.reduce(operator.methodcaller("step", centres))


def _pick(points: Partitions, count: int, centres: Any, seed: list[int] | None = None) -> _Picks:
    seeds = [seed and [*seed, i] for i in range(len(points))]
    pick = functools.partial(_Points.pick, count=count, centres=centres)
    return points.map(pick, seeds).reduce(lambda picks: picks)


def _spread_centres(points: Partitions, k: int, seed: list[int]) -> np.ndarray:
    """k-means|| (Bahmani and others 2012): k-means on rows that are drawn far apart, in rounds."""
    drawn = _pick(points, 1, None, [*seed, 0]).points
    for turn in range(1, 1 + _SEEDING_ROUNDS):
        drawn = np.vstack([drawn, _pick(points, k + 8, drawn, [*seed, turn]).points])
    drawn = np.unique(drawn, axis=0)
    if len(drawn) <= k:
        return np.resize(drawn, (k, drawn.shape[1]))
    reducer = KMeans(k, n_init=3, random_state=np.random.default_rng(seed))
    return reducer.fit(drawn, sample_weight=_step(points, drawn).weights).cluster_centers_


def _refill(points: Partitions, centres: np.ndarray, step: _Step) -> None:
    """Move the farthest rows into the empty clusters, as the core does."""
    empty = np.flatnonzero(step.weights == 0).tolist()
    picks = _pick(points, len(centres), centres)
    rounding = 2.0**-94 * np.square(centres).sum(axis=1).max()  # of a mean of equal rows
    for key, point, weight, label in zip(*list(vars(picks).values())[1:], strict=True):
        left = step.weights[label] - weight
        if empty and key > rounding and left > 1e-12 * weight:
            step.means[label] += (step.means[label] - point) * (weight / left)
            step.weights[label], target = left, empty.pop(0)
            step.means[target], step.weights[target] = point, weight


@dataclass
class _Run:
    centres: np.ndarray
    step: _Step
    n_iter: int
    converged: bool


def _iterate(
    points: Partitions, centres: np.ndarray, max_iter: int, tolerance: float, context: Context
) -> _Run:
    """It stops where the core would. Labels that don't change give the same means, to the bit."""
    n_iter, has_settled = 0, False
    while True:
        step = _step(points, centres)
        is_full, is_still = step.weights.all(), n_iter > 0 and np.array_equal(step.means, centres)
        if n_iter == max_iter or (has_settled and is_full):
            return _Run(centres, step, n_iter, bool(is_still or (has_settled and is_full)))
        n_iter += 1
        context.advance(1)
        if not is_full:
            _refill(points, centres, step)
        if is_still and np.array_equal(step.means, centres):
            return _Run(centres, step, n_iter, True)
        centres, has_settled = step.means, np.sum((step.means - centres) ** 2) <= tolerance


def fit_kmeans(model: KMeans, X: Any, y: Any, weights: Any) -> None:
    data, k = read_dataset(model, X, batches_of(X, None, weights, {})), model.n_clusters
    model._require_enough_rows(data.n_rows)
    model._scaler_, tolerance = None, 0.0
    if model.standardize or model.tol:
        stats = data.chunks.reduce(
            lambda chunk: ColumnStats.of(Context(1), chunk.table.matrix(), chunk.table.weights),
            ColumnStats.merged,
        )
        model._scaler_ = stats.scaler() if model.standardize else None
        tolerance = model.tol * np.mean(stats.variance > 0 if model.standardize else stats.variance)
    snapshot, example = Snapshot(model), data.sample(1).table

    def prepare(chunk: Chunk) -> _Points:
        return _Points(snapshot()._points(chunk.table), chunk.table.weights)

    points, seed = data.for_passes(data.chunks.map(prepare)), seed_from(model.random_state)
    if not isinstance(model.init, str):
        starts = [model._given_centres(example)]
    elif model.init == "random":
        starts = [_pick(points, k, None, [seed, i]).points for i in range(model._restarts())]
    else:
        starts = [_spread_centres(points, k, [seed, i]) for i in range(model._restarts())]
    with running(1, model.verbose) as context:
        runs = [_iterate(points, start, model.max_iter, tolerance, context) for start in starts]
    best = min(runs, key=lambda run: run.step.inertia)
    model._keep_centres(best.centres, example)
    model.inertia_, model.n_iter_ = best.step.inertia, best.n_iter
    model._warn_if_unsound(best.converged, best.step.weights)
