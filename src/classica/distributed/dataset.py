"""Training rows that have been through the intake, and stay in their partitions."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import is_classifier, is_regressor

from classica._core import Context
from classica.data.columns import plain_value
from classica.data.intake import declared_positions, read_table, require_columns
from classica.data.schema import Schema
from classica.data.table import Table
from classica.data.targets import read_labels, read_response
from classica.distributed.batches import Batch, is_frame, some_rows
from classica.distributed.partitions import Partitions, workers
from classica.distributed.survey import Survey
from classica.errors import listing
from classica.model import Model

# Rows are read once and kept if they take at most this share of the workers' memory.
_KEPT_SHARE = 0.2


class Snapshot:
    """A model in the middle of its fit, which its own pickling would refuse as inconsistent."""

    def __init__(self, model: Model, **changes: Any) -> None:
        self.kind = type(model)
        self.attributes = vars(model) | {"n_jobs": 1, "verbose": False} | changes

    def __call__(self) -> Any:
        model: Any = object.__new__(self.kind)
        vars(model).update(self.attributes)
        model._derived = {}
        return model


@dataclass
class Chunk:
    table: Table
    y: Any  # numbers, or positions among all the classes, or None
    inputs: dict[str, Any]

    def take(self, rows: Any) -> "Chunk":
        inputs = {name: some_rows(values, rows) for name, values in self.inputs.items()}
        return Chunk(self.table.take(rows), some_rows(self.y, rows), inputs)


def concatenate(*chunks: Chunk) -> Chunk:
    if len(chunks) == 1:
        return chunks[0]

    def joined(values: list[Any]) -> Any:
        return np.concatenate(values) if np.ndim(values[0]) else values[0]

    tables = [chunk.table for chunk in chunks]
    first = tables[0]
    if any(isinstance(table.data, list) for table in tables):
        data = [joined([t.column(j) for t in tables]) for j in range(first.schema.n_columns)]
    elif first.is_sparse:
        data = sparse.vstack([table.data for table in tables], format="csr")
    else:
        data = joined([table.data for table in tables])
    aside = {label: joined([table.aside[label] for table in tables]) for label in first.aside}
    weights, n_rows = joined([t.weights for t in tables]), sum(t.n_rows for t in tables)
    inputs = {name: joined([c.inputs[name] for c in chunks]) for name in chunks[0].inputs}
    table = Table(data, n_rows, first.schema, weights, aside)
    return Chunk(table, joined([chunk.y for chunk in chunks]), inputs)


@dataclass
class Dataset:
    """Each of the chunks has rows, and each row has weight."""

    chunks: Partitions
    survey: Survey
    schema: Schema
    fits_in_memory: bool

    @property
    def n_rows(self) -> int:
        return sum(self.survey.rows)

    def for_passes(self, values: Partitions) -> Partitions:
        """What does not fit in memory is read anew in each pass."""
        return values.kept() if self.fits_in_memory else values

    def sample(self, count: int, by_weight: bool = True) -> Chunk:
        """Rows spread evenly over the weight; or else over the rows, and then none twice."""
        sizes = np.array(self.survey.weights if by_weight else self.survey.rows)
        count = count if by_weight else min(count, self.n_rows)
        ends = np.cumsum(sizes)
        spots = (np.arange(count) + 0.5) / count * ends[-1]
        homes = np.searchsorted(ends, spots, "right")
        visited = np.unique(homes)
        each = [spots[homes == i] - (ends[i] - sizes[i]) for i in visited]
        take = functools.partial(_rows_at, by_weight=by_weight)
        return concatenate(*self.chunks.select(visited).map(take, each).gather())

    def classes_as_rows(self) -> tuple[Any, Table]:
        """A y and a table in which each class is one row with all of its weight."""
        classes, weights = self.survey.classes, self.survey.class_weights
        assert classes is not None
        return classes, Table(None, len(classes), self.schema, weights)


def _rows_at(chunk: Chunk, spots: np.ndarray, by_weight: bool) -> Chunk:
    weights = chunk.table.weights if by_weight else None
    rows = spots.astype(np.intp) if weights is None else np.searchsorted(weights.cumsum(), spots)
    some = chunk.take(np.minimum(rows, chunk.table.n_rows - 1))
    return replace(some, table=replace(some.table, weights=None))


def labels_of(X: Any) -> list[Any] | None:
    return [plain_value(label) for label in X.columns] if is_frame(X) else None


def read_dataset(
    model: Model, X: Any, batches: Partitions, aside: Sequence[str] = (), categorical: Any = None
) -> Dataset:
    """Set `schema_`. X gives only the columns; `categorical` replaces the model's own list."""
    labels, aside = labels_of(X), list(dict.fromkeys(aside))
    require_columns(aside, labels or [])
    width = X.shape[1] if labels is None else len(labels)
    schema = Schema(
        width - len(aside), labels, aside=aside, missing_is_level=not model._takes_missing
    )
    if categorical is None:
        categorical = getattr(model, "categorical_features", None)
    declared, has_classes = declared_positions(categorical, schema), is_classifier(model)

    def look(batch: Batch, position: int) -> Survey:
        survey = Survey.of(batch, position, schema, declared)
        return survey.with_classes(batch) if has_classes else survey

    survey = batches.map(look, range(len(batches))).reduce(lambda survey: survey)
    if survey is None:
        raise ValueError("X is empty, or sample_weight is zero in every row.")
    survey.complete(schema)
    model.schema_ = schema  # type: ignore[misc]
    reader = Reader(schema, survey.classes, is_regressor(model))
    room = _KEPT_SHARE * sum(worker.memory for worker in workers().values())
    data = Dataset(
        batches.select(survey.numbers).map(reader), survey, schema, survey.nbytes <= room
    )
    return replace(data, chunks=data.for_passes(data.chunks))


@dataclass
class Reader:
    schema: Schema
    classes: np.ndarray | None
    has_response: bool

    def __call__(self, batch: Batch) -> Chunk:
        table, y = replace(read_table(batch.X, self.schema), weights=batch.weights), None
        table.require_finite(Context(1), allow_nan=not self.schema.missing_is_level)
        if self.classes is not None:
            own, codes = read_labels(batch.y, table.n_rows)
            if len(unknown := np.setdiff1d(own, self.classes)):
                raise ValueError(
                    f"The training rows had no class {listing(unknown.tolist())}. Drop those rows."
                )
            y = np.searchsorted(self.classes, own).astype(np.int32)[codes]
        elif self.has_response:
            y = read_response(batch.y, table.n_rows, multi_output=True)
        inputs = {k: np.asarray(v) if np.ndim(v) else v for k, v in batch.inputs.items()}
        return Chunk(table, y, inputs)
