"""Forests: each worker grows some of the trees, on as many rows as it can hold."""

import math
from dataclasses import replace
from typing import Any

import numpy as np
from dask.task_spec import TaskRef

from classica._core import Context
from classica._core.forest import ForestOptions
from classica.data.targets import class_factors
from classica.distributed.batches import batches_of
from classica.distributed.dataset import Chunk, Dataset, Snapshot, concatenate, read_dataset
from classica.distributed.partitions import Held, add_task, call_on_workers, start, unique, workers
from classica.errors import warn
from classica.runtime.seeds import seed_from
from classica.tree.structure import Tree

# Of a worker's memory. The sample's pieces, its ranks and the trees need the rest.
_SAMPLE_SHARE = 1 / 5


def fit_forest(model: Any, X: Any, y: Any, weights: Any) -> None:
    if model.oob_score:
        raise ValueError("oob_score needs all rows in memory. Score the model on held-out rows.")
    model._check_sampling()
    data, changes = read_dataset(model, X, batches_of(X, y, weights, {})), {}
    if data.survey.classes is not None:
        model.classes_, table = data.classes_as_rows()
        if model.class_weight is not None and not model._balances_samples:
            codes = np.arange(table.n_rows)
            factors = class_factors(model.class_weight, model.classes_, codes, table.weights)
            changes["class_weight"] = dict(enumerate(factors))
    model._seed_, model._draws_, model._checksum_ = seed_from(model.random_state), 0, 0
    snapshot, cluster = Snapshot(model, **changes), workers()

    room = _SAMPLE_SHARE * min(worker.memory for worker in cluster.values())
    n_samples = math.ceil(data.survey.nbytes / room)
    if n_samples > 1:
        warn(
            f"No worker can hold all the rows, so each tree sees a random 1/{n_samples} of them, "
            "which can cost accuracy. Use fewer workers with more memory each, or boosting."
        )
    n_jobs = min(math.ceil(len(cluster) / n_samples) * n_samples, model.n_estimators)
    jobs = list(enumerate(np.array_split(np.arange(model.n_estimators), n_jobs)))
    model.trees_ = []
    for first in range(0, n_jobs, len(cluster)):  # in waves, so that a worker holds one sample
        wave = jobs[first : first + len(cluster)]
        graph: dict[Any, Any] = {}
        wanted = sorted({job % n_samples for job, _ in wave})
        keys = [_add_sample(graph, data, i, n_samples, model._seed_) for i in wanted]
        samples = dict(zip(wanted, start(graph, keys), strict=True))
        calls = {
            address: (samples[job % n_samples], snapshot, trees, model.n_jobs or worker.threads)
            for (job, trees), (address, worker) in zip(wave, cluster.items(), strict=False)
        }
        model.trees_ += [tree for trees in call_on_workers(_grow, calls) for tree in trees]
        del samples, calls


def _add_sample(graph: dict[Any, Any], data: Dataset, which: int, count: int, seed: int) -> Any:
    """Each row goes to one of `count` samples, at random, so their order does not matter."""

    def share(chunk: Chunk, position: int) -> Chunk:
        homes = np.random.default_rng([seed, position]).integers(count, size=chunk.table.n_rows)
        return chunk if count == 1 else chunk.take(np.flatnonzero(homes == which))

    pieces = data.chunks.map(share, range(len(data.chunks))).map(Held).add_to(graph)
    return add_task(graph, unique("sample"), _joined, *map(TaskRef, pieces))


def _joined(*pieces: Held) -> Held:
    return Held(concatenate(*(piece.value for piece in pieces)))


def _grow(sample: Held, snapshot: Snapshot, numbers: np.ndarray, threads: int) -> list[Tree]:
    model = snapshot()
    classes = getattr(model, "classes_", None)
    training = model._training_set(sample.value.table, sample.value.y)
    if classes is not None:  # the sample may lack some
        training = replace(training, targets=sample.value.y, width=len(classes))
    draws = model._draws_per_tree(training)
    options = ForestOptions(len(numbers), int(numbers[0]), draws, model._seed_)
    options.balance_samples = model._balances_samples
    return model._grow(Context(threads), training, options)
