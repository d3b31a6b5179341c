"""Boosting: each worker runs the core's fit on its own rows, and they sum their histograms."""

from dataclasses import dataclass, replace
from typing import Any

import dask
import numpy as np
from distributed import Client, wait

from classica.data.table import Table
from classica.distributed.batches import batches_of, require_table
from classica.distributed.dataset import Chunk, Reader, Snapshot, concatenate, read_dataset
from classica.distributed.partitions import Held, Partitions, current_client, workers
from classica.distributed.peers import Peers, run_together
from classica.runtime.seeds import seed_from

# A worker with fewer rows would add more waiting than work, and might have none to validate on.
_FEWEST_ROWS = 1000
# The core takes a worker's partitions as one table, which is a second copy of them.
_MOST_MEMORY_SHARE = 0.4


def fit_boosting(
    model: Any,
    X: Any,
    y: Any,
    weights: Any,
    *,
    X_val: Any = None,
    y_val: Any = None,
    sample_weight_val: Any = None,
) -> None:
    model._check_validation(X_val, y_val, sample_weight_val)
    data = read_dataset(model, X, batches_of(X, y, weights, {}), model._aside())
    cluster, client = workers(), current_client()
    if data.survey.nbytes > _MOST_MEMORY_SHARE * sum(worker.memory for worker in cluster.values()):
        raise MemoryError(
            f"Boosting keeps its rows in memory, and {data.survey.nbytes / 1e9:.3g} GB of them are "
            f"over {_MOST_MEMORY_SHARE:.0%} of the workers'. Add workers, or fit to X.sample(...)."
        )
    model._seed_ = seed_from(model.random_state)
    if data.survey.classes is None:
        model._learn_targets([1.0], Table(None, 1, data.schema))
    else:
        model._learn_targets(*data.classes_as_rows())
    training, validation = _Rows.of(model, data.chunks), None
    if X_val is not None:
        if not dask.is_dask_collection(X_val):
            raise TypeError("X_val must be a Dask array or data frame, like X.")
        batches = batches_of(require_table(X_val), y_val, sample_weight_val, {})
        reader = Reader(data.schema, data.survey.classes, data.survey.classes is None)
        validation = _Rows.of(model, batches.map(reader))

    if client is None:
        held_out = validation.held if validation else None
        snapshot = Snapshot(model, n_jobs=model.n_jobs, verbose=model.verbose)
        fitted = _boost(None, snapshot, training.held, held_out, slice(None))
    else:
        most = (
            len(cluster) if validation is None else len(validation.sizes) * validation.sizes.min()
        )
        shares = _share_out(client, training, list(cluster), most)
        arguments = {
            address: (
                Snapshot(model, n_jobs=model.n_jobs or cluster[address].threads),
                futures,
                *(validation.share(rank, len(shares)) if validation else (None, None)),
            )
            for rank, (address, futures) in enumerate(shares.items())
        }
        fitted = run_together(client, _boost, arguments)[0]
    vars(model).update(fitted)


@dataclass
class _Rows:
    """The chunks in memory, without the rows of classes that have no weight."""

    chunks: Partitions
    sizes: np.ndarray

    @classmethod
    def of(cls, model: Any, chunks: Partitions) -> "_Rows":
        if (factors := getattr(model, "_class_factors_", None)) is not None and not factors.all():
            chunks = chunks.map(lambda chunk: chunk.take(factors[chunk.y] > 0))
        chunks = chunks.kept()
        sizes = np.array([n or 0 for n in chunks.map(lambda chunk: chunk.table.n_rows).gather()])
        if not sizes.any():
            raise ValueError("X_val is empty, or none of its rows has weight.")
        return cls(chunks.select(np.flatnonzero(sizes)), sizes[sizes > 0])

    @property
    def held(self) -> list[Any]:
        return [part.held for part in self.chunks.parts]

    def share(self, rank: int, count: int) -> tuple[list[Any], slice]:
        """Some partitions for one of `count` peers, and which of their rows. Each gets a row."""
        n = len(self.sizes)
        sharers = len(range(rank % n, count, n))
        return self.held[rank % n :: count], slice(rank // n, None, sharers)


def _share_out(
    client: Client, rows: _Rows, addresses: list[str], most: int
) -> dict[str, list[Any]]:
    """Partitions stay on their workers, unless that is far from even."""
    futures, total = rows.held, rows.sizes.sum()
    with client.as_current():
        wait(futures)
    holders = client.who_has(futures)
    homes = [set(holders.get(future.key, ())) for future in futures]
    addresses = sorted(addresses, key=lambda address: -sum(address in home for home in homes))
    loads = dict.fromkeys(addresses[: max(1, min(most, total // _FEWEST_ROWS))], 0)
    owners = {}
    for i in np.argsort(-rows.sizes, kind="stable"):
        has_room = (
            a
            for a in loads
            if a in homes[i] and loads[a] + rows.sizes[i] <= 1.1 * total / len(loads)
        )
        owners[i] = next(has_room, None) or min(loads, key=loads.__getitem__)
        loads[owners[i]] += rows.sizes[i]
    fullest = max(loads, key=loads.__getitem__)
    shares: dict[str, list[Any]] = {}
    for i, future in enumerate(futures):
        shares.setdefault(owners[i] if loads[owners[i]] >= _FEWEST_ROWS else fullest, []).append(
            future
        )
    return shares


def _boost(
    peers: Peers | None,
    snapshot: Snapshot,
    training: list[Held],
    validation: list[Held] | None,
    validation_rows: slice | None,
) -> dict[str, Any] | None:
    """The fitted attributes, from the first peer only: all have the same."""
    model = snapshot()
    peers = peers if peers and peers.count > 1 else None

    def examples(chunk: Chunk) -> Any:
        if not hasattr(model, "classes_"):
            chunk = replace(chunk, y=model._read_targets(chunk.y, chunk.table)[0])
        factors = model._class_factors_[chunk.y] if getattr(model, "class_weight", None) else None
        gather = peers.gather if peers else np.atleast_1d
        return model._examples(chunk.table, chunk.y, factors, chunk.table.weights, gather)

    own, held_out = examples(concatenate(*(piece.value for piece in training))), None
    if validation:
        held_out = examples(
            concatenate(*(piece.value.take(validation_rows) for piece in validation))
        )
    model._boost(own, held_out, peers)
    if peers and peers.rank:
        return None
    return {name: value for name, value in vars(model).items() if name.endswith("_")}
