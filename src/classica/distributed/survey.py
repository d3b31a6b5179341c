"""The first pass: what each partition holds, merged into one schema and one list of classes."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from dask.sizeof import sizeof

from classica.data.categories import as_codes, learn_levels
from classica.data.columns import Codes, Column
from classica.data.schema import Schema
from classica.data.sources import open_source
from classica.data.suspects import refuse_false_categories, refuse_false_classes
from classica.data.targets import read_labels
from classica.distributed.batches import Batch

# A partition with more levels is checked by itself, before it sends an identifier for each row.
_MOST_UNCHECKED_LEVELS = 50_000


@dataclass
class Tally(Codes):
    """A column as one row for each value. The row of code -1 stands for the missing ones."""

    counts: np.ndarray = field(default_factory=lambda: np.zeros(1))
    weights: np.ndarray = field(default_factory=lambda: np.zeros(1))

    @classmethod
    def of(cls, column: Codes, weights: np.ndarray | None) -> "Tally":
        counts, codes = column.totals(), np.arange(-1, len(column.values))
        totals = counts if weights is None else column.totals(weights)
        return cls(codes, column.values, column.declared, column.ordered, counts, totals)

    def totals(self, weights: np.ndarray | None = None) -> np.ndarray:
        return self.counts if weights is None else weights

    def __add__(self, other: "Tally") -> "Tally":
        """A declared order holds if one side has all the levels."""
        first, second = sorted((self, other), key=lambda t: (-len(t.values), not t.ordered))
        values = list(dict.fromkeys(first.values + second.values))
        position = {value: 1 + k for k, value in enumerate(values)}
        sums = np.zeros((2, 1 + len(values)))
        for part in (self, other):
            sums[:, [0, *map(position.__getitem__, part.values)]] += part.counts, part.weights
        ordered = first.ordered and len(values) == len(first.values)
        declared = self.declared or other.declared
        return Tally(np.arange(-1, len(values)), values, declared, ordered, *sums)


@dataclass
class Survey:
    """Surveys of consecutive partitions add up."""

    rows: list[int]  # of each partition that has any, like the next two
    weights: list[float]
    numbers: list[int]
    nbytes: int
    kinds: dict[int, str]  # "text", "number" or a time; nothing for a column that is all missing
    tallies: dict[int, Tally]
    names: list[str]
    classes: np.ndarray | None = None
    class_weights: np.ndarray | None = None
    classes_declared: bool = False

    @classmethod
    def of(cls, batch: Batch, number: int, schema: Schema, declared: set[int]) -> "Survey":
        source, weights = open_source(batch.X), batch.weights
        n_rows = source.shape[0]
        weight = float(n_rows if weights is None else weights.sum())
        survey = cls([n_rows], [weight], [number], 16 * n_rows, {}, {}, schema.names)
        if not declared and (block := source.block()) is not None:
            survey.nbytes += sizeof(block)
            survey.kinds = dict.fromkeys(range(schema.n_columns), "number")
            return survey
        for j, label in enumerate(schema.labels):
            position = source.labels.index(label) if source.labels else j
            survey._add_column(j, source.column(position, str(label)), j in declared, weights)
        survey.nbytes += 8 * n_rows * schema.n_columns
        return survey

    def _add_column(self, j: int, column: Column, declared: bool, weights: Any) -> None:
        if isinstance(column, Codes) or declared:
            codes = as_codes(column)
            codes = replace(codes, declared=codes.declared or declared)
            if not codes.declared and len(codes.values) > _MOST_UNCHECKED_LEVELS:
                refuse_false_categories(codes, self.names[j])
            self.kinds[j], self.tallies[j] = "text", Tally.of(codes, weights)
        elif np.isnan(column.values).all():
            self.tallies[j] = Tally.of(as_codes(column), weights)
        else:
            self.kinds[j] = column.time or "number"

    def with_classes(self, batch: Batch) -> "Survey":
        classes, codes = read_labels(batch.y, self.rows[0])
        weights, declared = np.bincount(codes, batch.weights), batch.y.dtype.name == "category"
        return replace(self, classes=classes, class_weights=weights, classes_declared=declared)

    def __add__(self, other: "Survey") -> "Survey":
        for j, kind in self.kinds.items():
            if other.kinds.get(j, kind) != kind:
                raise ValueError(
                    f"Column {self.names[j]!r} is {kind} in some partitions and {other.kinds[j]} "
                    "in others. Give it one type, with astype."
                )
        both = {j: self.tallies[j] + other.tallies[j] for j in self.tallies.keys() & other.tallies}
        survey = Survey(
            self.rows + other.rows,
            self.weights + other.weights,
            self.numbers + other.numbers,
            self.nbytes + other.nbytes,
            self.kinds | other.kinds,
            self.tallies | other.tallies | both,
            self.names,
        )
        if self.classes is not None and other.classes is not None:
            survey.classes, codes = np.unique(
                np.r_[self.classes, other.classes], return_inverse=True
            )
            survey.class_weights = np.bincount(
                codes, np.r_[self.class_weights, other.class_weights]
            )
            survey.classes_declared = self.classes_declared
        return survey

    def complete(self, schema: Schema) -> None:
        """Give the schema its levels and times. Two spellings may lie in different partitions."""
        if self.classes is not None and not self.classes_declared:
            refuse_false_classes([c for c in self.classes.tolist() if isinstance(c, str)], "y")
        for j, kind in sorted(self.kinds.items()):
            if kind == "text":
                tally = self.tallies[j]
                if not tally.declared:
                    refuse_false_categories(tally, self.names[j])
                schema.levels[j] = learn_levels(tally, tally.weights, schema.missing_is_level)
            elif kind != "number":
                schema.times[j] = kind
