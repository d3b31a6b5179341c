import numpy as np
import pytest
from scipy import sparse
from sklearn import ensemble as sklearn_ensemble
from sklearn.datasets import load_digits, make_friedman1

import classica as cl

FORESTS = [
    cl.RandomForestClassifier,
    cl.RandomForestRegressor,
    cl.ExtraTreesClassifier,
    cl.ExtraTreesRegressor,
]


def friedman(n, seed=0):
    return make_friedman1(n, n_features=7, noise=1, random_state=seed)


def with_gaps_and_levels(n):
    X, y = friedman(n)
    X[:, 3] = np.floor(X[:, 3] * 12)
    X[np.random.default_rng(0).random(X.shape) < 0.05] = np.nan
    return X, (y // 8).astype(int)


def output(model, X):
    return model.predict_proba(X) if hasattr(model, "classes_") else model.predict(X)


@pytest.mark.parametrize("forest", FORESTS)
def test_as_accurate_as_scikit_learn(forest):
    if "Classifier" in forest.__name__:
        X, y = load_digits(return_X_y=True)
    else:
        X, y = friedman(2400)
    errors = []
    for kind in (forest, getattr(sklearn_ensemble, forest.__name__)):
        model = kind(40, random_state=0).fit(X[::2], y[::2])
        truth = np.eye(10)[y[1::2]] if hasattr(model, "classes_") else y[1::2]
        errors.append(np.sqrt(np.mean((output(model, X[1::2]) - truth) ** 2)))
    assert errors[0] == pytest.approx(errors[1], rel=0.05)


@pytest.mark.parametrize("forest", FORESTS)
def test_a_forest_is_the_mean_of_its_trees_at_any_thread_count(forest):
    X, y = with_gaps_and_levels(3000)
    model = forest(6, categorical_features=[3], min_samples_leaf=2, random_state=0, n_jobs=1).fit(
        X, y
    )
    expected = output(model, X)
    np.testing.assert_allclose(
        np.mean([output(tree, X) for tree in model.estimators_], 0), expected
    )
    np.testing.assert_array_equal(output(model.set_params(n_jobs=3).fit(X, y), X), expected)
    np.testing.assert_array_equal(output(model, X[:3]), expected[:3])
    paths, starts = model.decision_path(X[:20])
    assert paths[np.arange(20)[:, None], model.apply(X[:20]) + starts[:-1]].toarray().all()


@pytest.mark.parametrize("forest", FORESTS)
def test_trees_grown_on_all_rows_fit_them(forest):
    X, y = with_gaps_and_levels(3000)
    model = forest(2, bootstrap=False, categorical_features=[3], random_state=0).fit(X, y)
    np.testing.assert_array_equal(model.predict(X), y)


def test_bins_lose_nothing_on_a_fine_or_heavy_tailed_feature():
    x = np.random.default_rng(0).pareto(1.5, (20000, 1))
    errors = [
        np.abs(
            cl.RandomForestRegressor(5, max_bins=bins, random_state=0)
            .fit(x[::2], x[::2, 0])
            .predict(x[1::2])
            - x[1::2, 0]
        ).mean()
        for bins in (256, None)
    ]
    assert errors[0] == pytest.approx(errors[1], rel=0.01)


def test_sparse_equals_dense():
    X = sparse.random(400, 300, 0.02, "csr", random_state=0)
    y = (X[:, :40].sum(axis=1).A1 > 0.3).astype(int)
    a, b = (
        cl.RandomForestClassifier(30, oob_score=True, random_state=0).fit(same, y)
        for same in (X, X.toarray())
    )
    np.testing.assert_array_equal(a.oob_decision_function_, b.oob_decision_function_)
    np.testing.assert_array_equal(a.predict_proba(X), b.predict_proba(X.toarray()))
    np.testing.assert_array_equal(
        a.oob_permutation_importance(X, y).importances,
        b.oob_permutation_importance(X.toarray(), y).importances,
    )


def test_out_of_bag_predictions_come_from_the_trees_without_the_row():
    X, y = friedman(300)
    model = cl.RandomForestRegressor(40, oob_score=True, random_state=0).fit(X, y)
    by_tree = np.array([tree.predict(X) for tree in model.estimators_])
    left_out = by_tree != y  # a full tree returns the targets of its own rows
    assert left_out.mean() == pytest.approx(np.exp(-1), abs=0.02)
    expected = (by_tree * left_out).sum(0) / left_out.sum(0)
    np.testing.assert_allclose(model.oob_prediction_, expected)
    assert model.oob_score_ == pytest.approx(1 - np.mean((y - expected) ** 2) / y.var())


def test_rows_that_are_never_out_of_bag_are_left_out_of_the_score():
    X, y = np.arange(200.0)[:, None] % 2, np.array(["a", "b"] * 100)
    with pytest.warns(UserWarning, match="in every tree's sample"):
        assert cl.RandomForestClassifier(2, oob_score=True).fit(X, y).oob_score_ == 1


def test_permutation_importance_of_a_linear_effect_is_twice_its_variance():
    X = np.random.default_rng(0).random((4000, 3))
    y = X @ [2, 1, 0]
    model = cl.RandomForestRegressor(10, random_state=0).fit(X, y)
    found = model.oob_permutation_importance(X, y)
    np.testing.assert_allclose(
        found.importances_mean, np.array([4, 1, 0]) * 2 / 12, rtol=0.06, atol=1e-3
    )
    with pytest.raises(ValueError, match="in the same order"):
        model.oob_permutation_importance(X[::-1], y[::-1])


@pytest.mark.parametrize("min_samples_leaf", [1, 20])
def test_intervals_cover_and_follow_the_noise(min_samples_leaf):
    rng = np.random.default_rng(0)
    X = rng.random((6000, 5))
    y = X[:, 0] + np.where(X[:, 1] > 0.5, rng.normal(5, 3, 6000), rng.normal(0, 1, 6000))
    model = cl.RandomForestRegressor(min_samples_leaf=min_samples_leaf, random_state=0)
    low, high = model.fit(X[:3000], y[:3000]).predict_interval(X[3000:], 0.9).T
    noisy = X[3000:, 1] > 0.5
    assert np.mean((low <= y[3000:]) & (y[3000:] <= high)) == pytest.approx(0.9, abs=0.03)
    assert np.median((high - low)[noisy]) == pytest.approx(2 * 1.645 * 3, rel=0.15)
    assert np.median((high - low)[~noisy]) == pytest.approx(2 * 1.645, rel=0.2)


@pytest.mark.parametrize("forest", [cl.RandomForestRegressor, cl.ExtraTreesRegressor])
def test_intervals_cover_when_every_tree_finds_the_same_neighbours(forest):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(4000, 1))
    y = X[:, 0] + rng.normal(size=4000)
    low, high = forest(random_state=0).fit(X[:1000], y[:1000]).predict_interval(X[1000:], 0.9).T
    assert np.mean((low <= y[1000:]) & (y[1000:] <= high)) == pytest.approx(0.9, abs=0.04)


@pytest.mark.parametrize(("max_samples", "draws"), [(None, 200), (0.25, 50), (30, 30)])
def test_max_samples(max_samples, draws):
    model = cl.RandomForestRegressor(3, max_samples=max_samples).fit(*friedman(200))
    assert [tree.weighted_n_node_samples[0] for tree in model.trees_] == [draws] * 3


def test_weight_is_repetition_in_distribution():
    y, repeats = np.arange(12.0), np.arange(12) % 4
    model = cl.RandomForestRegressor(4000, random_state=0)
    means = []
    for arguments in ((y[:, None], y, repeats), (y.repeat(repeats)[:, None], y.repeat(repeats))):
        means.append(model.fit(*arguments).predict(y[:, None]))
    np.testing.assert_allclose(*means, atol=0.12)


def test_survey_weights_keep_the_trees_apart():
    X, y = friedman(300)
    model = cl.RandomForestRegressor(5, random_state=0).fit(X, y, np.full(300, 2000))
    assert all(150 < tree.n_leaves < 230 for tree in model.trees_)


def test_rows_of_zero_weight_never_show():
    x, w = np.arange(100.0)[:, None], (np.arange(100) < 2) * 0.3
    model = cl.RandomForestRegressor(random_state=0).fit(x, np.where(w > 0, 5.0, -1), w)
    np.testing.assert_array_equal(model.predict(x), 5)


def test_warm_start_grows_the_same_forest():
    X, y = friedman(300)
    model = cl.RandomForestRegressor(3, warm_start=True, random_state=0).fit(X, y)
    model.predict(X)
    expected = cl.RandomForestRegressor(7, random_state=0).fit(X, y).predict(X)
    np.testing.assert_array_equal(model.set_params(n_estimators=7).fit(X, y).predict(X), expected)
    with pytest.raises(ValueError, match="same rows"):
        model.set_params(n_estimators=9, oob_score=True).fit(X[:99], y[:99])
    assert len(model.trees_) == 7
