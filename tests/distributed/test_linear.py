"""Each linear model gives what one machine gives."""

import dask.array as da
import numpy as np
import pytest
from scipy import sparse

import classica as cl
from tests.distributed.partitioned import FEATURES, both_fits, cut


def assert_same(shared, whole, X, tolerance=1e-7):
    method = "predict_proba" if hasattr(whole, "classes_") else "predict"
    np.testing.assert_allclose(
        getattr(shared, method)(X), getattr(whole, method)(X), rtol=tolerance, atol=tolerance
    )
    assert vars(shared).keys() == vars(whole).keys()
    if hasattr(whole, "coef_"):
        assert shared.coef_names_ == whole.coef_names_
        assert str(shared.summary()) == str(whole.summary())


@pytest.mark.parametrize(
    ("model", "target", "weight"),
    [
        (cl.LinearRegression(), "sales", None),
        (cl.LinearRegression(solver="qr"), "sales", "weight"),
        (cl.LinearRegression(positive=True), "sales", None),
        (cl.LinearRegression(formula="sales ~ bs(age, df=5) + scale(size) * grade"), None, None),
        (cl.Ridge(30), "sales", "weight"),
        (cl.Lasso(0.02, tol=1e-14), "sales", None),
        (cl.ElasticNet(0.02, tol=1e-14), "sales", "weight"),
        (cl.LogisticRegression(), "busy", None),
        (cl.LogisticRegression(C=0.1, class_weight="balanced", tol=1e-14), "tier", "weight"),
        (cl.LogisticRegression(class_weight={0: 0, 1: 1, 2: 2}), "tier", None),
        (cl.GLM("poisson", exposure="age"), "visits", "weight"),
        (cl.GLM("negative_binomial"), "visits", None),
        (cl.GLM("gamma", formula="age ~ C(tier) + size + offset(center(size))"), None, None),
        (cl.GAM(), "sales", None),
        (cl.GAM("poisson", formula="visits ~ s(age, by=grade) + re(region)"), None, "weight"),
        (cl.GAMClassifier(formula="busy ~ s(age) + size"), None, None),
        (cl.GAMClassifier(formula="s(age) + size"), "tier", None),
    ],
    ids=str,
)
def test_same_as_one_machine(shops, model, target, weight):
    features = list(shops) if model.formula else FEATURES
    assert_same(*both_fits(model, shops, target, weight, features), shops)


@pytest.mark.parametrize(
    ("model", "target"),
    [(cl.GLM("poisson"), "visits"), (cl.GAM(formula="s(age) + region"), "sales")],
    ids=str,
)
def test_on_a_cluster_and_saved(client, shops, model, target, tmp_path):
    shared, whole = both_fits(model, shops, target)
    shared.save(tmp_path / "model")
    assert_same(cl.load(tmp_path / "model"), whole, shops)


def test_rows_beyond_memory_are_read_in_each_pass(shops, monkeypatch):
    monkeypatch.setattr("classica.distributed.dataset._KEPT_SHARE", 0)
    monkeypatch.setattr("classica.distributed.partitions.Partitions.kept", None)
    assert_same(*both_fits(cl.GLM("poisson"), shops, "visits"), shops)


@pytest.mark.parametrize("model", [cl.Ridge([1, 9]), cl.Lasso(0.01, tol=1e-14)], ids=str)
@pytest.mark.parametrize("block", [np.asarray, sparse.csr_matrix])
def test_many_chunks_and_several_targets(model, block):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(700, 5)) * (rng.random((700, 5)) < 0.3)
    y = X @ rng.normal(size=(5, 2)) + rng.normal(size=(700, 2))
    blocks = da.from_array(X, (10, 5)).map_blocks(block)
    shared = cl.distributed.fit(model, blocks, da.from_array(y, (99, 1))).coef_
    np.testing.assert_allclose(shared, model.fit(X, y).coef_, atol=1e-9)


def test_trials_and_offsets_as_columns_or_collections(shops):
    frame = shops.assign(trials=shops["visits"] + shops["tier"])
    rows, columns = cut(frame), ["age", "trials"]
    shared = cl.distributed.fit(
        cl.GLM("binomial"), rows[columns], rows["visits"], trials="trials", offset=rows["sales"]
    )
    whole = cl.GLM("binomial").fit(
        frame[columns], frame["visits"], trials="trials", offset=frame["sales"]
    )
    assert str(shared.summary()) == str(whole.summary())


def test_separation_is_reported(shops):
    with pytest.warns(cl.SeparationWarning):
        shared, whole = both_fits(
            cl.LogisticRegression(), shops.assign(busy=shops["age"] > 3), "busy"
        )
    assert shared.separated_ == whole.separated_ == ["age"]
    np.testing.assert_allclose(shared.coef_, whole.coef_, rtol=1e-5)


@pytest.mark.parametrize(
    "model", [cl.LogisticRegression(firth=True), cl.LinearRegression(solver="gd")]
)
def test_solvers_that_need_the_rows_say_so(shops, model):
    rows = cut(shops)
    with pytest.raises(ValueError, match="needs all rows in memory"):
        cl.distributed.fit(model, rows[["age"]], rows["tier"] > 0)
    assert not model.__sklearn_is_fitted__()
