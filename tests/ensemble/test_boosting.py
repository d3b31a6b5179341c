"""The fit against the textbook algorithm, optimality conditions and scikit-learn's metrics."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn import metrics

import classica as cl
from tests.ensemble import naive_boosting as naive

LOSSES = ["squared_error", "absolute_error", "huber", "quantile", "poisson", "gamma", "tweedie"]
Classifier, Regressor = cl.GradientBoostingClassifier, cl.GradientBoostingRegressor


def table(n, seed=0, missing=0.1):
    rng = np.random.default_rng(seed)
    X = np.column_stack([rng.integers(0, k, n) for k in (2, 3, 7, 30)]).astype(float)
    signal = X[:, 0] + np.sin(X[:, 2]) + X[:, 1] * X[:, 3] / 30
    X[rng.random(X.shape) < missing] = np.nan
    return X, np.exp((signal + rng.normal(size=n)) / 2)


@pytest.mark.parametrize("limits", [{"max_leaves": 6}, {"max_depth": 3}])
@pytest.mark.parametrize(
    ("name", "loss"), [("squared_error", "squared"), ("poisson", 1), ("tweedie", 1.5), ("gamma", 2)]
)
def test_regression_equals_the_textbook(name, loss, limits):
    X, y = table(200)
    model = Regressor(
        3,
        loss=name,
        min_samples_leaf=5,
        max_leaf_nodes=limits.get("max_leaves"),
        max_depth=limits.get("max_depth"),
    ).fit(X, y)
    link = (lambda x: x) if loss == "squared" else np.log
    expected = naive.training_scores(X, y, loss, [link(y.mean())], 3, **limits)
    assert np.allclose(link(model.predict(X)), expected[:, 0], rtol=0, atol=1e-7)


@pytest.mark.parametrize("n_classes", [2, 3])
def test_weighted_classification_equals_the_textbook(n_classes):
    X, y = table(200)
    y = np.searchsorted(np.quantile(y, [0.3, 0.8][: n_classes - 1]), y)
    weights = np.random.default_rng(1).uniform(0.5, 2, len(y))
    model = Classifier(3, min_samples_leaf=5, max_leaf_nodes=5).fit(X, y, weights)
    priors = np.log(np.bincount(y, weights) / np.bincount(y, weights).max())
    loss, start = ("binary", np.diff(priors)) if n_classes == 2 else ("multiclass", priors)
    expected = naive.training_scores(X, y, loss, start, 3, weights / weights.mean(), max_leaves=5)
    assert np.allclose(model.decision_function(X), expected.squeeze(), rtol=0, atol=1e-7)


def test_one_word_a_row_keeps_the_fit_of_many_rows():
    """From 4,096 rows a gradient has 14 bits, and small features share a byte."""
    X, y = table(9000)
    y = (y > np.median(y)).astype(int)
    model = Classifier(2, min_samples_leaf=5, max_leaf_nodes=4).fit(X, y)
    expected = naive.training_scores(X, y, "binary", [0.0], 2, max_leaves=4)
    assert np.allclose(model.decision_function(X), expected[:, 0], rtol=0, atol=1e-4)


@pytest.mark.parametrize(("loss", "level"), [("absolute_error", 0.5), ("quantile", 0.9)])
def test_a_leaf_holds_the_weighted_quantile_of_its_rows(loss, level):
    X, y = table(500)
    weights = np.random.default_rng(1).uniform(0.5, 2, len(y))
    model = Regressor(1, loss=loss, learning_rate=1, max_leaf_nodes=5).fit(X, y, weights)
    leaves, predicted = model.apply(X)[:, 0], model.predict(X)
    assert len(set(leaves)) == 5
    for rows in (leaves == leaf for leaf in set(leaves)):
        expected = np.quantile(y[rows], level, weights=weights[rows], method="inverted_cdf")
        assert np.allclose(predicted[rows], expected)


def test_a_quantile_covers_its_share_of_new_rows():
    X, y = table(12000)
    model = Regressor(loss="quantile", alpha=0.8, max_leaf_nodes=6).fit(X[:6000], y[:6000])
    assert np.mean(y[6000:] <= model.predict(X[6000:])) == pytest.approx(0.8, abs=0.025)


@pytest.mark.parametrize("loss", ["huber", "absolute_error"])
def test_robust_losses_ignore_outliers(loss):
    x = np.linspace(0, 6, 2000)[:, None]
    y = np.sin(x[:, 0])
    spoilt = np.where(np.arange(2000) % 50 == 7, 1e9, y)
    assert np.abs(Regressor(loss=loss).fit(x, spoilt).predict(x) - y).mean() < 0.03


@pytest.mark.parametrize(
    ("loss", "metric"),
    [
        ("squared_error", metrics.mean_squared_error),
        ("absolute_error", metrics.mean_absolute_error),
        ("quantile", lambda *a, **k: metrics.mean_pinball_loss(*a, alpha=0.9, **k)),
        ("poisson", metrics.mean_poisson_deviance),
        ("gamma", metrics.mean_gamma_deviance),
        ("tweedie", lambda *a, **k: metrics.mean_tweedie_deviance(*a, power=1.5, **k)),
    ],
)
def test_the_histories_are_the_losses_of_the_stages(loss, metric):
    (X, y), (X_val, y_val) = table(301), table(99, seed=1)
    weights = np.linspace(0.1, 3, 301)
    model = Regressor(5, loss=loss, early_stopping=False)
    model.fit(X, y, weights, X_val=X_val, y_val=y_val)
    on_training = [metric(y, p, sample_weight=weights) for p in model.staged_predict(X)]
    assert np.allclose(model.train_score_, on_training)
    on_validation = [metric(y_val, p) for p in model.staged_predict(X_val)]
    assert np.allclose(model.validation_score_, on_validation)


@pytest.mark.parametrize("n_classes", [2, 5])
def test_the_history_of_a_subsampled_classifier_covers_all_rows(n_classes):
    X, y = table(5003)
    y = np.argsort(np.argsort(y)) * n_classes // len(y)
    model = Classifier(4, subsample=0.5, random_state=0).fit(X, y)
    losses = [metrics.log_loss(y, p) for p in model.staged_predict_proba(X)]
    assert np.allclose(model.train_score_, losses)
    assert model.trees_[0].weighted_n_node_samples[0] == pytest.approx(2500, abs=120)


@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize("n", [300, 6000])
def test_whole_weights_are_repeats(loss, n):
    X, y = table(n)
    repeats = np.random.default_rng(2).integers(0, 4, n)
    weighted = Regressor(8, loss=loss).fit(X, y, repeats)
    repeated = Regressor(8, loss=loss).fit(X.repeat(repeats, axis=0), y.repeat(repeats))
    assert np.allclose(weighted.predict(X), repeated.predict(X), rtol=1e-9)


@pytest.mark.parametrize("loss", LOSSES)
def test_the_unit_of_the_target_and_of_the_weights_is_immaterial(loss):
    X, y = table(400)
    weights = np.linspace(0.1, 3, 400)
    expected = Regressor(8, loss=loss).fit(X, y, weights).predict(X)
    for unit in (1e-100, 1e100):
        found = Regressor(8, loss=loss).fit(X, y * unit, weights / unit**2).predict(X)
        assert np.allclose(found / unit, expected)


def test_an_offset_in_the_target_costs_no_precision():
    X, y = table(400)
    y = np.round(y * 64) / 64
    assert np.allclose(
        Regressor(8).fit(X, y + 2.0**30).predict(X) - 2.0**30,
        Regressor(8).fit(X, y).predict(X),
        atol=1e-5,
    )


def test_one_wild_target_leaves_the_rest_learnable():
    x = np.arange(5000.0)[:, None] // 100
    y = np.sin(x[:, 0])
    y[-100:] = 1e9
    model = Regressor(80, learning_rate=0.5).fit(x, y)
    assert np.abs(model.predict(x) - y).max() < 1e-3


@pytest.mark.parametrize("learning_rate", [0.1, 1])
def test_a_rare_class_does_not_diverge_without_a_penalty(learning_rate):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(20000, 3))
    y = rng.random(20000) < 0.002 * (X[:, 0] > 0)
    model = Classifier(30, learning_rate=learning_rate, l2_regularization=0).fit(X, y)
    assert model.train_score_[-1] < metrics.log_loss(y, np.full(len(y), y.mean())) / 2


def test_extreme_weights_leave_the_light_rows_learnable():
    x = np.arange(8000.0)[:, None] // 1000
    y = x[:, 0] % 2
    weights = np.where(x[:, 0] < 2, 1e6, 0.5)
    model = Classifier(30, l2_regularization=0).fit(x, y, weights)
    assert np.abs(model.predict_proba(x)[:, 1] - y).max() < 0.1


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("max_leaf_nodes", [20, None])
def test_threads_and_row_order_change_nothing(n_classes, max_leaf_nodes):
    X, y = table(20000)
    y = np.searchsorted(np.quantile(y, [0.3, 0.8][: n_classes - 1]), y)
    options = {"max_depth": 7, "max_leaf_nodes": max_leaf_nodes, "max_features": 3}
    models = [
        Classifier(4, random_state=0, n_jobs=n_jobs, **options).fit(X[::order], y[::order])
        for n_jobs, order in [(1, 1), (2, 1), (5, 1), (2, -1)]
    ]
    for model in models[1:]:
        assert np.array_equal(model.decision_function(X), models[0].decision_function(X))


@pytest.mark.parametrize("kind", [Regressor, Classifier])
@pytest.mark.parametrize("n", [600, 6000])
def test_sparse_rows_give_the_dense_model(kind, n):
    rng = np.random.default_rng(0)
    X = rng.integers(-3, 4, (n, 60)) * (rng.random((n, 60)) < np.geomspace(0.5, 0.01, 60)) * 1.0
    y = X[:, ::5].sum(axis=1) + rng.normal(size=n) > 0
    X[rng.random(X.shape) < 0.01] = np.nan
    weights = rng.random(n) > 0.1
    options = {"min_samples_leaf": 3, "n_iter_no_change": 20, "random_state": 0}
    dense = kind(10, **options).fit(X, y, weights)
    packed = kind(10, **options).fit(sparse.csr_array(X), y, weights)
    assert dense.feature_importances_[30:].sum() > 0
    assert np.array_equal(packed.validation_score_, dense.validation_score_)
    assert np.array_equal(packed._sums(sparse.csr_array(X)), dense._sums(X))


def test_a_wide_table_finds_its_few_columns():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1500, 120))
    model = Regressor(10).fit(X, X[:, 7] + X[:, 61] - X[:, 119])
    assert model.feature_importances_[[7, 61, 119]].sum() > 0.98


def test_bins_hold_equal_shares_beside_a_heavy_value():
    x = np.concatenate([np.zeros(5000), np.exp(np.linspace(-9, 9, 3000))])[:, None]
    model = Regressor(1, max_bins=11, min_samples_leaf=1, l2_regularization=0)
    leaves = model.fit(x, np.argsort(np.argsort(x[:, 0]))).apply(x)
    assert sorted(np.unique(leaves, return_counts=True)[1]) == [300] * 10 + [5000]


def test_a_constant_table_or_target_predicts_the_mean():
    assert Regressor(2).fit(np.ones((9, 2)), np.arange(9)).predict([[1, 5]]) == pytest.approx(4)
    assert Regressor(2).fit(pd.DataFrame({"a": ["x"] * 3}), [1, 2, 3]).predict_one(["x"]) == 2
    assert Regressor(2, loss="huber").fit(np.eye(9), np.full(9, 0.1)).predict_one([0] * 9) == 0.1
