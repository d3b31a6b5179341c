"""LinearSVC and LinearSVR, against optimality conditions and other solvers."""

import numpy as np
import pytest
from scipy import sparse
from scipy.optimize import linprog
from sklearn import svm
from sklearn.exceptions import ConvergenceWarning

import classica as cl
from tests.svm.samples import classes, documents, response, thinned


def dense(X):
    return X.toarray() if sparse.issparse(X) else X


def pulls(model, X, y):
    """Each row's loss, and minus its derivative in the score if the loss is squared."""
    residuals = -(X @ np.ravel(dense(model.coef_)) + model.intercept_)
    if hasattr(model, "classes_"):
        signs = 2.0 * y - 1
        excess = np.maximum(1 + signs * residuals, 0)
    else:
        signs = np.sign(y + residuals)
        excess = np.maximum(np.abs(y + residuals) - model.epsilon, 0)
    is_squared = getattr(model, "loss", "").startswith("squared")
    return model.C * excess ** (1 + is_squared), 2 * model.C * signs * excess


def objective(model, X, y):
    coefs = dense(model.coef_)
    is_l1 = getattr(model, "penalty", "l2") == "l1"
    return (np.abs(coefs).sum() if is_l1 else np.sum(coefs**2) / 2) + pulls(model, X, y)[0].sum()


def unscaled():
    X, y = classes(500, 4)
    return X * [1e5, 1, 1e-2, 3e7] + [4e5, 2020, 0, 1.7e9], y


def unscaled_documents():
    X, y = documents()
    salaries = np.random.default_rng(0).normal(5e4, 1e4, (len(y), 1)) + 5e3 * y[:, None]
    return sparse.hstack([X, salaries], format="csr"), y


PROBLEMS = {
    "tall": classes,
    "unscaled": unscaled,
    "separable": lambda: classes(gap=9),
    "wide": lambda: classes(60, 500),
    "documents": documents,
    "unscaled documents": unscaled_documents,
}


@pytest.mark.parametrize("dual", ["auto", False, True])
@pytest.mark.parametrize("problem", PROBLEMS)
def test_squared_hinge_has_no_gradient(problem, dual):
    X, y = PROBLEMS[problem]()
    model = cl.LinearSVC(C=2, dual=dual, tol=1e-12).fit(X, y)
    pull, centred = pulls(model, X, y)[1], dense(X) - dense(X).mean(axis=0)
    size = np.abs(pull).sum()
    assert abs(pull.sum()) < 1e-4 * size
    assert np.all(np.abs(pull @ centred - model.coef_[0]) <= 1e-4 * size * centred.std(axis=0))
    default = cl.LinearSVC(C=2, dual=dual).fit(X, y)
    assert objective(default, X, y) == pytest.approx(objective(model, X, y), rel=2e-6)


@pytest.mark.parametrize("dual", [False, True])
@pytest.mark.parametrize("problem", ["tall", "separable", "wide", "documents"])
def test_hinge_matches_libsvm(problem, dual):
    X, y = PROBLEMS[problem]()
    model = cl.LinearSVC(loss="hinge", dual=dual).fit(X, y)
    best = objective(svm.SVC(kernel="linear", tol=1e-8).fit(X, y), X, y)
    assert best * (1 - 1e-4) < objective(model, X, y) < best * (1 + 2e-6)


@pytest.mark.parametrize("problem", PROBLEMS)
def test_l1_meets_its_conditions(problem):
    X, y = PROBLEMS[problem]()
    model = cl.LinearSVC(penalty="l1", C=0.5, tol=1e-13).fit(X, y)
    pull, coefs = pulls(model, X, y)[1], model.coef_[0]
    centred = dense(X) - dense(X).mean(axis=0)
    slopes, slack = pull @ centred, 1e-3 * np.maximum(centred.std(axis=0), 1)
    assert abs(pull.sum()) < 1e-3
    assert np.all(np.abs(slopes - np.sign(coefs)) <= slack + (coefs == 0))
    assert X.shape[1] < len(y) or np.mean(coefs == 0) > 0.8
    default = cl.LinearSVC(penalty="l1", C=0.5).fit(X, y)
    assert objective(default, X, y) == pytest.approx(objective(model, X, y), rel=1e-5)


@pytest.mark.parametrize(
    "settings", [{}, {"loss": "hinge"}, {"penalty": "l1"}, {"class_weight": {0: 3, 1: 3, 2: 3}}]
)
def test_without_an_intercept_it_is_liblinear(settings):
    X, y = classes(200, 5, 3)
    model = cl.LinearSVC(fit_intercept=False, tol=1e-12, **settings).fit(X + 1, y)
    settings = {"C": 3} if "class_weight" in settings else settings
    peer = svm.LinearSVC(fit_intercept=False, tol=1e-8, max_iter=10**6, **settings).fit(X + 1, y)
    np.testing.assert_allclose(model.coef_, peer.coef_, atol=1e-4)
    np.testing.assert_array_equal(model.intercept_, 0)


@pytest.mark.parametrize("dual", [False, True])
@pytest.mark.parametrize("epsilon", [0, 0.4])
def test_svr(epsilon, dual):
    X, y = response()
    model = cl.LinearSVR(epsilon=epsilon, dual=dual).fit(X, y + 1e6)
    peer = svm.SVR(kernel="linear", epsilon=epsilon, tol=1e-7).fit(X, y)
    assert objective(model, X, y + 1e6) == pytest.approx(objective(peer, X, y), rel=3e-6)
    model.set_params(loss="squared_epsilon_insensitive", tol=1e-13).fit(X, y)
    pull = pulls(model, X, y)[1]
    np.testing.assert_allclose(np.r_[pull @ X, pull.sum()], np.r_[model.coef_, 0], atol=1e-3)


def test_svr_on_large_columns_is_least_absolute_deviation():
    X, y = response(200, 3)
    n, raw = len(y), X * [1e5, 1e7, 1e6] + 1e9
    terms = np.hstack([X, np.ones((n, 1)), np.eye(n), -np.eye(n)])
    bounds = [(None, None)] * 4 + [(0, None)] * 2 * n
    best = linprog(np.r_[np.zeros(4), np.ones(2 * n)], A_eq=terms, b_eq=y, bounds=bounds).fun
    assert objective(cl.LinearSVR().fit(raw, y), raw, y) == pytest.approx(best, rel=2e-6)


def test_a_perfect_fit_converges():
    X = response()[0]
    np.testing.assert_allclose(cl.LinearSVR().fit(X, X[:, 0]).coef_, np.eye(6)[0], atol=1e-5)
    np.testing.assert_allclose(cl.LinearSVR().fit(X, np.full(len(X), 7)).predict(X), 7)


@pytest.mark.parametrize("standardize", [False, True])
@pytest.mark.parametrize("settings", [{}, {"loss": "hinge"}, {"penalty": "l1"}])
def test_layouts_weights_and_constant_columns(settings, standardize):
    X, y = classes(150, 9, 3)
    X = np.c_[thinned(X, 0.5).astype(np.float32), np.full(150, 2.0**30)]
    weights = np.random.default_rng(0).integers(0, 3, 150)
    model = cl.LinearSVC(tol=1e-13, standardize=standardize, **settings)
    expected = model.fit(X.repeat(weights, axis=0), y.repeat(weights)).coef_
    assert not expected[:, -1].any()
    for rows in (np.asfortranarray(X), np.float32(X), sparse.csr_array(X, dtype=np.float32)):
        np.testing.assert_allclose(model.fit(rows, y, weights).coef_, expected, atol=1e-5)


def test_standardize_is_scaling_by_hand():
    X, y = unscaled()
    scaled = (X - X.mean(axis=0)) / X.std(axis=0)
    model = cl.LinearSVC(C=0.01, standardize=True).fit(X, y)
    expected = cl.LinearSVC(C=0.01).fit(scaled, y).decision_function(scaled)
    np.testing.assert_allclose(X @ model.coef_[0] + model.intercept_, expected, atol=1e-6)


def test_a_class_without_weight_is_never_predicted():
    X, y = classes(k=3)
    assert set(cl.LinearSVC().fit(X, y, y > 0).predict(100 * X)) == {1, 2}


def test_threads_change_no_bit():
    X, y = classes(40_000, 20, 3)
    a, b = (cl.LinearSVC(n_jobs=n_jobs).fit(X, y).coef_ for n_jobs in (1, 3))
    np.testing.assert_array_equal(a, b)


def test_limits_are_reported():
    with pytest.warns(ConvergenceWarning, match="stopped short"):
        cl.LinearSVC(max_iter=1).fit(*classes())
    with pytest.raises(ValueError, match="needs loss='squared_hinge'"):
        cl.LinearSVC(penalty="l1", loss="hinge").fit(*classes())
