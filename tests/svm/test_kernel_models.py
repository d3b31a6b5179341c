"""What SVC and SVR promise beyond the optimum."""

import signal

import numpy as np
import pytest
from scipy import sparse
from scipy.special import expit
from sklearn import svm
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import cross_val_score

import classica as cl
from classica.svm.probability import couple
from tests.svm.samples import classes, response, thinned

EXACT = {"tol": 1e-9}


@pytest.mark.parametrize("kernel", ["rbf", "linear", "poly"])
@pytest.mark.parametrize("k", [2, 5])
def test_attributes_have_scikit_learns_layout(kernel, k):
    X, y = classes(200, 4, k)
    settings = {"kernel": kernel, "gamma": 0.3, "coef0": 1, "tol": 1e-8, "break_ties": False}
    for shape in ("ovo", "ovr"):
        settings["decision_function_shape"] = shape
        model, peer = cl.SVC(**settings).fit(X, y), svm.SVC(**settings).fit(X, y)
        np.testing.assert_allclose(model.decision_function(X), peer.decision_function(X), atol=1e-3)
    np.testing.assert_array_equal(model.predict(X), peer.predict(X))
    for name in ("support_", "support_vectors_", "n_support_", "dual_coef_", "intercept_"):
        np.testing.assert_allclose(getattr(model, name), getattr(peer, name), atol=5e-3)
    assert hasattr(model, "coef_") == (kernel == "linear")
    if kernel == "linear":
        np.testing.assert_allclose(model.coef_, peer.coef_, atol=1e-3)


@pytest.mark.parametrize("k", [2, 7])
def test_predict_follows_the_exact_scores_on_the_border(k):
    X, y = classes(400, 3, k)
    model = cl.SVC(C=50).fit(X, y)

    def exact(rows):
        scores = model.decision_function(rows)
        return scores > 0 if k == 2 else scores.argmax(axis=1)

    near, far = X[:200], X[200:]
    for _ in range(35):
        middle = (near + far) / 2
        same = (exact(middle) == exact(near))[:, None]
        near, far = np.where(same, middle, near), np.where(same, far, middle)
    for rows in (X, near, far, X[:1], 1e30 * X):
        np.testing.assert_array_equal(model.predict(rows), exact(rows))


def test_renaming_the_classes_only_renames_the_predictions():
    X, y = classes(300, 2, 6, gap=0.3)
    queries = np.random.default_rng(1).normal(size=(2000, 2))
    a, b = (cl.SVC(**EXACT).fit(X, labels).predict(queries) for labels in (y, 5 - y))
    np.testing.assert_array_equal(a, 5 - b)


@pytest.mark.parametrize("standardize", [False, True])
@pytest.mark.parametrize("kernel", ["rbf", "linear", "poly"])
def test_sparse_rows_give_the_dense_result(kernel, standardize):
    X, y = classes(150, 8, 3)
    X = thinned(X) + np.eye(8)[0] * (1e7 if kernel == "rbf" else 2)
    queries = np.vstack([X, np.zeros(8)])
    model = cl.SVC(kernel=kernel, standardize=standardize, decision_function_shape="ovo", **EXACT)
    expected = model.fit(X, y).decision_function(queries)
    for train in (X, sparse.csr_array(X)):
        for rows in (queries, sparse.csc_matrix(queries)):
            scores = model.fit(train, y).decision_function(rows)
            np.testing.assert_allclose(scores, expected, atol=1e-5)
    assert sparse.issparse(model.support_vectors_)


@pytest.mark.parametrize("kernel", ["rbf", "linear", "poly"])
def test_standardize_is_scaling_by_hand(kernel):
    X, y = response(150, 3)
    X = X * [1000, 1, 0.01] + [5, 2020, 0]
    scaled = (X - X.mean(axis=0)) / X.std(axis=0)
    model = cl.SVR(kernel=kernel, standardize=True, **EXACT).fit(X, y)
    expected = cl.SVR(kernel=kernel, **EXACT).fit(scaled, y).predict(scaled)
    np.testing.assert_allclose(model.predict(X), expected, atol=1e-5)
    np.testing.assert_array_equal(model.support_vectors_, X[model.support_])
    if kernel == "linear":
        np.testing.assert_allclose(X @ model.coef_[0] + model.intercept_, expected, atol=1e-5)


def test_weights_count_rows_even_in_gamma():
    X, y = classes(120, 3, 3)
    weights = np.random.default_rng(0).integers(0, 4, len(y))
    X[weights == 0] = 1e6
    weighted = cl.SVC(**EXACT).fit(X, y, weights)
    repeated = cl.SVC(**EXACT).fit(X.repeat(weights, axis=0), y.repeat(weights))
    assert weighted.gamma_ == pytest.approx(1 / X.repeat(weights, axis=0).var(axis=0).sum())
    np.testing.assert_allclose(
        weighted.decision_function(X), repeated.decision_function(X), atol=1e-6
    )


def test_class_weights_scale_the_costs():
    X, y = classes()
    model = cl.SVC(C=0.1, class_weight={1: 5}).fit(X, y)
    assert (model.dual_coef_.min(), model.dual_coef_.max()) == (-0.1, 0.5)


@pytest.mark.parametrize("kernel", ["rbf", "linear"])
def test_a_class_without_weight_is_never_predicted(kernel):
    X, y = classes(120, 4, 4, gap=8)
    model = cl.SVC(kernel=kernel, probability=True, random_state=0).fit(X, y, y % 2)
    assert set(model.predict(X)) == {1, 3}
    np.testing.assert_array_equal(model.predict(X)[y % 2 == 1], y[y % 2 == 1])
    assert model.predict_proba(X)[:, ::2].max() < 1e-5


def test_shifting_a_column_changes_nothing():
    X, y = classes()
    X = X.round(3)
    a, b = (cl.SVC(**EXACT).fit(Z, y).decision_function(Z) for Z in (X, X + 1e9 * np.eye(6)[0]))
    np.testing.assert_allclose(a, b, atol=1e-5)


def test_svr_follows_the_unit_of_y():
    X, y = response()
    small = cl.SVR(C=1e-8, epsilon=1e-9).fit(X, 1e-8 * y).predict(X)
    np.testing.assert_allclose(small * 1e8, cl.SVR().fit(X, y).predict(X), atol=0.01)


def test_svr_without_support_vectors():
    model = cl.SVR(epsilon=5).fit(np.eye(3), [1, 2, 3])
    assert len(model.support_) == 0
    np.testing.assert_allclose(model.predict(np.eye(3)), 2)


def test_precomputed_kernel():
    X, y = classes(200, 4, 3)
    K = rbf_kernel(X, gamma=0.2)
    model = cl.SVC(kernel="precomputed", **EXACT).fit(K[:150, :150], y[:150])
    expected = cl.SVC(gamma=0.2, **EXACT).fit(X[:150], y[:150]).decision_function(X[150:])
    np.testing.assert_allclose(model.decision_function(K[150:, :150]), expected, atol=1e-6)
    scores = cross_val_score(cl.SVC(kernel="precomputed"), K, y)
    np.testing.assert_allclose(scores, cross_val_score(cl.SVC(gamma=0.2), X, y))
    with pytest.raises(ValueError, match="expecting 150"):
        model.predict(K[150:])
    with pytest.raises(ValueError, match="square"):
        model.fit(X, y)
    with pytest.raises(ValueError, match="symmetric"):
        model.fit(np.triu(K), y)


@pytest.mark.parametrize("settings", [{}, {"kernel": "linear", "class_weight": "balanced"}])
def test_probabilities_are_calibrated(settings):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(2000, 2))
    truth = expit(2 * X[:, 0] - 1)
    model = cl.SVC(probability=True, random_state=0, **settings).fit(X, rng.random(2000) < truth)
    assert np.abs(model.predict_proba(X)[:, 1] - truth).mean() < (0.03 if settings else 0.08)
    assert not hasattr(cl.SVC(), "predict_proba")


def test_coupling_recovers_consistent_probabilities():
    truth = np.random.default_rng(0).dirichlet(np.full(5, 2), 20)
    first, second = np.triu_indices(5, 1)
    pairwise = truth[:, first] / (truth[:, first] + truth[:, second])
    np.testing.assert_allclose(couple(pairwise, 5), truth)


@pytest.mark.parametrize("model", [cl.SVC(), cl.LinearSVC(), cl.SGDClassifier()])
def test_one_class_is_refused(model):
    with pytest.raises(ValueError, match="only one class, 'a'"):
        model.fit(np.eye(3), ["a"] * 3)
    with pytest.raises(ValueError, match="only one class of positive weight"):
        model.fit(np.eye(3), [0, 1, 1], sample_weight=[0, 1, 1])


@pytest.mark.parametrize("kind", [cl.SVC, cl.SVR, cl.LinearSVC, cl.LinearSVR])
@pytest.mark.parametrize("cost", [0, -1, np.nan])
def test_bad_costs_are_refused(kind, cost):
    with pytest.raises(ValueError, match="C must be"):
        kind(C=cost).fit(np.eye(2), [0, 1])


def test_overflow_is_refused():
    X, y = classes()
    with pytest.raises(ValueError, match="overflow"):
        cl.SVC(kernel="poly", gamma=1e10, degree=50).fit(X, y)


@pytest.mark.parametrize("name", ["support_", "support_vectors_", "n_support_", "intercept_"])
def test_an_inconsistent_file_is_refused(name, tmp_path):
    model = cl.SVC().fit(*classes(k=3))
    setattr(model, name, getattr(model, name)[1:])
    model.save(tmp_path / "model")
    with pytest.raises(cl.DamagedFileError):
        cl.load(tmp_path / "model")


@pytest.mark.skipif(not hasattr(signal, "setitimer"), reason="needs interval timers")
@pytest.mark.parametrize(
    "model",
    [cl.SVC(C=1e6, gamma=1e-3, max_iter=2**60), cl.SGDClassifier(max_iter=2**31 - 1, tol=None)],
)
def test_ctrl_c_stops_an_endless_fit(model):
    X, y = classes(20_000, gap=0)
    previous = signal.signal(signal.SIGALRM, signal.default_int_handler)
    signal.setitimer(signal.ITIMER_REAL, 0.1)
    try:
        with pytest.raises(KeyboardInterrupt):
            model.fit(X, y)
    finally:
        signal.signal(signal.SIGALRM, previous)
    assert not hasattr(model, "classes_")
