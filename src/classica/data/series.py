"""A pandas, polars or pyarrow series as a Column.

Numbers and text, which are most columns, are read in each library's own quickest way. narwhals
reads the other types.
"""

from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from narwhals import dependencies

from classica.data.columns import Codes, Column, Numbers, as_floats, from_array, from_objects

# Up to this many rows, a Python loop costs less than a library's call.
_FEW_ROWS = 32


def is_series(values: Any) -> bool:
    return (
        dependencies.is_pandas_series(values)
        or dependencies.is_polars_series(values)
        or dependencies.is_pyarrow_chunked_array(values)
    )


def from_series(series: Any, name: str) -> Column:
    if dependencies.is_pandas_series(series):
        return _from_pandas(series, name)
    if dependencies.is_polars_series(series):
        return _from_polars(series, name)
    return _from_arrow(series, name)


def _from_pandas(series: Any, name: str) -> Column:
    dtype = series.dtype
    if isinstance(dtype, np.dtype) and (dtype.kind != "O" or len(series) <= _FEW_ROWS):
        return from_array(series.values, name)
    array = series.array
    if dtype.name == "category":
        return _declared(array.codes, array.categories.tolist())
    if dtype.kind not in "OSUb":
        return _from_other_type(series, name)
    if dtype.type is str and len(array) <= _FEW_ROWS:
        return _from_few_texts(array.tolist())
    try:
        codes, values = array.factorize()
    except (TypeError, NotImplementedError):  # nested values, which from_array refuses by name
        return from_array(np.asarray(series), name)
    return from_objects(codes, values.tolist())


def _from_polars(series: Any, name: str) -> Column:
    polars = dependencies.get_polars()
    kind = type(series.dtype).__name__
    if kind.startswith(("Float", "Int", "UInt")) and not kind.endswith("128"):
        return Numbers(as_floats(series.to_numpy()))
    if kind == "Enum":
        return _declared(_polars_codes(series), series.dtype.categories.to_list())
    if kind not in ("String", "Categorical"):
        return _from_other_type(series, name)
    if len(series) <= _FEW_ROWS:
        return _from_few_texts(series.to_list(), declared=kind == "Categorical")
    if kind == "Categorical":
        # Its codes are shared by all of the process's columns, so their order means nothing.
        distinct = series.unique().drop_nulls()
        shared = _polars_codes(distinct)
        own = np.full(shared.max(initial=0) + 2, -1, np.int32)
        own[shared] = np.arange(len(shared))
        return Codes(own.take(_polars_codes(series)), distinct.to_list(), declared=True)
    # A sample finds most levels, which spares one pass of hashing.
    distinct = series.gather_every(1 + len(series) // 4096).drop_nulls().unique()
    codes = _polars_codes(series.cast(polars.Enum(distinct), strict=False))
    others = np.flatnonzero(codes < 0)
    if len(others) > series.null_count():
        rare = series.gather(others).drop_nulls().unique()
        distinct = polars.concat([distinct, rare])
        codes = codes.copy()
        codes[others] = _polars_codes(series.gather(others).cast(polars.Enum(distinct)))
    return Codes(codes, distinct.to_list())


def _polars_codes(series: Any) -> np.ndarray:
    return series.to_physical().cast(dependencies.get_polars().Int32).fill_null(-1).to_numpy()


def _from_arrow(series: Any, name: str) -> Column:
    types, kind = dependencies.get_pyarrow().types, series.type
    if types.is_floating(kind) or types.is_integer(kind):
        return Numbers(as_floats(series.to_numpy()))
    if types.is_dictionary(kind):
        return _declared(*_arrow_codes(series))
    if not (types.is_string(kind) or types.is_large_string(kind) or types.is_string_view(kind)):
        return _from_other_type(series, name)
    if len(series) <= _FEW_ROWS:
        return _from_few_texts(series.to_pylist())
    return Codes(*_arrow_codes(series.dictionary_encode()))


def _arrow_codes(series: Any) -> tuple[np.ndarray, list[Any]]:
    whole = series.combine_chunks()
    indices = whole.indices.cast("int32").fill_null(-1) if whole.null_count else whole.indices
    return indices.to_numpy(), whole.dictionary.to_pylist()


def _from_other_type(series: Any, name: str) -> Column:
    wrapped = nw.from_native(series, series_only=True)
    if wrapped.dtype in (nw.Decimal, nw.Int128, nw.UInt128):
        wrapped = wrapped.cast(nw.Float64)
    return from_array(wrapped.to_numpy(), name)


def _from_few_texts(texts: list[Any], declared: bool = False) -> Codes:
    positions: dict[str, int] = {}
    codes = [positions.setdefault(t, len(positions)) if isinstance(t, str) else -1 for t in texts]
    return Codes(np.array(codes), list(positions), declared)


def _declared(codes: np.ndarray, categories: list[Any]) -> Codes:
    column = Codes(codes, categories, declared=True, ordered=True)
    return column.without_unused() if len(codes) < len(categories) else column
