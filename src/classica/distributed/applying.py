"""Predictions and transforms, as lazy collections with the partitions of X."""

import copy
from typing import Any

import dask
import numpy as np
from sklearn.base import is_classifier

from classica.data.intake import require_columns
from classica.data.table import Table
from classica.distributed.batches import is_frame, require_table
from classica.distributed.dataset import labels_of
from classica.distributed.partitions import unique
from classica.linear.base import _LinearModel
from classica.model import Model


def predict(model: Model, X: Any) -> Any:
    """Any fitted model's predictions: a Dask array for an array, and a series for a frame."""
    return _apply(model, "predict", X)


def predict_proba(model: Model, X: Any) -> Any:
    """Each class's probability: a Dask array for an array, and a frame for a frame."""
    return _apply(model, "predict_proba", X)


def transform(model: Model, X: Any) -> Any:
    """Any fitted model's transform: a Dask array for an array, and a frame for a frame."""
    return _apply(model, "transform", X)


def _apply(model: Any, method: str, X: Any) -> Any:
    if not isinstance(model, Model) or not hasattr(model, method):
        raise TypeError(f"{type(model).__name__} is not one of classica's models with {method}.")
    model._require_fitted()
    X, empty = require_table(X), _no_rows(model, method, X)
    serial: Any = copy.copy(model)
    vars(serial)["n_jobs"] = 1  # Dask already runs a task on each core
    shared = dask.delayed(serial, name=unique("model"), traverse=False)
    if not is_frame(X):
        chunks, dropped = (X.chunks[0], *((n,) for n in empty.shape[1:])), [1] * (empty.ndim == 1)
        return X.map_blocks(
            _of_block, shared, method, _Like(empty), chunks=chunks, drop_axis=dropped, meta=empty
        )
    if labels := model.schema_.input_labels:
        require_columns(labels, labels_of(X))
        X = X[
            [
                own
                for own, label in zip(X.columns, labels_of(X) or [], strict=True)
                if label in labels
            ]
        ]
    names = None
    if method != "predict":
        names = list(model.classes_ if method == "predict_proba" else model.get_feature_names_out())
    like = _Like(empty, names)
    meta = like.labelled(empty, X._meta.index)
    return X.map_partitions(_of_partition, shared, method, like, meta=meta, enforce_metadata=False)


class _Like:
    """The type, width and column names of a result."""

    def __init__(self, empty: np.ndarray, names: list[Any] | None = None) -> None:
        self.empty, self.names = empty, names

    def labelled(self, values: np.ndarray, index: Any) -> Any:
        import pandas as pd

        if values.ndim == 1:
            return pd.Series(values, index, values.dtype, "prediction")
        return pd.DataFrame(values, index, self.names)


def _of_block(X: Any, model: Any, method: str, like: _Like) -> np.ndarray:
    return np.asarray(getattr(model, method)(X), like.empty.dtype) if X.shape[0] else like.empty


def _of_partition(X: Any, model: Any, method: str, like: _Like) -> Any:
    return like.labelled(_of_block(X, model, method, like), X.index)


def _no_rows(model: Any, method: str, X: Any) -> np.ndarray:
    """The result for no rows, found without reading any."""
    if isinstance(model, _LinearModel):  # a formula might refuse a made-up row
        classes = getattr(model, "classes_", np.empty(0))
        if not is_classifier(model):
            return np.empty((0, *model.coef_.shape[:-1]))
        return classes[:0] if method == "predict" else np.empty((0, len(classes)))
    schema = model.schema_
    row = np.ones((1, schema.n_columns), np.float32 if getattr(X, "dtype", None) == "f4" else float)
    row[:, list(schema.levels)] = 0
    aside = dict.fromkeys(schema.aside, np.ones(1))
    return np.asarray(getattr(model, method)(Table(row, 1, schema, None, aside)))[:0]
