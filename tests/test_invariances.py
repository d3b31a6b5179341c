"""Changes to the input that must not change the result, for every estimator they apply to."""

import os
import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import sparse
from sklearn.base import is_classifier
from sklearn.metrics import adjusted_rand_score
from sklearn.utils.validation import has_fit_parameter

from classica import _core
from tests.estimators import estimator_names, quick
from tests.smoke import output


def named(*parts):
    return {name for name in estimator_names() if any(part in name for part in parts)}


EVERY = set(estimator_names())
NETWORKS = named("RBM", "DBN", "DeepBelief")
# These draw rows, or batches of them, by position. Order and weights hold in distribution only.
DRAW_ROWS = named("RandomForest", "KMeans", "SGD") | NETWORKS
# A fold takes rows by position, and with all of their weight.
CROSS_VALIDATE = named("CV")
# These draw columns, or a starting weight for each, or the order in which columns win ties.
DRAW_COLUMNS = named("Forest", "Tree") | NETWORKS
# A penalty or a distance adds up columns, so it depends on their units unless they are scaled.
ADD_COLUMNS = named("Ridge", "Lasso", "ElasticNet", "RegressionCV")

SETTINGS = {
    "DBSCAN": {"eps": 0.9},
    **{name: {"min_samples_leaf": 15} for name in named("DecisionTree")},
    **{name: {"tol": 1e-12} for name in named("LassoCV", "ElasticNetCV")},
    **{name: {"tol": 1e-12, "alpha": 0.02} for name in ("Lasso", "ElasticNet")},
}


def rows(n=240, seed=0):
    """Multiples of 2^-10, which float32 holds, and which take a shift of 2^30 exactly."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, 4)) / 2 + 2 * rng.integers(0, 2, (n, 1)) * np.array([1, 1, 0, -1])
    X[rng.random(n) < 0.4, 2] = 0
    return np.sign(X) * np.ceil(np.abs(X) * 1024) / 1024, X[:, 0] - np.sin(X[:, 1]) + X[
        :, 2
    ] + rng.normal(size=n) / 2


X, Y = rows()


def result(name, train=X, y=Y, new=None, weights=None, **settings):
    model = quick(name).set_params(**SETTINGS.get(name, {}), **settings)
    weighting = {} if weights is None else {"sample_weight": weights}
    model.fit(train, y > 0.6 if is_classifier(model) else y, **weighting)
    if name in named("DBSCAN"):
        return model.labels_
    found = output(model, train if new is None else new)
    return found[0] if isinstance(found, tuple) else found


def assert_same(name, found, expected, tolerance=1e-6):
    if name in named("DBSCAN", "KMeans"):
        assert len(set(expected)) > 1
        assert adjusted_rand_score(found, expected) == 1
    else:
        assert np.std(expected) > 0
        np.testing.assert_allclose(found, expected, rtol=0, atol=tolerance * np.std(expected))


def for_each(names):
    return pytest.mark.parametrize("name", sorted(names))


@for_each(EVERY)
def test_a_shifted_column(name):
    shifted = X + np.array([2.0**30, 0, 0, -1000])
    assert_same(name, result(name, shifted), result(name))


@for_each(EVERY - ADD_COLUMNS)
def test_a_column_in_another_unit(name):
    settings = {"standardize": True} if "standardize" in quick(name).get_params() else {}
    rescaled = X * np.array([1e9, 1, 1e-9, 3])
    assert_same(name, result(name, rescaled, **settings), result(name, **settings))


@for_each(EVERY - DRAW_ROWS - CROSS_VALIDATE)
def test_rows_in_another_order(name):
    order = np.random.default_rng(1).permutation(len(X))
    assert_same(name, result(name, X[order], Y[order]), result(name)[order])


@for_each(EVERY - DRAW_COLUMNS)
def test_columns_in_another_order(name):
    assert_same(name, result(name, X[:, [2, 0, 3, 1]]), result(name))


@for_each(
    name
    for name in EVERY - DRAW_ROWS - CROSS_VALIDATE
    if has_fit_parameter(quick(name), "sample_weight")
)
def test_a_weight_is_a_repetition(name):
    repeats = np.random.default_rng(2).integers(0, 4, len(X))
    weighted = result(name, weights=repeats).repeat(repeats, axis=0)
    assert_same(name, weighted, result(name, X.repeat(repeats, axis=0), Y.repeat(repeats)))


@for_each(EVERY)
def test_every_container_gives_the_result_of_the_array(name):
    columns = dict(zip("abcd", X.T, strict=True))
    expected = result(name)
    for given in (
        np.asfortranarray(X),
        np.repeat(X, 2, axis=1)[:, ::2],
        X.tolist(),
        pd.DataFrame(columns),
        pd.DataFrame(columns, dtype="Float64"),
        pl.DataFrame(columns),
        pa.table(columns),
        sparse.csr_array(X),
        sparse.coo_matrix(X),
    ):
        assert_same(name, result(name, given), expected)
    if name not in NETWORKS:  # their float32 fit draws other random numbers
        assert_same(name, result(name, X.astype(np.float32)), expected, tolerance=1e-4)


@for_each(EVERY)
def test_the_input_is_never_written_to(name):
    packed = sparse.csr_array(X)
    for given, numbers in [(packed, packed.data), *((a, a) for a in (X.copy(), X.copy("F")))]:
        y, before = Y.copy(), numbers.copy()
        result(name, given, y)
        assert np.array_equal(numbers, before)
        assert np.array_equal(y, Y)


@for_each(name for name in EVERY if "n_jobs" in quick(name).get_params())
def test_any_thread_count_gives_the_same_bits(name):
    train, y = rows(1500 if name in named("SVC", "SVR") else 9000)
    one, three = (result(name, train, y, n_jobs=n_jobs) for n_jobs in (1, 3))
    np.testing.assert_array_equal(three, one)


@pytest.fixture(scope="module")
def at_baseline(tmp_path_factory):
    if _core.simd_level == "baseline":
        pytest.skip("there is no lower instruction set")
    path = tmp_path_factory.mktemp("baseline") / "results.npz"
    environment = os.environ | {"CLASSICA_SIMD": "baseline"}
    subprocess.run(
        [sys.executable, "-m", "tests.test_invariances", path], env=environment, check=True
    )
    return dict(np.load(path))


def test_the_baseline_instruction_set_agrees(at_baseline):
    for name in EVERY:
        assert_same(name, at_baseline[name], result(name), tolerance=1e-4)


if __name__ == "__main__":
    np.savez(sys.argv[1], **{name: result(name) for name in EVERY})
