import numpy as np
import pandas as pd
import pytest
from scipy import sparse, stats
from scipy.special import expit, rel_entr, softmax

import classica as cl
from classica.neural import annealing
from classica.neural.contrast import Contrast
from classica.neural.machine import seed_stream
from classica.neural.rows import Rows
from tests.neural import enumeration as exact

RNG = np.random.default_rng(0)
PATTERNS = np.array([[1.0, 1, 1, 0, 0, 0], [0, 0, 0, 1, 1, 1]])
KINDS = (RNG.random(600) < 0.3).astype(int)
BITS = np.abs(PATTERNS[KINDS] - (RNG.random((600, 6)) < 0.05))
REALS = (2 * KINDS[:, None] + RNG.normal(0, 0.5, (600, 2))) * [1, 1000] + [1e6, 0]


@pytest.fixture(scope="module")
def bernoulli():
    return cl.BernoulliRBM(4, n_iter=20, random_state=0).fit(BITS)


@pytest.fixture(scope="module")
def gaussian():
    return cl.GaussianRBM(4, n_iter=30, learning_rate=0.03, random_state=0).fit(REALS)


@pytest.mark.parametrize("binary", [True, False])
@pytest.mark.parametrize("persistent", [True, False])
def test_gradient_is_that_of_the_exact_likelihood(binary, persistent):
    machine, rng = exact.tiny_machine(binary), np.random.default_rng(1)
    rows = (rng.random((4, 5)) < 0.5).astype(float) if binary else rng.normal(size=(4, 5))
    data, seeds = Rows(rows, None, rows.dtype, machine.context), seed_stream(rng)
    moved = [array.copy() for array in machine.arrays]
    states, order = tuple((array,) for array in moved), np.arange(40_000) % 4
    contrast = Contrast(states, np.zeros((40_000, 3)), binary, persistent, 1 if persistent else 30)
    contrast.centres = np.zeros(5), np.zeros(3)
    for rate in [0] * (29 if persistent else 0) + [1]:
        contrast.epoch(data, order, len(order), (rate, rate), seeds)
    for array, after in zip(machine.arrays, moved, strict=True):
        slope = exact.numerical_gradient(lambda: exact.log_likelihood(machine, rows).mean(), array)
        np.testing.assert_allclose(after - array, slope, atol=0.01 if binary else 0.025)


@pytest.mark.parametrize("persistent", [True, False])
@pytest.mark.parametrize("shape", [(7, 5), (810, 70)])
def test_steps_with_centring_momentum_and_decay(persistent, shape):
    """Inputs in the thousands make every draw certain, so that numpy can follow the chains."""
    machine, rng = exact.tiny_machine(True, *shape), np.random.default_rng(5)
    X, h = (rng.integers(2, size=size).astype(float) for size in [(60, shape[0]), (9, shape[1])])
    expected, velocities = [1e6 * array for array in machine.arrays], [0, 0, 0]
    states = tuple((array.copy(), np.zeros_like(array)) for array in expected)
    contrast = Contrast(states, h.copy(), True, persistent, 2, momentum=0.5, weight_decay=0.01)
    m, n = contrast.centres = rng.random(shape[0]), rng.random(shape[1])
    rows = Rows(X, None, X.dtype, machine.context)
    contrast.epoch(rows, np.arange(60), 20, (0.3, 0), seed_stream(rng))
    for data, rate in zip(np.split(X, 3), [0.3, 0.2, 0.1], strict=True):
        W, b, c = expected
        hidden = expit(data @ W + c)
        h = h if persistent else hidden
        for _ in range(2):
            v = expit(h @ W.T + b)
            h = expit(v @ W + c)
        slopes = [
            (v - m).T @ (h - n) / len(v) - (data - m).T @ (hidden - n) / len(data) + 0.01 * W,
            v.mean(axis=0) - data.mean(axis=0),
            h.mean(axis=0) - hidden.mean(axis=0),
        ]
        for i in range(3):
            velocities[i] = 0.5 * velocities[i] + slopes[i]
            expected[i] -= rate * velocities[i]
        b += rate * velocities[0] @ n
        c += rate * m @ velocities[0]
    for state, array in zip(states, expected, strict=True):
        np.testing.assert_allclose(state[0], array, rtol=0, atol=1e-6)


@pytest.mark.parametrize("binary", [True, False])
def test_annealing_finds_the_partition_function(binary):
    machine, rng = exact.tiny_machine(binary, 8, 5), np.random.default_rng(2)
    estimate = annealing.log_partition(machine, rng.normal(size=8), 200, 500, seed_stream(rng))
    assert abs(estimate.value - exact.log_partition(machine)) < 4 * estimate.std_error < 0.15


def test_bernoulli_measures(bernoulli):
    machine, v = bernoulli._machine(), exact.states(6)
    logs = exact.log_likelihood(machine, v)
    np.testing.assert_allclose(bernoulli.free_energy(v), -exact.log_weights(machine, v))
    np.testing.assert_allclose(bernoulli.log_likelihood(v, n_temperatures=500), logs, atol=0.05)

    flipped = logs[np.arange(64)[:, None] ^ 2 ** np.arange(6)]
    pseudo = np.log(expit(logs[:, None] - flipped)).sum(axis=1)
    np.testing.assert_allclose(bernoulli.pseudo_likelihood(v), pseudo)
    estimates = bernoulli.score_samples(v.repeat(2000, axis=0)).reshape(64, -1)
    assert (np.abs(estimates.mean(axis=1) - pseudo) < 5 * stats.sem(estimates, axis=1)).all()

    grey = np.random.default_rng(3).random((5, 6))
    hidden = expit(grey @ bernoulli.components_.T + bernoulli.intercept_hidden_)
    back = expit(hidden @ bernoulli.components_ + bernoulli.intercept_visible_)
    np.testing.assert_allclose(bernoulli.transform(grey), hidden)
    np.testing.assert_allclose(bernoulli.reconstruct(grey), back)
    divergence = rel_entr(grey, back) + rel_entr(1 - grey, 1 - back)
    np.testing.assert_allclose(bernoulli.reconstruction_error(grey), divergence.mean(axis=1))


def test_gaussian_density_is_in_the_units_of_the_data(gaussian):
    first, second = 1e6 + np.linspace(-4, 6, 101), np.linspace(-4000, 6000, 101)
    grid = np.stack(np.meshgrid(first, second), axis=-1).reshape(-1, 2)
    density = np.exp(gaussian.log_likelihood(grid, n_temperatures=500))
    assert density.sum() * 0.1 * 100 == pytest.approx(1, abs=0.05)
    errors = (gaussian.reconstruct(REALS) - REALS) / REALS.std(axis=0)
    np.testing.assert_allclose(gaussian.reconstruction_error(REALS), (errors**2).mean(1), 1e-6)


@pytest.mark.parametrize(
    "options",
    [{}, {"algorithm": "cd", "n_gibbs_steps": 5}, {"momentum": 0.9, "learning_rate": 0.01}],
)
def test_training_nears_the_true_likelihood(options):
    model = cl.BernoulliRBM(4, n_iter=20, random_state=0, **options).fit(BITS)
    wrong = np.abs(BITS[:, None] - PATTERNS).sum(axis=2)
    truth = np.log(0.05**wrong * 0.95 ** (6 - wrong) @ [0.7, 0.3]).mean()
    assert exact.log_likelihood(model._machine(), BITS).mean() > truth - 0.3
    history = model.history_
    assert {len(values) for values in history.values()} == {20}
    assert history["reconstruction_error"][-1] < history["reconstruction_error"][0] / 2
    assert history["pseudo_likelihood"][-1] > history["pseudo_likelihood"][0]


def test_samples_follow_the_model(bernoulli, gaussian):
    drawn = bernoulli.sample(4000, n_steps=300) @ 2 ** np.arange(5, -1, -1)
    shares = np.exp(exact.log_likelihood(bernoulli._machine(), exact.states(6)))
    np.testing.assert_allclose(np.bincount(drawn.astype(int), None, 64) / 4000, shares, atol=0.03)

    machine, h = gaussian._machine(), exact.states(4)  # a mixture, with a part for each h
    centres = machine.visible_means(h)
    shares = softmax(h @ machine.hidden_bias + (centres**2).sum(axis=1) / 2)
    rows = (gaussian.sample(4000) - REALS.mean(axis=0)) / REALS.std(axis=0) / gaussian.sigma
    np.testing.assert_allclose(rows.mean(axis=0), shares @ centres, atol=0.12)
    covariance = np.cov(centres.T, aweights=shares, ddof=0) + np.eye(2)
    np.testing.assert_allclose(np.cov(rows.T), covariance, rtol=0.1)
    assert set(np.unique(bernoulli.gibbs(BITS))) == {0, 1}


def test_visible_biases_start_from_the_data():
    model = cl.BernoulliRBM(2, learning_rate=1e-9, n_iter=1).fit(BITS)
    np.testing.assert_allclose(expit(model.intercept_visible_), BITS.mean(axis=0), atol=0.002)


def test_weight_decay_shrinks_the_weights(bernoulli):
    model = cl.BernoulliRBM(4, n_iter=20, weight_decay=0.05, random_state=0).fit(BITS)
    assert np.abs(model.components_).sum() < 0.7 * np.abs(bernoulli.components_).sum()


def test_partial_fit_learns_and_survives_saving(tmp_path):
    model = cl.BernoulliRBM(4, momentum=0.5, random_state=0)
    for _ in range(8):
        model.partial_fit(BITS[:300]).partial_fit(BITS[300:])
    assert model.reconstruction_error(BITS).mean() < 0.25
    model.save(tmp_path / "model")
    copy = cl.load(tmp_path / "model").partial_fit(BITS)
    np.testing.assert_array_equal(copy.components_, model.partial_fit(BITS).components_)


def test_partial_fit_one_row_at_a_time():
    model = cl.BernoulliRBM(4, random_state=0)
    for row in np.tile(BITS, (2, 1)):
        model.partial_fit(row[None])
    assert model.reconstruction_error(BITS).mean() < 0.25


def test_weights_choose_the_rows():
    model = cl.BernoulliRBM(4, random_state=0).fit(BITS, sample_weight=KINDS)
    np.testing.assert_array_equal(model.sample(200, n_steps=20).mean(axis=0).round(), PATTERNS[1])


@pytest.mark.parametrize("kind", [cl.BernoulliRBM, cl.GaussianRBM])
@pytest.mark.parametrize("batch_size", [10, 64])
def test_layout_and_threads_change_nothing(kind, batch_size):
    X = (np.random.default_rng(4).random((130, 800)) < 0.2).astype(float)

    def fit(rows, n_jobs=1):
        model = kind(150, batch_size=batch_size, n_iter=1, n_jobs=n_jobs, random_state=0)
        return model.fit(rows).components_

    np.testing.assert_array_equal(fit(X, 3), fit(X))
    for rows in (np.asfortranarray(X), sparse.csr_array(X), pd.DataFrame(X)):
        np.testing.assert_allclose(fit(rows), fit(X), atol=1e-10)


def test_values_outside_the_unit_interval(bernoulli):
    frame = pd.DataFrame(BITS, columns=list("abcdef")).assign(c=255 * BITS[:, 2])
    for method in (cl.BernoulliRBM().fit, cl.BernoulliRBM().partial_fit):
        with pytest.raises(ValueError, match="0 to 255, in column 'c'.*rescale=True"):
            method(frame)
    for rows in (-BITS, sparse.csr_array(2 * BITS)):
        with pytest.raises(ValueError, match="GaussianRBM"):
            bernoulli.transform(rows)
    rescaled = cl.BernoulliRBM(4, n_iter=20, rescale=True, random_state=0).fit(frame)
    np.testing.assert_array_equal(rescaled.components_, bernoulli.components_)


def test_divergence_is_an_error():
    with pytest.raises(ValueError, match="Lower the learning rate"):
        cl.GaussianRBM(50, learning_rate=10, random_state=0).fit(REALS)
