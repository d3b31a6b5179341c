"""Arrays, lists and sparse matrices; encoding; targets and weights."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import classica as cl
from classica._core import Context
from classica.data.intake import learn_table, read_table
from classica.data.targets import apply_class_weight, read_labels, read_response, read_weights

NUMBERS = np.arange(12).reshape(4, 3)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("view", [np.asarray, np.asfortranarray, lambda X: X[::-2], pd.DataFrame])
def test_floats_are_not_copied(dtype, view):
    X = view(NUMBERS.astype(dtype))
    assert np.shares_memory(learn_table(X).data, np.asarray(X))


@pytest.mark.parametrize("dtype", ["f2", ">f4", ">f8", "g", "i1", "u2", "i4", "u8", object])
def test_other_types_keep_their_values(dtype):
    X = NUMBERS.astype(dtype)
    if X.dtype.kind in "iu" and X.itemsize >= 4:
        X += 2**24  # beyond float32
    matrix = learn_table(X).matrix()
    assert matrix.dtype in (np.float32, np.float64)
    assert matrix.tolist() == X.tolist()


def test_masked_values_are_missing():
    matrix = learn_table(np.ma.masked_equal(NUMBERS, 4)).matrix()
    np.testing.assert_array_equal(matrix, np.where(NUMBERS == 4, np.nan, NUMBERS))


def test_sparse_duplicates_are_summed_in_a_copy():
    X = sparse.csr_array(([1.0, 2.0, 4.0], [1, 0, 1], [0, 3, 3]), shape=(2, 2))
    assert learn_table(X).data.toarray().tolist() == [[2, 5], [0, 0]]
    assert X.indices.tolist() == [1, 0, 1]


def test_sparse_indices_are_checked():
    X = sparse.csr_array(np.eye(3))
    X.indices[1] = 7
    with pytest.raises(ValueError, match="ind"):
        learn_table(X)


@pytest.mark.parametrize(
    ("X", "cause"),
    [
        (np.empty((0, 2)), "empty"),
        (pd.DataFrame(index=[1, 2]), "empty"),
        ([1, 2, 3], "2D"),
        ([[1, 2], [3]], "ragged"),
        ([{"a": 1}], "dicts"),
        (NUMBERS * 1j, "Complex"),
    ],
)
def test_bad_tables(X, cause):
    with pytest.raises((ValueError, TypeError), match=cause):
        learn_table(X)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array, pd.DataFrame])
def test_bad_numbers_are_located(form):
    X = np.ones((1000, 3))
    X[[5, 999], 2] = np.nan
    learn_table(form(X)).require_finite(Context(), allow_nan=True)
    with pytest.raises(ValueError, match="NaN.* 2 of 1000 rows, in column 'x?2'"):
        learn_table(form(X)).require_finite(Context())
    X[998, 1] = -np.inf
    with pytest.raises(ValueError, match="inf.* 1 of 1000 rows, in column 'x?1'"):
        learn_table(form(X)).require_finite(Context(), allow_nan=True)


def test_dummies_and_the_average_effect():
    rows = [[1.5, "b"], [2, "a"], [3, None], [4, "weightless"]]
    schema = learn_table(rows, [2, 1, 1, 0], missing_is_level=True).schema
    assert schema.encoded_names(drop_first=True) == ["x0", "x1[b]", "x1[(missing)]"]
    with pytest.warns(cl.UnseenLevelWarning, match="'x1'.*'weightless'. Their 1 row"):
        matrix = read_table(rows, schema).matrix(drop_first=True)
    assert matrix.tolist() == [[1.5, 1, 0], [2, 0, 0], [3, 0, 1], [4, 0.5, 0.25]]


def test_a_first_missing_level_warns_unless_the_model_takes_missing_values():
    read_table([[None]], learn_table([["a"]]).schema)
    with pytest.warns(cl.UnseenLevelWarning, match="None"):
        read_table([[None]], learn_table([["a"]], missing_is_level=True).schema)


@pytest.mark.parametrize("declared", [["b"], [1], [False, True]])
def test_declared_categories(declared):
    table = learn_table(pd.DataFrame({"a": [1, 2], "b": [30.0, 7.0]}), categorical=declared)
    assert table.schema.encoded_names() == ["a", "b[7]", "b[30]"]


def test_a_column_keeps_its_kind():
    schema = learn_table(pd.DataFrame({"t": pd.to_datetime(["2020-01-01"])})).schema
    with pytest.raises(ValueError, match="'t' must hold datetimes"):
        read_table(pd.DataFrame({"t": [2020]}), schema)


@pytest.mark.parametrize(
    "y", [[5, 2000, 5], [-1, 1, -1], [2.0, 0.0, 2.0], [True, False, True], ["b", "a", "b"]]
)
@pytest.mark.parametrize("form", [list, np.array, pd.Series, lambda y: np.array(y, object)])
def test_labels_keep_their_values(y, form):
    classes, codes = read_labels(form(y), 3)
    assert classes.tolist() == sorted(set(y))
    assert [(type(v), v) for v in classes[codes].tolist()] == [(type(v), v) for v in y]


@pytest.mark.parametrize(
    ("read", "values", "cause"),
    [
        (read_labels, [0.5, 1], "continuous"),
        (read_labels, ["a", np.nan], "1 missing"),
        (read_labels, [1, None], "1 missing"),
        (read_labels, np.array(["a", 1], object), "all text"),
        (read_labels, pd.Series(["a", "b", "c"]), "2 rows"),
        (read_response, [1, np.inf], "infinite"),
        (read_response, ["a", "b"], "use a classifier"),
        (read_weights, [1, -1], "negative"),
        (read_weights, [0, 0], "zero in every row"),
    ],
)
def test_bad_targets_and_weights(read, values, cause):
    with pytest.raises(ValueError, match=cause):
        read(values, 2)


def test_balanced_classes_have_equal_weight():
    classes, codes = read_labels([0, 0, 0, 1], 4)
    weights = apply_class_weight("balanced", classes, codes, np.array([1.0, 2, 3, 2]))
    np.testing.assert_allclose(np.bincount(codes, weights), [4, 4])
