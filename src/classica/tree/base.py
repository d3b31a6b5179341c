"""What trees, forests and boosting share once they are fitted."""

from typing import Any

import numpy as np

from classica._core.trees import Ensemble, RowReader
from classica.data.intake import read_row
from classica.data.schema import Schema
from classica.model import Predictor, Row, derived
from classica.tree.structure import Tree


def level_counts(schema: Schema) -> np.ndarray:
    """For each feature its number of levels, or 0 if it is numeric."""
    counts = np.zeros(schema.n_columns, np.int32)
    for j, levels in schema.levels.items():
        counts[j] = len(levels)
    return counts


def _row_reader(schema: Schema) -> RowReader:
    codings: list[Any] = [None] * schema.n_columns
    for j, levels in schema.levels.items():
        codings[j] = levels.code_of
    for j in schema.times:
        codings[j] = False
    return RowReader(schema.labels, codings)


def normalised(importances: np.ndarray) -> np.ndarray:
    total = importances.sum()
    return importances / total if total > 0 else importances


class _TreeModel(Predictor):
    """A model whose output is a function of `_start` plus the sum of its trees."""

    _takes_missing = True

    trees_: list[Tree]

    @property
    def _start(self) -> np.ndarray:
        return np.zeros(self.trees_[0].width)

    def _compile(self, trees: list[Tree], start: np.ndarray) -> Ensemble:
        width = trees[0].width if trees else 1
        n_levels = level_counts(self.schema_)
        return Ensemble(self._context(), trees, n_levels, width, start, self._reader)

    @derived
    def _reader(self) -> RowReader:
        return _row_reader(self.schema_)

    @derived
    def _ensemble(self) -> Ensemble:
        return self._compile(self.trees_, self._start)

    def _sums(self, X: Any) -> np.ndarray:
        """Rows by outputs."""
        is_one_row = type(X) is np.ndarray and X.shape[:-1] == (1,)
        if is_one_row and (sums := self._ensemble.sum_row(X[0])):
            return np.array([sums])
        table = self._read_table(X)
        return self._ensemble.sums(self._context(), table.data)

    def _row_sums(self, row: Row) -> list[float]:
        return self._ensemble.sum_row(row) or self._row_sums_by_intake(row)

    def _row_sums_by_intake(self, row: Row) -> list[float]:
        return self._sums(read_row(row, self.schema_, type(self).__name__))[0].tolist()

    def _leaves(self, X: Any) -> np.ndarray:
        """Rows by trees."""
        table = self._read_table(X)
        return self._ensemble.leaves(self._context(), table.data)

    def _check_fitted_state(self) -> None:
        if not all(
            isinstance(tree, Tree) and tree.width == self.trees_[0].width for tree in self.trees_
        ):
            raise ValueError("the trees differ in kind")
        _ = self._ensemble  # compiling checks every index
