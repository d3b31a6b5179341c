"""Forests and boosting, on partitions that are sorted by the target."""

import dask.array as da
import numpy as np
import pytest
from sklearn.base import clone
from sklearn.datasets import make_friedman1

import classica as cl
from tests.distributed.partitioned import FEATURES, both_fits, cut


@pytest.fixture(scope="module")
def friedman():
    X, y = make_friedman1(12_000, 6, noise=3, random_state=0)
    order = np.argsort(y[:8000])
    return X[order], y[order], X[8000:], y[8000:]


def loss_ratio(model, friedman):
    X, y, X_test, y_test = friedman
    shared = cl.distributed.fit(clone(model), da.from_array(X, (1000, 6)), y)
    ours, theirs = (np.mean((m.predict(X_test) - y_test) ** 2) for m in (shared, model.fit(X, y)))
    return ours / theirs


@pytest.mark.parametrize(
    ("model", "target"),
    [
        (cl.RandomForestClassifier(5, class_weight="balanced", random_state=0), "busy"),
        (cl.RandomForestClassifier(5, class_weight="balanced_subsample", random_state=0), "tier"),
        (cl.ExtraTreesRegressor(5, random_state=0), "sales"),
    ],
    ids=str,
)
def test_forest_whose_rows_fit_a_worker_is_that_of_one_machine(anywhere, shops, model, target):
    shared, whole = both_fits(model, shops, target)
    for ours, theirs in zip(shared.trees_, whole.trees_, strict=True):
        assert np.array_equal(ours.nodes, theirs.nodes)


def test_forest_on_samples(client, friedman, monkeypatch):
    monkeypatch.setattr("classica.distributed.forest._SAMPLE_SHARE", 1.5e-4)  # half of the rows
    model = cl.RandomForestRegressor(60, max_features=3, min_samples_leaf=3, random_state=0)
    with pytest.warns(UserWarning, match="random 1/2 of them"):
        assert 0.9 < loss_ratio(model, friedman) < 1.02


def test_forest_whose_samples_lack_a_class(client, monkeypatch):
    monkeypatch.setattr("classica.distributed.forest._SAMPLE_SHARE", 1e-6)
    X, y = da.arange(300.0, chunks=100)[:, None], np.array(["a"] + ["b"] * 149 + ["c"] * 150)
    with pytest.warns(UserWarning, match="random 1/4 of them"):
        model = cl.distributed.fit(cl.ExtraTreesClassifier(8, random_state=0), X, y)
    assert model.predict([[100], [250]]).tolist() == ["b", "c"]
    assert 0 < model.predict_proba([[0]])[0, 0] < 1


@pytest.mark.parametrize(
    ("model", "target", "weight"),
    [
        (cl.GradientBoostingRegressor(4, min_samples_leaf=0.02), "sales", None),
        (cl.GradientBoostingRegressor(4, loss="poisson", exposure="age"), "visits", "weight"),
        (cl.GradientBoostingClassifier(3, class_weight="balanced"), "tier", "weight"),
        (cl.GradientBoostingClassifier(3, class_weight={0: 0, 1: 1, 2: 2}), "tier", None),
        (cl.GradientBoostingClassifier(4), "busy", "mixed"),
    ],
    ids=str,
)
def test_boosting_on_few_values_has_the_losses_of_one_machine(
    anywhere, shops, model, target, weight
):
    frame = shops.assign(size=shops["size"].round(1), age=shops["age"].round() + 1)
    frame = frame.iloc[np.repeat(np.arange(len(frame)), 2)].reset_index(drop=True)
    frame["mixed"] = np.where(frame.index < 0.6 * len(frame), 1, 2.5)  # whole on one worker only
    shared, whole = both_fits(model, frame, target, weight, FEATURES[:4])
    np.testing.assert_allclose(shared.train_score_, whole.train_score_, rtol=1e-6)
    assert vars(shared).keys() == vars(whole).keys()


def test_boosting_subsamples_the_rows_of_every_worker(client, friedman):
    X, y, *_ = friedman
    model = cl.GradientBoostingRegressor(10, subsample=0.5, random_state=0)
    cl.distributed.fit(model, da.from_array(X, (1000, 6)), y)
    sizes = [tree.weighted_n_node_samples[0] for tree in model.trees_]
    assert np.mean(sizes) == pytest.approx(len(y) / 2, rel=0.03)
    assert model.train_score_[-1] == pytest.approx(np.mean((model.predict(X) - y) ** 2))


@pytest.mark.parametrize("settings", [{}, {"loss": "huber"}, {"n_iter_no_change": 3}], ids=str)
def test_boosting_comes_close_to_one_machine(client, friedman, settings):
    model = cl.GradientBoostingRegressor(
        30, max_depth=3, learning_rate=0.2, random_state=0, **settings
    )
    assert 0.95 < loss_ratio(model, friedman) < 1.02


@pytest.mark.parametrize("shares", [(0, 1), (0, 0.2, 0.2, 0.7, 1)])
def test_boosting_validates_on_each_row_once(anywhere, shops, shares):
    rows, held_out = cut(shops), shops[::7]
    validation = cut(held_out, shares)
    model = cl.distributed.fit(
        cl.GradientBoostingRegressor(5),
        rows[FEATURES],
        rows["sales"],
        X_val=validation[FEATURES],
        y_val=validation["sales"],
    )
    error = np.mean((model.predict(held_out) - held_out["sales"]) ** 2)
    expected = cl.GradientBoostingRegressor(1).fit([[0], [0]], [-1, 1]).train_score_[0] * error
    assert model.validation_score_[-1] == pytest.approx(expected, rel=1e-5)


def test_an_error_on_one_worker_stops_the_others(client, shops):
    rows = cut(shops.assign(age=shops["age"].where(shops.index > 0, -1)))
    with pytest.raises(ValueError, match="never negative"):
        cl.distributed.fit(
            cl.GradientBoostingRegressor(loss="poisson"), rows[["size"]], rows["age"]
        )
