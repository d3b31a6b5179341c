"""From Dask collections to partitions in which each row meets its y, weight and other inputs."""

import functools
from dataclasses import dataclass, replace
from typing import Any

import dask
import dask.array as da
import numpy as np
from dask.task_spec import TaskRef

from classica.data.targets import read_weights
from classica.distributed.partitions import Partition, Partitions, add_task, unique

_ALIGN = "Take them from one frame, or give arrays the same chunks along their rows."


@dataclass
class Batch:
    """The rows of one partition that have weight, as the user gave them."""

    X: Any
    y: Any
    weights: np.ndarray | None
    inputs: dict[str, Any]  # such as an offset: values, a number or the name of a column


def is_frame(X: Any) -> bool:
    return hasattr(X, "map_partitions")


def require_table(X: Any) -> Any:
    """X, with each row in one piece."""
    if not (isinstance(X, da.Array) or (dask.is_dask_collection(X) and is_frame(X))):
        raise TypeError(
            f"X must be a Dask array or data frame; it is a {type(X).__name__}. For rows that are "
            "in memory, call the model's own method."
        )
    if getattr(X, "ndim", None) != 2:
        raise ValueError(
            "X must be a 2D table of rows and columns. For one column, use X[:, None]."
        )
    if not is_frame(X) and np.isnan(X.shape[1]):
        raise ValueError("The number of columns of X is unknown. Call X.compute_chunk_sizes().")
    return X if is_frame(X) or X.numblocks[1] == 1 else X.rechunk({1: -1})


def batches_of(X: Any, y: Any, sample_weight: Any, inputs: dict[str, Any]) -> Partitions:
    given = {"y": y, "sample_weight": sample_weight, **inputs}
    constants = {k: v for k, v in given.items() if v is None or np.isscalar(v)}
    others = {k: _cut_like(X, v, k) for k, v in given.items() if k not in constants}
    for name, values in others.items():
        if _n_partitions(values) != _n_partitions(X):
            raise ValueError(
                f"X has {_n_partitions(X)} partitions, but {name} has {_n_partitions(values)}. "
                + _ALIGN
            )
    join, collections = functools.partial(_batch, constants, list(others)), [X, *others.values()]
    graph: dict[Any, Any] = {}
    if all(map(is_frame, collections)):
        # As one expression, the columns of a file are read together, and a shuffle happens once.
        joined = X.map_partitions(
            join, *others.values(), meta=(None, object), enforce_metadata=False
        )
        keys = _add_blocks(graph, joined)
    else:
        name, columns = unique("batch"), [_add_blocks(graph, each) for each in collections]
        rows = zip(*columns, strict=True)
        keys = [add_task(graph, name, join, *map(TaskRef, blocks)) for blocks in rows]
    return Partitions(graph, [Partition(i, key) for i, key in enumerate(keys)]).map(_with_weight)


def _n_partitions(collection: Any) -> int:
    return collection.npartitions if is_frame(collection) else collection.numblocks[0]


def _add_blocks(graph: dict[Any, Any], collection: Any) -> list[Any]:
    if is_frame(collection):
        # Tuning would join the files of a narrow selection, and not those of the other inputs.
        with dask.config.set({"optimization.tune.active": False}):
            blocks = collection.to_delayed()
    else:
        whole_rows = collection.rechunk(dict.fromkeys(range(1, collection.ndim), -1))
        blocks = whole_rows.to_delayed().ravel()
    graph.update(blocks[0].dask)
    return [block.key for block in blocks]


def _cut_like(X: Any, values: Any, name: str) -> Any:
    """The values in the partitions of X, where their own rows' positions are known."""
    if not dask.is_dask_collection(values):
        values = da.from_array(np.asarray(values), chunks=-1, name=False)
    if is_frame(values) or np.isnan(values.shape[0]):
        return values
    lengths = None if is_frame(X) else X.chunks[0]
    if lengths is None or np.isnan(lengths).any():
        lengths = tuple(n or 0 for n in batches_of(X, None, None, {}).map(_n_rows).gather())
    if sum(lengths) != len(values):
        raise ValueError(f"X has {sum(lengths)} rows, but {name} has {len(values)}. {_ALIGN}")
    return values.rechunk({0: lengths})


def _n_rows(batch: Batch) -> int:
    return batch.X.shape[0]


def _batch(constants: dict[str, Any], names: list[str], X: Any, *blocks: Any) -> Batch | None:
    for name, block in zip(names, blocks, strict=True):
        if len(block) != X.shape[0]:
            raise ValueError(
                f"A partition has {X.shape[0]} rows of X, but {len(block)} of {name}. {_ALIGN}"
            )
        if _is_reordered(X, block):
            raise ValueError(
                f"X and {name} have their rows in different orders, by their indexes. "
                "Take them from one frame."
            )
    values = constants | dict(zip(names, blocks, strict=True))
    return Batch(X, values.pop("y"), values.pop("sample_weight"), values) if X.shape[0] else None


def _is_reordered(X: Any, block: Any) -> bool:
    if not (hasattr(X, "index") and hasattr(block, "index")) or X.index.equals(block.index):
        return False
    return bool(X.index.sort_values().equals(block.index.sort_values()))


def _with_weight(batch: Batch) -> Batch | None:
    if batch.weights is None:
        return batch
    if not np.any(np.asarray(batch.weights)):
        return None
    weights = read_weights(batch.weights, _n_rows(batch))
    assert weights is not None
    if weights.all():
        return replace(batch, weights=weights)
    present = weights > 0
    inputs = {name: some_rows(values, present) for name, values in batch.inputs.items()}
    return Batch(batch.X[present], some_rows(batch.y, present), weights[present], inputs)


def some_rows(values: Any, rows: Any) -> Any:
    """None, a number or the name of a column holds for any rows."""
    return values[rows] if np.ndim(values) else values
