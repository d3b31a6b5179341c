import numpy as np
import pytest
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import KFold, cross_val_score

import classica as cl
from tests.linear.reference import DATA, R, X, all_coefs, assert_six_digits


def test_matches_glmnet():
    assert_six_digits(all_coefs(cl.Lasso(0.08).fit(X, DATA.spend)), R["lasso"])
    assert_six_digits(all_coefs(cl.Lasso(0.08).fit(X, DATA.spend, DATA.w)), R["weighted_lasso"])
    unit_spend = DATA.spend / DATA.spend.std(ddof=0)
    assert_six_digits(
        all_coefs(cl.ElasticNet(0.1, l1_ratio=0.4).fit(X, unit_spend)), R["elastic_net"]
    )


def problem(shape, seed=0):
    """Correlated columns, among them a duplicate, a constant and a timestamp."""
    rng = np.random.default_rng(seed)
    Z = (rng.normal(size=shape) + rng.normal(size=(shape[0], 1))) * (rng.random(shape) < 0.3)
    y = Z[:, :5] @ rng.normal(size=5) + rng.normal(size=len(Z))
    Z[:, 5], Z[:, 6] = Z[:, 0], 3
    Z[:, 1] += 1e6
    return Z, y, rng.integers(4, size=len(Z)) / 2


@pytest.mark.parametrize("shape", [(200, 20), (30, 100), (40, 1600)])
@pytest.mark.parametrize("convert", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize(("l1_ratio", "positive"), [(1, False), (1, True), (0.3, False)])
def test_the_whole_path_meets_the_optimality_conditions(shape, convert, l1_ratio, positive):
    Z, y, weights = problem(shape)
    alphas, slopes, gaps = cl.lasso_path(
        convert(Z),
        y,
        l1_ratio=l1_ratio,
        alphas=25,
        sample_weight=weights,
        fit_intercept=True,
        positive=positive,
        tol=1e-10,
    )
    Z, y = Z - np.average(Z, 0, weights), y - np.average(y, 0, weights)
    pull = (
        Z.T * weights @ (y[:, None] - Z @ slopes) / weights.sum() - alphas * (1 - l1_ratio) * slopes
    )
    pull /= alphas * l1_ratio
    assert not slopes[:, 0].any()
    assert slopes[:, 1].any()
    assert (pull if positive else abs(pull)).max() < 1 + 2e-3
    np.testing.assert_allclose(pull[slopes != 0], np.sign(slopes[slopes != 0]), atol=2e-3)
    assert gaps.max() < 1e-10 * y.var()
    assert not positive or slopes.min() == 0


@pytest.mark.parametrize("shape", [(50, 10), (20, 400), (12, 4200)])
@pytest.mark.parametrize("l1_ratio", [0, 1e-4])
def test_a_ridge_penalty_gives_ridge(shape, l1_ratio):
    Z, y, _ = problem(shape)
    net = cl.ElasticNet(2, l1_ratio=l1_ratio, tol=1e-10).fit(Z, y)
    np.testing.assert_allclose(net.predict(Z), cl.Ridge(2 * len(Z)).fit(Z, y).predict(Z), atol=2e-3)


def test_no_penalty_gives_least_squares():
    assert_six_digits(all_coefs(cl.Lasso(0).fit(X, DATA.spend)), R["ols"]["estimate"])


def test_close_sensors_reach_the_optimum():
    rng = np.random.default_rng(1)
    Z = 100 * (rng.normal(size=(300, 1)) + 0.001 * rng.normal(size=(300, 2)))
    Z -= Z.mean(axis=0)
    y = Z.sum(axis=1) + 0.01 * rng.normal(size=300)
    assert_six_digits(cl.Lasso().fit(Z, y).coef_, np.linalg.solve(Z.T @ Z, Z.T @ y - 300))


def test_the_gap_bounds_what_an_unfinished_fit_has_left():
    Z, y, _ = problem((60, 1600))

    def objective(model):
        return np.mean((y - model.predict(Z)) ** 2) / 2 + 1e-3 * np.abs(model.coef_).sum()

    with pytest.warns(ConvergenceWarning, match="duality gap"):
        early = cl.Lasso(1e-3, max_iter=1).fit(sparse.csr_array(Z), y)
    assert 0 < objective(early) - objective(cl.Lasso(1e-3).fit(Z, y)) <= early.dual_gap_


@pytest.mark.parametrize("shape", [(90, 10), (30, 400)])
def test_cross_validation_equals_refitting(shape):
    Z, y, _ = problem(shape)
    folds = KFold(3, shuffle=True, random_state=0)
    model = cl.ElasticNetCV(l1_ratio=[0.5, 1], alphas=5, eps=0.01, cv=folds).fit(Z, y)
    for k, a in np.ndindex(2, 5):
        single = cl.ElasticNet(model.alphas_[k, a], l1_ratio=model.l1_ratio[k])
        errors = -cross_val_score(single, Z, y, cv=folds, scoring="neg_mean_squared_error")
        np.testing.assert_allclose(model.mse_path_[k, a], errors, rtol=1e-3)
    assert model.alpha_ == model.alphas_.flat[model.mse_path_.mean(axis=2).argmin()]
    best = cl.ElasticNet(model.alpha_, l1_ratio=model.l1_ratio_).fit(Z, y)
    assert_six_digits(model.predict(Z), best.predict(Z))


def test_lasso_cv_finds_the_true_columns():
    rng = np.random.default_rng(2)
    Z = rng.normal(size=(100, 500))
    model = cl.LassoCV(alphas=30).fit(Z, Z[:, :3] @ [3, -3, 3] + rng.normal(size=100))
    assert set(np.flatnonzero(np.abs(model.coef_) > 1)) == {0, 1, 2}


@pytest.mark.parametrize("model", [cl.LassoCV, cl.ElasticNetCV])
@pytest.mark.parametrize("shape", [(400, 3), (60, 90)])
def test_the_default_grid_reaches_columns_of_small_units(model, shape):
    rng = np.random.default_rng(0)
    Z = rng.normal(size=shape)
    y = Z[:, 0] + 2 * Z[:, 1] + rng.normal(0, 0.1, len(Z))
    alike = model().fit(Z, y)
    assert alike.alphas_[-1] / alike.alphas_[0] == pytest.approx(1e-3)
    Z[:, 0] *= 1e6
    assert model().fit(Z, y).score(Z, y) > 0.99
