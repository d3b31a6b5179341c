"""SVC and SVR reach the optimum: by the KKT conditions, the duality gap and LIBSVM's objective."""

import numpy as np
import pytest
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn import svm
from sklearn.exceptions import ConvergenceWarning

import classica as cl
from tests.svm.samples import classes, documents, response, thinned

KERNELS = [
    {"kernel": "rbf", "gamma": 0.2},
    {"kernel": "linear"},
    {"kernel": "poly", "gamma": 0.2, "coef0": 1.0, "degree": 3},
    {"kernel": "sigmoid", "gamma": 0.02, "coef0": -0.5},
]


def gram(model, A, B):
    A, B = (np.asarray(M.toarray() if sparse.issparse(M) else M, float) for M in (A, B))
    if model.kernel == "linear":
        return A @ B.T
    gamma = getattr(model, "gamma_", model.gamma)
    if model.kernel == "rbf":
        return np.exp(-gamma * cdist(A, B, "sqeuclidean"))
    inner = gamma * A @ B.T + model.coef0
    return inner**model.degree if model.kernel == "poly" else np.tanh(inner)


def multipliers(model, n):
    beta = np.zeros(n)
    beta[model.support_] = model.dual_coef_[0]
    return beta


def dual_objective(model, X, targets):
    beta = multipliers(model, len(targets))
    loss = getattr(model, "epsilon", 0) * np.abs(beta).sum()
    return beta @ targets - loss - beta @ gram(model, X, X) @ beta / 2


def assert_optimal(model, X, y, weights=1.0):
    classifies = hasattr(model, "classes_")
    targets, epsilon = (2.0 * y - 1, 0) if classifies else (y, model.epsilon)
    beta, cost = multipliers(model, len(y)), model.C * weights
    lower = np.where(classifies & (targets > 0), 0, -cost)
    upper = np.where(classifies & (targets < 0), 0, cost)
    assert np.all((beta >= lower) & (beta <= upper))
    assert abs(beta.sum()) < 1e-8 * np.abs(beta).sum()
    K = gram(model, X, X)
    scores = K @ beta + model.intercept_[0]
    given = model.decision_function(X) if classifies else model.predict(X)
    np.testing.assert_allclose(given, scores, atol=1e-7)
    residuals = targets - scores
    gains = (residuals + np.where(beta < 0, epsilon, -epsilon))[beta < upper]
    costs = (residuals + np.where(beta > 0, -epsilon, epsilon))[beta > lower]
    assert max(gains.max(), 0) - min(costs.min(), 0) < 1.25 * model.tol
    errors = targets * residuals if classifies else np.abs(residuals) - epsilon
    primal = beta @ K @ beta / 2 + np.sum(cost * np.maximum(errors, 0))
    assert primal - dual_objective(model, X, targets) < 10 * model.tol * abs(primal)


@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_matrix, np.float32])
@pytest.mark.parametrize("kernel", KERNELS)
def test_svc_matches_libsvm(kernel, layout):
    X, y = classes(700)
    X = layout(thinned(X, 0.7))
    weights = np.random.default_rng(0).uniform(0.2, 3, len(y))
    model = cl.SVC(C=3, **kernel).fit(X, y, weights)
    assert_optimal(model, X, y, weights)
    dense = X.toarray() if sparse.issparse(X) else X
    peer = svm.SVC(C=3, **kernel).fit(dense, y, weights)
    expected = dual_objective(peer, X, 2.0 * y - 1)
    assert dual_objective(model, X, 2.0 * y - 1) == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize("epsilon", [0, 0.3])
@pytest.mark.parametrize("kernel", KERNELS)
def test_svr_matches_libsvm(kernel, epsilon):
    X, y = response(500)
    model = cl.SVR(C=2, epsilon=epsilon, **kernel).fit(X, y)
    assert_optimal(model, X, y)
    expected = dual_objective(svm.SVR(C=2, epsilon=epsilon, **kernel).fit(X, y), X, y)
    assert dual_objective(model, X, y) == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize("seed", range(12))
def test_random_problems_with_repeated_rows(seed):
    rng = np.random.default_rng(seed)
    X, y = classes(rng.integers(4, 400), rng.integers(1, 5), seed=seed)
    X = X.round()
    settings = {"C": 10 ** rng.uniform(-3, 3), "shrinking": bool(seed % 2), **KERNELS[seed % 3]}
    assert_optimal(cl.SVC(**settings).fit(X, y), X, y)
    targets = 10 * (X[:, 0] + y)
    assert_optimal(cl.SVR(**settings).fit(X, targets), X, targets)


@pytest.mark.parametrize("settings", [{"tol": 1e-9}, {"C": 3000.0}, {"C": 100.0, "gamma": 30.0}])
def test_what_float32_cannot_reach(settings):
    X, y = classes(600, 2)
    assert_optimal(cl.SVC(**settings).fit(X, y), X, y)


def test_points_far_from_the_centre():
    X, y = classes(400, 3)
    X[:200, 0] += 1e8
    assert_optimal(cl.SVC(gamma=0.5).fit(X, y), X, y)


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
@pytest.mark.parametrize("is_sparse", [False, True])
def test_wide_rows(kernel, is_sparse):
    X, y = documents(300, 600)
    X = X if is_sparse else X.toarray()
    assert_optimal(cl.SVC(kernel=kernel, C=5).fit(X, y), X, y)


def test_neither_threads_nor_cache_change_a_bit():
    X, y = classes(2500, 130, gap=0.6)
    first = cl.SVC(C=10, n_jobs=1).fit(X, y)
    assert_optimal(first, X, y)
    for settings in ({"n_jobs": 3}, {"cache_size": 1}, {"cache_size": 0.001}):
        other = cl.SVC(C=10, **settings).fit(X, y)
        np.testing.assert_array_equal(other.dual_coef_, first.dual_coef_)
        np.testing.assert_array_equal(other.intercept_, first.intercept_)


@pytest.mark.parametrize("kernel", ["linear", "rbf", "poly"])
def test_hard_margin(kernel):
    X, y = classes(200, 3, gap=0)
    X[:, 0] = np.abs(X[:, 0]) * (2 * y - 1) + 0.3 * y
    model = cl.SVC(kernel=kernel, C=np.inf, coef0=1).fit(X, y)
    margins = (2 * y - 1) * model.decision_function(X)
    assert margins.min() == pytest.approx(1, abs=2e-3)
    np.testing.assert_allclose(margins[model.support_], 1, atol=2e-3)
    beta = multipliers(model, len(y))
    assert model.margin_[0] == pytest.approx(2 / np.sqrt(beta @ gram(model, X, X) @ beta))


def test_margin_width_of_two_lines():
    X = np.array([[0, 0], [1, 0], [0, 3], [1, 3], [5, 9]])
    model = cl.SVC(kernel="linear", C=np.inf).fit(X, [0, 0, 1, 1, 1])
    assert model.margin_[0] == pytest.approx(3, rel=1e-3)
    np.testing.assert_allclose(model.coef_, [[0, 2 / 3]], atol=1e-3)


@pytest.mark.parametrize("kernel", ["linear", "poly", "rbf"])
def test_hard_margin_on_inseparable_classes(kernel):
    X, y = classes(150, 2, gap=0)
    with pytest.raises(ValueError, match="not separable.*finite C"):
        cl.SVC(kernel=kernel, C=np.inf).fit(X.round(), y)


def test_linear_kernel_on_unscaled_columns():
    X, y = classes(200, 2, gap=0.5)
    raw = X * [1e7, 1] + [1.7e9, 0]
    model = cl.SVC(kernel="linear").fit(raw, y)
    # The first column's weight is all but free of the penalty, as it is at a scale of 100.
    peer = svm.SVC(kernel="linear", tol=1e-5).fit(X * [100, 1], y)
    expected = peer.decision_function(X * [100, 1])
    np.testing.assert_allclose(model.decision_function(raw), expected, atol=0.03)


def test_linear_kernel_on_many_dummies_and_an_unscaled_column():
    rng = np.random.default_rng(0)
    X = np.c_[rng.random((400, 300)) < 0.05, rng.normal(5e4, 1e4, 400)]
    y = X[:, :20].sum(axis=1) + X[:, -1] / 1e4 + rng.normal(size=400) > 6
    shrunk = (X - X.mean(axis=0)) / np.r_[np.ones(300), 1e3]
    expected = svm.SVC(kernel="linear", tol=1e-5).fit(shrunk, y).decision_function(shrunk)
    scores = cl.SVC(kernel="linear").fit(X, y).decision_function(X)
    np.testing.assert_allclose(scores, expected, atol=0.05)


def test_says_when_it_stops_short():
    with pytest.warns(ConvergenceWarning, match="stopped short"):
        model = cl.SVC(max_iter=5).fit(*classes())
    assert model.n_iter_[0] == 5
