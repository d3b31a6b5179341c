import numpy as np
import pytest
from scipy import sparse
from sklearn.model_selection import GridSearchCV, GroupKFold

import classica as cl
from tests.linear.reference import DATA, R, X, assert_six_digits, assert_summary


def problem(shape, largest_unit):
    rng = np.random.default_rng(0)
    Z = rng.normal(2, 1, shape) * (rng.random(shape) < 0.4)
    y = Z[:, :3] @ rng.normal(size=(3, 2)) + rng.normal(size=(len(Z), 2))
    Z[:, 0] = largest_unit * rng.normal(3, 1, len(Z))
    return Z, y, rng.integers(4, size=len(Z)) / 2


def closed_form(Z, y, weights, alpha, intercept):
    """Predictions by least squares on scaled columns, with the penalty as extra rows."""
    A = np.c_[np.ones((len(Z), int(intercept))), Z]
    roots = np.sqrt(weights)[:, None]
    stacked = np.vstack([A * roots, np.sqrt(alpha) * np.eye(A.shape[1])[int(intercept) :]])
    scale = np.linalg.norm(stacked, axis=0)
    targets = np.vstack([y * roots, np.zeros((Z.shape[1], y.shape[1]))])
    return A / scale @ np.linalg.lstsq(stacked / scale, targets)[0]


@pytest.mark.parametrize("shape", [(60, 8), (25, 70)])
@pytest.mark.parametrize("solver", ["auto", "cholesky", "qr", "sparse_cg"])
@pytest.mark.parametrize("convert", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("largest_unit", [1, 1e8])
@pytest.mark.parametrize("intercept", [True, False])
def test_equals_the_closed_form(shape, solver, convert, largest_unit, intercept):
    Z, y, weights = problem(shape, largest_unit)
    model = cl.Ridge([0.5, 20], solver=solver, fit_intercept=intercept).fit(convert(Z), y, weights)
    for k, alpha in enumerate(model.alpha):
        expected = closed_form(Z, y, weights, alpha, intercept)[:, k]
        np.testing.assert_allclose(
            model.predict(Z)[:, k], expected, atol=1e-4 if "cg" in solver else 1e-7
        )


@pytest.mark.parametrize("shape", [(40, 8), (20, 50)])
@pytest.mark.parametrize("convert", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("largest_unit", [1, 1e8])
def test_leave_one_out_equals_refitting(shape, convert, largest_unit):
    Z, y, weights = problem(shape, largest_unit)
    Z[1] = Z[0]
    alphas = [1e-3, 1, 1e3]
    errors = np.empty((len(Z), 2, 3))
    for i, a in np.ndindex(len(Z), 3):
        fitted = closed_form(Z, y, weights * (np.arange(len(Z)) != i), alphas[a], True)
        errors[i, :, a] = weights[i] * (y - fitted)[i] ** 2
    model = cl.RidgeCV(alphas, store_cv_results=True, alpha_per_target=True).fit(
        convert(Z), y, weights
    )
    np.testing.assert_allclose(model.cv_results_, errors, rtol=1e-5)
    assert model.alpha_.tolist() == [alphas[a] for a in errors.sum(axis=0).argmin(axis=1)]
    scored = cl.RidgeCV(alphas, scoring="neg_mean_squared_error").fit(convert(Z), y, weights)
    assert scored.best_score_ == pytest.approx(
        -errors.sum(axis=0).mean(axis=0).min() / weights.sum()
    )


def test_folds_choose_what_a_grid_search_does():
    alphas, options = [0.1, 10, 1000], {"cv": GroupKFold(4), "scoring": "r2"}
    model = cl.RidgeCV(alphas, **options).fit(X, DATA.spend, groups=DATA.shop)
    search = GridSearchCV(cl.Ridge(), {"alpha": alphas}, **options).fit(
        X, DATA.spend, groups=DATA.shop
    )
    assert model.best_score_ == pytest.approx(search.best_score_)
    assert_six_digits(model.coef_, search.best_estimator_.coef_)


def test_only_an_unpenalised_fit_has_p_values():
    assert_summary(cl.Ridge(0).fit(X, DATA.spend).summary(), R["ols"])
    assert np.isnan(cl.Ridge().fit(X, DATA.spend).summary().p_value).all()
