"""Each library's columns, short and long, against the values that they were made from."""

import datetime
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from classica.data.intake import learn_table, read_row, read_table
from classica.data.targets import read_labels

TEXT = ["red", None, "blue", "red", "green"]
TEXT_FRAMES = {
    "pandas object": lambda v: pd.DataFrame({"c": pd.Series(v, dtype=object)}),
    "pandas default": lambda v: pd.DataFrame({"c": v}),
    "pandas string": lambda v: pd.DataFrame({"c": pd.array(v, "string[python]")}),
    "pandas arrow": lambda v: pd.DataFrame({"c": pd.array(v, pd.ArrowDtype(pa.string()))}),
    "pandas category": lambda v: pd.DataFrame({"c": pd.Categorical(v)}),
    "polars": lambda v: pl.DataFrame({"c": v}, {"c": pl.String}),
    "polars categorical": lambda v: pl.DataFrame({"c": v}, {"c": pl.Categorical}),
    "polars enum": lambda v: pl.DataFrame({"c": v}, {"c": pl.Enum(sorted({*v} - {None}))}),
    "arrow": lambda v: pa.table({"c": pa.chunked_array([v[:2], v[2:]], pa.string())}),
    "arrow dictionary": lambda v: pa.table(
        {"c": pa.chunked_array([pa.array(p, "string").dictionary_encode() for p in (v[:2], v[2:])])}
    ),
}
LIBRARIES = {
    "pandas": lambda table: table.to_pandas(),
    "pandas arrow": lambda table: table.to_pandas(types_mapper=pd.ArrowDtype),
    "pandas nullable": lambda table: table.to_pandas().convert_dtypes(),
    "polars": pl.from_arrow,
    "arrow": lambda table: table,
}
text_frames = pytest.mark.parametrize("make", TEXT_FRAMES.values(), ids=list(TEXT_FRAMES))
libraries = pytest.mark.parametrize("convert", LIBRARIES.values(), ids=list(LIBRARIES))
short_and_long = pytest.mark.parametrize("repeats", [1, 40])


def decoded(table, j=0):
    levels = table.schema.levels[j].values
    return [None if np.isnan(code) else levels[int(code)] for code in table.column(j)]


@text_frames
@short_and_long
def test_text_keeps_its_values(make, repeats):
    values = TEXT * repeats
    table = learn_table(make(values))
    assert decoded(table) == values
    for rows in (values[::-1], values[2:3], [None] * len(values)):
        assert decoded(read_table(make(rows), table.schema)) == rows


@text_frames
def test_rare_levels_of_a_long_column(make):
    values = TEXT * 2000
    values[4001], values[7] = "rare", "rarer"
    assert decoded(learn_table(make(values))) == values


@text_frames
@short_and_long
def test_text_classes(make, repeats):
    values = ["b", "c", "a", "b"] * repeats
    classes, codes = read_labels(make([*values, "unused"])["c"][:-1], len(values))
    assert classes.tolist() == ["a", "b", "c"]
    assert classes[codes].tolist() == values
    with pytest.raises(ValueError, match="has 1 missing"):
        read_labels(make([*values, None])["c"], len(values) + 1)


@libraries
@short_and_long
@pytest.mark.parametrize(
    ("value", "dtype", "number", "time"),
    [
        (2**53, pa.int64(), 2**53, None),
        (200, pa.uint8(), 200, None),
        (0.1, pa.float64(), 0.1, None),
        (0.5, pa.float32(), 0.5, None),
        (Decimal("1.25"), pa.decimal128(5, 2), 1.25, None),
        (datetime.date(1970, 1, 3), pa.date32(), 172800, "datetime"),
        (1500, pa.timestamp("ms"), 1.5, "datetime"),
        (1500, pa.timestamp("ms", "Asia/Tokyo"), 1.5, "datetime"),
        (1500, pa.duration("ms"), 1.5, "duration"),
        (datetime.time(1, 0, 5), pa.time64("us"), 3605, "duration"),
    ],
)
def test_numbers_and_times(convert, repeats, value, dtype, number, time):
    table = learn_table(convert(pa.table({"c": pa.array([value, None] * repeats, dtype)})))
    np.testing.assert_array_equal(table.column(0), [number, np.nan] * repeats)
    assert (table.schema.times.get(0), table.schema.levels) == (time, {})


@libraries
@short_and_long
@pytest.mark.parametrize("values", [[True, False], [True, None, False]])
def test_booleans_are_categorical(convert, repeats, values):
    table = learn_table(convert(pa.table({"c": values * repeats})))
    assert table.schema.levels[0].values == [False, True]
    assert decoded(table) == values * repeats


@libraries
@short_and_long
def test_nested_values_are_refused_by_name(convert, repeats):
    with pytest.raises(TypeError, match="'c' holds a nested value"):
        learn_table(convert(pa.table({"c": [[1, 2], [3]] * repeats})))


@libraries
def test_columns_match_by_name(convert):
    schema = learn_table(pd.DataFrame({"a": [1.0], "b": [2]})).schema
    table = read_table(convert(pa.table({"extra": ["x"], "b": [20], "a": [10.5]})), schema)
    assert table.matrix().tolist() == [[10.5, 20]]
    with pytest.raises(ValueError, match="lacks the column 'b'"):
        read_table(convert(pa.table({"a": [1.0], "B": [2]})), schema)


@pytest.mark.parametrize(
    "column",
    [
        pd.Categorical(["a", "z"], ["z", "unused", "a"]),
        pl.Series(["a", "z"], dtype=pl.Enum([*"za"])),
    ],
)
def test_declared_order_gives_the_reference_level(column):
    frame = (pl if isinstance(column, pl.Series) else pd).DataFrame({"c": column})
    assert learn_table(frame).schema.encoded_names(drop_first=True) == ["c[a]"]


def test_one_row_as_a_dict_a_list_or_a_series():
    frame = pd.DataFrame({"n": [1.5, 2], "c": ["x", "y"], "t": pd.to_datetime([0, 60], unit="s")})
    schema, row = learn_table(frame).schema, frame.iloc[1]
    for form in (row, row[::-1], row.to_dict(), row.tolist()):
        assert read_row(form, schema).matrix().tolist() == [[2, 0, 1, 60]]


def test_repeated_names_and_lazy_frames_are_refused():
    with pytest.raises(ValueError, match="several columns named 'a'"):
        learn_table(pd.DataFrame([[1, 2]], columns=["a", "a"]))
    with pytest.raises(TypeError, match="Collect"):
        learn_table(pl.LazyFrame({"a": [1]}))
