"""From the user's X to a Table: learning the schema in fit, and applying it afterwards."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from classica.data.categories import as_codes, code_by, code_new_rows, learn_levels
from classica.data.columns import Codes, Column, Numbers
from classica.data.schema import Schema
from classica.data.sources import Source, open_source
from classica.data.suspects import examples_of_text, refuse_false_categories, refuse_unsplit_lines
from classica.data.table import Table
from classica.data.targets import read_weights
from classica.errors import listing


def learn_table(
    X: Any,
    sample_weight: Any = None,
    categorical: Any = None,
    aside: Sequence[Any] = (),
    missing_is_level: bool = False,
) -> Table:
    """Read training rows. `categorical` adds columns, by name, position or mask."""
    if isinstance(X, Table):
        weights = X.weights if sample_weight is None else read_weights(sample_weight, X.n_rows)
        return Table(X.data, X.n_rows, X.schema, weights, X.aside)
    source = open_source(X)
    n_rows, width = source.shape
    weights = read_weights(sample_weight, n_rows)
    aside = list(dict.fromkeys(aside))
    require_columns(aside, source.labels or [])
    schema = Schema(
        width - len(aside), source.labels, aside=aside, missing_is_level=missing_is_level
    )
    declared = declared_positions(categorical, schema)
    positions = _feature_positions(source, schema)

    data = None if declared else source.block(positions)
    if data is None:
        data = []
        for j, name in enumerate(schema.names):
            column = source.column(positions[j] if positions else j, name)
            if isinstance(column, Codes) or j in declared:
                codes = as_codes(column)
                if not codes.declared and j not in declared:
                    if width == 1:
                        refuse_unsplit_lines(name)
                    refuse_false_categories(codes, name)
                schema.levels[j] = learn_levels(codes, weights, missing_is_level)
                column = Numbers(code_by(codes, schema.levels[j]))
            elif column.time:
                schema.times[j] = column.time
            data.append(column.values)
    return Table(data, n_rows, schema, weights, _read_aside(source, schema))


def read_table(X: Any, schema: Schema, model_name: str = "the model") -> Table:
    """Read new rows: by name if both they and the fit have names, else by position."""
    if isinstance(X, Table):
        return X
    source = open_source(X)
    if source.labels is not None and schema.input_labels is not None:
        require_columns(schema.input_labels, source.labels)
    elif source.shape[1] != (expected := schema.n_columns + len(schema.aside)):
        raise ValueError(
            f"X has {source.shape[1]} features, but {model_name} is expecting {expected} "
            "features as input."
        )
    positions = _feature_positions(source, schema)
    needs_columns = schema.levels or schema.times or (schema.aside and source.labels is None)
    data = None if needs_columns else source.block(positions)
    if data is None:
        data = [
            _conform(source.column(positions[j] if positions else j, name), schema, j, name)
            for j, name in enumerate(schema.names)
        ]
    return Table(data, source.shape[0], schema, None, _read_aside(source, schema))


def read_row(row: Any, schema: Schema, model_name: str = "the model") -> Table:
    """Read one row: a mapping (or pandas Series) by column name, or a sequence by position."""
    if isinstance(row, Mapping) or (hasattr(row, "keys") and schema.input_labels is not None):
        labels = schema.input_labels or schema.labels
        require_columns(labels, row.keys())
        row = [row[label] for label in labels]
    if isinstance(row, str) or not hasattr(row, "__len__") or getattr(row, "ndim", 1) != 1:
        raise ValueError("predict_one takes one row, as a dict or a flat sequence. Use predict.")
    if not schema.levels and all(isinstance(value, float | int | np.floating) for value in row):
        cells = np.array(row, dtype=np.float64)
    else:
        cells = np.fromiter(row, dtype=object)
    return read_table(cells[None], schema, model_name)


def require_columns(wanted: Sequence[Any], given: Any) -> None:
    present = set(given)
    if absent := [label for label in wanted if label not in present]:
        has = f"It has {listing(list(given), 10)}." if present else "Pass a frame that has it."
        raise ValueError(f"X lacks the column {listing(absent)}. {has}")


def _input_positions(source: Source, schema: Schema, wanted: list[Any]) -> list[int]:
    position_of = {label: j for j, label in enumerate(source.labels or schema.input_labels or [])}
    return [position_of[label] for label in wanted]


def _feature_positions(source: Source, schema: Schema) -> list[int] | None:
    """Where each feature is in the source; None if they are all of it, in order."""
    same_order = source.labels is None or source.labels == schema.input_labels
    if schema.input_labels is None or (same_order and not schema.aside):
        return None
    return _input_positions(source, schema, schema.labels)


def declared_positions(categorical: Any, schema: Schema) -> set[int]:
    if categorical is None or isinstance(categorical, str):
        return set()
    columns = list(categorical)
    if columns and all(isinstance(column, bool | np.bool_) for column in columns):
        if len(columns) != schema.n_columns:
            raise ValueError(
                f"categorical_features is a mask of {len(columns)} values, but X has "
                f"{schema.n_columns} features."
            )
        return set(np.flatnonzero(columns).tolist())
    return {schema.position(column) for column in columns}


def _conform(column: Column, schema: Schema, j: int, name: str) -> np.ndarray:
    if j not in schema.levels:
        return _numbers(column, name, schema.times.get(j))
    return code_new_rows(as_codes(column), schema.levels[j], name, schema.missing_is_level)


def _numbers(column: Column, name: str, time: str | None = None) -> np.ndarray:
    if isinstance(column, Codes):
        if all(isinstance(value, int | float | np.number | np.bool_) for value in column.values):
            column = Numbers(np.array([*column.values, np.nan], np.float64)[column.codes])
        else:
            raise ValueError(
                f"Column {name!r} must hold {time or 'number'}s, but it has text, such as "
                f"{examples_of_text(column)}. Convert it first."
            )
    if column.time != time and not np.isnan(column.values).all():
        raise ValueError(
            f"Column {name!r} must hold {time or 'number'}s, as in fit, but it has "
            f"{column.time or 'number'}s. Convert it first."
        )
    return column.values


def _read_aside(source: Source, schema: Schema) -> dict[Any, np.ndarray]:
    if not schema.aside:
        return {}
    positions = _input_positions(source, schema, schema.aside)
    return {
        label: _numbers(source.column(j, label), label).astype(np.float64, copy=False)
        for label, j in zip(schema.aside, positions, strict=True)
    }
