"""Forests: each thread of each worker grows some of the trees, on as many rows as it can hold."""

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
from classica.distributed.partitions import Held, add_task, compute, unique, workers
from classica.runtime.seeds import seed_from
from classica.tree.structure import Tree

# Of a thread's memory. The sample's pieces, its ranks and the trees need the rest.
_SAMPLE_SHARE = 1 / 8


def fit_forest(model: Any, X: Any, y: Any, weights: Any) -> None:
    if model.oob_score:
        raise ValueError("oob_score needs all rows in memory. Score the model on held-out rows.")
    model._check_sampling()
    data, changes = read_dataset(model, X, batches_of(X, y, weights, {})), {}
    if data.survey.classes is not None:
        model.classes_, table = data.classes_as_rows()
        if model.class_weight is not None:
            codes = np.arange(table.n_rows)
            factors = class_factors(model.class_weight, model.classes_, codes, table.weights)
            changes["class_weight"] = dict(enumerate(factors))
    model._seed_, model._draws_, model._checksum_ = seed_from(model.random_state), 0, 0
    snapshot, cluster = Snapshot(model, **changes), workers().values()

    n_threads = sum(worker.threads for worker in cluster)
    room = _SAMPLE_SHARE * min(worker.memory / worker.threads for worker in cluster)
    n_samples = math.ceil(data.survey.nbytes / room)
    n_jobs = min(math.ceil(n_threads / n_samples) * n_samples, model.n_estimators)
    jobs = list(enumerate(np.array_split(np.arange(model.n_estimators), n_jobs)))
    model.trees_ = []
    for first in range(0, n_jobs, n_threads):  # in waves, which bounds the samples in memory
        wave = jobs[first : first + n_threads]
        graph: dict[Any, Any] = {}
        wanted, name = {job % n_samples for job, _ in wave}, unique("trees")
        samples = {i: _add_sample(graph, data, i, n_samples, model._seed_) for i in wanted}
        keys = [
            add_task(graph, name, _grow, TaskRef(samples[job % n_samples]), snapshot, trees)
            for job, trees in wave
        ]
        model.trees_ += [tree for trees in compute(graph, keys) for tree in trees]


def _add_sample(graph: dict[Any, Any], data: Dataset, which: int, count: int, seed: int) -> Any:
    """Each row goes to one of `count` samples, at random, so their order does not matter."""

    def share(chunk: Chunk, position: int) -> Chunk:
        homes = np.random.default_rng([seed, position]).integers(count, size=chunk.table.n_rows)
        return chunk if count == 1 else chunk.take(np.flatnonzero(homes == which))

    pieces = data.chunks.map(share, range(len(data.chunks))).map(Held).add_to(graph)
    return add_task(graph, unique("sample"), _joined, *map(TaskRef, pieces))


def _joined(*pieces: Held) -> Held:
    return Held(concatenate(*(piece.value for piece in pieces)))


def _grow(sample: Held, snapshot: Snapshot, numbers: np.ndarray) -> list[Tree]:
    model = snapshot()
    classes = getattr(model, "classes_", None)
    training = model._training_set(sample.value.table, sample.value.y)
    if classes is not None:  # the sample may lack some
        training = replace(training, targets=sample.value.y, width=len(classes))
    draws = model._draws_per_tree(training)
    return model._grow(
        Context(1), training, ForestOptions(len(numbers), int(numbers[0]), draws, model._seed_)
    )
