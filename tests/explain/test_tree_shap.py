import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import classica as cl
from tests.explain.naive import classes_of, raw_table, shapley, tree_worth


def brute_force(model, X):
    """Trees x rows x columns x the numbers in a leaf."""
    table = model._read_table(X)
    return np.array(
        [shapley(tree_worth(t, table), X.shape[1]).swapaxes(0, 1) for t in model.trees_]
    )


def totals(why):
    return why.base_values + why.values.sum(axis=1)


@pytest.mark.parametrize("n_classes", [0, 2, 3])
@pytest.mark.parametrize("kind", ["DecisionTree", "RandomForest", "ExtraTrees"])
def test_equals_brute_force_with_levels_gaps_and_weights(kind, n_classes):
    X, y = raw_table(120, missing=True)
    model = getattr(cl, kind + ("Classifier" if n_classes else "Regressor"))(random_state=0)
    if kind != "DecisionTree":
        model.set_params(n_estimators=3, max_leaf_nodes=25)
    model.fit(X, classes_of(y, n_classes) if n_classes else y, np.linspace(0.1, 3, len(y)))
    new = raw_table(70, seed=1, missing=True)[0]
    new.loc[::9, "rooms"] = np.nan  # never missing in fit
    why, expected = cl.explain.shap_values(model, new), brute_force(model, new).mean(axis=0)
    outputs = model.predict_proba(new) if n_classes else model.predict(new)[:, None]
    kept = slice(None) if n_classes > 2 else -1
    assert_allclose(why.values, expected[..., kept], atol=1e-13)
    assert_allclose(totals(why), outputs[:, kept], atol=1e-13)
    assert (why.method, why.scale) == ("tree", "probability" if n_classes else "prediction")
    assert why.output_names == {0: None, 2: ["q"], 3: ["p", "q", "r"]}[n_classes]
    assert why.feature_names == list(X)


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("name", ["GradientBoostingClassifier", "AdaBoostClassifier"])
def test_boosting_equals_brute_force(name, n_classes):
    X, y = raw_table(150, missing=True)
    model = getattr(cl, name)(n_estimators=4).fit(X, classes_of(y, n_classes))
    why, by_tree = cl.explain.shap_values(model, X), brute_force(model, X)
    if n_classes == 3 and name == "GradientBoostingClassifier":  # the classes take turns
        by_tree = by_tree.reshape(4, 3, *X.shape).transpose(0, 2, 3, 1)
    assert_allclose(why.values, by_tree.sum(axis=0).squeeze(), atol=1e-13)
    assert_allclose(totals(why), model.decision_function(X), atol=1e-13)
    if name == "GradientBoostingClassifier":
        assert why.scale == "log odds"
        assert_allclose(why.base_values[0], model.decision_function(X).mean(axis=0), atol=1e-7)


@pytest.mark.parametrize("background", [None, slice(10)])
def test_an_exposure_is_part_of_the_base_value(background):
    X, y = raw_table()
    model = cl.GradientBoostingRegressor(5, loss="poisson", exposure="rooms").fit(X, np.abs(y))
    why = cl.explain.shap_values(model, X[:9], background=background and X[background])
    assert (why.scale, why.feature_names) == ("log of the mean", ["size", "town", "built", "lift"])
    assert_allclose(np.exp(totals(why)), model.predict(X[:9]))
    assert np.ptp(why.base_values - np.log(X["rooms"][:9])) < 1e-12


def test_rows_on_thresholds_go_where_predict_sends_them():
    rng = np.random.default_rng(0)
    X = rng.integers(0, 6, (300, 3)) * 2.0
    model = cl.DecisionTreeRegressor().fit(X, rng.normal(size=(300, 2)))
    new = rng.integers(-1, 12, (200, 3)).astype(np.float32)
    why = cl.explain.shap_values(model, new)
    assert_allclose(totals(why), model.predict(new), atol=1e-13)
    assert why.output_names == ["output 0", "output 1"]


def test_many_levels_and_unseen_ones():
    rng = np.random.default_rng(1)
    codes = rng.integers(0, 700, 3000)
    X = pd.DataFrame({"shop": pd.Categorical(codes), "x": rng.random(3000)})
    model = cl.DecisionTreeRegressor(max_depth=4).fit(X, np.sin(codes) + X["x"])
    new = X[:90].assign(shop=[*codes[:89], 9999])
    with pytest.warns(cl.UnseenLevelWarning):
        table = model._read_table(new)
    expected = shapley(tree_worth(model.tree_, table), 2)[..., 0].T
    assert_allclose(cl.explain.shap_values(model, table).values, expected, atol=1e-13)


def test_a_path_of_a_thousand_columns():
    """Each split peels off one row, so the last row's values have a closed form."""
    n = 1000
    X, y = sparse.eye_array(n + 1, n, format="csr"), np.append(np.zeros(n), 1.0)
    model = cl.DecisionTreeRegressor().fit(X, y)
    assert model.get_depth() == n
    rows = X[[n, 0, n // 2]]
    why = cl.explain.shap_values(model, rows)
    assert_allclose(totals(why), [1, 0, 0], atol=1e-12)
    # The row is worth prod(z + (1 - z) t), and a column adds its derivative's integral.
    tree = model.tree_
    splits = np.flatnonzero(~tree.is_leaf)
    z = 1 - 1 / tree.weighted_n_node_samples[splits]
    t = (np.arange(4000)[:, None] + 0.5) / 4000
    factors = z + (1 - z) * t
    expected = (factors.prod(axis=1, keepdims=True) / factors * (1 - z)).mean(axis=0)
    assert_allclose(why.values[0, tree.feature[splits]], expected, rtol=1e-5)


@pytest.mark.parametrize("n_rows", [1, 65, 2100])
def test_same_bits_at_any_thread_count_and_for_any_layout(n_rows):
    rng = np.random.default_rng(2)
    X = rng.normal(size=(2100, 20)) * (rng.random((2100, 20)) < 0.5)
    X[:, 7] = 1
    model = cl.RandomForestRegressor(5, max_leaf_nodes=60, random_state=0).fit(
        X, X[:, 0] * X.sum(axis=1)
    )
    rows = X[:n_rows]
    why = cl.explain.shap_values(model.set_params(n_jobs=1), rows)
    assert_allclose(totals(why), model.predict(rows), atol=1e-12)
    assert not why.values[:, 7].any()
    for same in (np.asfortranarray(rows), sparse.csr_array(rows)):
        assert_array_equal(
            cl.explain.shap_values(model.set_params(n_jobs=3), same).values, why.values
        )


def test_a_single_leaf_has_only_a_base_value():
    why = cl.explain.shap_values(cl.DecisionTreeRegressor().fit([[0], [1]], [3, 3]), [[5]])
    assert (why.base_values.tolist(), why.values.tolist()) == ([3], [[0]])
