import numpy as np
import pytest
from scipy.special import expit
from scipy.stats import pearsonr
from sklearn.datasets import load_digits, make_friedman1
from sklearn.exceptions import ConvergenceWarning

import classica as cl
from classica._core import Context
from classica.neural.network import Network
from tests.neural.enumeration import numerical_gradient

PIXELS, DIGITS = load_digits(return_X_y=True)
SMALL = {"hidden_layer_sizes": (64, 32), "random_state": 0}


@pytest.fixture(scope="module")
def stack():
    return cl.DeepBeliefNetwork(**SMALL).fit(PIXELS)


@pytest.mark.parametrize("classifies", [True, False])
def test_backpropagation_against_differences(classifies):
    rng = np.random.default_rng(0)
    weights = [rng.normal(size=shape) for shape in [(4, 5), (5, 6), (6, 3)]]
    biases = [rng.normal(size=array.shape[1]) for array in weights]
    inputs = rng.normal(size=(7, 4))
    targets = rng.integers(3, size=7) if classifies else rng.normal(size=(7, 3))

    def loss():
        hidden = expit(expit(inputs @ weights[0] + biases[0]) @ weights[1] + biases[1])
        outputs = hidden @ weights[2] + biases[2]
        if classifies:
            return np.mean(np.log(np.exp(outputs).sum(axis=1)) - outputs[np.arange(7), targets])
        return ((outputs - targets) ** 2).sum(axis=1).mean() / 2

    network = Network(weights, biases, Context())
    losses, gradients = network.backpropagate(inputs, targets)
    assert losses.mean() == pytest.approx(loss())
    for array, gradient in zip(network.arrays, gradients, strict=True):
        found = np.matmul(*gradient).reshape(array.shape)
        np.testing.assert_allclose(found, numerical_gradient(loss, array), atol=1e-8)


def test_lower_layers_are_frozen(stack):
    alone = cl.DeepBeliefNetwork((64,), random_state=0).fit(PIXELS)
    np.testing.assert_array_equal(alone.rbms_[0].components_, stack.rbms_[0].components_)
    lower, upper = stack.rbms_
    np.testing.assert_array_equal(stack.transform(PIXELS), upper.transform(lower.transform(PIXELS)))


@pytest.mark.parametrize("options", [{}, {"algorithm": "cd", "momentum": 0.9}])
def test_upper_units_stay_alive(options):
    """Wide layers that are half on make uncentred steps swing, until every unit is constant."""
    rng = np.random.default_rng(3)
    X = (rng.normal(size=(1000, 12)) @ rng.normal(size=(12, 60))).astype(np.float32)
    network = cl.DeepBeliefNetwork(pretrain_iter=15, random_state=0, **options).fit(X)
    assert np.quantile(network.transform(X).std(axis=0), 0.1) > 0.15


def test_reconstructions_and_samples_resemble_the_data(stack):
    variance = PIXELS.var(axis=0).sum()
    assert ((stack.reconstruct(PIXELS) - PIXELS) ** 2).sum(axis=1).mean() < 0.7 * variance
    samples = stack.sample(300, n_steps=200, noise=False)
    assert ((samples.mean(axis=0) - PIXELS.mean(axis=0)) ** 2).sum() < 0.1 * variance
    assert samples.var(axis=0).sum() > 0.25 * variance


@pytest.mark.parametrize("pretrain", [True, False])
def test_raw_pixels(pretrain):
    model = cl.DBNClassifier(pretrain=pretrain, **SMALL).fit(PIXELS[::2], DIGITS[::2])
    assert model.visible_ == "bernoulli"
    assert len(model.pretrain_history_) == 2 * pretrain
    assert model.score(PIXELS[1::2], DIGITS[1::2]) > 0.94


@pytest.mark.parametrize("seed", range(3))
def test_a_small_table_of_unrelated_columns(seed):
    """Pretraining finds nothing here, which must not leave the network unable to learn."""
    X, y = make_friedman1(600, random_state=seed)
    model = cl.DBNRegressor((64, 32), random_state=seed).fit(X[:300], y[:300])
    assert model.visible_ == "gaussian"
    linear = cl.LinearRegression().fit(X[:300], y[:300])
    assert 1 - model.score(X[300:], y[300:]) < 0.6 * (1 - linear.score(X[300:], y[300:]))


def test_one_column_and_two_targets_in_any_units():
    x = np.random.default_rng(1).uniform(-3, 3, (400, 1))
    y = np.c_[np.sin(x), 1e6 * x**2]
    plain = cl.DBNRegressor((32,), tol=1e-3, random_state=0).fit(x, y)
    assert plain.score(x, y) > 0.95
    moved = cl.DBNRegressor((32,), tol=1e-3, random_state=0).fit(1e-8 * (x + 100), y / 1000 + 5)
    np.testing.assert_allclose(moved.predict(1e-8 * (x + 100)), plain.predict(x) / 1000 + 5, 1e-5)


def test_early_stopping_keeps_the_best_epoch():
    rng = np.random.default_rng(2)
    X, y = rng.normal(size=(300, 30)), rng.integers(2, size=300)
    model = cl.DBNClassifier((32,), random_state=0).fit(X, y)
    best = np.argmin(model.validation_curve_)
    assert best + 10 <= model.n_iter_ < 50
    stopped = cl.DBNClassifier((32,), max_iter=int(best) + 1, random_state=0)
    with pytest.warns(ConvergenceWarning, match="max_iter"):
        stopped.fit(X, y)
    np.testing.assert_array_equal(stopped.predict_proba(X), model.predict_proba(X))


def test_starting_from_a_network_that_saw_unlabelled_rows(stack):
    before = stack.transform(PIXELS)
    model = cl.DBNClassifier(tol=0.01, **SMALL).fit(PIXELS[:200], DIGITS[:200], pretrained=stack)
    start = stack.rbms_[0].components_.T.ravel()
    assert pearsonr(model.coefs_[0].ravel(), start, alternative="greater").pvalue < 1e-50
    np.testing.assert_array_equal(stack.transform(PIXELS), before)
    with pytest.raises(ValueError, match=r"hidden_layer_sizes=\(64, 32\)"):
        cl.DBNClassifier().fit(PIXELS, DIGITS, pretrained=stack)


def test_class_weights_move_the_probabilities():
    X, y = np.zeros((1000, 1)), np.arange(1000) % 10 == 0
    for class_weight, share in [(None, 0.1), ("balanced", 0.5)]:
        model = cl.DBNClassifier((4,), pretrain_iter=1, class_weight=class_weight, random_state=0)
        assert model.fit(X, y).predict_proba(X[:1])[0, 1] == pytest.approx(share, abs=0.03)


def test_same_bits_at_any_thread_count():
    options = {"pretrain_iter": 1, "batch_size": 200, "tol": 9, "max_iter": 12, "random_state": 0}
    models = [cl.DBNClassifier(n_jobs=n, n_iter_no_change=1, **options) for n in (1, 3)]
    one, three = (model.fit(PIXELS, DIGITS).predict_proba(PIXELS) for model in models)
    np.testing.assert_array_equal(one, three)
