"""SGD, against a naive version and against exact optima."""

import numpy as np
import pytest
from scipy import sparse
from scipy.special import expit
from sklearn import linear_model
from sklearn.exceptions import ConvergenceWarning

import classica as cl
from tests.svm.samples import classes, documents, response, thinned

PULLS = {
    "hinge": lambda y, z: y * (y * z < 1),
    "squared_hinge": lambda y, z: 2 * y * max(1 - y * z, 0),
    "modified_huber": lambda y, z: 2 * y * np.clip(1 - y * z, 0, 2),
    "perceptron": lambda y, z: y * (y * z <= 0),
    "log_loss": lambda y, z: y * expit(-y * z),
    "squared_error": lambda y, z: y - z,
    "huber": lambda y, z: np.clip(y - z, -0.1, 0.1),
    "epsilon_insensitive": lambda y, z: np.sign(y - z) * (abs(y - z) > 0.1),
    "squared_epsilon_insensitive": lambda y, z: 2 * (y - z - np.clip(y - z, -0.1, 0.1)),
}
RATES = {
    "constant": lambda t: 0.02,
    "invscaling": lambda t: 0.02 / t**0.3,
    "optimal": lambda t: 1 / (1 / 0.02 + 0.05 * (t - 1)),
}


def naive_iterates(X, signs, loss, schedule, epochs):
    coefs, iterates = np.zeros(X.shape[1] + 1), []
    for t, i in enumerate(np.tile(np.arange(len(X)), epochs), start=1):
        row, rate = np.r_[X[i], 1], RATES[schedule](t)
        pull = PULLS[loss](signs[i], row @ coefs)
        coefs[:-1] *= 1 - rate * 0.05
        coefs = coefs + rate * pull * row
        iterates.append(coefs.copy())
    return np.array(iterates)


def packed(model):
    return np.r_[model.coef_.ravel(), model.intercept_]


@pytest.mark.parametrize("schedule", RATES)
@pytest.mark.parametrize("loss", PULLS)
def test_steps_are_the_textbook_ones(loss, schedule):
    X, y = classes(100, 11)
    X = thinned(X, 0.5)
    iterates = naive_iterates(X, 2.0 * y - 1, loss, schedule, 2)
    model = cl.SGDClassifier(loss, alpha=0.05, learning_rate=schedule, eta0=0.02, power_t=0.3)
    model.set_params(shuffle=False, max_iter=2, tol=None)
    for rows in (X, sparse.csr_array(X)):
        for average, first in ((False, 199), (True, 0), (130, 129), (500, 199)):
            model.set_params(average=average).fit(rows, y)
            np.testing.assert_allclose(packed(model), iterates[first:].mean(axis=0), atol=1e-10)


@pytest.mark.parametrize("loss", ["hinge", "log_loss", "huber"])
@pytest.mark.parametrize("columns", [1, 8, 37, 128, 129])
def test_every_width_and_type_takes_the_same_steps(columns, loss):
    X, y = classes(301, columns)
    X = X.astype(np.float32)
    model = cl.SGDClassifier(loss, average=True, max_iter=2, tol=None, random_state=0)
    expected = packed(model.fit(sparse.csr_array(X), y, 1 + y))
    for rows in (X, np.asfortranarray(X, float)):
        np.testing.assert_allclose(packed(model.fit(rows, y, 1 + y)), expected, atol=1e-9)


@pytest.mark.parametrize(
    "settings",
    [{}, {"penalty": "elasticnet", "alpha": 0.01}, {"average": True}, {"standardize": True}],
)
def test_sparse_rows_give_the_dense_result(settings):
    X, y = response(200, 20)
    X = thinned(X) * np.logspace(-1, 3, 20) + 1e9 * np.eye(20)[5]
    model = cl.SGDRegressor(random_state=0, max_iter=5, tol=None, **settings)
    expected = model.fit(X, y).predict(X)
    np.testing.assert_allclose(model.fit(sparse.csr_array(X), y).predict(X), expected, atol=1e-4)


@pytest.mark.parametrize("loss", ["squared_error", "huber", "epsilon_insensitive"])
@pytest.mark.parametrize("unit", [1e-6, 1, 1e6])
def test_the_default_step_suits_any_scale(loss, unit):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(400, 3))
    y = unit * (100 + X @ [1, 2, 3])
    raw = X * [1e-3, 10, 1e7] + [0, 170, 1.7e9]
    model = cl.SGDRegressor(loss, penalty=None, epsilon=0.01 * unit, random_state=0).fit(raw, y)
    assert model.score(raw, y) > 0.995


def test_heavy_tails_do_not_make_it_diverge():
    X = np.random.default_rng(0).standard_cauchy((2000, 5))
    assert cl.SGDRegressor(random_state=0).fit(X, X.sum(axis=1)).score(X, X.sum(axis=1)) > 0.99


@pytest.mark.parametrize("l1_ratio", [0, 0.5, 1])
def test_it_nears_the_elastic_net_optimum(l1_ratio):
    X, y = response(500, 12)
    X = np.c_[X * np.logspace(-1, 1, 12), np.random.default_rng(1).normal(size=(500, 4))]
    settings = {"alpha": 0.2, "l1_ratio": l1_ratio}
    model = cl.SGDRegressor(
        penalty="elasticnet", max_iter=400, tol=None, random_state=0, **settings
    )
    best = linear_model.ElasticNet(**settings) if l1_ratio else linear_model.Ridge(0.2 * 500)

    def objective(fit):
        penalty = l1_ratio * np.abs(fit.coef_).sum() + (1 - l1_ratio) * np.sum(fit.coef_**2) / 2
        return np.mean((fit.predict(X) - y) ** 2) / 2 + 0.2 * penalty

    assert objective(model.fit(X, y)) < 1.02 * objective(best.fit(X, y))
    if l1_ratio == 1:
        assert not model.coef_[-4:].any()


@pytest.mark.parametrize("sample", [lambda: classes(2000), documents])
def test_it_nears_the_logistic_optimum(sample):
    X, y = sample()
    model = cl.SGDClassifier("log_loss", alpha=1e-3, max_iter=50, tol=None, random_state=0).fit(
        X, y
    )
    best = linear_model.LogisticRegression(C=1e3 / len(y)).fit(X, y)
    assert np.abs(model.predict_proba(X) - best.predict_proba(X)).mean() < 0.02


@pytest.mark.parametrize("settings", [{}, {"average": 50}, {"learning_rate": "invscaling"}])
def test_partial_fit_goes_on_where_it_stopped(settings, tmp_path):
    X, y = classes(128, 5, 3)
    settings = {"shuffle": False, **settings}
    whole = cl.SGDClassifier(max_iter=3, tol=None, **settings).fit(X, y)
    model = cl.SGDClassifier(**settings)
    for _ in range(3):
        model.partial_fit(X, y, classes=[0, 1, 2]).save(tmp_path / "model")
        model = cl.load(tmp_path / "model")
    np.testing.assert_allclose(packed(model), packed(whole), atol=1e-9)
    assert model.t_ == whole.t_ == 3 * 128 + 1


@pytest.mark.parametrize("standardize", [False, True])
def test_one_row_at_a_time(standardize):
    X, y = response(600, 3)
    raw = X * [100, 1, 0.1] + 1000
    model = cl.SGDRegressor(standardize=standardize)
    for i in range(len(y)):
        model.partial_fit(raw[[i]], y[[i]])
    assert model.score(raw, y) > linear_model.LinearRegression().fit(X, y).score(X, y) - 0.1


def test_partial_fit_checks_the_classes():
    X, y = classes()
    model = cl.SGDClassifier()
    with pytest.raises(ValueError, match="classes must be passed"):
        model.partial_fit(X, y)
    before = packed(model.partial_fit(X, y, classes=[0, 1]))
    with pytest.raises(ValueError, match="y has 2"):
        model.partial_fit(X, y + 1)
    with pytest.raises(ValueError, match="started on"):
        model.partial_fit(X, y, classes=[0, 1, 2])
    np.testing.assert_array_equal(packed(model), before)


def test_rows_without_weight_are_absent():
    X, y = response()
    weights = np.arange(len(y)) % 3
    model = cl.SGDRegressor(random_state=0)
    expected = packed(model.fit(X[weights > 0], y[weights > 0], weights[weights > 0]))
    X[weights == 0] = 1e9
    np.testing.assert_allclose(packed(model.fit(X, y, 7 * weights)), expected, atol=1e-9)


def test_a_class_without_weight_is_never_predicted():
    X, y = classes(k=3)
    assert set(cl.SGDClassifier(random_state=0).fit(X, y, y > 0).predict(100 * X)) == {1, 2}


def test_early_stopping_ends_before_the_training_loss_settles():
    X, y = classes(400, 300, gap=0.3)
    settings = {"loss": "log_loss", "random_state": 0, "validation_fraction": 0.3}
    early = cl.SGDClassifier(early_stopping=True, **settings).fit(X, y)
    assert early.n_iter_ < cl.SGDClassifier(**settings).fit(X, y).n_iter_ / 2
    assert early.t_ == early.n_iter_ * 280 + 1


def test_adaptive_steps_settle_closer_than_constant_ones():
    X, y = response()
    best = linear_model.LinearRegression().fit(X, y).coef_
    constant, adaptive = (
        cl.SGDRegressor(learning_rate=schedule, eta0=0.05, random_state=0).fit(X, y).coef_
        for schedule in ("constant", "adaptive")
    )
    assert np.abs(adaptive - best).max() < np.abs(constant - best).max() / 10


def test_warm_start_begins_at_the_last_fit():
    X, y = response()
    model = cl.SGDRegressor(warm_start=True, random_state=0).fit(X, y)
    before = packed(model)
    np.testing.assert_allclose(packed(model.set_params(eta0=1e-9).fit(X, y)), before, atol=1e-5)


@pytest.mark.parametrize("k", [2, 4])
def test_threads_change_no_bit(k):
    X, y = classes(3000, 5, k)
    a, b = (cl.SGDClassifier(n_jobs=n, random_state=1).fit(X, y).coef_ for n in (1, 3))
    np.testing.assert_array_equal(a, b)


def test_trouble_is_reported():
    X, y = response()
    with pytest.raises(ValueError, match="diverged"):
        cl.SGDRegressor(learning_rate="constant").fit(X * 1e3, y)
    with pytest.warns(ConvergenceWarning, match="times the loss"):
        cl.SGDRegressor("huber", learning_rate="constant", random_state=0).fit(X * 1e3, y)
    with pytest.warns(ConvergenceWarning, match="still improving"):
        cl.SGDRegressor(max_iter=2).fit(X, y)
