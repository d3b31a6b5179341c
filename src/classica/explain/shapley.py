"""Shapley values: each column's part in each prediction."""

from dataclasses import dataclass, field, replace
from typing import Any, Self

import narwhals.stable.v2 as nw
import numpy as np

from classica._core.explain import tree_shap
from classica.data.table import Table
from classica.explain.additive import additive_values, is_additive
from classica.explain.features import Feature, cells_of
from classica.explain.outputs import Output, output_position, read_rows
from classica.explain.sampled import sampled_values
from classica.linear.inference.summary import _Table
from classica.rules import COMMON_RULES, integer
from classica.runtime.seeds import RandomState, seed_from


@dataclass(repr=False, eq=False)
class ShapValues(_Table):
    """`base_values + values.sum(axis=1)` is the model's output, on `scale`.

    With several outputs, or more than two classes, the arrays have a last axis for `output_names`.
    Of two classes, the second is explained. It prints the columns by importance.
    """

    values: np.ndarray  # rows x columns
    base_values: np.ndarray  # for each row
    feature_names: list[str]
    scale: str
    output_names: list[str] | None
    method: str  # "tree" and "additive" are exact, and "sampled" has `std_error`
    std_error: np.ndarray | None
    table: Table = field(repr=False)  # the rows that were explained

    @property
    def importance(self) -> np.ndarray:
        """Each column's mean absolute value, summed over any outputs."""
        return _by_column(np.abs(self.values))

    def for_output(self, output: Any) -> Self:
        """The values of one class or output, given by its label or its position."""
        k = output_position(self.output_names, output)
        if self.values.ndim == 2:
            return self
        assert self.output_names is not None
        return replace(
            self,
            values=self.values[..., k],
            base_values=self.base_values[:, k],
            output_names=[self.output_names[k]],
            std_error=None if self.std_error is None else self.std_error[..., k],
        )

    def to_frame(self, backend: Any = "pandas") -> Any:
        """The values of one output, as a frame of pandas, "polars" or "pyarrow"."""
        if self.values.ndim > 2:
            raise ValueError("There are several outputs. Choose one with for_output first.")
        columns = dict(zip(self.feature_names, self.values.T, strict=True))
        return nw.from_dict(columns, backend=backend).to_native()

    def to_shap(self) -> Any:
        """The same as an `Explanation` of the shap package, for its plots."""
        import shap

        schema, cells = self.table.schema, cells_of(self.table)
        shown = cells.astype(object) if schema.levels or schema.times else cells
        for j in (*schema.levels, *schema.times):
            shown[:, j] = [*map(Feature.at(schema, j).describe, cells[:, j])]
        return shap.Explanation(
            self.values,
            self.base_values,
            data=cells,
            display_data=shown,
            feature_names=self.feature_names,
            output_names=self.output_names if self.values.ndim > 2 else None,
            error_std=self.std_error,
        )

    @property
    def terms(self) -> list[str]:  # type: ignore[override]
        return [self.feature_names[j] for j in np.argsort(-self.importance, kind="stable")]

    def _columns(self) -> dict[str, tuple[str, np.ndarray]]:
        order = np.argsort(-self.importance, kind="stable")
        columns = {"importance": (f"Mean |value| ({self.scale})", self.importance[order])}
        if self.std_error is not None:
            columns["error"] = ("Mean std. error", _by_column(self.std_error)[order])
        return columns


def _by_column(values: np.ndarray) -> np.ndarray:
    return values.mean(axis=0).reshape(values.shape[1], -1).sum(axis=1)


def shap_values(
    model: Any,
    X: Any,
    *,
    background: Any = None,
    n_samples: int = 100,
    random_state: RandomState = 0,
    **inputs: Any,
) -> ShapValues:
    """Split each row's prediction, less the average one, fairly between the columns.

    Parameters
    ----------
    model : a fitted classifier or regressor
    X : the rows to explain
    background : rows, optional
        What the rows are compared with; usually the training rows. Tree models know those already.
        For the others the default is X, so pass it to explain a few rows.
    n_samples : int
        Sampled values average this many pairs of orderings of the columns, each from one
        background row. Interactions in a formula use at most this many background rows.
    inputs : `offset` or `exposure`, for a model that was fitted with it as an array

    Examples
    --------
    >>> import classica as cl
    >>> X, y = [[0, 0], [0, 1], [1, 0], [1, 1]], [0, 0, 0, 8]
    >>> why = cl.explain.shap_values(cl.DecisionTreeRegressor().fit(X, y), [[1, 1]])
    >>> why.base_values, why.values.round(6)
    (array([2.]), array([[3., 3.]]))
    """
    integer(2).check("n_samples", n_samples)
    COMMON_RULES["random_state"].check("random_state", random_state)
    model, table = read_rows(model, X, "explain.shap_values", inputs)
    output, errors = Output.of(model, link=True), None
    if background is None and output.factor is not None:
        method, (values, base) = "tree", _tree_values(model, output, table)
    elif background is None and table.n_rows == 1:
        raise ValueError(
            f"{type(model).__name__} keeps no training rows to compare one row with. Pass them, "
            "or a sample of them, as background=."
        )
    else:
        others = table if background is None else model._read_table(background)
        level, seed = _without_offsets(output, table), seed_from(random_state)
        if is_additive(model):
            method = "additive"
            values, base = additive_values(model, level, table, others, n_samples, seed)
        else:
            method = "sampled"
            values, base, errors = sampled_values(level, table, others, n_samples, seed)
        if table.aside:
            base = base + (output(table) - level(table))

    n_outputs = values.shape[2]
    own = 0 if n_outputs == 1 else slice(None)
    return ShapValues(
        values[..., own],
        np.broadcast_to(base, (table.n_rows, n_outputs))[:, own].copy(),
        table.schema.names,
        output.scale,
        output.labels(n_outputs),
        method,
        None if errors is None else errors[..., own],
        table,
    )


def _tree_values(model: Any, output: Output, table: Table) -> tuple[np.ndarray, np.ndarray]:
    first = len(model._start) - len(output.kept(model._start))
    values, base = tree_shap(model._context(), model._ensemble, model.trees_, table.data, first)
    values *= output.factor
    return values, base * output.factor + (model._offsets(table) if table.aside else 0)


def _without_offsets(output: Output, table: Table) -> Output:
    """Gives all rows the offset and exposure of the table's first. Those are no columns."""

    def method(rows: Table) -> np.ndarray:
        aside = {label: np.full(rows.n_rows, values[0]) for label, values in table.aside.items()}
        return output.method(replace(rows, aside=aside))

    return replace(output, method=method)
